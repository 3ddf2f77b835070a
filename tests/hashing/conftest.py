import numpy as np
import pytest
from sklearn.datasets import load_digits

from bitkin import hamming_distances
from bitkin.metrics import mean_average_precision


class Digits:
    def __init__(self):
        X, y = load_digits(return_X_y=True)
        X.flags.writeable = y.flags.writeable = False  # no call may change its input
        self.X, self.y, self.X_test, self.y_test = X[::2], y[::2], X[1::2], y[1::2]

    def score(self, hasher, change=np.asarray):
        """Mean average precision of unseen digits. The pixels themselves get 0.67."""
        codes = hasher.encode(change(self.X_test)), hasher.encode(change(self.X))
        return mean_average_precision(self.y_test[:, None] == self.y, hamming_distances(*codes))


@pytest.fixture(scope="session")
def digits():
    return Digits()
