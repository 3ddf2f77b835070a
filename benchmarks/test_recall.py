"""The recall that `VectorIndex` promises, and what keeping it costs."""

import time
from bisect import bisect_left
from functools import cache, partial

import numpy as np
import pytest
import situations
from vector_peers import SETS, needs_vectors, steps, vector_set

import bitkin
from bitkin.storage import selection_of
from bitkin.vectors._calibrator import Calibration
from bitkin.vectors._search import Request, nearest

pytestmark = needs_vectors

KS, RECALLS = (1, 4, 10, 100), (0.9, 0.95, 0.99)
CASES = [(make, name) for make in situations.ON_EVERY_SET for name in SETS] + [
    (situations.titles_against_abstracts, "title_abstract"),
    (situations.clean, "attention"),
    (situations.calibrated, "attention"),
]


def seconds(search):
    start = time.perf_counter()
    search()
    return time.perf_counter() - start


def against_fixed_effort(case, k, recall):
    """Our time, over that of the quickest number of lists and slack that reach the recall."""
    state = case.index.snapshot()
    selection = selection_of(state, case.options.get("allowed"), case.options.get("excluded"))

    def search(fixed):
        return nearest(state, case.queries, Request(selection, recall, k, fixed=fixed), 1)[1]

    ladder, rivals = steps(1, len(state.lists)), []
    for slack in 0.75, 1.5, 2.5:
        found = cache(lambda n_lists, slack=slack: case.recall(search((n_lists, slack))))
        stop = next((n for n in range(0, len(ladder), 6) if found(ladder[n]) >= recall), None)
        if stop is not None:
            place = bisect_left(ladder, recall, max(0, stop - 6), stop, key=found)
            rivals.append(partial(search, (ladder[place], slack)))
    if not rivals:
        return 0.0
    times = [[seconds(each) for each in (partial(search, None), *rivals)] for _ in range(3)]
    return np.min(times, axis=0)[0] / np.min(times, axis=0)[1:].min()


@pytest.mark.parametrize(("make", "name"), CASES, ids=lambda each: getattr(each, "__name__", each))
def test_true_recall(report, make, name):
    case = make(name)
    gaps = {
        (k, recall): case.recall(
            case.index.search(case.queries, k, recall=recall, **case.options)[1]
        )
        - recall
        for k in KS
        for recall in RECALLS
    }
    ratios = {
        (k, r): against_fixed_effort(case, k, r)
        for k, r in [(1, 0.95), *((10, r) for r in RECALLS)]
    }
    worst, slowest = min(gaps, key=gaps.get), max(ratios, key=ratios.get)
    row = {
        "situation": make.__name__.replace("_", " "),
        "set": name,
        "at k=10, 0.95": f"{0.95 + gaps[10, 0.95]:.3f}",
        "worst gap, points": f"{100 * gaps[worst]:+.1f} at {worst}",
        "time over the best fixed effort's": f"{ratios[10, 0.95]:.1f}",
        "at worst": f"{ratios[slowest]:.1f} at {slowest}",
    }
    report("True recall", row)
    assert gaps[worst] >= -0.015
    assert ratios[slowest] <= 2 or (make, name) == (situations.clean, "attention")


@pytest.mark.parametrize("name", [*SETS, "attention"])
def test_calibration_is_a_small_part_of_a_build(report, name, monkeypatch):
    spent, refreshed = [], Calibration.refreshed

    def timed(*arguments):
        start = time.perf_counter()
        calibration = refreshed(*arguments)
        spent.append(time.perf_counter() - start)
        return calibration

    monkeypatch.setattr(Calibration, "refreshed", timed)
    rows = vector_set(name).base
    index = bitkin.VectorIndex(rows.shape[1], "inner_product" if name == "attention" else "cosine")
    build = seconds(lambda: index.add(rows, n_threads=1))
    report(
        "Calibration",
        {"set": name, "build, s": f"{build:.1f}", "share": f"{sum(spent) / build:.2f}"},
    )
    assert 0 < sum(spent) <= build / 4


def test_equal_rows_build_no_slower(report, race):
    distinct, _, rng = situations.sample("titles")
    equal = np.where(rng.random((len(distinct), 1)) < 0.6, distinct[0], distinct)
    builds = (
        partial(lambda rows: bitkin.VectorIndex(256).add(rows, n_threads=1), rows)
        for rows in (equal, distinct)
    )
    ratio = np.divide(*race(*builds, rounds=2))
    report(
        "Costs",
        {"what": "a build of rows that are 60% equal, over distinct", "ratio": f"{ratio:.2f}"},
    )
    assert ratio <= 1


@pytest.mark.parametrize("kind", [int, str])
def test_a_new_filter_costs_little(report, race, kind):
    rows, queries, rng = situations.sample("titles")
    ids = np.array([*map(kind, range(len(rows)))], object if kind is str else int)
    (index := bitkin.VectorIndex(256)).add(rows, ids if kind is str else None)
    chosen = [rng.choice(ids, 100, replace=False) for _ in queries]

    def search(filters):
        for query, allowed in zip(queries, filters, strict=True):
            index.search(query, 10, allowed=allowed)

    new, kept = race(partial(search, chosen), partial(search, [*map(index.filter, chosen)]))
    micros = 1e6 * kept / len(queries)
    what = f"a new filter of 100 {kind.__name__} ids, over a kept one ({micros:.0f} µs)"
    report("Costs", {"what": what, "ratio": f"{new / kept:.2f}"})
    assert new <= 3 * kept
