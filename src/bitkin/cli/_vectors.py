"""bitkin vectors build, add, remove, calibrate, search and graph"""

import warnings
from typing import Any

import numpy as np

from .._util.threads import chunks
from ..io.files import Source
from ..io.tables import feature_names
from ..vectors import METRICS, STORES, VectorIndex, check_vectors
from ._files import columns_of, load_as, load_hasher, read_dense, write_table
from ._ids import IDS_HELP, add_text_ids_option, filter_for, new_ids_for, sought_ids
from ._options import Args, add_command, add_group, positive
from ._outputs import add_output, check_output, save_output
from ._records import Reading
from ._results import Found, without_gaps, write_columns, write_results

_KIND = "an index of vectors"


def register(commands: Any) -> None:
    group = add_group(commands, "vectors", "Build and search an index of float vectors.")
    parser = add_command(group, "build", build, "vectors ids", threads=True)
    parser.add_argument("vectors", metavar="VECTORS", type=Source)
    parser.add_argument(
        "--ids", metavar="FILE", type=Source, help=f"{IDS_HELP} (default: each vector's row)"
    )
    add_text_ids_option(parser)
    parser.add_argument("--metric", choices=METRICS, default="cosine", help="default: cosine")
    parser.add_argument("--recall", type=float, default=0.95, help="of searches (default: 0.95)")
    parser.add_argument("--store", choices=[*STORES, "none"], default="auto", help="default: auto")
    parser.add_argument("--hasher", metavar="MODEL", help="with --store none, keep its codes")
    add_output(parser, "INDEX")

    parser = _add_change(group, "add", add, "vectors ids")
    parser.add_argument("vectors", metavar="VECTORS", type=Source)
    parser.add_argument(
        "--ids", metavar="FILE", type=Source, help=f"{IDS_HELP} (default: count on)"
    )
    add_text_ids_option(parser)
    parser.add_argument("--replace", action="store_true", help="any vectors that have these ids")

    parser = _add_change(group, "remove", remove, "ids")
    parser.add_argument("--ids", metavar="FILE", type=Source, required=True, help=IDS_HELP)
    _add_change(group, "calibrate", calibrate, "vectors").add_argument(
        "queries", metavar="QUERIES", type=Source
    )

    parser = add_command(group, "search", search, "vectors ids", threads=True)
    parser.add_argument("index", metavar="INDEX")
    parser.add_argument("queries", metavar="QUERIES", type=Source)
    parser.add_argument("-k", type=positive, default=10, help="neighbours a query (default: 10)")
    parser.add_argument("--recall", type=float, help="default: the index's own")
    parser.add_argument(
        "--allowed", metavar="FILE", type=Source, help=f"search only these ids: {IDS_HELP}"
    )

    parser = add_command(group, "graph", graph, threads=True)
    parser.add_argument("index", metavar="INDEX")
    parser.add_argument("-k", type=positive, default=15, help="neighbours a row (default: 15)")
    parser.add_argument("--recall", type=float, help="default: the index's own")


def _add_change(group: Any, name: str, run: Any, reads: str) -> Any:
    parser = add_command(group, name, run, reads, threads=True)
    parser.add_argument("index", metavar="INDEX")
    add_output(parser, "INDEX", in_place="index")
    return parser


def build(args: Args) -> None:
    """Build an index from float vectors."""
    check_output(args, _KIND, args.hasher)
    if args.hasher and args.store != "none":
        message = "The vectors are stored, and rank the rows. For the hasher's, add --store none."
        warnings.warn(message, stacklevel=1)
    hasher = load_hasher(args.hasher) if args.hasher else None
    vectors = read_dense(args.vectors, columns_of(hasher))
    options = {"recall": args.recall, "store": None if args.store == "none" else args.store}
    index = VectorIndex(
        vectors.shape[1], args.metric, hasher=hasher, verbose=args.progress, **options
    )
    Reading(columns=columns_of(hasher) or feature_names(args.vectors) or None).keep_in(index)
    ids = new_ids_for(index, args.ids, len(vectors), args.text_ids)
    index.add(vectors, ids, n_threads=args.threads)
    save_output(args, index, hasher)


def add(args: Args) -> None:
    """Add vectors to an index."""
    if args.replace and args.ids is None:
        raise ValueError("--replace needs to know which vectors to replace. Add --ids FILE.")
    index = _to_change(args)
    vectors = read_dense(args.vectors, Reading.of(index).columns)
    change = index.upsert if args.replace else index.add
    change(
        vectors, new_ids_for(index, args.ids, len(vectors), args.text_ids), n_threads=args.threads
    )
    save_output(args, index)


def remove(args: Args) -> None:
    """Remove vectors from an index, by id."""
    index = _to_change(args)
    index.remove(sought_ids(index, args.ids), n_threads=args.threads)
    save_output(args, index)


def calibrate(args: Args) -> None:
    """Make an index quicker or surer for typical queries that are unlike its vectors."""
    index = _to_change(args)
    index.calibrate(read_dense(args.queries, Reading.of(index).columns), n_threads=args.threads)
    save_output(args, index)


def search(args: Args) -> None:
    """Print each query's nearest vectors as CSV: query,rank,id,distance."""
    index = _load_index(args)
    queries = read_dense(args.queries, Reading.of(index).columns)
    check_vectors(queries, index.dim, index.metric, str(args.queries))
    allowed = filter_for(index, args.allowed)
    k, options = max(1, min(args.k, len(index))), {"recall": args.recall, "n_threads": args.threads}

    def find(batch: Any) -> Found:
        return without_gaps(*index.search(batch, k, allowed=allowed, **options))

    write_results(find, queries, k, "distance", args.progress)


def graph(args: Args) -> None:
    """Print each vector's nearest others as CSV: id,rank,neighbor,distance."""
    index = _load_index(args)
    index.verbose, k, ids = args.progress, min(args.k, len(index) - 1), index.ids
    distances, found = index.neighbor_graph(max(1, k), recall=args.recall, n_threads=args.threads)
    write_table(["id", "rank", "neighbor", "distance"], [])
    for part in chunks(len(ids) if k > 0 else 0, 2**16 // max(1, k)):
        ranks = np.tile(np.arange(1, k + 1), len(ids[part]))
        write_columns(ids[part].repeat(k), ranks, found[part].ravel(), distances[part].ravel())


def _load_index(args: Args) -> Any:
    return load_as(args.index, VectorIndex, _KIND)


def _to_change(args: Args) -> Any:
    index = _load_index(args)
    check_output(args, _KIND)
    index.verbose = args.progress
    return index
