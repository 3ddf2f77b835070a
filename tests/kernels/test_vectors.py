"""The kernels of a vector index against NumPy, on every tier."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

from bitkin._kernels.linalg.sums import add_by_group
from bitkin._kernels.vectors import postings, tracing
from bitkin._kernels.vectors.rows import encode_int8, rotate
from bitkin._kernels.vectors.search import Searcher
from bitkin._kernels.vectors.siblings import nearest_siblings
from bitkin._util.simd import tier_number, wide_vectors
from bitkin.storage import PagedRows, Selection, ranks_of
from bitkin.vectors._centroids import NO_LIST, Centroids
from bitkin.vectors._codecs import Codec
from bitkin.vectors._postings import ENTRY
from bitkin.vectors._search import MATCH
from bitkin.vectors._tuning import VARIANCE_PENALTY

METRICS = "cosine", "inner_product", "euclidean"
KINDS = "float32", "float16", "int8", "bits"
N_ANCHORS = 70  # more than a search keeps quantised queries for
ROUND_ENDS = 3, 5, 8, 13, 21, 34, 55, 88  # the lists that a query has visited after each round
SURE = 8  # a slack, in standard deviations, that no estimate is off by


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def squares(x):
    return (np.asarray(x, float) ** 2).sum(axis=-1)


def half_squares(a, b):
    return reference.float_distances(a, b, "euclidean") ** 2 / 2


def rotated(points, signs):
    points = np.asarray(points, float)
    for stage in range(2 * int(np.ceil(np.log2(8 * signs.shape[1]) / 2))):
        a, b = np.hsplit(points * signs[stage % 2], 2)
        points = np.stack([a + b, a - b], axis=2).reshape(points.shape)
    return points


def bits_of(packed):
    return np.unpackbits(packed, axis=-1, bitorder="little").astype(int)


def nine_bit_values(words, width):
    body = words[:, 2:].view(np.uint8)
    return 2 * body[:, :width].view(np.int8).astype(int) + bits_of(body[:, width:])


def selection_of(is_allowed):
    words = np.packbits(np.pad(is_allowed, (0, -len(is_allowed) % 64)), bitorder="little")
    return Selection(len(is_allowed), int(is_allowed.sum()), skipped=~words)


class Rows:
    """Encoded vectors, and their points in float64."""

    def __init__(self, vectors, kind="float32", metric="euclidean"):
        n, dim = vectors.shape
        codec = Codec.new(kind, metric, dim, np.random.default_rng(0))
        lengths = np.sqrt(squares(vectors))
        self.vectors, self.metric, self.width = vectors, metric, codec.width
        self.signs = np.where(codec.flips, -1, 1) * 0.5**0.5
        self.points = self.points_of(vectors)
        if codec.is_rotated:
            anchors = normal(1, N_ANCHORS, self.width) * np.float32(0.2 * self.points.std())
            anchors[0] = 0
            codec, chosen = replace(codec, anchors=anchors), np.arange(n, dtype="i4") % N_ANCHORS
            self.words = codec.encode_points(self.points.astype("f4"), lengths, chosen)
            self.anchors = anchors[chosen]
        elif kind == "code":
            self.words = codec.encode_codes(vectors > 0)
        else:
            self.words = codec.encode_floats(vectors, lengths)
        self.codec, self.reader = codec, codec.reader(PagedRows.of(self.words), n)
        self.searcher, self.everything = Searcher(self.reader, n), selection_of(np.ones(n, bool))

    def points_of(self, vectors):
        points = np.pad(vectors.astype(float), ((0, 0), (0, self.width - vectors.shape[1])))
        if self.metric == "cosine":
            points /= np.sqrt(squares(points))[:, None]
        return rotated(points, self.signs)

    def read(self):
        points = np.empty(self.points.shape, np.float32)
        self.reader.read_points(tier_number(), np.arange(len(points)), points)
        return points

    def distances(self, queries):
        """In the kernels' sense."""
        points = self.points_of(queries)
        if self.metric == "inner_product":
            return -points @ self.points.T
        return half_squares(points, self.points)

    def search(self, queries, k, selection=None, recall=1, **options):
        found = np.empty((len(queries), k), np.float32), np.empty((len(queries), k), np.int64)
        refused, matches = self.searcher.search(
            tier_number(), queries, selection or self.everything, recall, *found, **options
        )
        assert refused == -1
        return found if k else np.frombuffer(matches, MATCH)

    def work(self, queries, k, **options):
        self.search(queries, k, work=(work := np.empty((len(queries), 3), np.int64)), **options)
        return work


