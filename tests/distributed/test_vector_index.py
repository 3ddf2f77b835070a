import dask.array as da
import numpy as np
import pytest
import reference
import releases
from numpy.testing import assert_allclose, assert_array_equal

from bitkin import FileFormatError, VectorIndex
from bitkin.distributed import ShardedIndex, ShardedVectorIndex

ROWS, QUERIES = np.split(reference.embeddings(9200, 24)[0], [9000])


def assert_same(index, single, **options):
    (ours, our_ids), (theirs, their_ids) = (
        i.search(QUERIES, 5, **options) for i in (index, single)
    )
    assert_allclose(ours, theirs, atol=1e-6)
    assert_array_equal(our_ids, their_ids, strict=True)
    ours, theirs = (i.range_search(QUERIES, 0.3, **options) for i in (index, single))
    assert_array_equal(ours[0], theirs[0], strict=True)
    assert_allclose(ours[1], theirs[1], atol=1e-6, strict=True)
    assert_array_equal(ours[2], theirs[2], strict=True)
    assert len(ours[2])
    assert_array_equal(index.ids, single.ids)


@pytest.mark.parametrize("dtype", [int, str])
def test_the_answers_are_the_single_indexs_after_every_change(client, tmp_path, dtype):
    ids = np.arange(400).astype(dtype)
    both = ShardedVectorIndex(24, client, store="float32"), VectorIndex(24, store="float32")
    for index in both:
        assert index.add(ROWS[:300], ids[:300]).tolist() == ids[:300].tolist()
        index.upsert(ROWS[300:450], ids[250:], n_threads=2)
        index.remove(ids[::7], n_threads=2)
        assert (ids[1] in index, ids[7] in index) == (True, False)
    assert_same(*both)
    assert_same(*both, allowed=ids[::3])
    assert_same(*both, excluded=ids[::3])
    assert_same(*both, allowed=ids[::3], excluded=both[0].filter(ids[::2]))
    assert both[0].range_search(QUERIES[0], 0.3)[0].shape == (2,)
    assert_array_equal(*(index.get(ids[[300, 1]]) for index in both))
    assert both[0].search(QUERIES[0], 3)[1].shape == (3,)
    both[0].save(tmp_path)
    assert_same(loaded := ShardedVectorIndex.load(tmp_path, client), both[1])
    for index in loaded, both[1]:
        index.upsert(ROWS[450:500], ids[:50])
        index.remove(ids[[50, 300]])
    assert_same(loaded, both[1])
    with pytest.raises(FileFormatError, match=r"ShardedVectorIndex\.load"):
        ShardedIndex.load(tmp_path, client)


def test_a_dask_array_is_searched_at_the_recall_asked_for(client):
    index = ShardedVectorIndex(24, client, "euclidean")
    index.add(da.from_array(ROWS, (4500, 24)))
    index.calibrate(QUERIES[:100])
    distances = reference.float_distances(QUERIES[100:], ROWS, "euclidean")
    assert reference.recall(distances, index.search(QUERIES[100:], 10)[1]) > 0.94
    radius = np.quantile(distances, 0.002)
    offsets, _, ids = index.range_search(QUERIES[100:], radius)
    true = distances[np.arange(100).repeat(np.diff(offsets)), ids]
    assert true.max() < 1.01 * radius
    assert (true <= radius).sum() > 0.935 * (distances <= radius).sum()


@pytest.mark.parametrize("n_others", [0, 5])
def test_a_folder_holds_no_removed_id_or_vector(client, tmp_path, n_others):
    """Every shard keeps the calibration queries, of which some are copies of the removed rows."""
    index, rows = ShardedVectorIndex(24, client, store="float32"), ROWS[:601].astype(np.float32)
    ids, gone = np.array([f"<row {row}>" for row in range(601)]), [0, 599, 600]
    index.add(rows[:600], ids[:600])
    index.add(rows[600:], ids[600:])  # a shard that is left with no row
    index.calibrate(rows[[*gone, *range(1, 1 + n_others)]])
    scaled = np.ldexp(rows.T, 8 - np.frexp(np.linalg.norm(rows, axis=1))[1]).T  # as stored
    traces = [*map(bytes, rows[gone]), *map(bytes, scaled[gone]), *map(str.encode, ids[gone])]
    for is_there in True, False:
        index.save(tmp_path)
        content = b"".join(path.read_bytes() for path in tmp_path.iterdir())
        assert {trace in content for trace in traces} == {is_there}
        assert all(bytes(row) in content for row in rows[1 : 1 + n_others])
        index.remove(ids[gone] if is_there else [])


def test_small_additions_are_joined_without_rounding_again(client):
    index, kept = ShardedVectorIndex(24, client), []
    for part in np.split(ROWS[:240] + 50, 20):
        kept.append(index.get(index.add(part)))
    assert len(index._shards) == 16
    assert_array_equal(index.get(np.arange(240)), np.vstack(kept))


def test_a_bad_row_leaves_the_index_as_it_was(client):
    index, rows = ShardedVectorIndex(24, client), ROWS[:100].copy()
    index.add(rows)
    rows[70] = np.nan
    for given in rows, da.from_array(rows, (50, 24)):
        with pytest.raises(ValueError, match=r"(?i)row 70"):
            index.add(given)
    assert len(index) == 100


@pytest.mark.parametrize(
    "folder", sorted(releases.FOLDER.glob("?/shards-vectors")), ids=lambda path: path.parent.name
)
def test_a_released_folder_still_opens_and_takes_rows(client, folder):
    index, rows = ShardedVectorIndex.load(folder, client), releases.CLUSTERED[:41]
    assert index.add(rows[40:]).tolist() == [118]
    kept = np.delete(np.arange(40), [3, 30])
    assert_array_equal(index.ids, [*3 * kept, 118])
    assert_array_equal(index.search(rows[kept], 1)[1].ravel(), 3 * kept)
    assert np.abs(index.get(3 * kept) - rows[kept]).max() < 0.02
