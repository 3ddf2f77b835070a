"""Both indexes against a plain NumPy model, through random sequences of calls."""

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
from numpy.testing import assert_array_equal

from bitkin import load, pack_bits, save

shares = st.sampled_from([0, 0.03, 0.3, 0.9, 1])
threads = st.integers(1, 3)


class Model(RuleBasedStateMachine):
    def __init__(self, index_class, path):
        super().__init__()
        self.index_class, self.path = index_class, path

    @initialize(
        n_bits=st.sampled_from([1, 5, 16, 37, 64, 100, 256]),
        kind=st.sampled_from(reference.KINDS),
        seed=st.integers(0, 99),
    )
    def start(self, n_bits, kind, seed):
        self.rng, self.kind = np.random.default_rng(seed), kind
        self.index = self.index_class(n_bits)
        self.bits, self.ids, self.next_id = np.empty((0, n_bits), bool), np.empty(0, np.int64), 0
        self.add(300, False)

    def new_bits(self, n):
        bits = reference.random_bits(self.rng, n, self.index.n_bits, self.kind)
        if len(self.bits):  # half are near a code that is in the index
            near = self.bits[self.rng.integers(len(self.bits), size=n // 2)]
            bits[: n // 2] = near ^ (self.rng.random(near.shape) < 0.03)
        return bits

    def filtered(self, share):
        """The filter to pass, and the bits and ids that it leaves."""
        if share is None:
            return None, self.bits, np.append(self.ids, -1)
        keep = self.rng.random(len(self.ids)) < share
        strangers = np.setdiff1d(np.arange(-1, 400), self.ids)
        allowed = self.rng.permutation(np.r_[self.ids[keep], self.ids[keep][:3], strangers])
        return allowed, self.bits[keep], np.append(self.ids[keep], -1)

    @rule(n=st.sampled_from([0, 1, 9, 70, 600]), own_ids=st.sampled_from([False, False, True]))
    def add(self, n, own_ids):
        bits, ids = self.new_bits(n), self.next_id + np.arange(n)
        if own_ids:  # some of them have been removed
            free = np.setdiff1d(np.arange(len(self.ids) + 2 * n), self.ids)
            ids = self.rng.permutation(free)[:n]
        self.index.add(pack_bits(bits), ids if own_ids else None)
        self.bits, self.ids = np.vstack([self.bits, bits]), np.append(self.ids, ids)
        self.next_id = max(self.next_id, ids.max(initial=-1) + 1)

    @rule(share=shares)
    def remove(self, share):
        gone = self.rng.random(len(self.ids)) < share
        self.index.remove(self.rng.permutation(self.ids[gone]))
        self.bits, self.ids = self.bits[~gone], self.ids[~gone]

    @precondition(lambda self: len(self.ids))
    @rule()
    def make_mistakes(self):
        known = self.rng.choice(self.ids)
        unknown = self.rng.choice(np.setdiff1d(np.arange(self.next_id + 1), self.ids))
        for method in self.index.remove, self.index.get:
            with pytest.raises(ValueError, match=f"id {unknown} is not in"):
                method([known, unknown])
        with pytest.raises(ValueError, match="more than once"):
            self.index.remove([known, known])
        with pytest.raises(ValueError, match=f"{known} is already"):
            self.index.add(pack_bits(self.new_bits(2)), [unknown, known])

    @rule(how=st.sampled_from(["pickle", "load", "map"]))
    def reload(self, how):
        if how == "pickle":
            self.index = pickle.loads(pickle.dumps(self.index))
        else:
            save(self.index, self.path)
            self.index = load(self.path, mmap=how == "map")

    @rule(k=st.sampled_from([1, 3, 40]), share=st.none() | shares, n_threads=threads)
    def search(self, k, share, n_threads):
        (allowed, bits, ids), queries = self.filtered(share), self.new_bits(12)
        found = self.index.search(pack_bits(queries), k, allowed=allowed, n_threads=n_threads)
        distances, rows = reference.search(bits, queries, k)
        assert_array_equal(found, (distances, ids[rows]))
        found = self.index.search_asymmetric(queries - 0.25, k, allowed=allowed)
        scores, rows = reference.search_asymmetric(bits, queries - 0.25, k)
        assert_array_equal(found, (scores, ids[rows]))

    @rule(radius=st.integers(0, 12) | st.just(999), share=st.none() | shares, n_threads=threads)
    def range_search(self, radius, share, n_threads):
        (allowed, bits, ids), queries = self.filtered(share), self.new_bits(12)
        found = self.index.range_search(
            pack_bits(queries), radius, allowed=allowed, n_threads=n_threads
        )
        offsets, distances, rows = reference.range_search(bits, queries, radius)
        assert_array_equal(found[0], offsets)
        assert_array_equal(found[1:], (distances, ids[rows]))

    @precondition(lambda self: len(self.ids) < 1000)
    @rule(radius=st.integers(0, 6), n_threads=threads)
    def near_duplicates(self, radius, n_threads):
        a, b, distances = reference.near_duplicates(self.bits, radius)
        found = self.index.near_duplicates(radius, n_threads=n_threads)
        assert_array_equal(found, (self.ids[a], self.ids[b], distances))

    @invariant()
    def holds_the_same_codes(self):
        assert len(self.index) == len(self.ids)
        assert_array_equal(self.index.ids, self.ids)
        assert_array_equal(self.index.get(self.ids[::-1]), pack_bits(self.bits[::-1]))


def test_an_index_acts_as_the_model_does(index_class, tiny_steps, tmp_path, monkeypatch):
    monkeypatch.setattr("bitkin.search.storage._buffer.REMAP_BYTES", 8000)
    run_state_machine_as_test(
        lambda: Model(index_class, tmp_path / "index.bitkin"),
        settings=settings(max_examples=80, stateful_step_count=25),
    )
