"""Exposure, case mix, differences and the chance of the top."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from comparisons import SITUATIONS, judged, mix
from numpy.testing import assert_allclose

from bitkin import average, compare, parent_similarity, plot_averages
from bitkin.averaging._mixed import Factor, MixedModel
from bitkin.cli import main

RNG = np.random.default_rng(0)
ROWS, OWN, ADDED = mix(RNG, 0.5, 5)
ROWS["y"], ROWS["w"] = RNG.normal(OWN[ROWS["g"]] + ADDED), RNG.lognormal(size=len(ROWS))
ROWS["rater"], ROWS["arm"] = RNG.integers(30, size=len(ROWS)), RNG.choice(["a", "b"], len(ROWS))
ROWS["k"] = RNG.poisson(ROWS["w"])
RESULTS = ["estimate", "std_error", "low", "high"]


@pytest.mark.parametrize("situation", SITUATIONS)
def test_intervals_hold_the_truth_and_the_error_falls(situation):
    covered, error, gap = judged(situation, 3)
    assert 0.89 < covered < 0.99
    assert error < 0.9
    assert abs(gap) < 0.2


def test_the_mixed_model_solves_its_normal_equations():
    levels, x, y, w = RNG.integers(8, size=(2, 200)), *RNG.normal(size=(2, 200)), RNG.random(200)
    y += levels[0] + levels[1] / 2
    model = MixedModel([x], [Factor(each, 8, True) for each in levels])
    model.fit(y, w, (0, 0), 1)
    design = np.column_stack([np.ones(200), x, *np.eye(8)[levels]])
    penalty = np.diag([0, 0, *[3 * w.mean()] * 16])
    best = np.linalg.solve(design.T * w @ design + penalty, design.T @ (w * y))
    assert_allclose(model.solutions[:, 0], best, atol=5e-3)


@pytest.mark.parametrize("options", [{}, {"adjust_for": "x"}])
def test_a_weight_has_no_unit(options):
    one, other = (
        average(ROWS.assign(w=ROWS["w"] * f), "g", "y", weight="w", **options) for f in (1, 1e7)
    )
    assert_allclose(one[RESULTS], other[RESULTS], atol=1e-3)


def test_exposure_has_any_unit_and_may_be_zero():
    rows = ROWS.assign(w=ROWS["w"] * (ROWS["k"] + ROWS["g"] % 2 > 0))
    one, other = (
        average(rows.assign(w=rows["w"] * f), "g", events="k", exposure="w") for f in (1, 1e5)
    )
    assert_allclose(one[RESULTS], other[RESULTS] * 1e5, rtol=1e-4)
    none = average(ROWS.assign(k=0), "g", events="k", exposure="w", adjust_for="x")
    assert ((none["estimate"] == 0) & (none["high"] > 0)).all()


def test_constant_repeated_and_missing_covariates_do_no_harm():
    rows = ROWS.assign(one=1, same="a", twice=2 * ROWS["x"] + 1e6)
    expected = average(rows, "g", "y", adjust_for="x")
    found = average(rows, "g", "y", adjust_for=["x", "one", "same", "twice"])
    assert_allclose(found[RESULTS], expected[RESULTS], atol=0.02)
    gaps = average(rows.assign(x=rows["x"].where(rows["g"] > 0)), "g", "y", adjust_for="x")
    assert gaps["count"][0] == 0
    assert gaps["std_error"][0] == gaps["std_error"].max()


@pytest.mark.parametrize("library", [pl.from_pandas, pa.Table.from_pandas])
def test_every_library_gives_the_same(library):
    options = {"adjust_for": ["x", "kind"], "crossed": "rater", "top": 5}
    ours, theirs = (average(rows, "g", "y", **options) for rows in (ROWS, library(ROWS)))
    assert_allclose(theirs["estimate"].to_numpy(), ours["estimate"], atol=1e-3)
    assert ours["p_top"].sum() == pytest.approx(5, abs=0.2)
    labels = [label.get_text() for label in plot_averages(theirs, 3).axes[0].get_yticklabels()]
    assert [int(label.split()[0]) for label in labels[::-1]] == [*ours.nlargest(3, "estimate")["g"]]


def test_a_segment_with_one_arm_gets_the_overall_difference():
    rows = ROWS.assign(y=ROWS["y"] + (ROWS["arm"] == "b")).query("city > 0 or arm == 'a'")
    found = compare(rows, "city", "arm", "y", control="a")
    assert np.isnan(found["mean"][0])
    assert found["estimate"][0] == pytest.approx(1, abs=0.15)
    assert found["std_error"][0] > found["std_error"].quantile(0.8)
    alone = compare(rows.query("city < 2"), "city", "arm", "y", control="a")
    assert (alone["estimate"][0], alone["high"][0]) == (alone["estimate"][1], np.inf)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: average(r.assign(w=-1), "g", events="k", exposure="w"), "cannot be negative"),
        (lambda r: average(r.assign(w=0), "g", events="k", exposure="w"), "where 'w' is 0"),
        (lambda r: average(r, "g", events="k"), "events and exposure"),
        (lambda r: average(r.assign(n=1), "g", mean="y", sd="w", n="n"), "std_error"),
        (lambda r: average(r.assign(w=0), "g", mean="y", std_error="w"), "above 0"),
        (lambda r: average(r.assign(z=r.index.astype(str)), "g", "y", adjust_for="z"), "an id"),
        (lambda r: average(r.assign(z=-r["g"]), "g", "y", crossed="z"), "for each group"),
        (lambda r: average(r.assign(x=np.inf), "g", "y", adjust_for="x"), "infinite"),
        (lambda r: average(r, "g", "y", crossed="g"), "holds the groups"),
        (lambda r: average(r, "g", "y", adjust_for="y"), "holds the values"),
        (lambda r: average(r, "g", "y", top=0), "top must"),
        (lambda r: compare(r, "g", "arm", "y", control="c"), "not one of the arms"),
        (lambda r: compare(r, "g", "kind", "y", control="a"), "3 arms"),
        (lambda r: compare(r.assign(z=r["g"] % 2), "g", "z", "y", control=0), "both arms"),
    ],
)
def test_bad_input_gets_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call(ROWS)


def test_parents_are_matched_by_their_names():
    index = pd.CategoricalIndex([*"cab"], [*"cab"])
    linked = parent_similarity(pd.Series(["north", "south", "north"], index)).toarray() > 0
    assert linked.any(axis=1).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (
            "--events k --exposure w --top 3",
            lambda: average(ROWS, "city", events="k", exposure="w", top=3),
        ),
        ("--mean y --std-error w", lambda: average(ROWS, "city", mean="y", std_error="w")),
        ("--value y --arm arm --control b", lambda: compare(ROWS, "city", "arm", "y", control="b")),
        (
            "--value y --adjust-for x --adjust-for kind --crossed rater",
            lambda: average(ROWS, "city", "y", adjust_for=["x", "kind"], crossed="rater"),
        ),
    ],
)
def test_the_command_gives_the_same(tmp_path, capsys, flags, expected):
    ROWS.to_csv(tmp_path / "rows.csv", index=False, sep=";", decimal=",")
    assert main(["average", str(tmp_path / "rows.csv"), "--group", "city", *flags.split()]) == 0
    assert_allclose(
        pd.read_csv(io.StringIO(capsys.readouterr().out)), expected(), rtol=0.03, atol=1e-3
    )
