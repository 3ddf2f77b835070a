"""What a catalogue relies on: a true precision, a private file, corrections and reasons."""

import pickle
import zlib

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn.model_selection import cross_val_score

import bitkin
from bitkin import Tagger
from bitkin.cli import main
from bitkin.multilabel import TextTagger
from bitkin.multilabel.tagger._sample import WordBags

RNG = np.random.default_rng(0)
WORDS = ["".join(letters) for letters in RNG.choice([*"abcdefghijklmnop"], (3000, 8))]


def records(n_rows, n_labels, seed=0):
    """Half of the time, a label's own word is in the text."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(n_labels, size=(n_rows, 2))
    cues = np.where(
        rng.random(labels.shape) < 0.5, labels, rng.integers(n_labels, size=labels.shape)
    )
    texts = [" ".join(WORDS[w] for w in [*row, *rng.integers(2000, 3000, 6)]) for row in cues]
    return texts, [sorted({f"L{label}" for label in row}) for row in labels]


def slow(*values):
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


def embed(texts, seed=0):
    def of(word):
        return np.random.default_rng([seed, zlib.crc32(word.encode())]).normal(size=16)

    return np.array([sum(map(of, text.split()), np.zeros(16)) for text in texts])


@pytest.mark.parametrize(
    "flaw", ["near copies", "names of used labels", *slow("copies", "all twice")]
)
def test_a_precision_holds_on_new_records(flaw):
    n_labels = 2000 if "names" in flaw else 300
    (texts, tags), (new, true) = records(1000, n_labels), records(2500, n_labels, 1)
    names = {t: WORDS[int(t[1:])] for row in tags for t in row} if "names" in flaw else None
    n = {"all twice": 1000, "names of used labels": 0}.get(flaw, 150)
    copies = [text + " revised" * ("near" in flaw) for text in texts[:n]]
    model = TextTagger().fit(texts + copies, tags + tags[:n], names)
    scores, found = model.predict_topk(new, 5)
    right = np.array([np.isin(row, labels) for row, labels in zip(found, true, strict=True)])
    assert right[scores > model.threshold_for(0.3)].mean() > 0.27
    with pytest.raises(ValueError, match="No threshold"):
        model.threshold_for(0.8)


@pytest.fixture(
    params=["refreshed", "patched", "patched with an encoder", "patched, no regression"]
)
def model(request, monkeypatch):
    if "patched" in request.param:
        monkeypatch.setattr("bitkin.multilabel.tagger._fitting._MIN_PATCHED", 0)
    if "no regression" in request.param:
        monkeypatch.setattr("bitkin.multilabel.tagger._fitting.is_affordable", lambda *_: False)
    texts, tags = records(500, 40)
    texts += ["quokka wombat numbat", "quokka wombat bilby"]
    tags += [["Zoo"]] * 2
    model = TextTagger(embed=embed if "encoder" in request.param else None)
    return model.fit(texts, tags, {"L1": WORDS[1]}, ids=[f"r{n}" for n in range(502)])


def labels(model, text, k=3):
    return [label for label, _, _ in model.suggest(text, k)]


def test_each_correction_shows_in_the_next_suggestion(model, tmp_path):
    assert labels(model, "quokka wombat")[0] == "Zoo"
    model.partial_fit(
        ["quokka wombat numbat", "wombat quokka"], [["Animals"]] * 2, ids=["r500", "r501"]
    )
    assert "Animals" in labels(model, "quokka wombat", 1)
    assert {id_ for id_, _ in model.explain("quokka wombat", 1)[0].neighbors} == {"r500", "r501"}
    bitkin.save(model, tmp_path / "model")
    again = bitkin.load(tmp_path / "model").set_params(embed=model.embed)
    assert labels(again, "quokka wombat") == labels(model, "quokka wombat")
    model.forget(["r500", "r501"])
    assert model.predict(["quokka wombat"]) == [[]]
    assert len(model.ids_) == 500
    model.retire("L3").partial_fit([WORDS[3]], [["A first label", "L3"]], ids=["new"])
    assert "L3" not in labels(model, WORDS[3], 1000)
    assert model.predict_proba([WORDS[3], ""])[:, model.classes_ == "L3"].max() == 0
    assert model.predict_topk([""], len(model.classes_))[1][0, -1] is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.forget(["r0", "nobody"]), "id 'nobody'"),
        (lambda m: m.forget([3]), "ids are text"),
        (lambda m: m.forget(m.ids_), "every record"),
        (lambda m: m.retire(["L1", "nothing"]), "no label 'nothing'"),
        (lambda m: m.retire(m.classes_), "every label"),
        (lambda m: m.partial_fit(["new words"], [["New"]]), "Pass ids"),
        (lambda m: m.partial_fit(["a", "b"], [["New"]] * 2, ids=["x", "x"]), "more than once"),
    ],
)
def test_a_bad_correction_changes_nothing(call, message):
    model = TextTagger().fit(*records(30, 4), ids=[f"r{n}" for n in range(30)])
    before = pickle.dumps(model)
    with pytest.raises((ValueError, TypeError), match=message):
        call(model)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_patches_leave_the_rows_that_a_refresh_would(monkeypatch, form):
    monkeypatch.setattr("bitkin.multilabel.tagger._neighbors._MAX_SCANNED", 100)
    rng, found = np.random.default_rng(0), []
    y = rng.integers(6, size=640)
    X = rng.normal(size=(640, 30)) + 4 * np.eye(30)[y]
    X *= form is np.asarray or X > 1
    fitted = Tagger(random_state=0).fit(form(X[:600]), y[:600])
    for least in 0, 10**6:
        monkeypatch.setattr("bitkin.multilabel.tagger._fitting._MIN_PATCHED", least)
        tagger = pickle.loads(pickle.dumps(fitted)).forget([0, 7])
        tagger.partial_fit(form(X[600:603]), y[600:603], ids=[5, 900, 7]).partial_fit(X[:1], y[:1])
        assert tagger.ids_[-4:].tolist() == [5, 900, 7, 901]
        assert pickle.loads(pickle.dumps(tagger)).score(X[603:], y[603:]) > 0.9
        found.append([tagger.explain(X[row], 1)[0].neighbors[0][0] for row in (600, 601, 0, 9)])
    assert found[0] == found[1] == [5, 900, 901, 9]


def test_a_model_of_very_few_words_takes_new_ones():
    model = TextTagger().fit(["a b", "a c", "b c"] * 4, [["x"], ["y"], ["x"]] * 4)
    assert labels(model.partial_fit(["d e"] * 3, [["z"]] * 3), "d e", 1) == ["z"]


def test_a_file_has_no_running_text_and_new_names_still_work(tmp_path):
    texts, tags = records(400, 300)
    bitkin.save(TextTagger().fit(texts, tags), tmp_path / "model")
    content = (tmp_path / "model").read_bytes()
    assert not any(" ".join(text.split()[:2]).encode() in content for text in texts)
    names, test = {f"L{n}": WORDS[n] for n in range(300)}, records(1500, 300, 1)
    updated = bitkin.load(tmp_path / "model").partial_fit([], [], names)
    assert updated.score(*test) > TextTagger().fit(texts, tags, names).score(*test) - 0.02


def test_bags_keep_each_word_in_its_zone_and_drop_what_is_forgotten():
    one = WordBags.of(["b a", "z " + "y " * 60 + "c", "secret"], 3)
    joined = one.joined(np.array([True, True, False]), WordBags.of(["d a zz"], 1))
    assert joined.words.tolist() == ["a", "b", "c", "d", "y", "z", "zz"]
    first, long, last = joined.texts()
    assert (first, last) == ("a b", "a d zz")
    assert long.index("z") < 100 <= long.index("c")


def test_only_the_same_encoder_is_taken():
    model = TextTagger(embed=embed).fit(*records(60, 4))
    loaded = pickle.loads(pickle.dumps(model))
    loaded.set_params(embed=lambda texts: (4 * embed(texts)).round()).predict(["a"])
    with pytest.raises(ValueError, match="another encoder"):
        loaded.set_params(embed=lambda texts: embed(texts, 1)).predict(["a"])


def test_cross_validation_keeps_the_encoder_and_stratifies():
    assert pickle.loads(pickle.dumps(TextTagger(embed=np.asarray))).embed is np.asarray
    texts, classes = ["cod"] * 10 + ["tart"] * 10, ["fish"] * 10 + ["dessert"] * 10
    assert cross_val_score(TextTagger(), texts, classes, cv=2).min() == 1


@pytest.mark.parametrize("is_dense", [False, True])
def test_unused_columns_cost_a_few_numbers_each(is_dense):
    rows, topics = np.arange(40), np.arange(40) % 4
    X = scipy.sparse.csr_array((np.ones(40), (rows, 1000 * topics)), (40, 10**7))
    X = np.eye(30)[topics] + RNG.normal(size=(40, 30)) / 9 if is_dense else X
    Y = scipy.sparse.csr_array((np.ones(40), (rows, 7 * topics)), (40, 100_000))
    tagger = pickle.loads(saved := pickle.dumps(Tagger(random_state=0).fit(X, Y)))
    assert len(saved) < 20 * 100_000
    assert_array_equal(tagger.predict_topk(X, 1)[1][:, 0], 7 * topics)
    assert tagger.explain(X[[2]], 1)[0].features[0][0] == (2 if is_dense else 2000)


def test_every_suggestion_has_a_reason():
    names = {"V": ["Volcano", "Lava flow"]}
    model = TextTagger().fit(*records(600, 300), names)
    for text in records(40, 300, 1)[0]:
        assert all(why.features or why.neighbors for why in model.explain(text, 2))
    (why,) = [each for each in model.explain("old lava flows") if each.label == "V"]
    assert [name for name, _ in why.names] == ["Lava flow"]
    assert model.explain("", 1)[0].n_records > 0


def test_the_commands(tmp_path, monkeypatch, capsys):
    def run(command):
        assert main(["tag", *command.split()]) == 0
        return [line.split(",") for line in capsys.readouterr().out.splitlines()[1:]]

    monkeypatch.chdir(tmp_path)
    rows = [
        f"r{n},{'cod' if n % 2 else 'tart'} w{n},{'fish' if n % 2 else 'cake'}" for n in range(90)
    ]
    files = {"a.csv": ["id,text,labels", *rows], "b.csv": ["id,text,labels", "r1,eel,fish"]}
    for name, lines in (files | {"q.txt": ["cod", "eel"], "gone.txt": ["r1"]}).items():
        (tmp_path / name).write_text("\n".join(lines))
    run("fit a.csv --ids a.csv -o model")
    assert [row[:3] for row in run("predict model q.txt --threshold 0.8")] == [["0", "1", "fish"]]
    assert 90 <= len(run("predict model a.csv --precision 0.97")) < 180
    run("update model b.csv --ids b.csv")
    assert ["1", "record", "r1"] in [row[:1] + row[4:6] for row in run("explain model q.txt")]
    run("forget model --ids gone.txt")
    run("retire model fish")
    assert {row[2] for row in run("predict model q.txt")} == {"cake"}
    assert len(bitkin.load("model").ids_) == 89
    run("evaluate model a.csv")
