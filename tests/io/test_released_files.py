"""What each release saved still loads, and gives the answers that it gave then.

`releases.py` writes the files of `saved/VERSION/`.
"""

import json
import pickle

import numpy as np
import pytest
import releases
from numpy.testing import assert_allclose

import bitkin
from bitkin.io.format import FORMAT_VERSION

SAVED = sorted([*releases.FOLDER.glob("[0-9]*/*.bitkin"), *releases.FOLDER.glob("[0-9]*/*.pickle")])

# A released pickle of a TextTagger can hold a cached CountVectorizer.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def short_name(path):
    return f"{path.parent.name}/{path.name}"


def opened(path):
    return bitkin.load(path) if path.suffix == ".bitkin" else pickle.loads(path.read_bytes())


def assert_same(found, expected):
    """Floats may differ by rounding. Labels, ids and texts may not."""
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    else:
        assert found == (pytest.approx(expected, abs=1e-4) if type(expected) is float else expected)


def assert_answers_as_saved(obj, path):
    expected = json.loads(path.with_suffix(".json").read_text())
    assert_same([*map(list, releases.answers(obj).items())], [*map(list, expected.items())])


@pytest.mark.parametrize("path", SAVED, ids=short_name)
def test_what_a_release_saved_gives_the_same_answers(path, tiny_tables, tmp_path):
    assert_answers_as_saved(obj := opened(path), path)
    assert_answers_as_saved(pickle.loads(pickle.dumps(obj)), path)
    if path.suffix == ".bitkin":
        bitkin.save(obj, tmp_path / "again")
        assert_answers_as_saved(bitkin.load(tmp_path / "again"), path)


@pytest.mark.parametrize("path", sorted(releases.FOLDER.glob("*/cli-*.bitkin")), ids=short_name)
def test_a_released_model_of_the_command_line_prints_the_same(path, tmp_path):
    found = releases.printed_with(path, tmp_path)
    expected = path.with_suffix(".csv").read_text()
    for ours, theirs in zip(
        *(text.replace(",", "\n").split() for text in (found, expected)), strict=True
    ):
        assert ours == theirs or float(ours) == pytest.approx(float(theirs), abs=1e-4)


def test_every_public_class_has_a_pickle_and_every_learner_and_index_a_file():
    folder = releases.FOLDER / str(FORMAT_VERSION)
    packages = bitkin, bitkin.io, bitkin.multilabel
    public = {getattr(package, name) for package in packages for name in package.__all__}
    classes = {each for each in public if isinstance(each, type)}
    savable = {each for each in classes if hasattr(each, "fit") or hasattr(each, "search")}
    assert classes <= {type(opened(path)) for path in folder.glob("*.pickle")}
    assert savable == {type(opened(path)) for path in folder.glob("*.bitkin")}


@pytest.mark.parametrize(("name", "n_clues"), [("Tagger-words", 28), ("Tagger-dense", 24)])
def test_the_larger_taggers_would_show_any_two_clues_changing_places(name, n_clues):
    model = bitkin.load(releases.FOLDER / f"1/{name}.bitkin")
    queries, reranker = releases.queries_for(model), model._reranker_
    assert reranker.hidden.shape == (n_clues + 1, 32)
    expected = model.predict_proba(queries)
    for clue in range(n_clues - 1):
        order = np.r_[:clue, clue + 1, clue, clue + 2 : n_clues]
        model._reranker_ = lambda clues, order=order: reranker(clues[..., order])
        assert np.abs(model.predict_proba(queries) - expected).max() > 5e-4


@pytest.mark.parametrize("path", sorted(releases.FOLDER.glob("1-*.bitkin")), ids=short_name)
def test_the_first_files_give_the_same_scores(path, tiny_tables):
    found = next(iter(releases.answers(bitkin.load(path)).values()))
    assert_allclose(found, np.load(path.with_suffix(".npy")), atol=1e-4)
