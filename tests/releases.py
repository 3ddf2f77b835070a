"""An example of all that users can save, and the answers that are expected of it afterwards.

Run this module when a class or a format version is added. It writes what `saved/VERSION/` lacks,
and never replaces a file.
"""

import io
import json
import os
import pickle
import zlib
from contextlib import chdir, redirect_stdout
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

import bitkin
from bitkin.cli import main

# Another folder lets one platform write the files that another checks.
FOLDER = Path(os.environ.get("BITKIN_SAVED", Path(__file__).parent / "io/saved"))


def noise(n_rows, n_columns):
    """Values from -1 to 1 that no change to a random generator can alter."""
    return np.sin(np.arange(n_rows * n_columns).reshape(n_rows, n_columns) ** 2)


X = noise(40, 6)
Y = X[:, :4] > 0
GROUPS = np.arange(40) % 4
TEXTS = [" ".join(f"w{int(20 * value)}" for value in abs(row)) for row in X]
NAMES = [[name for name, has in zip("äbcd", row, strict=True) if has] for row in Y]
FRAME = pd.DataFrame(X, columns=list("uvwxyz"))

# Enough rows for a Tagger's reranker to learn from every clue. The last 20 are the queries.
MEASURES = noise(540, 12)
COUNTS = scipy.sparse.csr_array(np.rint(3 * noise(540, 30) ** 20))


def labels_of(features):
    """Each label depends on two features together, and some are far rarer than others."""
    products = features[:520, :12] * np.roll(features[:520, :12], 1, axis=1)
    chosen = (products > np.linspace(0, 0.9, 12)) ^ (noise(520, 12) > 0.999)
    return [[f"tag {label}" for label in np.flatnonzero(row)] for row in chosen]


# The same for a TextTagger. A label's name is often in its texts, and "tag 12" has only a name.
WORDS = [f"{first}{last}" for first in ("wood", "iron", "salt", "rain") for last in "abcdef"]
SUBJECTS = {f"tag {label}": [f"{WORDS[label]} {WORDS[label + 9]}"] for label in range(13)}
SUBJECTS["tag 2"] += ["woodaironb", WORDS[23]]
RECORDS = [
    " ".join(WORDS[place % 24] for place in np.r_[np.flatnonzero(row > 0.8), row.argmin()])
    for row in noise(540, 90)
]


def embed(texts):
    """A sentence encoder: the sum of a vector for each word."""
    words = ([zlib.crc32(word.encode()) % 97 for word in ["", "", *text.split()]] for text in texts)
    return np.array([noise(97, 8)[each].sum(axis=0) for each in words])


def subjects_of(texts):
    """Most labels that a text names, and a few that it does not."""
    named = [
        [all(w in text for w in SUBJECTS[f"tag {n}"][0].split()) for n in range(12)]
        for text in texts
    ]
    chosen = np.array(named) ^ (noise(len(texts), 12) > 0.97)
    return [[f"tag {label}" for label in np.flatnonzero(row)] for row in chosen]


# Rows around 30 centres, and queries farther out. NumPy never changes this generator's stream.
NORMAL = np.random.RandomState(0).normal(size=(2430, 24))
CLUSTERED = 0.7 * NORMAL[-30:][np.arange(1900) % 30] + NORMAL[:1900]
STRAYS = CLUSTERED[:500] + 1.5 * NORMAL[1900:2400]


def queries_for(model):
    if hasattr(model, "terms_") and "wooda" in model.terms_:
        return RECORDS[520:]
    if hasattr(model, "terms_"):
        return TEXTS[:3]
    if hasattr(model, "feature_names_in_"):
        return FRAME[:3]
    return {6: X[:3], 12: MEASURES[520:], 30: COUNTS[520:]}[model.n_features_in_]


def answers(obj):
    """What a user gets from an object, by name, in lists that JSON can hold."""
    return json.loads(json.dumps(dict(_answers(obj)), default=lambda array: array.tolist()))


