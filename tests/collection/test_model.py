"""Two handles on one folder, held to a dictionary through random writes and reopenings."""

import operator
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pytest

from bitkin import Collection

VALUES = {
    "n": [0, 1, -3, 2.5, 1.0, 2**53, 2**53 + 1, -(2**63), float(2**53), float("inf")],
    "text": ["", "a", "A", "a\0b", "é", "'; DROP TABLE cells; --"],
    "flag": [True, False],
    'a."b"': [1, 2],
    "when": [
        date(2024, 1, 1),
        date(1, 1, 2),
        datetime(2024, 1, 1),
        datetime(9999, 1, 1, 0, 0, 0, 1),
        datetime(9999, 1, 1, 0, 0, 0, 2),
        datetime(2024, 1, 1, 2, tzinfo=timezone(timedelta(hours=2))),
    ],
    "tags": [[], ["x"], ["x", "y", "x"], ["é", "y"]],
}
ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def plain(value):
    if not isinstance(value, date):
        return value
    time = value if isinstance(value, datetime) else datetime(*value.timetuple()[:3])
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def matches(fields, where):
    ((name, test),) = where.items()
    if name in ("$and", "$or"):
        return (all if name == "$and" else any)(matches(fields, each) for each in test)
    value, ((op, operand),) = plain(fields.get(name)), test.items()
    if op in ("$in", "$nin"):
        return (value in map(plain, operand)) == (op == "$in")
    if op in ("$eq", "$ne"):
        return (value == plain(operand)) == (op == "$eq")
    return value is not None and ORDERS.get(op, operator.contains)(value, plain(operand))


class Chance:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def pick(self, options):
        return [*options][self.rng.integers(len(options))]

    def fields(self):
        names = [name for name in VALUES if self.rng.random() < 0.6]
        return {name: self.pick([None, *VALUES[name]]) for name in names}

    def where(self, depth=0):
        if depth < 2 and self.rng.random() < 0.3:
            return {self.pick(["$and", "$or"]): [self.where(depth + 1) for _ in range(2)]}
        if (name := self.pick(VALUES)) == "tags":
            return {name: self.pick([{"$contains": self.pick("xyzé")}, {"$eq": None}])}
        op = self.pick(["$eq", "$ne", "$in", "$nin", *ORDERS])
        options = VALUES[name] + [None] * (op not in ORDERS)
        many = [self.pick(options) for _ in range(self.pick([0, 1, 3, 40]))]
        return {name: {op: many if "in" in op else self.pick(options)}}


def present(fields):
    return {name: value for name, value in fields.items() if value is not None}


def check_search(collection, model, chance):
    where, query, k = chance.where(), chance.rng.normal(size=3), chance.pick([1, 5, 1000])
    one_per = chance.pick([None, None, "n", "text", "when"])
    rows = [name for name in model if matches(model[name][1], where)]
    assert collection.count(where) == len(rows)
    best = {}
    for name in sorted(rows, key=lambda name: np.linalg.norm(model[name][0] - query)):
        best.setdefault(plain(model[name][1].get(one_per, (name,))), name)
    hits = collection.search(query, k, where=where, one_per=one_per, recall=1)
    assert [hit.id for hit in hits] == [*best.values()][:k]
    assert [repr(sorted(hit.fields.items())) for hit in hits] == [
        repr(sorted(model[hit.id][1].items())) for hit in hits
    ]


@pytest.mark.parametrize("seed", range(4))
def test_it_behaves_as_a_dictionary(folder, monkeypatch, seed):
    monkeypatch.setattr("bitkin.collection._rows.LOG_SPAN", 40)
    monkeypatch.setattr("bitkin.collection._checkpoints._DUE_ROWS", 100)
    chance, handles = Chance(seed), [Collection(folder, 3, "euclidean") for _ in range(2)]
    model = {"first": (np.zeros(3, np.float32), {name: each[0] for name, each in VALUES.items()})}
    handles[0].upsert(model["first"][0], "first", model["first"][1])
    for _ in range(150):
        one, step = handles[place := chance.pick([0, 0, 0, 1])], chance.rng.random()
        ids = [f"{n}" for n in chance.rng.choice(90, chance.pick([0, 1, 4, 30]), replace=False)]
        if step < 0.4:
            vectors = chance.rng.normal(size=(len(ids), 3)).astype(np.float32)
            one.upsert(vectors, ids, fields := [chance.fields() for _ in ids])
            model |= zip(ids, zip(vectors, map(present, fields), strict=True), strict=True)
        elif step < 0.65:
            ids = [name for name in ids if name in model]
            one.update(ids, fields := [chance.fields() for _ in ids])
            for name, new in zip(ids, fields, strict=True):
                model[name] = model[name][0], present(model[name][1] | new)
        elif step < 0.8:
            assert one.delete(ids) == sum(bool(model.pop(name, None)) for name in ids)
        elif step < 0.9:
            where = chance.where()
            gone = [model.pop(name) for name in [*model] if matches(model[name][1], where)]
            assert one.delete(where=where) == len(gone)
        else:
            one.close()
            one = handles[place] = Collection(folder)
        for _ in range(3):
            check_search(chance.pick([one, one, *handles]), model, chance)
        assert len(one) == len(model)
        for name, item in zip(ids, one.get(ids), strict=True):
            assert (name in one) == (name in model) == (item is not None)
            assert not item or (item.vector == model[name][0]).all()
    for each in handles:
        each.close()
