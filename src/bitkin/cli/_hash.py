"""bitkin hash fit, encode, classify and evaluate"""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np

import bitkin

from .._util.progress import counter
from .._util.validation import counting_from
from ..io.files import Source, is_gzipped
from ..io.tables import (
    feature_names,
    is_array_file,
    read_label_sets,
    read_labels,
    read_relevant,
    read_triplets,
    read_vectors,
    vector_blocks,
    write_blocks,
)
from ._files import as_text, columns_of, load_hasher, write_table
from ._options import Args, add_command, add_group, positive, refuse_flags
from ._outputs import access_for, add_output, check_output, save_output
from ._records import write_hasher_beside

_FORMATS = "or .npz, .fvecs, .fbin, or a table"
_METHODS = {"hdml": "HDMLHasher", "itq": "ITQHasher", "lsh": "LSHHasher"}
_PARAMETERS = {"bits": "n_bits", "hidden": "hidden_layer_sizes", "steps": "n_steps"}
_PARAMETERS |= {option: option for option in ("metric", "objective", "early_stopping")}


def register(commands: Any) -> None:
    group = add_group(commands, "hash", "Learn binary codes, and use them.")
    parser = add_command(group, "fit", fit, "vectors", threads=True)
    parser.add_argument("vectors", metavar="X.npy", type=Source, help=_FORMATS)
    given = parser.add_mutually_exclusive_group()
    given.add_argument(
        "--labels", metavar="FILE", type=Source, help="one a line, a table or an array"
    )
    given.add_argument(
        "--triplets", metavar="FILE", type=Source, help="rows of anchor,similar,dissimilar"
    )
    given.add_argument("--queries", metavar="FILE", type=Source, help="vectors, with --relevant")
    hint = "for each query, the row of X that it should find, counted from 0"
    parser.add_argument("--relevant", metavar="ROWS", type=Source, help=hint)
    _add_label_options(parser)
    parser.add_argument("--bits", type=positive, help="default: 64")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--method", choices=_METHODS, default="hdml", help="default: hdml")
    start.add_argument("--warm-start", metavar="MODEL", help="go on training this model")
    parser.add_argument(
        "--hidden", type=positive, action="append", metavar="N", help="add a layer of N units"
    )
    parser.add_argument("--metric", choices=["euclidean", "cosine"])
    parser.add_argument("--objective", choices=["auto", "smooth", "bound", "softmax"])
    parser.add_argument("--steps", type=positive, metavar="N")
    parser.add_argument("--early-stopping", action="store_true", default=None)
    parser.add_argument("--seed", type=int, default=0, help="default: 0")
    add_output(parser, "MODEL")

    parser = add_command(group, "encode", encode, "vectors")
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("vectors", metavar="X.npy", type=Source, help=_FORMATS)
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--weights", action="store_true", help="write weights for --asymmetric")
    kind.add_argument("--as-queries", action="store_true", help="use the queries' own map")
    add_output(parser, "CODES.npy")

    parser = _add_neighbor_command(group, "classify", classify)
    parser.add_argument(
        "--labels", metavar="FILE", type=Source, required=True, help="the classes of X"
    )
    parser.add_argument("--column", metavar="NAME", help="the label column of a table")
    parser.set_defaults(multilabel=False)

    parser = _add_neighbor_command(group, "evaluate", evaluate)
    parser.add_argument("--labels", metavar="FILE", type=Source, help="the labels of X")
    parser.add_argument("--query-labels", metavar="FILE", type=Source)
    _add_label_options(parser)
    parser.add_argument("-k", type=positive, default=100, help="results a query (default: 100)")


def _add_label_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--column", metavar="NAME", help="the label column of a table")
    parser.add_argument("--multilabel", action="store_true", help="a line has several labels")


def _add_neighbor_command(group: Any, name: str, run: Any) -> argparse.ArgumentParser:
    parser = add_command(group, name, run, "vectors", threads=True)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("vectors", metavar="X.npy", type=Source, help="the vectors to search")
    parser.add_argument(
        "queries", metavar="QUERIES.npy", type=Source, help="the vectors to search for"
    )
    parser.add_argument("--neighbors", type=positive, default=10, metavar="N", help="default: 10")
    parser.add_argument("--asymmetric", action="store_true")
    return parser


def fit(args: Args) -> None:
    """Learn a hasher from labels, triplets or pairs or, with none, from the vectors alone."""
    check_output(args, "a hasher")
    hasher = _new_hasher(args)
    X, given = read_vectors(args.vectors, columns=columns_of(hasher)), {}
    if args.labels:
        given["y"] = _read_labels(args, (args.labels, X))[0]
    else:
        refuse_flags(args, "needs --labels.", "multilabel", *["column"] * (not args.relevant))
    if args.triplets:
        given["triplets"] = read_triplets(args.triplets, X.shape[0])
    if bool(args.queries) != bool(args.relevant):
        raise ValueError("Give both --queries and --relevant, or neither.")
    names = columns_of(hasher) or feature_names(args.vectors)
    if args.queries:
        given["queries"] = queries = read_vectors(args.queries, columns=names)
        given["relevant"] = read_relevant(args.relevant, queries.shape[0], args.column)
    hasher.fit(X, **given).set_params(verbose=False)
    if names:
        bitkin.hashing.note_columns(hasher, names)
    if isinstance(hasher, bitkin.HDMLHasher):
        hasher.set_params(warm_start=False, n_threads=None)  # these belong to this run alone
    save_output(args, hasher)