class Lists(Rows):
    """With inverted lists, whose centroids are the first rows."""

    def __init__(self, kind="float32", metric="euclidean", n=400, n_lists=21, n_assignments=3):
        vectors = reference.embeddings(n + 20, 70)[0]
        super().__init__(vectors[:n], kind, metric)
        self.queries, self.numbers = vectors[n:], np.arange(n_lists)
        points = self.read()
        variances = np.full(n_lists, squares(points - points.mean(axis=0)).mean(), np.float32)
        self.centroids = Centroids.of(points.mean(axis=0), points[:n_lists], variances)
        self.assignments = self.centroids.assign(points, n_assignments)[0]
        self.directory, self.owners = self.written(np.zeros(n_lists, ENTRY), self.assignments)
        self.use(self.directory)

    def use(self, directory):
        size = directory["count"].mean()
        self.searcher.use_lists(self.centroids.searched_by(self.metric), directory, None, size, 1)

    def written(self, old, assignments, before=None):
        """The lists for these assignments, made from the old ones for those before."""
        before = np.full_like(assignments, NO_LIST) if before is None else before
        joining = [
            np.flatnonzero((assignments == i).any(axis=1) & (before != i).all(axis=1))
            for i in self.numbers
        ]
        joining_starts = np.cumsum([0, *map(len, joining)])
        is_moved = np.packbits((assignments != before).any(axis=1), bitorder="little")
        starts, n_primary = np.empty(len(old) + 1, np.int64), np.empty(len(old), np.uint32)
        n_postings = (assignments != NO_LIST).sum()
        members, places = np.empty(n_postings, np.uint32), np.empty(n_postings, np.int64)
        postings.find_members(
            *(old, self.width, self.numbers, assignments, joining_starts),
            *(np.concatenate(joining).astype("u4"), is_moved, starts, n_primary, members, places),
        )
        new, owners = np.zeros_like(old), [None] * len(old)
        new["count"], new["n_primary"] = np.diff(starts), n_primary
        postings.allocate_lists(new, self.width, self.numbers, owners)
        coder = self.centroids.coder(self.reader, self.metric)
        coder.write_lists(new, old, self.numbers, starts, members, places)
        return new, owners

    def parsed(self, entry):
        """The rows, signs, scales and offsets of one list, with its padding. See simd/tier.h."""
        n_blocks, width = -(-int(entry["count"][0]) // 16), self.width
        memory = np.empty(n_blocks * (2 * width + 128), np.uint8)
        postings.copy_lists(entry, width, memory)
        blocks, rows = np.split(memory, [n_blocks * (2 * width + 64)])
        codes, factors = np.hsplit(blocks.reshape(n_blocks, 2 * width + 64), [2 * width])
        bits = bits_of(codes).reshape(n_blocks, width // 8, 16, 2, 4)  # byte, lane, nibble, bit
        signs = 2 * bits.transpose(0, 2, 3, 1, 4).reshape(-1, width) - 1
        factors = factors.ravel().view(np.uint32)
        return rows.view("u4"), signs, (factors & 0xFFFF0000).view("f4"), (factors << 16).view("f4")

    @cached_property
    def centres(self):
        return self.centroids.points(self.numbers).astype(float)

    def use_list_counts(self, counts, slack=SURE):
        """A stop rule for k = 1, k = 16 and a radius, which stops once a query has visited more
        lists than the count for its level: a recall of 0.5, 0.646 or 0.75."""
        weights = np.zeros((3, tracing.n_features), np.float32)
        weights[:, tracing.lists_feature] = -1
        levels = np.stack([2 - np.log(counts), np.full((3, 3), slack), np.ones((3, 3))], axis=2)
        self.searcher.use_rule(np.float32([1, 16]), weights, levels.astype(np.float32))

    def trace(self, depth, patience, hidden=-np.inf):
        n, ks = len(self.queries), np.array([1, depth])
        features = np.zeros((n, tracing.max_rounds, len(ks) + 1, tracing.n_features), np.float32)
        n_rounds, estimates = np.empty(n, np.int64), np.empty((n, depth, 2), np.float32)
        distances, tags = np.empty((n, depth), np.float32), np.empty((n, depth), np.int64)
        tracing.trace(
            *(self.searcher, tier_number(), self.queries, np.full(n, hidden, np.float32), ks),
            *(np.full(n, depth), SURE, patience, features, n_rounds, distances, tags, estimates),
        )
        return features, n_rounds, distances, tags, estimates


# Rows


@pytest.mark.parametrize("width", [64, 192, 4096])
def test_the_rotation_is_stages_of_sums_and_differences(tier, width):
    given, signs = normal(0, 3, width), np.sign(normal(1, 2, width)) * np.float32(0.5**0.5)
    rotate(wide_vectors(), points := given.copy(), signs, False)
    assert_allclose(points, rotated(given, signs), atol=1e-5)
    rotate(wide_vectors(), points, signs, True)
    assert_allclose(points, given, atol=1e-5)


@pytest.mark.parametrize("width", [64, 192, 4096])
@pytest.mark.parametrize("is_exact", [False, True])
def test_an_int8_row_is_its_residual_rounded_to_nine_bits(tier, width, is_exact):
    points, anchors, chosen = normal(0, 6, width), normal(1, 3, width), np.int32([0, 1, 2] * 2)
    words = np.zeros((6, 2 + 9 * width // 64), np.uint64)
    encode_int8(wide_vectors(), points, anchors, chosen, is_exact, words)
    residuals, values = points - anchors[chosen].astype(float), nine_bit_values(words, width)
    steps = np.abs(residuals).max(axis=1) / 255
    assert_allclose(values, residuals / steps[:, None], atol=0.501, rtol=0)
    if is_exact:
        expected = steps, squares(values) * steps**2 / 2
    else:
        expected = squares(residuals) / (residuals * values).sum(axis=1), squares(residuals) / 2
    assert_allclose(words[:, :1].view(np.float32).T, expected, rtol=2e-6)
    assert_array_equal(words[:, 1] >> 32, chosen)


def test_a_point_at_its_anchor_is_encoded_as_zeros(tier):
    point, words = normal(0, 1, 64), np.zeros((1, 11), np.uint64)
    encode_int8(wide_vectors(), point, point, np.int32([0]), False, words)
    assert not words.any()


@pytest.mark.parametrize("dim", [3, 64, 100])
@pytest.mark.parametrize("kind", [*KINDS, "code"])
def test_a_row_is_read_as_the_point_that_it_stands_for(tier, kind, dim):
    rows = Rows(normal(dim, 80, dim), kind)
    expected = rows.points
    if kind == "int8":
        scales = rows.codec.headers(rows.words)["scale"][:, None]
        expected = rows.anchors + scales * nine_bit_values(rows.words, rows.width)
    elif kind == "bits":
        expected = rotated(rows.anchors + scaled_signs(rows.points - rows.anchors), rows.signs)
    elif kind == "code":
        expected = rows.points_of(np.sign(rows.vectors))
    assert_allclose(rows.read(), expected, atol=2e-3 if kind == "float16" else 1e-5)


def scaled_signs(residuals):
    """RaBitQ's stand-in for each residual."""
    scales = squares(residuals) / np.maximum(np.abs(residuals).sum(axis=1), 1e-30)
    return np.where(residuals > 0, 1, -1) * scales[:, None]


def test_rows_are_found_in_whole_runs_and_in_pages_with_gaps(tier):
    rows = Rows(normal(0, 8400, 2))
    is_kept = np.ones(8448, bool)
    is_kept[4100:8400:3] = is_kept[8400:] = False
    kept = np.flatnonzero(is_kept)
    pages = PagedRows.of(rows.words[kept], np.packbits(is_kept, bitorder="little").view(np.uint64))
    some = kept[::7].copy()
    points = np.empty((len(some), 64), np.float32)
    rows.codec.reader(pages, 8400).read_points(tier_number(), some, points)
    assert_allclose(points, rows.points[some], atol=1e-5)


def test_residuals_are_summed_by_group_up_to_a_cap(tier):
    rows, centroids, groups = Rows(normal(0, 60, 70)), normal(1, 4, 128), np.arange(60) % 4
    residuals, caps = rows.points - centroids[groups], np.array([0, 190, 210, np.inf])
    sums, moments = np.ones((4, 128)), np.ones((4, 2))
    rows.reader.add_residuals(tier_number(), np.arange(60), groups, centroids, caps, sums, moments)
    counted = np.eye(4)[groups].T * (squares(residuals) <= caps[groups])
    assert_allclose(sums, 1 + counted @ residuals, atol=1e-4)
    assert_allclose(moments.T, [1 + counted.sum(axis=1), 1 + counted @ squares(residuals)], 1e-5)


@pytest.mark.parametrize("kind", [*KINDS, "code"])
def test_only_equal_rows_have_equal_hashes(kind):
    rows = Rows(np.tile(normal(0, N_ANCHORS, 64), (2, 1)), kind)
    rows.reader.hash_rows(np.arange(2 * N_ANCHORS), hashes := np.empty(2 * N_ANCHORS, np.uint64))
    assert_array_equal(*np.split(hashes, 2))
    assert len(set(hashes)) == N_ANCHORS


def test_a_sibling_is_the_nearest_row_in_a_range_that_is_not_a_copy(tier):
    vectors = normal(0, 90, 100)
    vectors[N_ANCHORS] = vectors[0]
    rows, own = Rows(vectors, "int8"), np.array([0, 0, 5, 40, 89, 7])
    starts, stops = np.array([[0, 0, 0, 30, 60, 82], [90, 90, 50, 80, 90, 83]])
    others, found = np.arange(90)[::-1].copy(), np.empty(6, np.float32)
    nearest_siblings(tier_number(), rows.reader, own, starts, stops, others, found)
    gaps = squares(vectors[own, None] - vectors[others])
    is_in_range = (starts[:, None] <= np.arange(90)) & (np.arange(90) < stops[:, None])
    assert_allclose(found, gaps.min(axis=1, where=is_in_range & (gaps > 0), initial=np.inf), 3e-3)
    assert found[-1] == np.inf


def test_sums_by_group():
    rng = np.random.default_rng(0)
    rows, groups = rng.standard_normal((50, 7), "f4"), rng.integers(4, size=50, dtype=np.int32)
    add_by_group(rows, groups, sums := np.ones((5, 7)))
    assert_allclose(sums, 1 + np.eye(5)[groups].T @ rows)


# Ranking every row


def assert_ranked(found, expected, atol):
    distances, rows = found
    assert_allclose(distances, np.take_along_axis(expected, rows, 1), atol=atol)
    assert_allclose(distances, np.sort(expected)[:, : rows.shape[1]], atol=atol)
    assert (np.diff(distances) >= 0).all()
    assert np.diff(np.sort(rows)).all()


@pytest.mark.parametrize("dim", [1, 2, 16, 17, 64, 100, 4096])
@pytest.mark.parametrize(("kind", "error"), [("float32", 1e-5), ("float16", 1e-3), ("int8", 8e-3)])
def test_distances_are_those_of_the_given_floats(tier, dim, kind, error):
    n = 80 if dim < 4096 else 5
    vectors, queries = normal(dim, n, dim), normal(0, 3, dim)
    for metric in METRICS:
        expected = reference.float_distances(queries, vectors, metric)
        scale = 1 if metric == "cosine" else 3 * dim**0.5
        assert_ranked(Rows(vectors, kind, metric).search(queries, n), expected, error * scale)


@pytest.mark.parametrize("metric", METRICS)
def test_signs_give_rabitqs_estimate_of_the_distance(tier, metric):
    rows, queries = Rows(normal(0, 80, 100), "bits", metric), normal(1, 5, 100)
    points, residuals = rows.points_of(queries), rows.points - rows.anchors
    signs = scaled_signs(residuals)
    if metric == "inner_product":
        expected = -points @ (rows.anchors + signs).T
    else:
        products = points @ signs.T - (rows.anchors * signs).sum(axis=1)
        expected = half_squares(points, rows.anchors) + squares(residuals) / 2 - products
    expected = np.sqrt(2 * expected) if metric == "euclidean" else expected
    assert_ranked(rows.search(queries, 80), expected, 3e-3 * expected.std())


def test_a_code_gives_minus_the_product_with_its_signs(tier):
    rows, queries = Rows(normal(0, 80, 100), "code", "inner_product"), normal(1, 5, 100)
    assert_ranked(rows.search(queries, 80), -queries @ np.sign(rows.vectors).T, 0.02)


def test_an_exact_copy_takes_the_place_of_its_row(tier):
    rows, queries = Rows(normal(0, 80, 100), "int8"), normal(1, 5, 100)
    copies, numbers = normal(2, 3, 100), np.array([1, 63, 64])
    words = rows.codec.fine.encode_floats(copies, np.sqrt(squares(copies)))
    fine = PagedRows.of(words, np.uint64([2 + 2**63, 1]))
    rows.reader = rows.codec.reader(PagedRows.of(rows.words), 80, fine)
    rows.searcher = Searcher(rows.reader, 80)
    assert_allclose(rows.read()[numbers], rows.points_of(copies), atol=1e-5)
    distances, found = rows.search(queries, 80)
    by_row = np.take_along_axis(distances, found.argsort(), 1)
    expected = reference.float_distances(queries, copies, "euclidean")
    assert_allclose(by_row[:, numbers], expected, 1e-5)


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_scan_finds_only_allowed_rows_and_not_a_querys_own(tier, is_listed):
    rows, is_allowed = Rows(normal(0, 2100, 8)), normal(1, 2100) > -0.5
    allowed = np.flatnonzero(is_allowed)
    selection = (
        Selection(2100, len(allowed), rows=allowed) if is_listed else selection_of(is_allowed)
    )
    own = allowed[[0, 1000, -1]]
    expected = reference.float_distances(rows.vectors[own], rows.vectors, "euclidean")
    expected[:, ~is_allowed] = expected[np.arange(3), own] = np.inf
    assert_ranked(rows.search(rows.vectors[own], 30, selection, own=own), expected, 1e-5)


def test_ties_go_to_the_earlier_row_and_spare_places_stay_empty(tier):
    distances, rows = Rows(np.float32([[2], [1], [2], [1]])).search(np.float32([[0]]), 6)
    assert_array_equal(distances, [[1, 1, 2, 2, np.inf, np.inf]])
    assert_array_equal(rows, [[1, 3, 0, 2, -1, -1]])


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e38, 0])
def test_the_first_query_that_cannot_be_taken_is_named(tier, value):
    lists = Lists(metric="cosine")
    lists.queries[[11, 15]] = value
    found = np.empty((20, 3), np.float32), np.empty((20, 3), np.int64)
    arguments = tier_number(), lists.queries, lists.everything, 1, *found
    assert lists.searcher.search(*arguments)[0] == 11
    assert lists.searcher.search(*arguments, fixed=(5, 2))[0] == 11


def test_one_query_is_answered_directly_only_where_it_needs_no_conversion(tier):
    rows, query = Rows(normal(0, 80, 10)), normal(1, 1, 10)

    def search_one(given, most_work=1e6):
        return rows.searcher.search_one(tier_number(), given, 4, 1, rows.everything, most_work)

    expected = reference.float_distances(query, rows.vectors, "euclidean")
    assert_ranked(search_one(query), expected, 1e-5)
    assert_array_equal(search_one(query[0]), np.squeeze(search_one(query)), strict=True)
    assert search_one(query, most_work=10) is None
    misaligned = np.frombuffer(b"0" + query.tobytes(), np.float32, offset=1)
    shapes = query.T, query[None], query[0, ::-1], query[:, 1:], query[0, 0, ...]
    for given in misaligned, *shapes, query.tolist(), query.astype(float), query * np.nan:
        assert search_one(given) is None


def test_refining_blocks_reranks_just_the_rows_whose_bounds_could_count(tier):
    rows, queries = Rows(normal(0, 300, 20)), normal(1, 4, 20)
    expected, offsets = rows.distances(queries), np.float32([-5, 0, 5, 50])
    expected[:, ::3] = np.inf  # bounds that are wrong, so these rows must be passed over
    found = np.full((4, 9), np.inf, np.float32), np.full((4, 9), -1)
    own = expected.argmin(axis=1)
    for block in np.split(np.arange(300), [250]):
        bounds = np.full((4, len(block) + -len(block) % 32), np.inf, np.float32)
        bounds[:, : len(block)] = 0.99 * expected[:, block] - offsets[:, None]
        is_last = block[-1] == 299
        rows.searcher.refine(
            tier_number(), queries, block, bounds, offsets, is_last, *found, own=own
        )
    expected[np.arange(4), own] = np.inf
    assert_ranked(found, np.sqrt(2 * expected), 1e-5)


# Centroids


# With 1,200, a walk starts by scanning only the nearest groups.
@pytest.mark.parametrize("n_centroids", [1, 15, 33, 700, 1200])
def test_a_point_goes_to_the_centroid_of_the_lowest_key_or_nearly(tier, n_centroids):
    given, points = (reference.embeddings(n, 128, n)[0] for n in (n_centroids, 200))
    variances = np.linspace(0, 40, n_centroids)
    centroids = Centroids.of(given.mean(axis=0), given, variances)
    assignments, found = centroids.assign(points, 3)
    distances = half_squares(points, centroids.points(np.arange(n_centroids)))
    keys, chosen = distances + VARIANCE_PENALTY * variances, (np.arange(200), assignments[:, 0])
    assert (assignments[:, 0] == keys.argmin(axis=1)).mean() > 0.97
    assert (keys[chosen] < 1.2 * keys.min(axis=1)).all()
    assert_allclose(found, 2 * distances[chosen], 2e-3)


def test_a_point_spills_into_the_lists_of_the_lowest_soar_loss(tier):
    given, points = normal(0, 16, 64), normal(1, 200, 64)  # so few that each is a candidate
    centroids = Centroids.of(given.mean(axis=0), given, np.zeros(16))
    residuals = points[:, None] - centroids.points(np.arange(16)).astype(float)
    losses = squares(residuals) / 2
    for chosen in centroids.assign(points, 3)[0].T:
        assert_allclose(losses[np.arange(200), chosen], losses.min(axis=1), 2e-3)
        own = residuals[np.arange(200), chosen]
        losses += np.einsum("ijk,ik->ij", residuals, own) ** 2 / squares(own)[:, None]
        losses[np.arange(200), chosen] = np.inf


def test_a_point_is_not_spilled_from_a_very_near_centroid_nor_twice_into_one_list(tier):
    given = normal(0, 2, 64)
    centroids = Centroids.of(given.mean(axis=0), given, np.zeros(2))
    assignments = centroids.assign(np.float32([[0, 1], [0.6, 0.4]]) @ given, 3)[0]
    assert_array_equal(assignments, [[1, NO_LIST, NO_LIST], [0, 1, NO_LIST]])


# Postings


def assert_lists_are_rabitq_codes(lists, directory, assignments):
    points = lists.read().astype(float)
    origin = 0 if lists.metric == "inner_product" else lists.centroids.origin
    for number, centroid in enumerate(lists.centres):
        rows, signs, scales, offsets = lists.parsed(directory[[number]])
        n, n_primary = directory["count"][number], directory["n_primary"][number]
        assert sorted(rows[:n_primary]) == [*np.flatnonzero(assignments[:, 0] == number)]
        assert sorted(rows[n_primary:n]) == [*np.nonzero(assignments[:, 1:] == number)[0]]
        residuals = points[rows[:n]] - centroid
        assert_allclose(signs[:n] * scales[:n, None], scaled_signs(residuals), 2**-8 + 1e-5)
        own = -residuals @ centroid if lists.metric == "inner_product" else squares(residuals) / 2
        expected = scales[:n] * (signs[:n] @ (centroid - origin)) + own
        assert_allclose(offsets[:n], expected, 2**-8, atol=1e-5 * squares(centroid))
        # The padding keeps nothing of a row that has left.
        assert (rows[n:] == 2**32 - 1).all()
        assert (signs[n:] == -1).all()
        assert not np.any([scales[n:], offsets[n:]])


@pytest.mark.parametrize("metric", METRICS)
def test_a_list_holds_the_rabitq_codes_of_its_rows(tier, metric):
    lists = Lists("int8", metric)
    assert_lists_are_rabitq_codes(lists, lists.directory, lists.assignments)


def test_a_list_made_from_an_older_one_holds_the_same_and_leaves_that_as_it_was(tier):
    lists = Lists()
    before, after = lists.assignments, lists.assignments.copy()
    after[100::5] = NO_LIST
    after[101::5] = before[101::5, ::-1]
    after[102::5] = (before[102::5] + 1) % 21
    after[(after == 4).any(axis=1)] = NO_LIST
    directory, _owners = lists.written(lists.directory, after, before)
    assert directory["count"][4] == 0
    assert_lists_are_rabitq_codes(lists, directory, after)
    assert_lists_are_rabitq_codes(lists, lists.directory, before)


def rows_in(directory, width, primary=False):
    rows = np.empty(directory["n_primary" if primary else "count"].sum(), np.uint32)
    postings.read_rows(directory, width, primary, rows)
    return rows


def test_lists_give_back_their_rows_and_assignments():
    lists = Lists()
    directory, assignments = lists.directory, lists.assignments
    assert_array_equal(rows_in(directory, 128, True), assignments[:, 0].argsort(kind="stable"))
    last_places, last_rows = directory["count"].astype(np.int64) - 1, np.empty(21, np.int64)
    postings.read_places(directory, 128, last_places, last_rows)
    assert_array_equal(last_rows, rows_in(directory, 128)[directory["count"].cumsum() - 1])
    found = np.full((400, 3), NO_LIST, np.uint16)
    assert postings.find_assignments(directory, 128, found)
    assert_array_equal(found[:, 0], assignments[:, 0])
    assert_array_equal(np.sort(found), np.sort(assignments))
    for too_small in (399, 3), (400, 2):
        assert not postings.find_assignments(directory, 128, np.full(too_small, NO_LIST, "u2"))


def test_rows_are_renumbered_by_their_rank_among_those_that_are_kept():
    lists, is_kept = Lists(), np.arange(640) % 3 > 0
    before = rows_in(lists.directory, 128)
    ranks = ranks_of(np.packbits(is_kept, bitorder="little").view(np.uint64))
    postings.renumber_rows(lists.directory, 128, ranks)
    assert_array_equal(rows_in(lists.directory, 128), (is_kept.cumsum() - is_kept)[before])


# Searching the lists


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_list_together_finds_what_a_scan_does(tier, kind, metric):
    lists = Lists(kind, metric)
    filtered = {"selection": selection_of(np.arange(400) % 3 > 0), "own": np.arange(20)}
    for queries, options in (lists.queries, {}), (lists.vectors[:20], filtered):
        found = lists.search(queries, 7, fixed=(21, SURE), **options)
        assert_array_equal(found, lists.search(queries, 7, **options))


@pytest.mark.parametrize("metric", ["inner_product", "euclidean"])
def test_a_long_walk_visits_each_list_once(tier, metric):
    lists = Lists(metric=metric, n=1300, n_lists=1200, n_assignments=1)
    work = np.empty((3, 3), np.int64)
    found = lists.search(lists.queries[:3], 50, fixed=(2000, SURE), work=work)
    assert_array_equal(work[:, :2], [[1200, 1300]] * 3)
    assert_ranked(found, reference.float_distances(lists.queries[:3], lists.vectors, metric), 1e-3)


@pytest.mark.parametrize("metric", METRICS)
def test_a_few_lists_give_the_nearest_rows_of_the_nearest_centroids(tier, metric):
    lists = Lists(metric=metric)
    points = lists.points_of(lists.queries)
    keys = half_squares(points, lists.centres)
    nearest = (-points @ lists.centres.T if metric == "inner_product" else keys).argsort()[:, :4]
    is_visited = (lists.assignments[None, ..., None] == nearest[:, None, None]).any(axis=(2, 3))
    expected = np.where(is_visited, lists.distances(lists.queries), np.inf).argsort()[:, :5]
    work = np.empty((20, 3), np.int64)
    rows = lists.search(lists.queries, 5, fixed=(4, 3), work=work)[1]
    is_same = work[:, 1] == lists.directory["count"][nearest].sum(axis=1)
    assert is_same.mean() >= 0.8  # the walk's order is approximate
    assert_array_equal(rows[is_same], expected[is_same])
    assert work[:, 2].sum() < 0.5 * is_visited.sum()  # the bounds spare most rows from reranking


def test_a_list_that_was_never_written_is_passed_over(tier):
    lists = Lists(n_assignments=1)
    lists.directory[::2] = 0
    expected = reference.float_distances(lists.queries, lists.vectors, "euclidean")
    expected[:, lists.assignments[:, 0] % 2 == 0] = np.inf
    assert_ranked(lists.search(lists.queries, 5, fixed=(21, SURE)), expected, 1e-4)


@pytest.mark.parametrize("fixed", [None, (21, SURE)])
@pytest.mark.parametrize("metric", METRICS)
def test_a_radius_matches_the_rows_within_it(tier, metric, fixed):
    lists = Lists(metric=metric)
    distances = lists.distances(lists.queries)
    options = {"radius": np.sort(distances, axis=None)[499:501].mean(), "fixed": fixed}
    matches = np.unique(lists.search(lists.queries, 0, most_matches=10**4, **options))
    pairs = matches["query"], matches["row"]
    assert_array_equal(pairs, np.nonzero(distances <= options["radius"]))
    expected = reference.float_distances(lists.queries, lists.vectors, metric)
    assert_allclose(matches["distance"], expected[pairs], 1e-4)
    with pytest.raises(MemoryError, match="The radius matches over"):
        lists.search(lists.queries, 0, most_matches=100, **options)


@pytest.mark.parametrize(
    ("k", "recall", "n_lists"),
    [
        (1, 0.5, 3),
        (1, 0.75, 8),
        (16, 0.5, 13),
        (4, 0.5, 5),
        (1, 0.7, 5),
        (40, 0.75, 34),
        (0, 0.5, 21),
    ],
)
def test_a_query_stops_where_the_interpolated_rule_says(tier, k, recall, n_lists):
    lists = Lists(n=1000, n_lists=200, n_assignments=1)
    lists.use_list_counts([[2, 3.5, 6], [10, 20, 30], [15, 15, 15]])
    assert lists.searcher.expected_postings(k, recall, 1000) > 0
    assert_array_equal(lists.work(lists.queries, k, recall=recall)[:, 0], n_lists)


def test_every_row_is_ranked_for_a_recall_beyond_the_rule_or_a_narrow_filter(tier):
    lists = Lists()
    lists.use_list_counts(np.full((3, 3), 2))
    assert_array_equal(lists.work(lists.queries, 5, recall=0.9), [[0, 0, 400]] * 20)
    narrow = selection_of(np.arange(400) < 30)
    assert_array_equal(
        lists.work(lists.queries, 5, recall=0.5, selection=narrow), [[0, 0, 30]] * 20
    )


def test_a_query_that_has_scanned_too_much_ranks_every_row_instead(tier):
    lists = Lists(n=1000)
    lists.use_list_counts(np.full((3, 3), 1000))
    lists.searcher.use_lists(lists.centroids.searched_by("euclidean"), lists.directory, None, 1, 1)
    is_allowed, work = np.arange(1000) % 3 == 0, np.empty((20, 3), np.int64)
    found = lists.search(lists.queries, 5, selection_of(is_allowed), 0.5, work=work)
    expected = reference.float_distances(lists.queries, lists.vectors, "euclidean")
    assert_ranked(found, np.where(is_allowed, expected, np.inf), 1e-4)
    assert (work[:, 0] > 0).all()
    assert (work[:, 2] > is_allowed.sum()).all()


@pytest.mark.parametrize("metric", METRICS)
def test_a_query_gets_the_same_answer_alone_and_in_a_batch(tier, metric):
    lists, queries = Lists("int8", metric, n=1000, n_lists=200), normal(0, 20, 70)
    # The stop is so far off that a batch scans rounds ahead, and the bounds often fail.
    lists.use_list_counts(np.full((3, 3), 60), slack=0)
    alone = [lists.search(query[None], 30, recall=0.5) for query in queries]
    assert_array_equal(lists.search(queries, 30, recall=0.5), np.hstack(alone))
    work = lists.work(queries, 30, recall=0.5)
    assert_array_equal(work, [lists.work(query[None], 30, recall=0.5)[0] for query in queries])
    assert_array_equal(work[:, 0], 88)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_tier_writes_the_same_lists_and_finds_the_same(tier, monkeypatch, kind, metric):
    def results():
        lists = Lists(kind, metric)
        found = lists.search(lists.queries, 5, fixed=(5, 0.5))
        return lists.words, *lists.parsed(lists.directory[:1]), *found, *lists.trace(10, 1)

    found = results()
    monkeypatch.setenv("BITKIN_SIMD", "portable")
    for ours, portable in zip(found, results(), strict=True):
        assert_array_equal(ours, portable)


# Tracing


@pytest.mark.parametrize("metric", METRICS)
def test_a_scan_gives_rabitqs_estimates_and_their_standard_deviations(tier, metric):
    lists = Lists(metric=metric, n=250, n_assignments=1)
    *_, tags, estimates = lists.trace(200, patience=10)
    rows, points = tags >> 8, lists.points_of(lists.queries)[:, None]
    centroids = lists.centres[lists.assignments[:, 0]]
    residuals, centroids = lists.points - centroids, centroids[rows]
    if metric == "inner_product":  # only the query's part across the centroid is estimated
        shares = (points * centroids).sum(axis=2, keepdims=True) / squares(centroids)[..., None]
        rest = points - shares * centroids
        known = -(points * centroids + shares * centroids * residuals[rows]).sum(axis=2)
    else:
        rest = points - centroids
        known = (squares(rest) + squares(residuals)[rows]) / 2
    signs = scaled_signs(residuals)[rows]
    expected, sigmas = known - (rest * signs).sum(axis=2), estimates[..., 1]
    is_apart = rows >= 21  # the others are the centroids, whose residuals are only rounding
    assert_allclose(
        sigmas[is_apart], (0.6 * np.sqrt(squares(rest)) * abs(signs[..., 0]))[is_apart], 0.05
    )
    assert (abs(estimates[..., 0] - expected) < 0.6 * sigmas)[is_apart].all()
    errors = estimates[..., 0] - np.take_along_axis(lists.distances(lists.queries), rows, 1)
    assert 0.7 < (errors / sigmas)[is_apart].std() < 1.3


def test_a_trace_shows_in_which_round_a_search_finds_each_row(tier):
    lists = Lists(n_lists=88, n_assignments=1)
    features, n_rounds, distances, tags, _ = lists.trace(10, patience=10)
    assert_ranked((distances, tags >> 8), lists.distances(lists.queries), 1e-3)
    assert_array_equal(n_rounds, len(ROUND_ENDS))
    for number, n_lists in enumerate(ROUND_ENDS):
        rows = lists.search(lists.queries, 10, fixed=(n_lists, SURE))[1]
        assert_array_equal(
            (tags[..., None] >> 8 == rows[:, None]).any(axis=2), tags & 255 <= number
        )
        logs = features[:, number, :, tracing.lists_feature]
        assert_array_equal(np.isnan(logs[:, 1]), rows[:, -1] < 0)
        assert_allclose(logs[:, [0, 2]], np.log(n_lists) - 2, atol=0.006)


def test_a_trace_passes_over_hidden_rows_and_ends_when_its_patience_does(tier):
    lists = Lists(n_lists=88)
    expected = lists.distances(lists.queries)
    hidden = np.sort(expected)[:, 4:6].mean(axis=1)
    _, _, distances, tags, _ = lists.trace(10, 10, hidden)
    assert_ranked(
        (distances, tags >> 8), np.where(expected > hidden[:, None], expected, np.inf), 1e-3
    )
    _, n_rounds, _, tags, _ = lists.trace(10, 2)
    assert_array_equal(n_rounds, np.minimum((tags & 255).max(axis=1) + 3, len(ROUND_ENDS)))
