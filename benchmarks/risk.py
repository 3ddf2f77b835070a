"""The risk of group means, on real splits and in simulations, and a mixed model to compare with."""

import numpy as np
import scipy.optimize
from scipy.special import betaln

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


def beta_binomial(successes, trials):
    """The posterior means under a beta prior that is fitted by maximum likelihood."""

    def deviance(logs):
        a, b = np.exp(logs)
        return -(betaln(a + successes, b + trials - successes) - betaln(a, b)).sum()

    rate = (successes.sum() + 0.5) / (trials.sum() + 1)
    start = np.log([10 * rate, 10 * (1 - rate)] / np.minimum(rate, 1 - rate))
    a, b = np.exp(
        scipy.optimize.minimize(deviance, start, method="Nelder-Mead", bounds=[(-9, 16)] * 2).x
    )
    return (a + successes) / (a + b + trials)


def _rates(rate):
    def draw(rng, n_groups):
        truth = rng.beta(*np.array([rate, 1 - rate]) * 4 / min(rate, 1 - rate), n_groups)
        return truth, truth * (1 - truth), lambda groups: rng.random(len(groups)) < truth[groups]

    return draw


def _counts(mean):
    def draw(rng, n_groups):
        truth = rng.gamma(4, mean / 4, n_groups)
        return truth, truth, lambda groups: rng.poisson(truth[groups])

    return draw


def _amounts(between, within, paying=1.0):
    def draw(rng, n_groups):
        typical, shares = rng.lognormal(3, between, n_groups), np.full(n_groups, paying)
        if paying < 1:
            shares = rng.beta(80 * paying, 80 * (1 - paying), n_groups)
        truth = shares * typical * np.exp(within**2 / 2)

        def rows(groups):
            pays = rng.random(len(groups)) < shares[groups]
            return pays * typical[groups] * rng.lognormal(0, within, len(groups))

        return truth, truth**2 * (np.exp(within**2) / shares - 1), rows

    return draw


def _ratings(rng, n_groups):
    liking = rng.beta(18, 2, n_groups)
    return 1 + 4 * liking, 4 * liking * (1 - liking), lambda g: 1 + rng.binomial(4, liking[g])


def _bells(rng, n_groups):
    truth, variances = rng.normal(3, 0.5, n_groups), rng.lognormal(0, 0.7, n_groups)
    return truth, variances, lambda groups: rng.normal(truth[groups], variances[groups] ** 0.5)


# Each gives the groups' true means, the variances of their rows, and a function that draws rows.
SHAPES = {
    **{f"rates of {rate:.1%}": _rates(rate) for rate in (0.001, 0.02, 0.5, 0.99)},
    **{f"counts of {mean}": _counts(mean) for mean in (0.2, 5)},
    "lognormal amounts": _amounts(0.4, 1),
    "long-tailed amounts": _amounts(0.3, 1.5),
    "amounts of very unequal size": _amounts(1.5, 0.5),
    "amounts, 90% zeros": _amounts(0.3, 1, 0.1),
    "ratings near the top": _ratings,
    "bell curves": _bells,
}


def simulated(draw, n_seeds=20, n_groups=500, typical_rows=20):
    """The mean estimate over the truth, the share of 95% intervals that hold it, and the squared
    error over the peer's. That is a beta-binomial for rates, and otherwise the best linear rule,
    told the true mean, spread and variance."""
    totals = np.zeros(5)
    for seed in range(n_seeds):
        rng = np.random.default_rng(seed)
        sizes = np.ceil(rng.lognormal(np.log(typical_rows), 1.3, n_groups)).astype(int)
        (truth, variances, rows), groups = draw(rng, n_groups), np.repeat(range(n_groups), sizes)
        model = bitkin.MultiTaskAveraging().fit(values := rows(groups), groups)
        if values.dtype == bool:
            peer = beta_binomial(np.bincount(groups, values), sizes)
        else:
            kept = truth.var() / (truth.var() + variances.mean() / sizes)
            peer = truth.mean() + kept * (model.sample_means_ - truth.mean())
        low, high = model.interval()
        errors = [((each - truth) ** 2).sum() for each in (model.means_, peer)]
        totals += [
            model.means_.sum(),
            truth.sum(),
            np.mean((low <= truth) & (truth <= high)),
            *errors,
        ]
    return totals[0] / totals[1], totals[2] / n_seeds, totals[3] / totals[4]
