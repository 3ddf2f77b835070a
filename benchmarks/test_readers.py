"""The time and memory that reading a file takes, at two sizes."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest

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
    table.to_json(path, orient="records", lines=True)
    return read_texts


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
