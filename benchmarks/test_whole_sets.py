"""Jobs on all the rows of a `VectorIndex`, with the build included: graphs and duplicates."""

import time
import tracemalloc
from functools import cache, partial

import faiss
import numpy as np
import pytest
from release import Release, needs_release
from vector_peers import needs_vectors, vector_set

import bitkin

pytestmark = needs_vectors

N, K, RADIUS = 100_000, 15, 0.05


def timed(call, *arguments, **options):
    start = time.perf_counter()
    result = call(*arguments, **options)
    return time.perf_counter() - start, result


@cache
def titles(n):
    base = vector_set("titles").base
    return base[np.sort(np.random.default_rng(0).permutation(len(base))[:n])]


@cache
def similarities(n):
    """Of 2,000 of the rows to every other: each one's K-th, and its partners within the radius."""
    rows, kth, partners = titles(n), [], []
    for first in range(0, n, n // 2000):
        products = rows @ rows[first]
        products[first] = -1
        kth.append(np.partition(products, -K)[-K])
        partners += [(first << 32) + row for row in np.flatnonzero(products >= 1 - RADIUS).tolist()]
    return np.arange(0, n, n // 2000), np.array(kth), np.array(partners)


def graph_recall(neighbours):
    rows, (sample, kth, _) = titles(len(neighbours)), similarities(len(neighbours))
    found = np.einsum("qd,qkd->qk", rows[sample], rows[neighbours[sample]])
    return (
        ((found >= kth[:, None] - 1e-6) & (neighbours[sample] != sample[:, None])).sum()
        / K
        / len(sample)
    )


def pair_recall(n, a, b):
    return np.isin(similarities(n)[2], np.append((a << 32) + b, (b << 32) + a)).mean()


def built(rows, n_threads):
    (index := bitkin.VectorIndex(rows.shape[1])).add(rows, n_threads=n_threads)
    return index


def graph(rows, n_threads=1):
    return built(rows, n_threads).neighbor_graph(K, n_threads=n_threads)[1]


def pairs(rows, n_threads=1):
    return built(rows, n_threads).near_duplicates(RADIUS, n_threads=n_threads)[:2]


@needs_release
def test_a_graph(report):
    from pynndescent import NNDescent

    rows, release = titles(N), Release()
    release.run("bitkin.NeighborsTransformer", rows=rows)
    code = f"""
transformer = bitkin.NeighborsTransformer({K}, metric="cosine", n_jobs=1)
result = transformer.fit_transform(rows).indices.reshape(len(rows), -1)
"""
    turns = [(timed(graph, rows), release.run(code)) for _ in range(3)]
    (ours, found), (before, theirs) = (
        min(each, key=lambda run: run[0]) for each in zip(*turns, strict=True)
    )
    results = {
        "bitkin": (ours, graph_recall(found)),
        "the last release": (before, graph_recall(theirs)),
    }
    NNDescent(rows[:5000], "dot", n_jobs=1)  # which compiles it
    for width in 16, 30, 45, 60, 90:
        peer, descent = timed(NNDescent, rows, "dot", n_neighbors=width, n_jobs=1, random_state=0)
        results[f"pynndescent, {width} neighbours"] = (
            peer,
            graph_recall(descent.neighbor_graph[0][:, : K + 1]),
        )
        if graph_recall(descent.neighbor_graph[0][:, : K + 1]) >= 0.95:
            break
    for name, (seconds, recall) in results.items():
        row = {"by": name, "s": f"{seconds:.1f}", "recall": f"{recall:.3f}"}
        report(f"A graph of {K} neighbours", row | {"over ours": f"{seconds / ours:.1f}"})
    assert results["bitkin"][1] >= 0.935
    assert peer >= 3 * ours
    assert before >= 2 * ours


def faiss_pairs(rows, n_lists, n_probed):
    faiss.omp_set_num_threads(1)
    index = faiss.index_factory(rows.shape[1], f"IVF{n_lists},Flat", faiss.METRIC_INNER_PRODUCT)
    index.cp.niter, index.nprobe = 5, n_probed
    index.train(rows[:: max(1, len(rows) // (40 * n_lists))])
    index.add(rows)
    offsets, _, found = index.range_search(rows, 1 - RADIUS)
    return np.arange(len(rows)).repeat(np.diff(offsets).astype(int)), found


@pytest.mark.parametrize(("n", "floor"), [(N, 2), (633_682, 4)])
def test_pairs(report, n, floor):
    """faiss gets the quickest of its settings that finds 99%."""
    rows, options = titles(n), []
    ours, found = min((timed(pairs, rows) for _ in range(2)), key=lambda run: run[0])
    for n_lists in (int(share * n**0.5) for share in (1, 2, 4)):
        for n_probed in 1, 2, 3, 4:
            seconds, theirs = timed(faiss_pairs, rows, n_lists, n_probed)
            if (recall := pair_recall(n, *theirs)) >= 0.99:
                options.append((seconds, recall, f"IVF{n_lists}, {n_probed} probed"))
                break
    peer, recall, setting = min(options)
    row = {"rows": f"{n:,}", "s": f"{ours:.1f}", "recall": f"{pair_recall(n, *found):.3f}"}
    row |= {"faiss": f"{peer:.1f} s, {recall:.3f}, {setting}", "over ours": f"{peer / ours:.1f}"}
    report("All pairs at a cosine of 0.95", row)
    assert pair_recall(n, *found) >= 0.98
    assert peer >= floor * ours


@pytest.mark.parametrize("job", [graph, pairs])
def test_ten_times_the_rows_and_two_threads(report, race, job):
    rows = titles(600_000)
    calls = partial(job, rows), partial(job, titles(60_000)), partial(job, rows, 2)
    one, tenth, two = race(*calls, rounds=1)
    row = {"job": job.__name__, "ten times the rows": f"{one / tenth:.1f}"}
    report("Scaling", row | {"two threads": f"{one / two:.2f}"})
    assert one <= 20 * tenth
    assert one >= 1.6 * two


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_a_hundred_thousand_copies(report, noise):
    rows = titles(N)[0] + noise * np.random.default_rng(0).standard_normal((N, 256), np.float32)
    index = built(rows, 1)
    tracemalloc.start()
    seconds, (_, keepers) = timed(index.duplicate_groups, RADIUS, n_threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    report(
        "Groups of 100,000 copies",
        {"noise": noise, "s": f"{seconds:.2f}", "MB": f"{peak / 1e6:.0f}"},
    )
    assert not keepers.any()
    assert peak < rows.nbytes


@pytest.mark.parametrize("k", [10, 1000])
def test_exact_search(report, race, k):
    rows, queries = titles(N), vector_set("titles").queries
    index = built(rows, 1)

    def product():
        for part in np.split(queries, 8):
            np.argpartition(part @ rows.T, -k)[:, -k:]

    ours, peer = race(partial(index.search, queries, k, recall=1, n_threads=1), product, rounds=3)
    report("recall=1", {"k": k, "time over NumPy's": f"{ours / peer:.2f}"})
    assert ours <= 2 * peer
