"""The risk of group means, on real splits and in simulations, and a mixed model to compare with."""

import numpy as np
import scipy.optimize

import bitkin


def mixed_model(values, groups):
    """The predictions of a one-way random-effects model fitted by restricted likelihood."""
    n = np.bincount(groups)
    means = np.bincount(groups, values) / n
    within = ((values - means[groups]) ** 2).sum()

    def deviance(log_ratio):
        w = 1 / (np.exp(log_ratio) + 1 / n)
        squares = within + w @ (means - w @ means / w.sum()) ** 2
        return (len(values) - 1) * np.log(squares) - np.log(w).sum() + np.log(w.sum())

    ratio = np.exp(scipy.optimize.minimize_scalar(deviance, bounds=(-15, 10)).x)
    w = 1 / (ratio + 1 / n)
    return means + (1 - ratio * w) * (w @ means / w.sum() - means)


def split_half_changes(values, groups, methods, n_splits=200):
    """The percent change in risk against sample means. Groups are numbers, each with 2+ rows."""
    n, risks = np.bincount(groups), np.zeros(len(methods) + 1)
    in_order = np.sort(groups)
    is_train = np.arange(len(groups)) - (np.cumsum(n) - n)[in_order] < (n // 2)[in_order]
    for seed in range(n_splits):
        shuffled = values[np.lexsort((np.random.default_rng(seed).random(len(groups)), groups))]
        train, test = ((shuffled[rows], in_order[rows]) for rows in (is_train, ~is_train))
        count = n - n // 2
        truth = np.bincount(test[1], test[0]) / count
        squares = np.bincount(test[1], (test[0] - truth[test[1]]) ** 2)
        noise = np.where(
            count > 1, squares / np.maximum(count - 1, 1), squares.sum() / (count - 1).sum()
        )
        estimates = [np.bincount(train[1], train[0]) / (n // 2), *(m(*train) for m in methods)]
        risks += [np.mean((e - truth) ** 2 - noise / count) for e in estimates]
    return 100 * (risks[1:] / risks[0] - 1)


def simulated_change(n_groups, spread, n_trials, similarity="auto", unequal=True):
    """The percent change in risk for evenly spaced true means with this standard deviation, in
    units of a typical standard error. Groups have 2 to 20 rows, and variances from 0.5 to 2."""
    rng, risks = np.random.default_rng(n_groups), np.zeros(2)
    steps = np.linspace(-1, 1, n_groups)
    for _ in range(10):  # each trial is a column of values
        n = rng.integers(2, 21, n_groups) if unequal else np.full(n_groups, 10)
        sd = rng.uniform(0.5, 2, n_groups) ** 0.5 if unequal else np.ones(n_groups)
        truth, groups = (
            (steps / steps.std() * spread / 10**0.5)[:, None],
            np.repeat(range(n_groups), n),
        )
        values = truth[groups] + sd[groups, None] * rng.normal(size=(len(groups), n_trials // 10))
        model = bitkin.MultiTaskAveraging(similarity).fit(values, groups)
        risks += [((e - truth) ** 2).sum() for e in (model.sample_means_, model.means_)]
    return 100 * (risks[1] / risks[0] - 1)


def coverage(spread, most_rows, unequal):
    """The percent of 95% intervals that hold the true mean, over 5,000 groups."""
    rng = np.random.default_rng(0)
    truth, n = rng.normal(0, spread, 5000), rng.integers(1, most_rows + 1, 5000)
    sd, groups = rng.uniform(0.5, 2, 5000) ** (0.5 * unequal), np.repeat(range(5000), n)
    low, high = (
        bitkin.MultiTaskAveraging().fit(rng.normal(truth[groups], sd[groups]), groups).interval()
    )
    return 100 * np.mean((low <= truth) & (truth <= high))