def _answers(obj):
    match type(obj).__name__:
        case "FlatIndex" | "MultiIndex" | "TanimotoIndex":
            yield "search", obj.search(bitkin.pack_bits(X[:3]), 4)
            yield "ids", obj.ids
        case "VectorIndex" if obj.dim == CLUSTERED.shape[1]:  # its recall has a test of its own
            yield "search", obj.search(STRAYS[:3], 4, recall=1)
            yield "vectors", obj.get(obj.ids[::400])
            yield "ids", zlib.crc32(obj.ids.tobytes())
        case "VectorIndex":
            yield "search", obj.search(noise(303, 20)[300:], 4)
            yield "ids", obj.ids
        case "NeighborsTransformer":
            yield "graph", obj.transform(X[:3]).toarray()
        case "MultiTaskAveraging":
            known = [0, 1, 2, 9] if obj.groups_.dtype.kind == "i" else obj.groups_
            yield "means", [obj.predict(known), *obj.interval()]
            yield "groups", obj.groups_.astype(str)
        case "MTATargetEncoder":
            yield "encodings", obj.transform([["0"], ["3"], ["new"]])
        case "MultilabelData":
            yield "X", obj.X.toarray()
            yield "labels", obj.label_names
        case "ChosenModel" | "Explanation" | "FileFormatError" | "Hit" | "Item":
            yield "text", repr(obj)
        case "Filter":
            yield "ids", obj.ids
        case "list":
            yield "functions", [getattr(each, "__name__", None) or repr(each) for each in obj]
        case _ if not [name for name in vars(obj) if name.endswith("_")]:
            yield "unfitted", repr(obj)
        case _:
            yield from _predictions(obj, queries_for(obj))


def _predictions(model, queries):
    if type(model).__name__ == "TextTagger" and "wooda" in model.terms_:
        yield "predict_proba", model.set_params(embed=embed).predict_proba(queries)
        yield "threshold", model.threshold_for(0.6)
        model.set_params(embed=None)
        return
    # Version 1's TextTagger had only the methods further down, so no answers to these are saved.
    methods = "query_weights", "predict_proba", "decision_function"
    for method in () if type(model).__name__ == "TextTagger" else methods:
        if hasattr(model, method) and (method != "decision_function" or hasattr(model, "explain")):
            yield method, getattr(model, method)(queries)
    if hasattr(model, "predict_topk"):
        yield from zip(["scores", "labels"], model.predict_topk(queries, 2), strict=True)
    if hasattr(model, "predict"):
        yield "predict", model.predict(queries)
    if isinstance(model, bitkin.Tagger):
        why = model.explain(queries[[0]] if scipy.sparse.issparse(queries) else queries[:1], k=1)[0]
        yield "explain", [[name for name, _ in each] for each in (why.features, why.neighbors)]
    yield "note", getattr(model, "note_", None)


def indexes():
    index = bitkin.FlatIndex(6)
    index.add(bitkin.pack_bits(X), ids=3 * np.arange(40))
    yield "FlatIndex", index
    index = bitkin.FlatIndex(6)
    index.add(bitkin.pack_bits(X), ids=["", "a\0", *(f"ä{row}" for row in range(38))])
    yield "FlatIndex-text", index
    index = bitkin.TanimotoIndex(6)
    index.add(bitkin.pack_bits(X))
    yield "TanimotoIndex", index
    index = bitkin.MultiIndex(6)
    with mock.patch("bitkin.search._tables.MIN_ROWS", 8):
        index.add(bitkin.pack_bits(X))
        index.remove([1, 7])
        yield "MultiIndex", index


def vector_indexes():
    rows, hasher = noise(300, 20), bitkin.HDMLHasher(8, hidden_layer_sizes=(5,), n_steps=50)
    for name, options in {
        "VectorIndex": {},
        "VectorIndex-codes": {"store": None, "metric": "inner_product"},
        "VectorIndex-hasher": {"store": "float16", "hasher": hasher.fit(rows)},
    }.items():
        index = bitkin.VectorIndex(20, recall=0.7, **options)
        with mock.patch("bitkin.vectors._writes.MIN_LISTED", 64):
            for part in np.split(np.arange(100), [80, 95]):
                index.add(rows[part], part.astype(str))
        index.remove(["7"])
        index.calibrate(rows[200:230])
        yield name, index
    yield "NeighborsTransformer", bitkin.NeighborsTransformer(2).fit(X)


def listed_index():
    """With inverted lists that have taken later rows and lost some, and with users' queries."""
    index = bitkin.VectorIndex(24)
    for part in np.split(np.arange(1900), [1500, 1820, 1890]):
        index.add(CLUSTERED[part], 2 * part)
    index.remove(np.arange(0, 3800, 22))
    index.calibrate(STRAYS[300:])
    yield "VectorIndex-lists", index


