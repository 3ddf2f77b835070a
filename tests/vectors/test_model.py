"""A `VectorIndex` against a plain NumPy model, through random sequences of calls."""

import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import reference
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from numpy.testing import assert_allclose, assert_array_equal

from bitkin import LSHHasher, VectorIndex, load, save
from bitkin.vectors._centroids import NO_LIST, Centroids
from bitkin.vectors._postings import InvertedLists


class Model(RuleBasedStateMachine):
    def __init__(self, path, store):
        super().__init__()
        self.path, self.store = path, store

    @initialize(
        dim=st.sampled_from([2, 17, 70]),
        metric=st.sampled_from(["cosine", "inner_product", "euclidean"]),
        name=st.sampled_from([int, str]),
        seed=st.integers(0, 99),
    )
    def start(self, dim, metric, name, seed):
        self.dim, self.rng, options = dim, np.random.default_rng(seed), {"store": self.store}
        if self.store == "hasher":
            options = {
                "store": None,
                "hasher": LSHHasher(48, random_state=0).fit(self.new_rows(99)),
            }
        self.new_index = partial(VectorIndex, dim, metric, **options)
        self.index = self.new_index()
        self.name, self.rows, self.n_ids = name, {}, 0  # the rows by id, in the order of adding
        self.lasting = [name(number) for number in range(0, 2000, 3)]
        self.filter = self.index.filter(self.lasting)
        self.add(500)

    def new_rows(self, n):
        return reference.embeddings(n, self.dim, self.rng.integers(10**9), n_topics=9)[0]

    def new_ids(self, n):
        self.n_ids += n
        return list(map(self.name, range(self.n_ids - n, self.n_ids)))

    def write(self, change):
        """A search in another thread sees the index wholly before the change, or wholly after."""
        search = partial(self.index.search, self.new_rows(5), 3)
        before = search()[1].tolist()
        with ThreadPoolExecutor(1) as pool:
            written, seen = pool.submit(change), []
            while len(seen) < 20 and not written.done():
                seen.append(search()[1].tolist())
        assert all(each in (before, search()[1].tolist()) for each in seen)
        return written.result()

    @rule(n=st.sampled_from([0, 1, 20, 250]), shift=st.sampled_from([0, 0, 3]))
    def add(self, n, shift=0):
        rows, ids = self.new_rows(n) + shift, self.new_ids(n)
        assert self.write(lambda: self.index.add(rows, ids)).tolist() == ids
        self.rows |= zip(ids, rows, strict=True)

    @rule(n=st.sampled_from([1, 20, 100]))
    def upsert(self, n):
        rows, ids = self.new_rows(n), list(map(self.name, self.rng.permutation(self.n_ids)[:n]))
        self.write(lambda: self.index.upsert(rows, ids))
        self.rows = {id_: row for id_, row in self.rows.items() if id_ not in ids}
        self.rows |= zip(ids, rows, strict=True)

    @rule(share=st.sampled_from([0, 0.03, 0.3, 0.3, 1]))
    def remove(self, share):
        gone = self.some_ids(share)
        self.write(lambda: self.index.remove(gone))
        for id_ in gone:
            del self.rows[id_]

    @rule()
    def slide(self):
        """Until whole pages have no row left."""
        for _ in range(6):
            self.add(200)
            self.index.remove(list(self.rows)[:-500])
            self.rows = dict(list(self.rows.items())[-500:])

    @rule(n=st.sampled_from([30, 400]))
    def merge(self, n):
        rows, ids = self.new_rows(n), self.new_ids(n)
        (other := self.new_index()).add(rows, ids)
        self.write(lambda: self.index.merge(other))
        self.rows |= zip(ids, rows, strict=True)

    @rule()
    def optimize(self):
        self.write(self.index.optimize)

    @rule(shift=st.sampled_from([0, -9]))
    def calibrate(self, shift):
        queries = self.new_rows(110) + shift
        self.write(lambda: self.index.calibrate(queries))

    def some_ids(self, share):
        return [id_ for id_ in self.rows if self.rng.random() < share]

    @precondition(lambda self: self.rows)
    @rule()
    def make_mistakes(self):
        known, unknown, rows = next(iter(self.rows)), self.name(self.n_ids), self.new_rows(2)
        assert known in self.index
        assert unknown not in self.index
        with pytest.raises(ValueError, match="is not in"):
            self.index.remove([known, unknown])
        with pytest.raises(ValueError, match="is already"):
            self.index.add(rows, [unknown, known])
        with pytest.raises(ValueError, match="more than once"):
            self.index.upsert(rows, [known, known])
        with pytest.raises(TypeError, match="text"):
            self.index.upsert(rows, [7, "8"])
        with pytest.raises(ValueError, match="NaN"):
            self.index.upsert(rows * [[1], [np.nan]], [known, unknown])

    @rule(how=st.sampled_from(["pickle", "load", "map"]))
    def reload(self, how):
        before = self.index.search(queries := self.new_rows(9), 5, recall=0.6)
        if how == "pickle":
            self.index = pickle.loads(pickle.dumps(self.index))
        else:
            save(self.index, self.path)
            self.index = load(self.path, mmap=how == "map")
        assert_array_equal(self.index.search(queries, 5, recall=0.6), before)

    @rule(k=st.sampled_from([1, 10, 60]), share=st.sampled_from([None, "lasting", 0.02, 0.5]))
    def search(self, k, share):
        allowed, ids, queries = None, list(self.rows), self.new_rows(40)
        if share == "lasting":
            allowed, ids = self.filter, [id_ for id_ in self.lasting if id_ in self.rows]
        elif share:
            allowed = ids = self.some_ids(share)
        distances, found = self.index.search(queries, k, allowed=allowed)
        n = min(k, len(ids))
        assert np.isinf(distances[:, n:]).all()
        assert set(found[:, n:].ravel()) <= {-1, None}
        if not n:
            return
        columns = np.vectorize({id_: i for i, id_ in enumerate(ids)}.__getitem__)(found[:, :n])
        assert (np.diff(np.sort(columns)) > 0).all()
        if self.index.store is None:
            kth = self.index.search(queries, n, allowed=allowed, recall=1)[0][:, -1:]
            assert (distances[:, :n] <= kth).mean() >= 0.8
            return
        true = reference.float_distances(queries, [self.rows[i] for i in ids], self.index.metric)
        expected = np.take_along_axis(true, columns, 1)
        assert_allclose(distances[:, :n], expected, atol=4e-3 * np.abs(true).max() + 1e-3)
        assert reference.recall(true, columns) >= 0.8

    @invariant()
    def holds_the_same_vectors(self):
        assert self.index.ids.tolist() == list(self.rows)
        if self.rows and self.index.store:
            assert_allclose(self.index.get(list(self.rows)), list(self.rows.values()), atol=0.06)

    @invariant()
    def lists_hold_each_row_and_no_other(self):
        state = self.index.snapshot()
        if not (lists := state.lists):
            assert len(state) < 256
            return
        everyone, live = np.arange(len(lists)), state.live_rows()
        assert lists.directory["n_primary"].all()
        assert len(lists) == len(lists.centroids) == len(state.upkeep.drift)
        assert_array_equal(np.sort(lists.rows_of(everyone, primary=True)[0]), live)
        rows, numbers = lists.rows_of(everyone, primary=False)
        assert_array_equal(np.unique(rows), live)
        assert len({*zip(rows.tolist(), numbers.tolist(), strict=True)}) == len(rows)
        for buffer in lists.handed_on:
            assignments = buffer.first(state.size)
            assert (assignments[rows] == numbers[:, None]).any(axis=1).all()
            assert (assignments != NO_LIST).sum() == len(rows)

    @invariant()
    def anchors_count_their_rows(self):
        state = self.index.snapshot()
        if state.stored.codec.is_rotated:
            anchors = state.stored.codec.headers(state.stored.rows.take(state.live_rows()))[
                "anchor"
            ]
            n_users = state.encoder.n_users
            assert_array_equal(np.bincount(anchors, minlength=len(n_users)), n_users)


@pytest.fixture
def events(monkeypatch):
    """Counts the splits, the merges and the purges of dead rows' numbers."""
    counts = Counter()
    for owner, name in (
        (Centroids, "split"),
        (Centroids, "shortened"),
        (InvertedLists, "renumbered"),
    ):

        def counted(*arguments, name=name, call=getattr(owner, name)):  # noqa: B008
            counts[name] += 1
            return call(*arguments)

        monkeypatch.setattr(owner, name, counted)
    return counts


@pytest.mark.filterwarnings("ignore:On this data")
@pytest.mark.parametrize("store", ["auto", "int8", "float16", "float32", None, "hasher"])
def test_an_index_acts_as_the_model_does(store, tiny_lists, events, tmp_path):
    run_state_machine_as_test(
        lambda: Model(tmp_path / "index.bitkin", store),
        settings=settings(max_examples=6, stateful_step_count=15),
    )
    assert len(events) == 3
