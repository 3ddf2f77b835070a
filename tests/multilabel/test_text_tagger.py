import pickle
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import bitkin
from bitkin.multilabel import TextTagger

NAMES = {
    "fish": ["Fisch", "Dorsch"],
    "tart": "Kuchen",
    "soup": "Suppe",
    "wine": "Wein",
    "tea": None,
}
WORDS = {"fish": "Fisch", "tart": "Kuchen", "soup": "Suppe", "wine": "Wein", "tea": "Tee"}
UNSEEN = {
    "berry": "Erdbeere (Frucht)",
    "map": "kartta",
    "cat": "猫咪",
    "ai": "KI",
    "twin": "Erdbeere",
}
RNG = np.random.default_rng(0)
TAGS = [RNG.choice([*WORDS], RNG.integers(1, 3), replace=False).tolist() for _ in range(300)]
TEXTS = [f"w{RNG.integers(50)} " + " und ".join(WORDS[tag] for tag in row) for row in TAGS]


@pytest.fixture(scope="module")
def named():
    return TextTagger().fit(TEXTS, TAGS, NAMES | UNSEEN)


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("Walderdbeeren", "berry"),
        ("vanhassa karttakirjassa", "map"),
        ("我的猫咪很好", "cat"),
        ("mit KI", "ai"),
    ],
)
def test_a_label_with_no_example_is_found_by_its_name(named, text, label):
    assert label in [each[0] for each in named.suggest(text, 2)]
    assert label not in [each[0] for each in named.suggest("Suppe mit Kirschen", 3)]


def test_suggestions_have_names_and_respect_a_threshold(named):
    found = named.suggest("Fisch und Tee", threshold=named.threshold_for(0.95))
    assert {each[:2] for each in found} >= {("fish", "Fisch"), ("tea", None)}
    assert [each[2] for each in found] == named.predict_topk(["Fisch und Tee"], len(found))[0][
        0
    ].tolist()
    assert named.predict_proba(["Fisch"]).shape == (1, 10)
    assert named.score(TEXTS, TAGS) == 1


def test_an_empty_text_and_one_of_a_megabyte(named):
    assert named.suggest("", 1)[0][2] == pytest.approx(0.3, abs=0.1)
    assert named.suggest("Suppe " * 200_000, 1)[0][0] == "soup"


def test_a_new_threshold_needs_no_new_fit():
    model = TextTagger().fit(TEXTS[:40], TAGS[:40])
    assert model.predict(["Suppe"]) == [["soup"]]
    assert model.set_params(tagger__threshold=1.0).predict(["Suppe"]) == [[]]


@pytest.mark.parametrize("n_first", [20, 300])
def test_an_update_brings_words_labels_and_names(tmp_path, n_first):
    bitkin.save(TextTagger().fit(TEXTS[:n_first], TAGS[:n_first]), tmp_path / "model")
    model = bitkin.load(tmp_path / "model", mmap=True)
    model.partial_fit([f"Brot w{n}" for n in range(30)], [["bread"]] * 30)
    assert model.predict(["Brot", "Suppe"]) == [["bread"], ["soup"]]
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="mix text and numbers"):
        model.partial_fit(["Salz"], [[7]])
    assert pickle.dumps(model) == before
    model.partial_fit([], [], NAMES | UNSEEN)
    assert model.suggest("kartta", 1)[0][:2] == ("map", "kartta")
    assert model.partial_fit([], [], {"pie": "piirakka"}).suggest("piirakka", 1)[0][0] == "pie"


def translating(texts):
    """An encoder that knows one word in two languages."""
    rows = [
        text.lower().replace("strawberry", "erdbeere").replace("soup", "suppe").split()
        for text in texts
    ]
    seeds = [[zlib.crc32(word.encode()) for word in row] for row in rows]
    return [
        sum((np.random.default_rng(s).normal(size=48) for s in row), np.zeros(48)) for row in seeds
    ]


def test_an_encoder_is_used_and_must_be_given_again_after_loading(tmp_path):
    model = TextTagger(embed=translating).fit(TEXTS, TAGS, NAMES)
    model.partial_fit(TEXTS[:3], TAGS[:3], {"berry": "Erdbeere"})
    assert model.suggest("soup", 1)[0][0] == "soup"
    bitkin.save(model, tmp_path / "model")
    with pytest.raises(ValueError, match=r"set_params\(embed"):
        (loaded := bitkin.load(tmp_path / "model")).predict(["soup"])
    with pytest.raises(ValueError, match="embed gave shape"):
        loaded.set_params(embed=lambda texts: np.ones((len(texts), 3))).predict(["soup"])
    assert_array_equal(
        loaded.set_params(embed=translating).predict_proba(TEXTS[:5]),
        model.predict_proba(TEXTS[:5]),
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_a_real_encoder_finds_what_no_word_does():
    package = pytest.importorskip("sentence_transformers")
    try:
        encoder = package.SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    except OSError:
        pytest.skip("the embedding model cannot be downloaded")
    topics = {
        "fish": "cod salmon trout herring tuna",
        "music": "violin piano guitar flute cello",
        "space": "comet planet galaxy nebula asteroid",
    }
    rows = [
        (f"{start} {word}", [label])
        for label, words in topics.items()
        for word in words.split()
        for start in ("the", "on a", "one")
    ]
    model = TextTagger(embed=encoder.encode).fit(*zip(*rows, strict=True))
    assert model.predict_topk(["mackerel", "trumpet", "meteor"], 1)[1].ravel().tolist() == [*topics]
