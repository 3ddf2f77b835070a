"""Both indexes against a plain NumPy model, through random sequences of calls."""

import pickle
import re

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
filters = st.sampled_from([None, "reused"]) | shares
threads = st.integers(1, 3)


class Model(RuleBasedStateMachine):
    def __init__(self, index_class, path):
        super().__init__()
        self.index_class, self.path = index_class, path

    @initialize(
        n_bits=st.sampled_from([1, 5, 16, 37, 64, 100, 256]),
        kind=st.sampled_from(reference.KINDS),
        seed=st.integers(0, 99),
        text=st.booleans(),
    )
    def start(self, n_bits, kind, seed, text):
        self.rng, self.kind, self.text = np.random.default_rng(seed), kind, text
        self.index = self.index_class(n_bits)
        self.bits, self.ids, self.next_id = np.empty((0, n_bits), bool), np.empty(0, np.int64), 0
        self.filters = []  # each with its ids. They outlive changes, and the index itself.
        self.add(300, False)
        self.make_filter(0.9)

    def named(self, numbers):
        """The model's ids are numbers. These are the same as the index has them."""
        if not self.text:
            return np.asarray(numbers)
        return np.frompyfunc(lambda n: None if n < 0 else f"é{n}\0" if n else "", 1, 1)(numbers)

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
        if share == "reused":
            allowed, ids = self.filters[self.rng.integers(len(self.filters))]
            keep = np.isin(self.ids, ids)
            return allowed, self.bits[keep], np.append(self.ids[keep], -1)
        keep = self.rng.random(len(self.ids)) < share
        strangers = np.setdiff1d(np.arange(-1, 400), self.ids)
        allowed = self.rng.permutation(np.r_[self.ids[keep], self.ids[keep][:3], strangers])
        return self.named(allowed), self.bits[keep], np.append(self.ids[keep], -1)

    @rule(share=shares)
    def make_filter(self, share):
        ids = np.flatnonzero(self.rng.random(self.next_id + 700) < share)  # some are yet to come
        self.filters = [*self.filters[-2:], (self.index.filter(self.named(ids)), ids)]

    @rule(n=st.sampled_from([0, 1, 9, 70, 600]), own_ids=st.sampled_from([False, False, True]))
    def add(self, n, own_ids):
        bits, ids = self.new_bits(n), self.next_id + np.arange(n)
        if own_ids:  # some of them have been removed
            free = np.setdiff1d(np.arange(len(self.ids) + 2 * n), self.ids)
            ids = self.rng.permutation(free)[:n]
        added = self.index.add(pack_bits(bits), self.named(ids) if own_ids or self.text else None)
        assert_array_equal(added, self.named(ids), strict=True)
        self.append(bits, ids)

    @rule(n=st.sampled_from([0, 1, 9, 200]))
    def upsert(self, n):
        bits, ids = self.new_bits(n), self.rng.permutation(self.next_id + n)[:n]
        self.index.upsert(pack_bits(bits), self.named(ids))
        kept = ~np.isin(self.ids, ids)
        self.bits, self.ids = self.bits[kept], self.ids[kept]
        self.append(bits, ids)

    def append(self, bits, ids):
        self.bits, self.ids = np.vstack([self.bits, bits]), np.append(self.ids, ids)
        self.next_id = max(self.next_id, ids.max(initial=-1) + 1)

    @rule(share=shares)
    def remove(self, share):
        gone = self.rng.random(len(self.ids)) < share
        self.index.remove(self.named(self.rng.permutation(self.ids[gone])))
        self.bits, self.ids = self.bits[~gone], self.ids[~gone]

    @precondition(lambda self: len(self.ids))
    @rule()
    def make_mistakes(self):
        known = self.rng.choice(self.ids)
        unknown = self.rng.choice(np.setdiff1d(np.arange(self.next_id + 1), self.ids))
        known, unknown = self.named([known, unknown]).tolist()
        assert known in self.index
        assert unknown not in self.index
        for method in self.index.remove, self.index.get:
            with pytest.raises(ValueError, match=re.escape(f"id {unknown!r} is not in")):
                method([known, unknown])
        with pytest.raises(ValueError, match="more than once"):
            self.index.remove([known, known])
        with pytest.raises(ValueError, match=re.escape(f"{known!r} is already")):
            self.index.add(pack_bits(self.new_bits(2)), [unknown, known])
        with pytest.raises(ValueError, match="more than once"):
            self.index.upsert(pack_bits(self.new_bits(2)), [known, known])
        with pytest.raises(TypeError, match="this index's ids are"):
            self.index.upsert(pack_bits(self.new_bits(1)), [7 if self.text else "7"])

    @rule(how=st.sampled_from(["pickle", "load", "map"]))
    def reload(self, how):
        if how == "pickle":
            self.index = pickle.loads(pickle.dumps(self.index))
        else:
            save(self.index, self.path)
            self.index = load(self.path, mmap=how == "map")

    @rule(k=st.sampled_from([1, 3, 40]), share=filters, n_threads=threads)
    def search(self, k, share, n_threads):
        (allowed, bits, ids), queries = self.filtered(share), self.new_bits(12)
        found = self.index.search(pack_bits(queries), k, allowed=allowed, n_threads=n_threads)
        distances, rows = reference.search(bits, queries, k)
        assert_array_equal(found, (distances, self.named(ids[rows])))
        found = self.index.search_asymmetric(queries - 0.25, k, allowed=allowed)
        scores, rows = reference.search_asymmetric(bits, queries - 0.25, k)
        assert_array_equal(found, (scores, self.named(ids[rows])))

    @rule(radius=st.integers(0, 12) | st.just(999), share=filters, n_threads=threads)
    def range_search(self, radius, share, n_threads):
        (allowed, bits, ids), queries = self.filtered(share), self.new_bits(12)
        found = self.index.range_search(
            pack_bits(queries), radius, allowed=allowed, n_threads=n_threads
        )
        offsets, distances, rows = reference.range_search(bits, queries, radius)
        assert_array_equal(found[0], offsets)
        assert_array_equal(found[1:], (distances, self.named(ids[rows])))

    @precondition(lambda self: len(self.ids) < 1000)
    @rule(radius=st.integers(0, 6), n_threads=threads)
    def near_duplicates(self, radius, n_threads):
        a, b, distances = reference.near_duplicates(self.bits, radius)
        found = self.index.near_duplicates(radius, n_threads=n_threads)
        assert_array_equal(found, (self.named(self.ids[a]), self.named(self.ids[b]), distances))

    @invariant()
    def holds_the_same_codes(self):
        assert len(self.index) == len(self.ids)
        assert_array_equal(self.index.ids, self.named(self.ids), strict=True)
        assert_array_equal(self.index.get(self.named(self.ids[::-1])), pack_bits(self.bits[::-1]))

    @invariant()
    def filters_follow_each_change(self):
        query = pack_bits(np.zeros((1, self.index.n_bits)))[0]
        for allowed, ids in self.filters:
            found = self.index.range_search(query, 999, allowed=allowed)[2]
            assert sorted(found) == sorted(self.named(self.ids[np.isin(self.ids, ids)]))


def test_an_index_acts_as_the_model_does(index_class, tiny_steps, tmp_path, monkeypatch):
    monkeypatch.setattr("bitkin.storage._buffer.REMAP_BYTES", 8000)
    run_state_machine_as_test(
        lambda: Model(index_class, tmp_path / "index.bitkin"),
        settings=settings(max_examples=settings().max_examples + 20, stateful_step_count=25),
    )
