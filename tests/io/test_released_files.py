"""Files saved by each format version still load, and give the answers that they gave then.

Run this module to add the files of a new class or version. It never replaces one.
"""

from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bitkin
from bitkin.io._container import FORMAT_VERSION
from bitkin.io._objects import _CLASSES

SAVED = Path(__file__).with_name("saved")
X = np.sin(np.arange(240).reshape(40, 6) ** 2)
GROUPS = np.arange(40) % 4
TEXTS = [" ".join(f"w{int(20 * value)}" for value in abs(row)) for row in X]


def answers(obj):
    match type(obj).__name__:
        case "FlatIndex" | "MultiIndex":
            return np.array(obj.search(bitkin.pack_bits(X[:3]), 4))
        case "MultiTaskAveraging":
            return np.array([obj.predict([0, 1, 2, 9]), *obj.interval()])
        case "TextTagger":
            return obj.predict_topk(TEXTS[:3], 2)[0]
        case "MTATargetEncoder":
            return obj.transform([["0"], ["3"], ["new"]])
    for method in "query_weights", "predict_proba":
        if hasattr(obj, method):
            return getattr(obj, method)(X[:3])
    return obj.predict_topk(X[:3], 2)[0]


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.bitkin")), ids=lambda path: path.stem)
def test_a_released_file_gives_the_same_answers(path, tiny_tables):
    assert_allclose(answers(bitkin.load(path)), np.load(path.with_suffix(".npy")), atol=1e-4)


def test_every_class_has_a_file_of_this_version():
    assert {path.stem.split("-")[1] for path in SAVED.glob(f"{FORMAT_VERSION}-*")} == set(_CLASSES)


def examples(folder):
    from sklearn.datasets import dump_svmlight_file

    index = bitkin.FlatIndex(6)
    index.add(bitkin.pack_bits(X), ids=3 * np.arange(40))
    yield "", index
    index = bitkin.MultiIndex(6)
    with mock.patch("bitkin.search._tables.MIN_ROWS", 8):
        index.add(bitkin.pack_bits(X))
    yield "", index
    yield "", bitkin.HDMLHasher(8, n_steps=50).fit(X, GROUPS)
    yield "-net", bitkin.HDMLHasher(8, hidden_layer_sizes=(5,), n_steps=50).fit(X)
    yield "", bitkin.HammingNeighborsClassifier(bitkin.LSHHasher(8)).fit(X, GROUPS.astype(str))
    for name in "ITQHasher", "LSHHasher":
        yield "", getattr(bitkin, name)(8).fit(X)
    for name in "REML", "LEML", "PLST", "CPLST", "SLEEC":
        yield "", getattr(bitkin, f"{name}Classifier")().fit(X, X[:, :4] > 0)
    yield "", bitkin.DivideAndConquerREML().fit(X, X[:, :4] > 0)
    yield "", bitkin.Tagger().fit(X, X[:, :4] > 0)
    yield "", bitkin.multilabel.TextTagger().fit(TEXTS, X[:, :4] > 0)
    dump_svmlight_file(X, 1 * (X[:, :4] > 0), f"{folder}/data", multilabel=True)
    pipeline = bitkin.multilabel.TagPipeline(bitkin.REMLClassifier(), weighting="tfidf")
    yield "", pipeline.fit(bitkin.io.read_multilabel(f"{folder}/data"))
    yield "", bitkin.MultiTaskAveraging(bitkin.parent_similarity([0, 0, 1, 1])).fit(X[:, 0], GROUPS)
    yield "", bitkin.MTATargetEncoder().fit(GROUPS.astype(str)[:, None], X[:, 0])


if __name__ == "__main__":
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as scratch:
        for suffix, example in examples(scratch):
            target = SAVED / f"{FORMAT_VERSION}-{type(example).__name__}{suffix}.bitkin"
            if not target.exists():
                bitkin.save(example, target)
                np.save(target.with_suffix(".npy"), answers(example))
