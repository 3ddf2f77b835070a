import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

import bitkin
from bitkin._util.simd import tier_name

X, Y = (array[:400] for array in load_digits(return_X_y=True))


@pytest.fixture
def run(command):
    """Runs a command in a folder with vectors, labels, a model, codes and an index."""

    run = command
    np.save("X.npy", X)
    Path("y.txt").write_text("\n".join(f"={label}" for label in Y))
    run("hash fit X.npy --method itq --bits 20 -o model")
    run("hash encode model X.npy -o codes.npy")
    run("index build codes.npy -o index")
    return run


def table(result):
    return pd.read_csv(io.StringIO(result.out))


def test_the_commands_give_the_librarys_answers(run):
    assert "training" in run("hash fit X.npy --labels y.txt --steps 40 -o model --progress").err
    assert run("hash encode model X.npy -o codes") == ("", "")
    codes = bitkin.HDMLHasher(n_steps=40, random_state=0).fit(X, Y).encode(X)
    assert_array_equal(np.load("codes"), codes)
    np.save("ids.npy", np.arange(400) + 1000)
    run("index build codes --ids ids.npy -o index")
    distances, ids = bitkin.load("index").search(codes, 3)
    for line in "index search index codes -k 3", "index search index X.npy -k 3 --model model":
        found = table(run(line))
        assert list(found) == ["query", "rank", "id", "distance"]
        assert_array_equal(
            found.T,
            [
                *np.indices((400, 3)).reshape(2, -1) + np.array([[0], [1]]),
                ids.ravel(),
                distances.ravel(),
            ],
        )


def test_asymmetric_search_from_weights_or_from_the_model(run):
    model, index = bitkin.load("model"), bitkin.FlatIndex(20)
    index.add(model.encode(X))
    scores, ids = index.search_asymmetric(model.query_weights(X), 10)
    run("hash encode model X.npy --weights -o weights.npy")
    for queries in "weights.npy", "X.npy --model model":
        found = table(run(f"index search index {queries} --asymmetric"))
        assert_array_equal(found["id"], ids.ravel())
        assert_allclose(found["score"], scores.ravel(), rtol=1e-6)


def test_only_real_neighbors_are_printed(run):
    np.save("few.npy", np.load("codes.npy")[:2])
    np.save("none.npy", np.load("codes.npy")[:0])
    assert len(table(run("index search index few.npy -k 999999999999"))) == 800
    assert run("index search index none.npy").out == "query,rank,id,distance\n"
    run("index build none.npy -o index")
    assert table(run("index search index few.npy")).empty


@pytest.mark.parametrize(
    "options",
    [
        "X.npy --metric cosine",
        "X.npy --triplets triplets.csv --objective bound",
        "X.npy --labels y.npy --hidden 16 --hidden 8 --early-stopping",
        "X.npy --labels table.csv --column tags --multilabel",
        "X.npz --labels table.csv --column digit",
    ],
)
def test_every_source_of_triplets_fits_and_warm_starts(run, options):
    np.save("y.npy", Y)
    scipy.sparse.save_npz("X.npz", scipy.sparse.csc_array(X))
    Path("triplets.csv").write_text("0,10,1\n1,11,0\n")
    pd.DataFrame({"digit": Y, "tags": [f"{y},odd{y % 2}" for y in Y]}).to_csv("table.csv")
    run(f"hash fit {options} --bits 24 --steps 150 -o first")
    run(f"hash fit {options} --warm-start first --steps 5 -o second")
    first, second = (bitkin.load(name).transform(X) for name in ("first", "second"))
    assert second.shape == (400, 24)
    assert np.mean(first == second) > 0.9


def test_classify_keeps_labels_as_text(run):
    found = table(run("hash classify model X.npy X.npy --labels y.txt"))
    assert np.mean(found["label"] == [f"'={y}" for y in Y]) > 0.9


