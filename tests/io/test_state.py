"""Declared state: what lets the code change under users' files, and what loading refuses."""

import copy
import inspect
import json
import pickle
import re
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Annotated

import numpy as np
import pytest
import releases
import safetensors
from numpy.testing import assert_allclose, assert_array_equal

import bitkin
from bitkin.io.format import _container, _state
from bitkin.io.format._fields import Dense, Field
from bitkin.io.format._state import Saved

FILES = sorted(releases.FOLDER.glob("1/*.bitkin"))


@pytest.fixture
def own_classes(monkeypatch):
    """Classes that a test defines stand in for the library's, until it ends."""
    bitkin.multilabel.Tagger()
    monkeypatch.setattr(_state, "_CLASSES", dict(_state._CLASSES))


def test_files_and_pickles_load_after_a_class_its_module_and_an_attribute_are_renamed(own_classes):
    path = releases.FOLDER / "1/Tagger-classes.bitkin"
    pickled, module = pickle.dumps(bitkin.load(path)), inspect.getmodule(bitkin.Tagger)
    own = inspect.getsource(module).replace("from ._state import TaggerState", "")
    source = inspect.getsource(inspect.getmodule(bitkin.Tagger.__base__))
    source += own.replace("class Tagger", "class Labeller")
    renamed = {"__name__": "elsewhere", "__package__": module.__package__}
    exec(re.sub(r"\b_prior_\b", "_guess_", source), renamed)
    expected = json.loads(path.with_suffix(".json").read_text())["predict_proba"]
    for model in bitkin.load(path), pickle.loads(pickled):
        assert (type(model), hasattr(model, "_guess_")) == (renamed["Labeller"], True)
        assert_allclose(model.predict_proba(releases.FRAME[:3]), expected, atol=1e-4)


def test_a_state_goes_through_each_later_migration_in_turn(monkeypatch, own_classes, tmp_path):
    @dataclass
    class Then(Saved, name="Scale"):
        metres: Annotated[float, Field("metres")]

    bitkin.save(Then(2.0), tmp_path / "scale")
    now = _container.FORMAT_VERSION
    for module in _container, _state:
        monkeypatch.setattr(module, "FORMAT_VERSION", now + 2)

    class Later(Saved, name="Scale"):
        _lengths: Annotated[np.ndarray, Field("millimetres", Dense(np.float64, 1))]

    steps = {
        now: lambda _, state: {"millimetres": 1000 * state["metres"]},
        now + 1: lambda _, state: {"millimetres": np.array([state["millimetres"]])},
    }
    monkeypatch.setattr(_state, "old_version", lambda step: SimpleNamespace(migrate=steps[step]))
    assert bitkin.load(tmp_path / "scale")._lengths.tolist() == [2000]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_file_names_no_attribute(path, tmp_path):
    """An attribute that its class forgot to declare would be saved under its own name."""

    def keys(node):
        children = node.values() if isinstance(node, dict) else node if type(node) is list else ()
        return {*(node if isinstance(node, dict) else ()), *(k for c in children for k in keys(c))}

    bitkin.save(bitkin.load(path), tmp_path / "file")
    with safetensors.safe_open(tmp_path / "file", "np") as file:
        names = keys(json.loads(file.metadata()["state"]))
    assert {name for name in names if name != name.strip("_")} <= {"note_"}


@pytest.mark.parametrize(
    "name",
    ["Tagger-words", "Tagger-dense", "SLEECClassifier", "REMLClassifier", "ITQHasher", "FlatIndex"],
)
def test_a_file_with_any_array_of_the_wrong_length_is_refused(name, tmp_path):
    bitkin.save(bitkin.load(releases.FOLDER / f"1/{name}.bitkin"), tmp_path / "good")
    metadata, arrays = _container.read_container(tmp_path / "good", mmap=False, verify=True)
    description = {name: metadata[name] for name in ("class", "state")}
    for name, array in arrays.items():
        if len(array) and not re.search("history|random_state", name):  # which may be of any length
            with (tmp_path / "bad").open("wb") as file:
                _container.write_container(file, description, arrays | {name: array[:-1]})
            with pytest.raises(bitkin.FileFormatError, match="do not fit together"):
                bitkin.load(tmp_path / "bad")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"decoder": np.zeros((9, 9), "f")}, r"'decoder' of a REMLClassifier cannot be float32 of"),
        ({"intercept": np.zeros(4, "i")}, "'intercept' of a REMLClassifier cannot be int32"),
        ({"threshold": "high"}, "'threshold' of a REMLClassifier cannot be <class 'str'>"),
        ({"encoder": ...}, "'encoder' of a REMLClassifier is missing"),
        ({"colour": 1}, "no field 'colour'"),
        ({"params": {"colour": 1}}, "no parameter 'colour'"),
        ({"format_version": 99}, "version 99.*Upgrade"),
    ],
)
def test_a_pickle_is_checked_as_a_file_is(change, message):
    state = bitkin.load(releases.FOLDER / "1/REMLClassifier.bitkin").__getstate__() | change
    with pytest.raises(ValueError, match=message):
        bitkin.REMLClassifier().__setstate__({n: v for n, v in state.items() if v is not ...})


def test_what_would_not_load_is_not_saved(tmp_path):
    model = bitkin.load(releases.FOLDER / "1/REMLClassifier.bitkin")
    model.decoder_ = model.decoder_[:, :1]
    with pytest.raises(ValueError, match="'decoder'"):
        bitkin.save(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())


class Narrow(bitkin.LSHHasher):
    def __init__(self, title="narrow"):
        super().__init__(8, random_state=0)
        self.title, self.reduction = title, "mine"


def test_a_users_subclass_and_attributes_survive_pickling(tmp_path):
    model = Narrow().fit(releases.X)
    model.source = {1, 2}
    for again in pickle.loads(pickle.dumps(model)), copy.copy(model):
        assert (type(again), again.source, again.reduction) == (Narrow, {1, 2}, "mine")
        assert_array_equal(again.encode(releases.X), model.encode(releases.X))
    with pytest.raises(TypeError, match="not a Narrow"):
        bitkin.save(model, tmp_path / "model")