def hashers():
    yield "HDMLHasher", bitkin.HDMLHasher(8, n_steps=50, validate=False).fit(FRAME, GROUPS)
    rows = noise(600, 6)
    asked = np.roll(rows, 1, axis=1)
    yield "HDMLHasher-pairs", bitkin.HDMLHasher(8).fit(rows, queries=asked, relevant=range(600))
    yield "HDMLHasher-net", bitkin.HDMLHasher(8, hidden_layer_sizes=(5,), n_steps=50).fit(X)
    yield "ITQHasher", bitkin.ITQHasher(8, random_state=np.random.RandomState(0)).fit(X)
    hasher = bitkin.LSHHasher(8).fit(X).set_output(transform="pandas")
    hasher.note_ = "an attribute of the user's own"
    yield "LSHHasher", hasher
    classifier = bitkin.HammingNeighborsClassifier(bitkin.LSHHasher(8))
    yield "HammingNeighborsClassifier", classifier.fit(X, GROUPS.astype(str))


def taggers():
    for name in "REML", "LEML", "PLST", "CPLST":
        yield f"{name}Classifier", getattr(bitkin, f"{name}Classifier")().fit(X, NAMES)
    yield "DivideAndConquerREML", bitkin.DivideAndConquerREML().fit(X, Y)
    yield "SLEECClassifier", bitkin.SLEECClassifier(4, n_learners=2, n_clusters=2).fit(X, NAMES)
    yield "Tagger-classes", bitkin.Tagger().fit(FRAME, GROUPS.astype(str))
    yield (
        "TextTagger-names",
        bitkin.multilabel.TextTagger().fit(TEXTS, NAMES, {"b": "w3 w7", "e": "w19"}),
    )
    yield "TextTagger", bitkin.multilabel.TextTagger().fit(TEXTS, NAMES)
    with mock.patch.multiple("bitkin.multilabel.tagger._fitting", _MIN_PATCHED=0, _PATCHED_SHARE=1):
        model = bitkin.multilabel.TextTagger().fit(TEXTS, NAMES, ids=[f"r{n}" for n in range(40)])
        model.partial_fit(TEXTS[:1], [["new"]], ids=["r5"]).forget(["r0"]).retire("b")
    yield "TextTagger-corrected", model
    pipeline = bitkin.multilabel.TagPipeline(bitkin.REMLClassifier(), weighting="tfidf")
    yield "TagPipeline", pipeline.fit(bitkin.io.read_multilabel("features.txt"))


def large_taggers():
    """Each has rows enough for its reranker to weigh every feature. Version 2's answers were taken
    with its inner index at `recall=1`, as which neighbours a search misses is no part of a file."""
    texts, labels, folder = RECORDS[:246], subjects_of(RECORDS[:246]), "bitkin.multilabel.tagger"
    model = bitkin.multilabel.TextTagger(embed=embed).fit(texts, labels, SUBJECTS)
    yield "TextTagger-encoder", model
    with (
        mock.patch(f"{folder}._regression._MAX_WORK", 0),  # no regression, as on a catalogue
        mock.patch(f"{folder}._reranker._GAIN_OF_MEAN", 1),  # a hidden layer, from 500 rows
        mock.patch(f"{folder}._neighbors._MAX_SCANNED", 100),  # a VectorIndex
    ):
        models = {
            "TextTagger-subjects": bitkin.multilabel.TextTagger().fit(texts, labels, SUBJECTS),
            "Tagger-words": bitkin.Tagger().fit(COUNTS[:520], labels_of(COUNTS.toarray())),
            "Tagger-dense": bitkin.Tagger().fit(MEASURES[:300], labels_of(MEASURES)[:300]),
        }
    yield from models.items()


def averages():
    similarity, days = bitkin.parent_similarity([0, 0, 1, 1]), GROUPS.astype("M8[D]")
    yield "MultiTaskAveraging", bitkin.MultiTaskAveraging(similarity).fit(X[:, 0], GROUPS)
    yield "MultiTaskAveraging-columns", bitkin.MultiTaskAveraging().fit(X, days, 1 + Y[:, 0])
    yield "MTATargetEncoder", bitkin.MTATargetEncoder().fit(GROUPS.astype(str)[:, None], X[:, 0])
    encoder = bitkin.MTATargetEncoder().fit(GROUPS.astype(str)[:, None], np.arange(40) % 3)
    yield "MTATargetEncoder-classes", encoder


