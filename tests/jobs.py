"""A small use of each public class and function. Each gives a row for each query."""

from functools import partial

import numpy as np

import bitkin

RNG = np.random.default_rng(0)
X = RNG.standard_normal((120, 70), np.float32)
CODES, GROUPS, Y = bitkin.pack_bits(X), X[:, :4].argmax(axis=1), 1 * (X[:, :5] > 0.3)


def search(kind, form, n):
    index, ids = kind(70), form(3 * np.arange(120))
    index.add(form(CODES[:0]))
    index.add(form(CODES.view("u1")[:, :9]), ids)
    index.remove(ids[100:])
    queries, options = form(CODES)[:n], {"allowed": ids[:90], "n_threads": 2}
    return np.column_stack(
        [
            *index.search(queries, 3, **options),
            *index.search_asymmetric(form(X)[:n], 3, **options),
            np.diff(index.range_search(queries, 30, **options)[0]),
            index.get(ids[:n]) % 997,
        ]
    )


def vectors(form, n):
    index, ids = bitkin.VectorIndex(70), form(3 * np.arange(120))
    index.add(form(X), ids)
    index.remove(ids[100:])
    found = index.search(form(X)[:n], 3, allowed=ids[:90], n_threads=2)
    return np.column_stack([*found, index.get(ids[:n])])


def functions(form, n):
    x, candidates = form(X)[:n], form(np.arange(600).reshape(120, 5) % 120)[:n]
    return np.hstack(
        [
            bitkin.unpack_bits(form(bitkin.pack_bits(form(X)))[:n], 70),
            bitkin.hamming_distances(form(CODES)[:n], form(CODES)),
            *bitkin.rescore(x, form(X), candidates, 3),
            *bitkin.loss_augmented_inference(x, form(X[::-1])[:n], x),
        ]
    )


def hasher(model, form, n):
    return model.set_params(random_state=0).fit(form(X), form(GROUPS)).project(form(X)[:n])


def classifier(form, n):
    model = bitkin.HammingNeighborsClassifier(bitkin.LSHHasher(random_state=0))
    return model.fit(form(X), form(GROUPS)).predict_proba(form(X)[:n])


def tagger(name, form, n):
    model = getattr(bitkin, name)(random_state=0, n_threads=2)
    scores = model.fit(form(X[:, :20]), form(Y)).predict_topk(form(X[:, :20])[:n], 3)[0]
    return scores + (0 if name == "Tagger" else model.threshold_)  # rounding can move a threshold


def means(form, n):
    values, groups, weights = form(X[:, :2]), form(GROUPS), form(1.0 + Y[:, 0])
    estimates = bitkin.multi_task_average(form(X[:, 0]), weights)[:n]
    model = bitkin.MultiTaskAveraging().fit(values, groups, weights)
    encoder = bitkin.MTATargetEncoder().fit(form(Y), form(X[:, 9]))
    return np.column_stack([estimates, model.predict(groups[:n]), encoder.transform(form(Y)[:n])])


JOBS = {
    "FlatIndex": partial(search, bitkin.FlatIndex),
    "MultiIndex": partial(search, bitkin.MultiIndex),
    "VectorIndex": vectors,
    "functions": functions,
    "HDMLHasher": partial(hasher, bitkin.HDMLHasher(8, n_steps=20, validate=False)),
    "ITQHasher": partial(hasher, bitkin.ITQHasher(8)),
    "HammingNeighborsClassifier": classifier,
    **{
        name: partial(tagger, name)
        for name in ["Tagger", "SLEECClassifier", "REMLClassifier", "LEMLClassifier"]
    },
    "means": means,
}


def run(name, form=np.asarray, n_queries=20):
    return JOBS[name](form, n_queries)
