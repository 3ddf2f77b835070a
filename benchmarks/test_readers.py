"""The time and memory that reading a file takes, at two sizes."""

import csv
import time
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from release import Release, needs_release

from bitkin.io import read_multilabel, read_vectors
from bitkin.io.tables import read_grouped, read_texts


def vectors(path, n, rng):
    pd.DataFrame(rng.standard_normal((n, 128), "f4")).add_prefix("x").to_csv(path, index=False)
    return read_vectors


def groups(path, n, rng):
    table = pd.DataFrame({"shop": rng.integers(5000, size=20 * n), "sales": rng.random(20 * n)})
    table.to_csv(path, index=False)
    return partial(read_grouped, values=["sales"], groups=["shop"])


def texts(path, n, rng):
    words = rng.integers(5000, size=(4 * n, 30)).astype(str).tolist()
    table = pd.DataFrame({"text": map(" ".join, words), "labels": [row[:3] for row in words]})
    table.to_csv(path) if path.suffix == ".csv" else table.to_json(
        path, orient="records", lines=True
    )
    return read_texts


def quoted_groups(path, n, rng):
    shops = np.char.add("shop ", rng.integers(100_000, size=20 * n).astype(str))
    table = pd.DataFrame({"shop": shops, "sales": rng.integers(1000, size=20 * n) / 10})
    table.to_csv(path, index=False, quoting=csv.QUOTE_NONNUMERIC)
    return partial(read_grouped, values=["sales"], groups=["shop"])


def wide(path, n, rng):
    table = pd.DataFrame(rng.standard_normal((100, n // 5)).round(4)).add_prefix("gene")
    table.to_csv(path, index_label="id")
    return read_vectors


def lists(path, n, rng):
    table = pd.DataFrame({"embedding": rng.standard_normal((n // 5, 128)).round(6).tolist()})
    table.to_csv(path) if path.suffix == ".csv" else table.to_json(
        path, orient="records", lines=True
    )
    return read_vectors


def svmlight(path, n, rng):
    rows = (" ".join(f"{j}:0.25" for j in rng.choice(2000, 50, replace=False)) for _ in range(n))
    path.write_text("".join(f"{i % 50} {row}\n" for i, row in enumerate(rows)))
    return read_multilabel


def arff(path, n, rng):
    head = "@relation 'r: -C 2'\n@attribute a {0,1}\n@attribute b {0,1}\n"
    head += "".join(f"@attribute x{i} numeric\n" for i in range(50)) + "@data"
    rows = np.hstack([rng.integers(2, size=(n, 2)), rng.random((n, 50))])
    np.savetxt(path, rows, "%g", ",", header=head, comments="")
    return read_multilabel


WRITERS = {
    "vectors.csv": vectors,
    "groups.csv": groups,
    "quoted-groups.csv": quoted_groups,
    "wide.csv": wide,
    "lists.csv": lists,
    "lists.jsonl": lists,
    "texts.csv": texts,
    "texts.jsonl": texts,
    "svmlight.txt": svmlight,
    "dense.arff": arff,
}


def peak(read):
    tracemalloc.start()
    read()
    try:
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


pytestmark = pytest.mark.filterwarnings("ignore:.*not taken as features")


@pytest.mark.parametrize("name", WRITERS)
def test_ten_times_the_rows(race, report, tmp_path, name):
    paths = {n: tmp_path / f"{n}-{name}" for n in (50_000, 5000)}
    large, small = (
        partial(WRITERS[name](path, n, np.random.default_rng(0)), path) for n, path in paths.items()
    )
    slow, fast = race(large, small, rounds=3)
    row = {"file": name, "MB a second": f"{paths[50_000].stat().st_size / slow / 1e6:.0f}"}
    ratios = {"time": f"{slow / fast:.1f}", "memory": f"{peak(large) / peak(small):.1f}"}
    report("Reading ten times the rows", row | ratios)
    assert slow <= 15 * fast


@needs_release
@pytest.mark.parametrize("name", [*WRITERS][:-2])
def test_against_the_last_release(report, tmp_path, name):
    read = partial(WRITERS[name](path := tmp_path / name, 50_000, np.random.default_rng(0)), path)
    code = (
        f"import warnings; warnings.simplefilter('ignore'); bitkin.io.tables.{read.func.__name__}"
    )
    release, times = Release(), []
    for _ in range(3):
        start = time.perf_counter()
        read()
        ours = time.perf_counter() - start
        times.append((ours, release.run(f"{code}(path, **more)", path=path, more=read.keywords)[0]))
    ours, before = np.min(times, axis=0)
    row = {"file": name, "MB a second": f"{path.stat().st_size / ours / 1e6:.0f}"}
    report("Reading, against the last release", row | {"times as fast": f"{before / ours:.1f}"})
    assert before >= (5 if "groups" in name else 1) * ours
