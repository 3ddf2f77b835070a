"""bitkin index build, add, remove, search and duplicates"""

from dataclasses import replace
from typing import Any

import numpy as np

import bitkin

from .._util.progress import track
from .._util.validation import check_magnitude
from ..io.files import Source
from ..io.tables import holds_array, is_fps, read_vectors
from ..search import FlatIndex, MultiIndex, TanimotoIndex
from ..search.codes import as_codes, n_words, width_in_bits
from ._files import columns_of, load_as, load_hasher, write_table
from ._hashes import ASK, Hashes, add_hash_options, hash_column, read_hashes
from ._ids import IDS_HELP, add_text_ids_option, filter_for, new_ids_for, sought_ids
from ._options import Args, add_command, add_group, not_negative, positive, refuse_flags
from ._outputs import add_output, check_output, save_output
from ._records import Reading, hasher_beside
from ._results import without_gaps, write_columns, write_results

_KIND = "an index of codes"


def register(commands: Any) -> None:
    group = add_group(commands, "index", "Build and search an index of codes.")
    parser = add_command(group, "build", build, "vectors ids")
    parser.add_argument("codes", metavar="CODES.npy", type=Source)
    add_hash_options(parser)
    parser.add_argument(
        "--ids", metavar="FILE", type=Source, help=f"{IDS_HELP} (default: each code's row)"
    )
    add_text_ids_option(parser)
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--multi", action="store_true", help="a MultiIndex, for small radii")
    kind.add_argument("--tanimoto", action="store_true", help="a TanimotoIndex, for fingerprints")
    add_output(parser, "INDEX")

    parser = add_command(group, "add", add, "vectors ids")
    parser.add_argument("index", metavar="INDEX")
    parser.add_argument("codes", metavar="CODES.npy", type=Source)
    parser.add_argument(
        "--ids", metavar="FILE", type=Source, help=f"{IDS_HELP} (default: count on)"
    )
    add_text_ids_option(parser)
    add_hash_options(parser, bits=False)
    add_output(parser, "INDEX", in_place="index")

    parser = add_command(group, "remove", remove, "ids")
    parser.add_argument("index", metavar="INDEX")
    parser.add_argument("--ids", metavar="FILE", type=Source, required=True, help=IDS_HELP)
    add_output(parser, "INDEX", in_place="index")

    parser = add_command(group, "search", search, "vectors ids", threads=True)
    parser.add_argument("index", metavar="INDEX")
    parser.add_argument("queries", metavar="QUERIES.npy", type=Source)
    reach = parser.add_mutually_exclusive_group()
    reach.add_argument("-k", type=positive, help="neighbours a query (default: 10)")
    reach.add_argument("--radius", type=not_negative, help="all within this many bits, inclusive")
    reach.add_argument("--threshold", type=float, help="all with this Tanimoto similarity, or more")
    add_hash_options(parser, bits=False)
    parser.add_argument(
        "--allowed", metavar="FILE", type=Source, help=f"search only these ids: {IDS_HELP}"
    )
    parser.add_argument("--model", help="the queries are vectors, for this hasher to encode")
    parser.add_argument(
        "--asymmetric", action="store_true", help="search by query weights, and print scores"
    )

    parser = add_command(group, "duplicates", duplicates, threads=True)
    parser.add_argument("index", metavar="INDEX")
    parser.add_argument("--radius", type=not_negative, default=0, help="inclusive (default: 0)")


def build(args: Args) -> None:
    """Build an index from packed codes."""
    check_output(args, _KIND)
    kind = TanimotoIndex if args.tanimoto else MultiIndex if args.multi else FlatIndex
    found = _read_codes(args, args.codes, args.bits, Reading())
    found.reading.keep_in(index := kind(found.n_bits))
    _add_and_save(args, index, found.codes)


def add(args: Args) -> None:
    """Add packed codes to an index."""
    check_output(args, _KIND)
    index = _load_index(args)
    found = _read_codes(args, args.codes, index.n_bits, _reading_of(index))
    if not len(index):
        found.reading.keep_in(index)
    _add_and_save(args, index, found.codes)


def _reading_of(index: Any) -> Reading:
    """Fingerprints in hex come in both orders, so one that is not known must be asked for."""
    reading = Reading.of(index)
    is_unknown = isinstance(index, TanimotoIndex) and not reading.bitorder
    return replace(reading, bitorder=ASK) if is_unknown else reading


