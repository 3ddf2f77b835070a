"""What each release saved still loads, and gives the answers that it gave then.

`releases.py` writes the files of `saved/VERSION/`. Those of `saved/1-as-2/` are version 1's, as
version 2 saved them again.
"""

import importlib
import json
import pickle
import pickletools
from itertools import combinations

import numpy as np
import pytest
import reference
import releases
from numpy.testing import assert_allclose

import bitkin
from bitkin.io.format._old_modules import _PICKLED, successor
from bitkin.multilabel.tagger._model import Model

SAVED = sorted([*releases.FOLDER.glob("[0-9]*/*.bitkin"), *releases.FOLDER.glob("[0-9]*/*.pickle")])
CHANCE_ERROR = 2e-5  # that rounding may leave in a Tagger's probabilities

# A released pickle of a TextTagger can hold a cached CountVectorizer.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def short_name(path):
    return f"{path.parent.name}/{path.name}"


def opened(path):
    return bitkin.load(path) if path.suffix == ".bitkin" else pickle.loads(path.read_bytes())


def assert_same(found, expected, error):
    """Floats may differ by rounding. Labels, ids and texts may not."""
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair, error)
    else:
        assert found == (
            pytest.approx(expected, abs=error) if type(expected) is float else expected
        )


def assert_answers_as_saved(obj, path):
    first_saved = path.parent.with_name(path.parent.name.partition("-as-")[0])
    expected = json.loads((first_saved / f"{path.stem}.json").read_text())
    error = CHANCE_ERROR if "Tagger" in path.stem else 1e-4
    assert_same(*([*map(list, each.items())] for each in (releases.answers(obj), expected)), error)


@pytest.mark.parametrize("path", SAVED, ids=short_name)
def test_what_a_release_saved_gives_the_same_answers(path, tiny_tables, tmp_path):
    assert_answers_as_saved(obj := opened(path), path)
    assert_answers_as_saved(pickle.loads(pickle.dumps(obj)), path)
    if path.suffix == ".bitkin":
        bitkin.save(obj, tmp_path / "again")
        assert_answers_as_saved(bitkin.load(tmp_path / "again"), path)


@pytest.mark.parametrize("path", sorted(releases.FOLDER.glob("?/cli-*.bitkin")), ids=short_name)
def test_a_released_model_of_the_command_line_prints_the_same(path, tmp_path):
    found = releases.printed_with(path, tmp_path)
    expected = path.with_suffix(".csv").read_text()
    for ours, theirs in zip(
        *(text.replace(",", "\n").split() for text in (found, expected)), strict=True
    ):
        assert ours == theirs or float(ours) == pytest.approx(float(theirs), abs=1e-4)


def test_every_public_class_has_a_pickle_and_every_learner_and_index_a_file():
    packages = bitkin, bitkin.io, bitkin.multilabel
    public = {getattr(package, name) for package in packages for name in package.__all__}
    classes = {each for each in public if isinstance(each, type)}
    classes.remove(bitkin.Collection)  # it is a folder, whose pin tests/collection opens
    savable = {each for each in classes if hasattr(each, "fit") or hasattr(each, "search")}
    assert classes <= {type(opened(path)) for path in releases.FOLDER.glob("?/*.pickle")}
    assert savable == {type(opened(path)) for path in releases.FOLDER.glob("?/*.bitkin")}


@pytest.mark.parametrize(
    "name",
    [
        *(f"{version}/Tagger-{kind}" for version in (1, 2) for kind in ("words", "dense")),
        *("2/TextTagger-subjects", "2/TextTagger-encoder"),
    ],
)
def test_the_larger_taggers_would_show_any_two_features_changing_places(name):
    model = bitkin.load(releases.FOLDER / f"{name}.bitkin")
    tagger, seen = getattr(model, "tagger_", model), []
    reranker = tagger._reranker_
    tagger._reranker_ = lambda features: seen.append(features) or reranker(features)
    tagger._reranker_.features = reranker.features
    releases.answers(model)
    features = seen[0]
    expected = 1 / (1 + np.exp(-reranker(features)))
    for first, second in combinations(range(features.shape[2]), 2):
        swapped = features.copy()
        swapped[..., [first, second]] = features[..., [second, first]]
        change = np.abs(1 / (1 + np.exp(-reranker(swapped))) - expected).max()
        assert change > 2 * CHANCE_ERROR or np.allclose(swapped, features, atol=0.02), (
            first,
            second,
        )


@pytest.mark.parametrize("path", sorted(releases.FOLDER.glob("?/*-lists.[bp]*")), ids=short_name)
def test_a_released_vector_index_keeps_its_recall_and_takes_writes(path):
    """Its queries are like those that it was calibrated on, and unlike its rows."""
    index, queries = opened(path), releases.STRAYS[:300]
    for _ in range(2):
        ids = np.sort(index.ids)
        distances = reference.float_distances(queries, releases.CLUSTERED[ids // 2], "cosine")
        for recall in 0.8, 0.95:
            found = index.search(queries, 3, recall=recall)[1]
            assert np.isin(found, ids).all()
            assert reference.recall(distances, np.searchsorted(ids, found)) > recall - 0.015
        index.upsert(releases.CLUSTERED[:100], 2 * np.arange(100))


@pytest.mark.parametrize("path", sorted(releases.FOLDER.glob("1-*.bitkin")), ids=short_name)
def test_the_first_files_give_the_same_scores(path, tiny_tables):
    found = next(iter(releases.answers(bitkin.load(path)).values()))
    assert_allclose(found, np.load(path.with_suffix(".npy")), atol=1e-4)


@pytest.mark.parametrize("path", sorted(releases.FOLDER.glob("2/*.pickle")), ids=short_name)
def test_a_new_pickle_names_no_private_module(path):
    obj = opened(path)
    obj = obj[-1] if path.stem == "functions" else obj  # Python finds a function by its module
    texts = {str(argument) for _, argument, _ in pickletools.genops(pickle.dumps(obj))}
    assert {text for text in texts if text.startswith("bitkin")} == {"bitkin"}


@pytest.mark.parametrize("module", _PICKLED)
def test_every_name_that_an_old_pickle_can_hold_is_found(module):
    """If this fails, a class has left a module that is still there. Rename that module too."""
    for name in _PICKLED[module].split():
        assert getattr(importlib.import_module(f"bitkin.{module}"), name) is successor(module, name)


def test_the_order_in_which_features_are_computed_is_no_part_of_a_file(monkeypatch):
    def backwards(*arguments):
        candidates, features = evidence(*arguments)
        return candidates, dict(reversed(features.items()))

    evidence, path = Model.evidence, releases.FOLDER / "2/TextTagger-encoder.bitkin"
    monkeypatch.setattr(Model, "evidence", backwards)
    assert_answers_as_saved(opened(path), path)
