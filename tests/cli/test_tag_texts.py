import gzip
import io
import json
from pathlib import Path

import pandas as pd
import pytest

import bitkin
from bitkin.io.tables._texts import read_texts

TEXTS = ["Cod; with lemon, grilled", 'a "lemon"\ntart', "apple tart", "cod | chips", ""] * 6
TAGS = [["007", "=crème"], ["NA", "=crème"], ["NA"], ["007"], []] * 6
FRAME = pd.DataFrame({"id": range(30), "text": TEXTS, "labels": TAGS})
LINES = FRAME.to_json(orient="records", lines=True, force_ascii=False)


def joined(mark):
    return FRAME.assign(labels=FRAME["labels"].map(mark.join))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", LINES),
        (
            "a b.txt",
            "\ufeff" + LINES.replace("\n", " \r\n\r\n").replace('"labels"', '"Tags"').rstrip(),
        ),
        ("a.jsonl", joined(",").to_json(orient="records", lines=True)),
        ("a.csv", FRAME.to_csv()),
        ("a.csv", FRAME.assign(labels=FRAME["labels"].map(json.dumps)).to_csv()),
        ("a.csv", joined(", ").to_csv(index=False)),
        ("a.csv", joined(";").to_csv(index=False)),
        ("a.CSV.gz", "Recipes, 2020\n\n" + joined("|").rename(columns=str.upper).to_csv(sep=";")),
        ("é.tsv", joined(";")[["labels", "id", "text"]].to_csv(sep="\t", index=False)),
    ],
)
def test_every_form_gives_the_same_texts_and_labels(tmp_path, name, content):
    (tmp_path / name).write_bytes((gzip.compress if "gz" in name else bytes)(content.encode()))
    found = read_texts(tmp_path / name)
    assert (found.texts, found.labels) == (TEXTS, TAGS)


@pytest.mark.parametrize("model", ["tagger", "sleec", "reml"])
def test_text_in_and_tags_out(command, model):
    joined(" ").rename(columns={"text": "body", "labels": "topics"}).to_csv("train.csv")
    command(f"tag fit train.csv --text body --labels topics --separator ' ' --model {model} -o m")
    Path("new.jsonl").write_text('{"body": "APPLE tart"}\n{"body": "zzz"}\n{"body": null}\n')
    found = pd.read_csv(io.StringIO(command("tag predict m new.jsonl").out), keep_default_na=False)
    assert found["label"][0] == "NA"
    assert set(found["label"]) == {"007", "NA", "'=crème"}
    assert list(found["score"][3:6]) == list(found["score"][6:])
    assert "features: 8" in command("info m").out
    assert "precision,1,0.8000,all,3" in command("tag evaluate m train.csv").out
    assert bitkin.load("m").predict(["cod, chips"]) == [["007"]]


def test_figures_by_label_frequency(command):
    FRAME[:27].to_csv("train.csv")  # 007, NA and =crème are on 11, 11 and 12 rows
    Path("train.csv").write_text(Path("train.csv").read_text() + "0,0,kale salad,['leaf']\n" * 5)
    command("tag fit train.csv -o m")
    Path("test.csv").write_text("text,tags\nkale salad,leaf|new\napple tart,007\ncod chips,007\n")
    assert command("tag evaluate m test.csv -k 1").out.splitlines()[-5:] == [
        "band_recall,1,0.0000,unseen,1",
        "band_precision,1,1.0000,1 to 9,1",
        "band_recall,1,1.0000,1 to 9,1",
        "band_precision,1,0.5000,10 to 29,3",
        "band_recall,1,0.5000,10 to 29,3",
    ]


def test_characters_serve_a_language_without_spaces():
    model = bitkin.multilabel.TextTagger(terms="characters")
    model.fit(["今日は天気がいい", "猫が魚を食べる"] * 5, [["weather"], ["cat"]] * 5)
    assert model.predict(["明日の天気"]) == [["weather"]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.jsonl",
            '{"text": "a", "labels": []}\n\n{"text": "b"',
            "a.jsonl, line 3: it is not JSON",
        ),
        ("a.jsonl", '{"text": "a", "labels": []}\n{"text": "b"}', "line 2: it has no key 'labels'"),
        ("a.jsonl", '{"text": ["a"], "labels": []}', "line 1: the text is a list"),
        ("a.jsonl", '{"text": "a", "labels": [["x"]]}', "line 1: the labels must be a list"),
        ("a.json", '[{"text": "a"}]', "line 1: it is not a JSON object"),
        ("a.jsonl", "[" * 10**5, "line 1: it is not JSON"),
        ("a.jsonl", '{"text": "", "labels": ["x"]}', "No text has a word"),
        ("a.csv", "Title\nbody,labels\na,b", "a.csv, line 2: it has no column called 'text'"),
        ("a.csv", "text,labels\na,b\nc,d,e", "line 3: it has 3 cells"),
        ("a.csv", "text,labels\na,b;c\nc,d|e", "line 2: labels hold both '|' and ';'"),
        ("a.csv", "text,labels\na,['b' c]", "line 2: \"['b' c]\" is not a whole list"),
        ("a.tsv", 'text\tlabels\n"So\tx\nsay "it\ty\n', "line 2: a quotation mark is never closed"),
        ("a.csv", "text,labels\n", "nothing to learn"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_named_with_its_line(command, name, content, message):
    Path(name).write_text(content)
    assert message in command(f"tag fit {name} -o m", status=2).err


@pytest.mark.parametrize(
    "names",
    [
        "id,name,synonyms\nNA,Tart,\nleaf,Kale,cabbage|greens\n",
        "NA\tTart\nleaf\tKale\nleaf\tcabbage\n",
    ],
)
def test_names_and_updates(command, names):
    FRAME.to_csv("train.csv")
    Path("names").write_text(names)
    Path("new.csv").write_text("text,labels\n" + "rye bread,loaf\n" * 5)
    Path("test.txt").write_text("cabbages\nbread\n")
    command("tag fit train.csv --names names -o m")
    command("tag update m new.csv")
    found = pd.read_csv(
        io.StringIO(command("tag predict m test.txt -k 1").out), keep_default_na=False
    )
    assert found[["label", "name"]].to_numpy().tolist() == [["leaf", "Kale"], ["loaf", ""]]