@pytest.mark.parametrize("options", ["", "--asymmetric", "--multilabel"])
def test_evaluate(run, options):
    line = f"hash evaluate model X.npy X.npy -k 20 --labels y.txt --query-labels y.txt {options}"
    found = table(run(line)).set_index("measure")["value"]
    model = bitkin.load("model")
    queries = model.query_weights(X) if options == "--asymmetric" else model.transform(X)
    expected = bitkin.metrics.mean_average_precision(
        Y[:, None] == Y, -np.float64(queries) @ model.transform(X).T
    )
    assert found["mean_average_precision"] == pytest.approx(expected, abs=1e-3)
    assert min(found["recall_10_at_20"], found["precision_at_20"]) > 0.7
    assert options == "--multilabel" or found["knn_error"] < 0.1


def test_info(run):
    assert f"simd tier: {tier_name()}" in run("info").out
    assert "codes: 400" in run("info index").out
    assert {"class: ITQHasher", "n_bits: 20", "features: 64"} < set(
        run("info model").out.split("\n")
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required"),
        ("hash fit missing.npy -o out", "missing.npy: No such file"),
        ("hash fit y.txt -o out", "no row of numbers"),
        ("hash fit cut.npy -o out", "cut.npy is not one whole array"),
        ("hash fit two.npz -o out", "two.npz has the arrays"),
        ("hash fit nan.npy -o out", "NaN in row 0"),
        ("hash fit X.npy -o X.npy", "also an input"),
        ("hash fit X.npy -o missing/out", "does not exist"),
        ("hash fit X.npy --bits 70000 -o out", "65,536"),
        ("hash fit X.npy --method lsh --labels y.txt -o out", "no use for --labels"),
        ("hash encode index X.npy -o out", "holds a FlatIndex"),
        ("hash encode model codes.npy -o out", "expecting 64 features"),
        ("index build X.npy -o out", "X.npy: codes has dtype float64"),
        ("index build codes.npy --bits 8 -o out", "padding"),
        ("index search index codes.npy -k 0", "at least 1"),
        ("index search index X.npy", "--model"),
        ("index search index codes.npy --asymmetric", "query_weights"),
        ("index search model codes.npy", "an index of codes is needed"),
        ("hash fit X.npy --bits 8 --bits 16 -o out", "--bits is given twice"),
        ("info X.npy", "not a .bitkin file"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(run, line, message):
    Path("cut.npy").write_bytes(Path("X.npy").read_bytes()[:-1])
    np.savez("two.npz", X=X, Y=X)
    np.save("nan.npy", X * np.nan)
    out, err = run(line, status=2)
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
    assert not Path("out").exists()


def test_a_closed_pipe_is_not_an_error_message(run):
    command = [sys.executable, "-m", "bitkin", "index", "search", "index", "codes.npy", "-k", "400"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"query,rank,id,distance\n"
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.slow
def test_the_demo_shows_learned_codes_beating_random_ones(run):
    out = run("demo").out
    errors = {name: float(value) for name, value in re.findall(r"(\w+) \w+ +\d+ +([\d.]+)%", out)}
    assert errors["HDML"] < errors["random"] / 2
    assert errors["float"] < 3
    recalls = re.findall(r"recall=([\d.]+) +([\d.]+)", out)
    assert [float(true) > float(asked) - 0.01 for asked, true in recalls] == [True] * 3
    assert f"the {tier_name()} tier" in out


@pytest.mark.parametrize("name", ["other.csv", "other.parquet"])
def test_named_columns_may_come_in_another_order(command, name):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=["a", "b", "c"])
    frame.to_csv("train.csv", index=False)
    other = frame[["c", "a", "b"]].rename(columns=str.upper)
    (other.to_csv if "csv" in name else other.to_parquet)(name, index=False)
    command("hash fit train.csv --method lsh -o model")
    command(f"hash encode model {name} -o codes.npy")
    assert (np.load("codes.npy") == bitkin.load("model").encode(frame.to_numpy())).all()


def test_a_column_of_labels_is_no_feature_and_the_command_says_what_it_read(command):
    pd.DataFrame(X[:, 10:14], columns=[*"abcd"]).assign(digit=Y).to_csv("t.csv", index=False)
    said = command("hash fit t.csv --labels t.csv --column digit --steps 5 -o model").err
    assert said.count("\n") == 1
    assert "400 rows; features: 'a', 'b', 'c', 'd'; left out: 'digit'" in said
    command("hash encode model t.csv -o codes.npy")
