from pathlib import Path

import numpy as np
import pytest

import bitkin


@pytest.fixture(params=["", "--multi"])
def run(command, request):
    np.save("codes.npy", np.uint8([[0], [1], [3], [255]]))
    Path("ids.txt").write_text("40\n30\n20\n9007199254740993\n")
    command(f"index build codes.npy --ids ids.txt -o index {request.param}")
    assert isinstance(bitkin.load("index"), bitkin.MultiIndex) == bool(request.param)
    return command


def test_a_radius_is_inclusive_and_a_filter_applies(run):
    Path("allowed.txt").write_text("20\n30\n77\n")
    assert run("index search index codes.npy --radius 1 --allowed allowed.txt").out.split() == [
        "query,rank,id,distance",
        "0,1,30,1",
        "1,1,30,0",
        "1,2,20,1",
        "2,1,20,0",
        "2,2,30,1",
    ]


def test_duplicates_follow_additions_and_removals(run):
    assert run("index duplicates index --radius 1").out.split()[1:] == ["40,30,1", "30,20,1"]
    np.save("more.npy", np.uint8([[255]]))
    Path("gone.txt").write_text("30")
    run("index add index more.npy -o index")
    run("index remove index --ids gone.txt -o index")
    assert run("index duplicates index --radius 1").out.split() == [
        "id_a,id_b,distance",
        "9007199254740993,9007199254740994,0",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff4\r\n\r\n3 \r\n2\r\n1",
        "My codes\n\nName;ID\na;4\nb;3,00\nc;2\nd;1\n;\n",
        "number\n4.0\n3\n2\n1\n",
    ],
)
def test_ids_as_people_save_them(run, text):
    Path("ids.txt").write_text(text)
    run("index build codes.npy --ids ids.txt -o index")
    assert bitkin.load("index").ids.tolist() == [4, 3, 2, 1]


@pytest.mark.parametrize(
    ("line", "text", "message"),
    [
        ("index remove index --ids f -o index", "40\n41", "id 41 is not in"),
        ("index remove index --ids f -o index", "40\n1.2E+17", "f, line 2: '1.2E+17' is not"),
        ("index remove index --ids f -o index", "4o\n30", "f, line 1: '4o' is not"),
        ("index remove index --ids f -o index", "1,040", "line 1: '1,040' is not"),
        ("index remove index --ids f -o index", "doc1\ndoc2", "'doc1' is not an id"),
        ("index add index codes.npy --ids f -o index", "1\n2\n3\n30", "30 is already"),
        ("index search index codes.npy --radius -1", "", "at least 0"),
        ("index search index codes.npy --radius 1 -k 10", "", "not allowed with"),
        ("index search index codes.npy --radius 1 --asymmetric", "", "does not go with"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(run, line, text, message):
    Path("f").write_text(text)
    before = Path("index").read_bytes()
    assert message in run(line, 2).err
    assert Path("index").read_bytes() == before


@pytest.mark.parametrize(
    "text", ['007\n=a\n\nb, "c\n7\n', 'size;ID\n1;007\n2;=a\n3;"b, ""c"\n4;7\n']
)
def test_text_ids_go_through_every_command(run, text):
    Path("ids.txt").write_text(text)
    run("index build codes.npy --ids ids.txt --text-ids -o index")
    assert run("index duplicates index --radius 1").out.splitlines()[1:] == [
        "007,'=a,1",
        """\'=a,"b, ""c",1""",
    ]
    np.save("one.npy", np.uint8([[255]]))
    assert "Add --ids FILE" in run("index add index one.npy -o index", 2).err
    Path("f").write_text("7\n")
    run("index remove index --ids f -o index")
    Path("f").write_text("8\n")
    run("index add index one.npy --ids f -o index")
    assert bitkin.load("index").ids.tolist() == ["007", "=a", 'b, "c', "8"]
    assert run("index search index one.npy --allowed f").out.split()[1:] == ["0,1,8,0"]


def test_ids_are_text_when_most_are_not_numbers(run):
    Path("f").write_text("a1\na2\na3\na4\n")
    run("index build codes.npy --ids f -o new")
    assert bitkin.load("new").ids.tolist() == ["a1", "a2", "a3", "a4"]
    Path("f").write_text("1\n2\n3o\n4\n")
    assert "with --text-ids" in run("index build codes.npy --ids f -o new", 2).err
    assert "Leave out" in run("index add index codes.npy --ids f --text-ids -o new", 2).err
    Path("f").write_text("id,size\na,1\n,2\n")
    assert "line 3: its id" in run("index build codes.npy --ids f --text-ids -o new", 2).err