def _new_hasher(args: Args) -> Any:
    if args.warm_start:
        hasher = load_hasher(args.warm_start)
    else:
        hasher = getattr(bitkin, _METHODS[args.method])()
    if isinstance(hasher, bitkin.HDMLHasher):
        hasher.set_params(warm_start=bool(args.warm_start), n_threads=args.threads)
    else:
        for option in [*_PARAMETERS, "labels", "triplets", "queries", "warm_start"]:
            if option != "bits" and getattr(args, option):
                name = type(hasher).__name__
                raise ValueError(f"{name} has no use for --{option.replace('_', '-')}.")
    chosen = {
        name: value for option, name in _PARAMETERS.items() if (value := getattr(args, option))
    }
    return hasher.set_params(**chosen, random_state=args.seed, verbose=args.progress)


def _read_labels(args: Args, *files: tuple[Source, Any]) -> list[Any]:
    """The labels in each file, for the rows of its vectors. Label sets get the same columns."""
    counts = [(path, X.shape[0]) for path, X in files]
    if not args.multilabel or is_array_file(counts[0][0]):
        return [read_labels(path, n, args.column) for path, n in counts]
    from sklearn.preprocessing import MultiLabelBinarizer

    sets = [read_label_sets(path, n, args.column) for path, n in counts]
    binarizer = MultiLabelBinarizer(sparse_output=True).fit([row for each in sets for row in each])
    return [binarizer.transform(each) for each in sets]


def encode(args: Args) -> None:
    """Write the packed codes of some vectors, which need not fit in memory."""
    check_output(args, "query weights" if args.weights else "codes", args.model)
    if is_gzipped(args.output):
        raise ValueError(f"{args.output} would not be gzipped. End its name in .npy.")
    hasher = load_hasher(args.model)
    method = hasher.encode_queries if args.as_queries else hasher.encode
    method = hasher.query_weights if args.weights else method

    def results() -> Iterator[Any]:
        with counter(None, "encoding", args.progress, "rows") as advance:
            first_row = 0
            for block in vector_blocks(args.vectors, columns_of(hasher)):
                yield counting_from(first_row, method, block)
                first_row += block.shape[0]
                advance(block.shape[0])

    empty = method(np.empty((0, hasher.n_features_in_)))
    write_blocks(args.output, empty, results(), access_for(args, hasher))
    write_hasher_beside(args.output, bitkin.hashing.checksum_of(hasher))


def _read_all(args: Args, verbose: bool) -> tuple[Any, Any, Any]:
    hasher = load_hasher(args.model, verbose)
    X, queries = (read_vectors(p, columns=columns_of(hasher)) for p in (args.vectors, args.queries))
    return hasher, X, queries


def _classifier(args: Args, hasher: Any) -> Any:
    from sklearn.frozen import FrozenEstimator

    return bitkin.HammingNeighborsClassifier(
        FrozenEstimator(hasher), args.neighbors, asymmetric=args.asymmetric, n_threads=args.threads
    )


def classify(args: Args) -> None:
    """Label each query by a vote of its nearest codes, as CSV: row,label."""
    hasher, X, queries = _read_all(args, args.progress)
    model = _classifier(args, hasher)
    model.fit(X, read_labels(args.labels, X.shape[0], args.column))
    labels = model.predict(queries).tolist()
    write_table(["row", "label"], enumerate(map(as_text, labels)))


def evaluate(args: Args) -> None:
    """Measure the neighbours that a hasher finds, as CSV: measure,value."""
    from ._evaluation import label_measures, true_neighbor_recall

    if bool(args.labels) != bool(args.query_labels):
        raise ValueError("Give both --labels and --query-labels, or neither.")
    if not args.labels:
        refuse_flags(args, "needs --labels.", "column", "multilabel")
    hasher, X, queries = _read_all(args, False)
    if not X.shape[0] or not queries.shape[0]:
        raise ValueError("There must be at least one vector and one query.")
    labels = args.labels and _read_labels(args, (args.labels, X), (args.query_labels, queries))
    codes, index = hasher.encode(X), bitkin.FlatIndex(hasher.n_bits_)
    index.add(codes)
    k = min(args.k, len(index))
    if args.asymmetric:
        asked = hasher.query_weights(queries)
        ids = index.search_asymmetric(asked, k, n_threads=args.threads)[1]
    else:
        asked = hasher.encode_queries(queries)
        ids = index.search(asked, k, n_threads=args.threads)[1]
    metric, n_true = hasher.get_params().get("metric", "euclidean"), min(args.neighbors, len(index))
    measures = {f"recall_{n_true}_at_{k}": true_neighbor_recall(X, queries, ids, n_true, metric)}
    if labels:
        measures |= label_measures(labels[0], labels[1], codes, asked, ids, args.progress)
        if labels[0].ndim == 1:
            measures["knn_error"] = 1 - _classifier(args, hasher).fit(X, labels[0]).score(
                queries, labels[1]
            )
    write_table(["measure", "value"], ((name, f"{v:.4f}") for name, v in measures.items()))
