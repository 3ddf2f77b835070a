from types import SimpleNamespace

import pytest
from sklearn.datasets import make_multilabel_classification
from sklearn.preprocessing import normalize


@pytest.fixture(scope="session")
def topics():
    X, Y = make_multilabel_classification(900, 120, n_classes=24, length=20, random_state=0)
    X = normalize(X)
    X.flags.writeable = Y.flags.writeable = False
    return SimpleNamespace(X=X[:600], Y=Y[:600], X_test=X[600:], Y_test=Y[600:])
