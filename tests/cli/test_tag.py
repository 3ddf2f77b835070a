import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file, make_multilabel_classification
from sklearn.feature_extraction.text import TfidfTransformer

import bitkin

X, Y = make_multilabel_classification(400, 80, n_classes=8, length=20, random_state=0)


@pytest.fixture
def run(command):
    dump_svmlight_file(X[:300], Y[:300], "train", zero_based=False, multilabel=True)
    dump_svmlight_file(X[300:, :70], Y[300:], "test", zero_based=False, multilabel=True)
    Path("names").write_text("".join(f"@{i}\n" for i in range(8)))
    return command


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("reml", bitkin.REMLClassifier),
        ("dc-reml", bitkin.DivideAndConquerREML),
        ("LEML", bitkin.LEMLClassifier),
        ("cplst", bitkin.CPLSTClassifier),
        ("plst", bitkin.PLSTClassifier),
    ],
)
def test_the_commands_are_the_model_on_tf_idf(run, name, model):
    assert (
        run(f"tag fit train --labels names --model {name} --rank 4 -o model --progress").out == ""
    )
    tfidf = TfidfTransformer().fit(X[:300])
    tagger = model(rank=4, random_state=0).fit(tfidf.transform(X[:300]), Y[:300])
    scores, labels = tagger.predict_topk(tfidf.transform(X[300:] * (np.arange(80) < 70)), 3)
    found = pd.read_csv(io.StringIO(run("tag predict model test -k 3").out))
    assert list(found) == ["row", "rank", "label", "score"]
    assert_array_equal(found["label"], [f"'@{label}" for label in labels.ravel()])
    assert_allclose(found["score"], scores.ravel(), atol=1e-4)
    table = pd.read_csv(io.StringIO(run("tag evaluate model test").out), index_col=[0, 1])
    figures = table.query("label_frequency == 'all'")["value"]
    propensities = bitkin.metrics.label_propensities(Y[:300])
    assert_allclose(
        [figures["precision", 3], figures["psprecision", 3]],
        [
            bitkin.metrics.precision_at_k(Y[300:], labels, 3),
            bitkin.metrics.psprecision_at_k(Y[300:], labels, 3, propensities),
        ],
        atol=1e-4,
    )
    assert model.__name__ in run("info model").out


def test_real_valued_features_are_left_as_they_are(run):
    dump_svmlight_file(X / 7, Y, "train", multilabel=True)
    run("tag fit train --model reml -o model")
    assert bitkin.load("model").idf_ is None


def test_the_default_is_a_tagger_on_the_features_as_they_are(run):
    run("tag fit train -o model --progress")
    tagger = bitkin.Tagger(tail_weight=0.2, random_state=0).fit(X[:300], Y[:300])
    scores = tagger.set_params(tail_weight=1).predict_topk(X[300:] * (np.arange(80) < 70), 5)[0]
    found = pd.read_csv(io.StringIO(run("tag predict model test --tail-weight 1").out))
    assert_allclose(found["score"], scores.ravel(), atol=1e-4)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tag fit names -o out", "names, line 1"),
        ("tag fit train --model leml --gamma 1 -o out", "no use for --gamma"),
        ("tag fit train --alpha -1 -o out", "alpha must be"),
        ("tag fit train --ngrams 2 -o out", "is for texts"),
        ("tag predict model test --tail-weight -1", "tail_weight must be"),
        ("tag predict train test", "not a .bitkin file"),
        ("tag evaluate model bare", "nothing to measure"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(run, line, message):
    run("tag fit train -o model")
    Path("bare").write_text(" 0:1\n")
    out, err = run(line, status=2)
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
