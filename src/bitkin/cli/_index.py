"""bitkin index build, and bitkin index search"""

from typing import Any

import numpy as np

from .._util.progress import track
from .._util.threads import chunks
from .._util.validation import check_magnitude
from ..io import save
from ..io._arrays import read_array, read_matrix
from ..search import FlatIndex
from ..search._codes import as_codes, n_words, width_in_bits
from ._common import (
    Args,
    add_command,
    add_group,
    check_output,
    load_hasher,
    load_with,
    positive,
    write_table,
)


def register(commands: Any) -> None:
    group = add_group(commands, "index", "Build and search an index of codes.")
    parser = add_command(group, "build", build)
    parser.add_argument("codes", metavar="CODES.npy")
    parser.add_argument("--bits", type=positive, help="the code length (default: the whole row)")
    parser.add_argument("--ids", metavar="IDS.npy", help="an id for each code (default: its row)")
    parser.add_argument("-o", "--output", metavar="INDEX", required=True)

    parser = add_command(group, "search", search, threads=True)
    parser.add_argument("index", metavar="INDEX")
    parser.add_argument("queries", metavar="QUERIES.npy")
    parser.add_argument("-k", type=positive, default=10, help="neighbours a query (default: 10)")
    parser.add_argument("--model", help="the queries are vectors, for this hasher to encode")
    parser.add_argument(
        "--asymmetric", action="store_true", help="search by query weights, and print scores"
    )


def build(args: Args) -> None:
    """Build an index from packed codes."""
    check_output(args.output, args.codes, args.ids)
    codes = read_matrix(args.codes)
    index = FlatIndex(args.bits or width_in_bits(codes, args.codes))
    ids = None if args.ids is None else read_array(args.ids)
    # One part, since ids are checked against each other and the copy runs at memory speed.
    for _ in track([slice(0, len(codes))], len(codes), "indexing", args.progress, "codes"):
        index.add(as_codes(codes, index.n_bits, args.codes), ids)
        save(index, args.output)


def search(args: Args) -> None:
    """Print each query's nearest codes as CSV: query,rank,id,distance."""
    index = load_with(args.index, "search", "an index", mmap=True)
    queries = _read_queries(args, index.n_bits)
    find = index.search_asymmetric if args.asymmetric else index.search
    k = max(1, min(args.k, len(index)))
    find(queries[:0], k)  # a mistake is reported before the header is printed
    write_table(["query", "rank", "id", "score" if args.asymmetric else "distance"], [])
    parts = chunks(len(queries), min(1024, 2**20 // k))
    for part in track(parts, len(queries), "searching", args.progress, "queries"):
        values, ids = find(queries[part], k, n_threads=args.threads)
        query, rank = np.nonzero(ids >= 0)
        columns = query + part.start, rank + 1, ids[query, rank], values[query, rank].astype(str)
        write_table(None, zip(*(column.tolist() for column in columns), strict=True))


def _read_queries(args: Args, n_bits: int) -> Any:
    queries = read_matrix(args.queries)
    if args.model:
        hasher = load_hasher(args.model, args.progress)
        queries = hasher.query_weights(queries) if args.asymmetric else hasher.encode(queries)
    elif not args.asymmetric and queries.dtype.kind == "f":
        raise ValueError(
            f"{args.queries} holds {queries.dtype} vectors, not codes. "
            "Add --model MODEL, or run 'bitkin hash encode' first."
        )
    if not args.asymmetric:
        return as_codes(queries, n_bits, args.queries)
    check_magnitude(queries, args.queries)
    if n_bits == 64 * n_words(queries.shape[1]) > queries.shape[1] and queries.dtype.kind == "f":
        # The index was built without --bits, so its last bits are padding.
        return np.pad(queries, ((0, 0), (0, n_bits - queries.shape[1])))
    return queries