def _read_codes(args: Args, source: Source, n_bits: int | None, before: Reading) -> Hashes:
    if hash_column(args, source) is not None:
        return read_hashes(args, source, n_bits, before)
    refuse_flags(args, "is for a table of hashes. Add --hash COLUMN.", "base", "bitorder")
    before.check_hasher(hasher := hasher_beside(source), f"those of {source}")
    try:
        array = read_vectors(source)
        n_bits = n_bits or width_in_bits(array, "codes")
        return Hashes(as_codes(array, n_bits, "codes"), n_bits, Reading(hasher))
    except (TypeError, ValueError) as error:
        cause = str(error).removeprefix(str(source)).lstrip(",: ").replace("n_bits=", "--bits ")
        if not holds_array(source):
            cause = f"{cause.partition('. ')[0].rstrip('.')}. For hashes, add --hash COLUMN."
        raise ValueError(f"{source}: {cause}") from error


def _add_and_save(args: Args, index: Any, codes: Any) -> None:
    source = args.ids or (args.codes if is_fps(args.codes) else None)
    ids = new_ids_for(index, source, len(codes), args.text_ids)
    # One part, since ids are checked against each other and the copy runs at memory speed.
    for _ in track([slice(0, len(codes))], len(codes), "indexing", args.progress, "codes"):
        index.add(codes, ids)
        save_output(args, index)


def remove(args: Args) -> None:
    """Remove codes from an index, by id."""
    check_output(args, _KIND)
    index = _load_index(args)
    index.remove(sought_ids(index, args.ids))
    save_output(args, index)


def search(args: Args) -> None:
    """Print each query's nearest codes as CSV: query,rank,id,distance."""
    if args.asymmetric and args.radius is not None:
        raise ValueError("--radius counts bits, so it does not go with --asymmetric.")
    index = _load_index(args)
    if is_tanimoto := isinstance(index, TanimotoIndex):
        if args.asymmetric or args.radius is not None:
            raise ValueError(f"{args.index} is searched by Tanimoto. Use -k or --threshold.")
    elif args.threshold is not None:
        raise ValueError("--threshold needs an index built with --tanimoto. Use -k or --radius.")
    reach = args.threshold if is_tanimoto else args.radius
    queries, k = _read_queries(args, index), max(1, min(args.k or 10, len(index)))
    allowed = filter_for(index, args.allowed)
    options = {"allowed": allowed, "n_threads": args.threads}

    def find(batch: Any) -> tuple[Any, Any, Any]:
        """How many results each query has, and their values and ids."""
        if reach is not None:
            offsets, values, ids = index.range_search(batch, reach, **options)
            return np.diff(offsets), values, ids
        method = index.search_asymmetric if args.asymmetric else index.search
        return without_gaps(*method(batch, k, **options))

    value = "similarity" if is_tanimoto else "score" if args.asymmetric else "distance"
    write_results(find, queries, k, value, args.progress)


def duplicates(args: Args) -> None:
    """Print each pair of near codes in an index once, as CSV: id_a,id_b,distance."""
    index = load_as(args.index, FlatIndex | MultiIndex, "a FlatIndex or a MultiIndex")
    pairs = index.near_duplicates(args.radius, n_threads=args.threads)
    write_table(["id_a", "id_b", "distance"], [])
    write_columns(*pairs)


def _load_index(args: Args) -> Any:
    return load_as(args.index, FlatIndex | MultiIndex | TanimotoIndex, _KIND)


def _read_queries(args: Args, index: Any) -> Any:
    n_bits, before = index.n_bits, _reading_of(index)
    if hash_column(args, args.queries) is not None:
        if args.model or args.asymmetric:
            raise ValueError("--hash reads codes, but --model and --asymmetric need vectors.")
        return read_hashes(args, args.queries, n_bits, before).codes
    refuse_flags(args, "is for a table of hashes. Add --hash COLUMN.", "base", "bitorder")
    hasher = load_hasher(args.model, args.progress) if args.model else None
    if hasher is None:
        before.check_hasher(hasher_beside(args.queries), f"those of {args.queries}")
    else:
        before.check_hasher(bitkin.hashing.checksum_of(hasher), args.model)
    queries = read_vectors(args.queries, columns=columns_of(hasher))
    if hasher is not None:
        queries = (
            hasher.query_weights(queries) if args.asymmetric else hasher.encode_queries(queries)
        )
    elif not args.asymmetric and queries.dtype.kind == "f":
        raise ValueError(
            f"{args.queries} holds {queries.dtype} vectors, not codes. "
            "Add --model MODEL or, for a table of hashes, --hash COLUMN."
        )
    if not args.asymmetric:
        return as_codes(queries, n_bits, str(args.queries))
    check_magnitude(queries, str(args.queries))
    if n_bits == 64 * n_words(queries.shape[1]) > queries.shape[1] and queries.dtype.kind == "f":
        # The index was built without --bits, so its last bits are padding.
        return np.pad(queries, ((0, 0), (0, n_bits - queries.shape[1])))
    return queries
