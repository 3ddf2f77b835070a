"""Tables whose true means are known, each with what makes its groups unfair to compare.

Each gives the estimates of `average` or `compare`, and the truth.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from bitkin import average, compare


def rows_for(rng, n_groups, typical):
    return np.repeat(
        np.arange(n_groups), rng.lognormal(np.log(typical), 0.8, n_groups).astype(int) + 1
    )


def counties(rng, n_years):
    truth, g = rng.gamma(4, 1.5, 400), np.repeat(np.arange(400), n_years)
    people = rng.lognormal(10, 1, 400).round()[g]
    cases = rng.poisson(truth[g] * people / 1e5)
    return pd.DataFrame(
        {"g": g, "cases": cases, "e": people / 1e5, "y": 1e5 * cases / people}
    ), truth


def weights(rng):
    frame, truth = counties(rng, 3)
    return average(frame, "g", "y", weight="e", top=40), truth


def weights_of_single_rows(rng):
    frame, truth = counties(rng, 1)
    return average(frame, "g", "y", weight="e", top=40), truth


def events(rng):
    frame, truth = counties(rng, 3)
    return average(frame, "g", events="cases", exposure="e", top=40), truth


def events_that_vary(rng):
    truth, g, e = rng.gamma(8, 0.5, 400), np.repeat(np.arange(400), 10), rng.uniform(5, 30, 4000)
    frame = pd.DataFrame({"g": g, "e": e, "k": rng.poisson(e * rng.gamma(8, truth[g] / 8))})
    return average(frame, "g", events="k", exposure="e", top=40), truth


def daily_rates(rng):
    truth, g, n = rng.beta(40, 760, 400), np.repeat(np.arange(400), 14), rng.integers(30, 700, 5600)
    k = rng.binomial(n, rng.beta(100 * truth[g], 100 * (1 - truth[g])))
    return average(
        pd.DataFrame({"g": g, "k": k, "n": n}), "g", successes="k", trials="n", top=40
    ), truth


def daily_means(rng):
    truth, g, n = rng.normal(0, 0.5, 400), np.repeat(np.arange(400), 5), rng.integers(5, 200, 2000)
    sd = 2 * np.sqrt(rng.chisquare(n - 1) / (n - 1))
    frame = pd.DataFrame({"g": g, "n": n, "sd": sd, "y": rng.normal(truth[g], np.sqrt(1 + 4 / n))})
    return average(frame, "g", mean="y", sd="sd", n="n", top=40), truth


def small_groups_are_worse(rng):
    n = np.exp(rng.uniform(0, np.log(600), 1000)).round().astype(int)
    truth = 0.11 + 0.026 * np.log(n) + rng.normal(0, 0.015, 1000)
    frame = pd.DataFrame({"g": range(1000), "k": rng.binomial(n, truth), "n": n})
    return average(frame, "g", successes="k", trials="n", top=40), truth


def large_groups_spend_more(rng):
    g = rows_for(rng, 400, 15)
    truth = np.bincount(g) ** 0.4 * rng.gamma(20, 1, 400)
    return average(pd.DataFrame({"g": g, "y": rng.gamma(2, truth[g] / 2)}), "g", "y", top=40), truth


def standard_errors(rng):
    truth, errors = rng.normal(1, 0.5, 400), rng.lognormal(-1, 1, 400)
    frame = pd.DataFrame({"g": range(400), "y": rng.normal(truth, errors), "se": errors})
    return average(frame, "g", mean="y", std_error="se", top=40), truth


def mix(rng, size, typical=15):
    """Covariates that go with the groups' own effects, and what they add to each row."""
    g, own = rows_for(rng, 400, typical), rng.normal(0, size, 400)
    x, kind = rng.normal(rng.normal(0, 0.7, 400)[g]), rng.integers(3, size=400)[g]
    frame = pd.DataFrame({"g": g, "x": x, "kind": np.array([*"abc"])[kind], "city": g // 20})
    return frame, own, size * (2 * x + kind)


def intake(rng):
    frame, own, added = mix(rng, 0.5)
    frame["y"] = rng.normal(own[frame["g"]] + added, 1.5)
    return average(frame, "g", "y", adjust_for=["x", "kind"], top=40), own + added.mean()


def nested_intake(rng):
    frame, own, added = mix(rng, 0.5)
    own += rng.normal(0, 1, 20).repeat(20)
    frame["y"] = rng.normal(own[frame["g"]] + added, 1.5)
    found = average(frame, ["city", "g"], "y", adjust_for=["x", "kind"], nested=True, top=40)
    return found, own + added.mean()


def case_mix_of_rates(rng):
    frame, own, added = mix(rng, 0.4, 60)
    frame["y"] = rng.random(len(frame)) < expit(own[frame["g"]] + added - 2.5)
    truth = expit(own[:, None] + added[::7] - 2.5).mean(axis=1)
    return average(frame, "g", "y", adjust_for=["x", "kind"], top=40), truth


def case_mix_of_events(rng):
    frame, own, added = mix(rng, 0.3, 8)
    frame["e"] = rng.uniform(0.1, 2, len(frame))
    frame["k"] = rng.poisson(frame["e"] * np.exp(own[frame["g"]] + added))
    truth = np.exp(own) * np.average(np.exp(added), weights=frame["e"])
    return average(frame, "g", events="k", exposure="e", adjust_for=["x", "kind"], top=40), truth


def raters(rng, reach=200):
    g, truth, harshness = rows_for(rng, 400, 6), rng.normal(0, 0.6, 400), rng.normal(0, 1, 200)
    rater = (g // 2 + rng.integers(reach, size=len(g))) % 200
    frame = pd.DataFrame(
        {"g": g, "rater": rater, "y": rng.normal(truth[g] + harshness[rater], 0.7)}
    )
    return average(frame, "g", "y", crossed="rater", top=40), truth + harshness[rater].mean()


def raters_who_barely_overlap(rng):
    return raters(rng, 2)


def experiment(rng):
    g, lift = rows_for(rng, 400, 30), rng.normal(1, 0.5, 400)
    arm = rng.integers(2, size=len(g))
    frame = pd.DataFrame(
        {"g": g, "arm": arm, "y": rng.normal(rng.normal(0, 3, 400)[g] + arm * lift[g], 2)}
    )
    return compare(frame, "g", "arm", "y", control=0, top=40), lift


def experiment_of_rates(rng):
    base, lift = rng.beta(10, 90, 400), rng.normal(0.02, 0.015, 400)
    n = rng.lognormal(5.5, 1, (2, 400)).astype(int) + 1
    columns = {"k": rng.binomial(n, np.clip([base, base + lift], 0, 1)).ravel(), "n": n.ravel()}
    frame = pd.DataFrame({"g": [*range(400)] * 2, "arm": np.repeat(["old", "new"], 400), **columns})
    return compare(frame, "g", "arm", control="old", successes="k", trials="n", top=40), lift


SITUATIONS = [
    *(weights, weights_of_single_rows, events, events_that_vary, daily_rates, daily_means),
    *(small_groups_are_worse, large_groups_spend_more, standard_errors, intake, nested_intake),
    *(case_mix_of_rates, case_mix_of_events, raters, raters_who_barely_overlap),
    *(experiment, experiment_of_rates),
]


def judged(situation, n_seeds):
    """The intervals' coverage, the error over the raw means', and the worst bin of `p_top`."""
    runs = [situation(np.random.default_rng(seed)) for seed in range(n_seeds)]
    found, truth = pd.concat([run[0] for run in runs]), np.concatenate([run[1] for run in runs])
    is_top = np.concatenate([own >= np.sort(own)[-40] for _, own in runs])
    bins = np.digitize(found["p_top"], [0.05, 0.2, 0.5, 0.8])
    gaps = np.bincount(bins, is_top - found["p_top"]) / np.bincount(bins).clip(50)
    errors = [((found[name] - truth) ** 2).mean() for name in ("estimate", "mean")]
    covered = ((found["low"] <= truth) & (truth <= found["high"])).mean()
    return covered, errors[0] / errors[1], gaps[np.abs(gaps).argmax()]
