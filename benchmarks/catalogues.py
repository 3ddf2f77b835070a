"""Tags one catalogue with one system, in a process of its own, and prints the figures as JSON."""

import gzip
import json
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.sparse
from threadpoolctl import threadpool_limits

import bitkin
from bitkin import metrics


def read(name, split):
    with gzip.open(Path(os.environ["BITKIN_DATA"], name, f"{split}.jsonl.gz"), "rt") as file:
        rows = [json.loads(line) for line in file]
    return [row["text"] for row in rows], [row["labels"] for row in rows]


def names_of(name):
    lines = Path(os.environ["BITKIN_DATA"], name, "labels.tsv").read_text().splitlines()
    return dict(line.split("\t")[:2] for line in lines[1:])


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def encoder():
    import torch
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(1)
    name = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    return SentenceTransformer(name, model_kwargs={"dtype": torch.bfloat16}).encode


def new_model(embed):
    return bitkin.multilabel.TextTagger(bitkin.Tagger(random_state=0, n_threads=1), embed=embed)


def ours(name, train, test, system):
    names, more = names_of(name) if system != "no names" else None, {}
    model = new_model(encoder() if system == "embed" else None)
    if system == "update":
        n = len(train[0]) * 9 // 10
        model.fit(train[0][:n], train[1][:n], names)
        fit = timed(model.partial_fit, train[0][n:], train[1][n:])[1]
    else:
        fit = timed(model.fit, *train, names)[1]
    (scores, labels), predict = timed(model.predict_topk, test[0], 5)
    hits = np.array([np.isin(row, truth) for row, truth in zip(labels, test[1], strict=True)])
    gaps = np.bincount((10 * scores).astype(int).ravel(), (hits - scores).ravel())
    more["calibration error"] = round(np.abs(gaps).sum() / hits.size, 3)
    if system == "names":
        seen = set().union(*train[1])
        unseen = [
            each in row
            for row, truth in zip(labels, test[1], strict=True)
            for each in truth
            if each not in seen
        ]
        more["unseen in the top 5, %"] = round(100 * np.mean(unseen), 1)
        known = [
            [each for each in row if each in seen][:5] for row in model.predict_topk(test[0], 30)[1]
        ]
        more["nDCG@5, training labels only"] = round(100 * metrics.ndcg_at_k(test[1], known, 5), 1)
    return labels, fit, predict, more


def peer(name, train, test, system):
    """On sublinear tf-idf of words, whose making is timed. Writing omikuji's file is not."""
    import tagging
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import MultiLabelBinarizer

    words, tags = (
        TfidfVectorizer(sublinear_tf=True, min_df=2),
        MultiLabelBinarizer(sparse_output=True),
    )
    (X, fit), Y = timed(words.fit_transform, train[0]), tags.fit_transform(train[1])
    X_test, predict = timed(words.transform, test[0])
    X.sort_indices(), X_test.sort_indices()
    with tempfile.TemporaryDirectory() as folder:
        model = getattr(tagging, system)(tagging.Data(X, Y, X_test, None), folder)
        fit += timed(model.fit)[1]
        places, seconds = timed(model.predict)
    return tags.classes_[places], fit, predict + seconds, {}


def generated(n_rows, n_labels, n_words=1_000_000):
    """Three labels a row. Each brings 4 of its 12 words, beside 12 more, all by power laws."""
    rng = np.random.default_rng(0)

    def drawn(n, size):
        return (10 * ((n + 10) / 10) ** rng.random(size) - 10).astype(np.int32)

    own, labels = drawn(n_words, (n_labels, 12)), drawn(n_labels, (n_rows, 3))
    labels[:, 0] = rng.permutation(n_rows) % n_labels  # so that the rarest are used too
    words = own[labels[:, :, None], rng.integers(12, size=(n_rows, 3, 4))].reshape(n_rows, -1)
    X, Y = (
        scipy.sparse.csr_array(
            (np.ones(a.size, "f4"), a.ravel(), np.arange(0, a.size + 1, a.shape[1], "i4")),
            (n_rows, n),
        )
        for a, n in [
            (np.hstack([words, drawn(n_words, (n_rows, 12))]), n_words),
            (labels, n_labels),
        ]
    )
    X.sum_duplicates(), Y.sum_duplicates()
    return X, Y > 0


def at_scale(n_rows, n_labels):
    (X, Y), model = generated(n_rows + 5000, n_labels), bitkin.Tagger(random_state=0, n_threads=1)
    fit = timed(model.fit, X[5000:], Y[5000:])[1]
    labels, predict = min(
        (timed(model.predict_topk, X[:5000], 5) for _ in range(3)), key=lambda pair: pair[1]
    )
    precision = 100 * metrics.precision_at_k(Y[:5000], labels[1], 1)
    return {
        "P@1": round(precision, 1),
        "fit, s": round(fit),
        "µs a prediction": round(200 * predict),
    }


def on_catalogue(name, system):
    train, test = read(name, "train"), read(name, "test")
    run = peer if system in ("Omikuji", "NapkinXC") else ours
    labels, fit, predict, more = run(name, train, test, system)
    measures = {"P@1": (metrics.precision_at_k, 1), "nDCG@5": (metrics.ndcg_at_k, 5)}
    figures = {
        title: round(100 * each(test[1], labels, k), 1) for title, (each, k) in measures.items()
    }
    return figures | {"fit, s": round(fit), "predict, s": round(predict, 1)} | more


if __name__ == "__main__":
    first, second = sys.argv[1:]
    with threadpool_limits(1):
        found = (
            at_scale(int(first), int(second)) if first.isdecimal() else on_catalogue(first, second)
        )
    peak = int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1e6
    print(json.dumps(found | {"peak, GB": round(peak, 1)}))
