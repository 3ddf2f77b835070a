"""Tanimoto search beside FPSim2, matching beside OpenCV, and groups of duplicates."""

import os

import cv2
import molecules
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_sample_image

import bitkin


@pytest.mark.parametrize(("kind", "split"), [("Morgan", "train"), ("paths", "test")])
def test_tanimoto(race, report, tmp_path, kind, split):
    if "BITKIN_MOSES" not in os.environ:
        pytest.skip("set BITKIN_MOSES to the folder with MOSES's train.csv.gz and test.csv.gz")
    codes = molecules.fingerprints(split, kind)
    queries = molecules.fingerprints("test" if split == "train" else "train", kind, 20_000)[::500]
    (index := bitkin.TanimotoIndex(2048)).add(codes)
    engine, rows = molecules.fpsim2(codes, tmp_path), molecules.as_fpsim2_rows(queries)
    searches = {
        f"threshold {t}": (
            lambda t=t: [index.range_search(query, t, n_threads=1)[1] for query in queries],
            lambda t=t: [engine.similarity(row, t)["coeff"] for row in rows],
        )
        for t in (0.4, 0.7)
    }
    searches["top 10"] = (
        lambda: [index.search(query, 10, n_threads=1)[0] for query in queries],
        lambda: [engine.top_k(row, 10, 0)["coeff"] for row in rows],
    )
    seconds = race(*(each for pair in searches.values() for each in pair), rounds=3)
    for (title, pair), (ours, theirs) in zip(
        searches.items(), np.reshape(seconds, (3, 2)), strict=True
    ):
        found, expected = (np.concatenate(search()) for search in pair)
        assert_allclose(found, expected, 1e-6)
        row = {"fingerprints": f"{len(codes):,} {kind}", "search": title}
        row["matches"] = f"{len(found) / len(queries):,.0f}"
        row["bitkin, ms"], row["FPSim2, ms"] = (
            f"{1e3 * s / len(queries):.2f}" for s in (ours, theirs)
        )
        report("Tanimoto, one query at a time", row | {"ratio": f"{theirs / ours:.1f}"})


def test_match(race, report):
    cv2.setNumThreads(1)
    picture = cv2.cvtColor(load_sample_image("china.jpg"), cv2.COLOR_RGB2GRAY)
    turned = cv2.warpAffine(picture, cv2.getRotationMatrix2D((320, 210), 20, 1), (640, 427))
    known, queries = (cv2.ORB_create(2000).detectAndCompute(p, None)[1] for p in (picture, turned))

    def match():
        (index := bitkin.FlatIndex(256)).add(known)
        index.match(queries, n_threads=1)

    ours, *theirs = race(
        match,
        lambda: cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(queries, known, 2),
        lambda: cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(queries, known),
        rounds=30,
    )
    row = {"descriptors": f"{len(queries)} x {len(known)}", "ms, both tests": f"{1e3 * ours:.1f}"}
    report(
        "Matching, beside the quicker of OpenCV's two tests",
        row | {"ratio": f"{min(theirs) / ours:.1f}"},
    )


def test_duplicate_groups(race, report):
    """One hash in twenty is a copy of another, with two bits changed."""
    rng, n = np.random.default_rng(0), 10_000_000
    codes = rng.integers(2**64, size=(n, 1), dtype=np.uint64)
    flips = np.uint64(1) << rng.integers(64, size=(2, n // 20, 1), dtype=np.uint64)
    codes[::20] = codes[rng.integers(n, size=n // 20)] ^ flips[0] ^ flips[1]
    (index := bitkin.MultiIndex(64)).add(codes)
    groups, pairs = race(
        lambda: index.duplicate_groups(4, n_threads=1),
        lambda: index.near_duplicates(4, n_threads=1),
        rounds=1,
    )
    row = {"duplicate_groups, s": f"{groups:.0f}", "near_duplicates, s": f"{pairs:.0f}"}
    report("Ten million hashes of 64 bits, at radius 4", row)