def only_pickled():
    yield "Hit", bitkin.Hit("a", 0.25, {"year": 2024})
    yield "Item", bitkin.Item("a", np.ones(2, np.float32), {"year": 2024})
    yield "ChosenModel", bitkin.multilabel.ChosenModel(2, 1.5, 3.0, 0.0075, 0.25, 0.75)
    yield "Explanation", bitkin.multilabel.Explanation("a", 0.5, [("w", 0.25)], [(3, 0.75)])
    yield "MultilabelData", bitkin.io.read_multilabel("features.txt")
    yield "Filter", bitkin.FlatIndex(6).filter(["a", "b"])
    yield "FileFormatError", bitkin.FileFormatError("a cause")
    yield "unfitted", bitkin.multilabel.TextTagger(bitkin.Tagger(tail_weight=0.5), ngrams=2)
    packages = bitkin, bitkin.io, bitkin.metrics
    public = [getattr(package, name) for package in packages for name in package.__all__]
    yield "functions", [*public, bitkin.hashing.Map, bitkin.metrics.topk_scorer("precision", 3)]


# The command that writes each model, and one whose output depends on all that it saved.
COMMANDS = {
    "cli-hasher": (
        "hash fit vectors.csv --labels groups.txt --bits 8 --steps 50",
        "hash classify {} reordered.csv reordered.csv --labels groups.txt --asymmetric",
    ),
    "cli-index": ("index build codes.npy --bits 6", "index search {} codes.npy -k 2"),
    "cli-features": ("tag fit features.txt --model reml", "tag evaluate {} features.txt"),
    "cli-texts": (
        "tag fit texts.csv --text title --labels topics --separator / --model leml",
        "tag evaluate {} texts.csv",
    ),
}


def write_inputs():
    dump_svmlight_file(X, 1 * Y, "features.txt", multilabel=True)
    np.save("codes.npy", bitkin.pack_bits(X))
    np.savetxt("groups.txt", GROUPS, "%d")
    FRAME.to_csv("vectors.csv", index=False)
    FRAME.iloc[:, ::-1].to_csv("reordered.csv", index=False)
    pd.DataFrame({"title": TEXTS, "topics": map("/".join, NAMES)}).to_csv("texts.csv", index=False)


def printed_with(model, scratch):
    with chdir(scratch), redirect_stdout(io.StringIO()) as printed:
        write_inputs()
        assert main([word.format(model) for word in COMMANDS[model.stem][1].split()]) == 0
    return printed.getvalue()


def write_missing(folder):
    def write(name, obj, *suffixes):
        if not (path := folder / f"{name}.json").exists():
            path.write_text(json.dumps(answers(obj)) + "\n")  # first, so that caches are filled
            if "bitkin" in suffixes:
                bitkin.save(obj, path.with_suffix(".bitkin"))
            if "pickle" in suffixes:
                path.with_suffix(".pickle").write_bytes(pickle.dumps(obj))

    write_inputs()
    for examples in (
        indexes,
        vector_indexes,
        listed_index,
        hashers,
        taggers,
        large_taggers,
        averages,
    ):
        for example in examples():
            write(*example, "bitkin", "pickle")
    for example in only_pickled():
        write(*example, "pickle")
    for name, (command, _) in COMMANDS.items():
        if not (path := folder / f"{name}.bitkin").exists():
            assert main([*command.split(), "-o", str(path)]) == 0
            path.with_suffix(".csv").write_text(printed_with(path, "."))
            write(name, bitkin.load(path))


def write_again(folder):
    """What the last version's models become when this one saves them."""
    last = folder.with_name(str(int(folder.name) - 1))
    (again := folder.with_name(f"{last.name}-as-{folder.name}")).mkdir(exist_ok=True)
    for path in last.glob("*.bitkin"):
        if path.stat().st_size < 50_000 and not (again / path.name).exists():
            bitkin.save(obj := bitkin.load(path), again / path.name)
            (again / path.name).with_suffix(".pickle").write_bytes(pickle.dumps(obj))


def write_shards(folder):
    from distributed import Client

    from bitkin.distributed import ShardedIndex, ShardedVectorIndex

    with Client(n_workers=1, processes=False, dashboard_address=None) as client:
        for name, index, rows, ids in [
            ("codes", ShardedIndex(6, client), bitkin.pack_bits(X), np.arange(40).astype(str)),
            ("vectors", ShardedVectorIndex(24, client), CLUSTERED[:40], 3 * np.arange(40)),
        ]:
            if not (folder / f"shards-{name}").exists():
                index.add(rows[:25], ids[:25])
                index.add(rows[25:], ids[25:])
                index.remove(ids[[3, 30]])
                index.save(folder / f"shards-{name}")


if __name__ == "__main__":
    from tempfile import TemporaryDirectory

    from bitkin.io.format._container import FORMAT_VERSION

    np.random.seed(0)  # noqa: NPY002
    (target := FOLDER.resolve() / str(FORMAT_VERSION)).mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as scratch, chdir(scratch):
        write_missing(target)
    write_again(target)
    write_shards(target)
