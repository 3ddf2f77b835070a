"""`Collection` beside other embedded stores. Each is measured in turn, alone on the disk."""

import time
from functools import cache

import numpy as np
import pytest
from stores import Bitkin, Chroma, LanceDB, SqliteVec, Zvec
from vector_peers import K, needs_vectors, vector_set

pytestmark = [needs_vectors, pytest.mark.filterwarnings("ignore")]

SHARES, RECALL = (1, 0.5, 0.1, 0.01, 0.001), 0.95
SECONDS = 2  # of queries for each setting, but there are from 30 to 500


def timed(call, *arguments):
    start = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - start, result


class Rows:
    def __init__(self, n_rows):
        data, self.rng = vector_set("titles"), np.random.default_rng(0)
        self.vectors = data.base[self.rng.choice(len(data.base), n_rows, replace=False)]
        self.queries, self.numbers = data.queries[:500], self.rng.permutation(n_rows)
        letters = self.rng.integers(97, 123, (n_rows, 400), np.uint8)
        letters[:, ::7] = 32
        self.texts = letters.view("S400").ravel().astype(str).tolist()
        self.similarities = self.queries @ self.vectors.T
        self.requests = {share: [*self._requests(int(share * n_rows))] for share in SHARES}

    def _requests(self, n_allowed):
        """Each query's span of numbers, and its similarity to the true tenth row there."""
        order = self.numbers.argsort()
        for own in self.similarities:
            first = int(self.rng.integers(len(own) - n_allowed + 1))
            span = (first, first + n_allowed) if n_allowed < len(own) else None
            yield span, np.partition(own[order[first : first + n_allowed]], -K)[-K]

    def searched(self, store, share, setting):
        """The mean seconds and the recall."""
        times, hits = [], []
        for query, own, (span, tenth) in zip(
            self.queries, self.similarities, self.requests[share], strict=True
        ):
            seconds, found = timed(store.search, query, span, setting)
            times.append(seconds)
            hits.append((own[[int(row) for row, _ in found]] >= tenth - 1e-6).sum())
            assert all(self.texts[int(row)] == text for row, text in found)
            if len(times) >= 30 and sum(times) > SECONDS:
                break
        return np.mean(times[1:]), np.mean(hits) / K

    def tuned(self, store, share):
        """At the least setting that reaches the recall, found by halving."""
        low, high = 0, len(store.ladder) - 1
        while low < high:
            middle = low + (high - low) // 3
            if self.searched(store, share, store.ladder[middle])[1] >= RECALL:
                high = middle
            else:
                low = middle + 1
        best = (self.searched(store, share, store.ladder[low]) for _ in range(2))
        return *min(best), store.ladder[low]


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    rows_of = cache(Rows)

    @cache
    def measure(kind, n_rows=200_000):
        rows, store = rows_of(n_rows), kind(tmp_path_factory.mktemp("store") / "rows", 256)
        seconds = {"insert": timed(store.fill, rows.vectors, rows.numbers, rows.texts)[0]}
        tuned = {share: rows.tuned(store, share) for share in SHARES}
        openings = []
        for query in rows.queries[:3]:
            store.close()
            openings.append(timed(store.open)[0] + timed(store.search, query, None, tuned[1][2])[0])
        changes = (([str(n)], rows.queries[n : n + 1], [n], ["new"]) for n in range(50))
        seconds["upsert"] = np.mean([timed(store.upsert, *each)[0] for each in changes])
        store.close()
        return seconds | {"open": min(openings)} | {
            share: tuned[share][0] for share in SHARES
        }, tuned

    return measure


@pytest.mark.parametrize("peer", [Bitkin, Zvec, LanceDB, SqliteVec, Chroma])
def test_beside_a_peer(report, measured, peer):
    (ours, _), (theirs, tuned) = measured(Bitkin), measured(peer)
    row = {f"{100 * s:g}%": f"{1e3 * theirs[s]:.2f} ({tuned[s][1]:.3f})" for s in SHARES}
    row |= {name: f"{1e3 * theirs[name]:.1f}" for name in ("upsert", "open")}
    title = "Milliseconds, with the recall, by the share of the rows that is allowed"
    report(title, {"store": peer.__name__, **row, "insert, s": f"{theirs['insert']:.0f}"})
    assert min(each[1] for each in measured(Bitkin)[1].values()) >= RECALL
    if peer is not Bitkin:
        assert all(theirs[share] >= 3 * ours[share] for share in SHARES)
    if peer is Zvec:
        assert ours["insert"] <= theirs["insert"]
        assert 3 * ours["upsert"] <= theirs["upsert"]
    assert peer is not LanceDB or ours["open"] <= theirs["open"]


def test_ten_times_the_rows(report, measured):
    small, large = (measured(Bitkin, *size)[0] for size in ((20_000,), ()))
    ratios = {"query": large[1] / small[1], "insert": large["insert"] / small["insert"]}
    report("From 20,000 rows to 200,000", {name: f"{ratio:.1f}" for name, ratio in ratios.items()})
    assert ratios["query"] <= 3
    assert ratios["insert"] <= 15
