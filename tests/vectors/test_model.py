"""A `VectorIndex` against a plain NumPy model, through random sequences of calls."""

import pickle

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

from bitkin import VectorIndex, load, save


class Model(RuleBasedStateMachine):
    def __init__(self, path):
        super().__init__()
        self.path = path

    @initialize(
        dim=st.sampled_from([2, 17, 70]),
        metric=st.sampled_from(["cosine", "inner_product", "euclidean"]),
        store=st.sampled_from(["int8", "int8", "float16", "float32"]),
        name=st.sampled_from([int, str]),
        seed=st.integers(0, 99),
    )
    def start(self, dim, metric, store, name, seed):
        self.index, self.rng = VectorIndex(dim, metric, store=store), np.random.default_rng(seed)
        self.name, self.rows, self.n_ids = name, {}, 0  # the rows by id, in the order of adding
        self.lasting = [name(number) for number in range(0, 2000, 3)]
        self.filter = self.index.filter(self.lasting)
        self.add(250)

    def new_rows(self, n):
        return reference.embeddings(n, self.index.dim, self.rng.integers(10**9), n_topics=9)[0]

    @rule(n=st.sampled_from([0, 1, 20, 250]))
    def add(self, n):
        rows, ids = self.new_rows(n), [self.name(self.n_ids + i) for i in range(n)]
        assert self.index.add(rows, ids).tolist() == ids
        self.rows |= zip(ids, rows, strict=True)
        self.n_ids += n

    @rule(n=st.sampled_from([1, 20, 100]))
    def upsert(self, n):
        rows, ids = self.new_rows(n), list(map(self.name, self.rng.permutation(self.n_ids)[:n]))
        self.index.upsert(rows, ids)
        self.rows = {id_: row for id_, row in self.rows.items() if id_ not in ids}
        self.rows |= zip(ids, rows, strict=True)

    @rule(share=st.sampled_from([0, 0.03, 0.3, 1]))
    def remove(self, share):
        self.index.remove(gone := self.some_ids(share))
        for id_ in gone:
            del self.rows[id_]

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
        if n:
            columns = np.vectorize({id_: i for i, id_ in enumerate(ids)}.__getitem__)(found[:, :n])
            true = reference.float_distances(
                queries, [self.rows[i] for i in ids], self.index.metric
            )
            expected = np.take_along_axis(true, columns, 1)
            assert_allclose(distances[:, :n], expected, atol=4e-3 * np.abs(true).max() + 1e-3)
            assert (np.diff(np.sort(columns)) > 0).all()
            assert reference.recall(true, columns) >= 0.8

    @invariant()
    def holds_the_same_vectors(self):
        assert self.index.ids.tolist() == list(self.rows)
        if self.rows:
            assert_allclose(self.index.get(list(self.rows)), list(self.rows.values()), atol=0.04)


@pytest.mark.filterwarnings("ignore:On this data")
def test_an_index_acts_as_the_model_does(tiny_lists, tmp_path):
    run_state_machine_as_test(
        lambda: Model(tmp_path / "index.bitkin"),
        settings=settings(max_examples=25, stateful_step_count=15),
    )
