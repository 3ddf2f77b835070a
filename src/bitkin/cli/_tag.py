"""bitkin tag fit, predict and evaluate"""

import argparse
from typing import Any

import numpy as np

import bitkin

from .._util.progress import track
from .._util.threads import chunks
from ._common import (
    Args,
    add_command,
    add_group,
    as_text,
    check_output,
    load_with,
    positive,
    write_table,
)

_MODELS = {
    "reml": "REMLClassifier",
    "dc-reml": "DivideAndConquerREML",
    "leml": "LEMLClassifier",
    "cplst": "CPLSTClassifier",
    "plst": "PLSTClassifier",
}
_PARAMETERS = {
    "rank": "rank",
    "alpha": "alpha",
    "beta": "beta",
    "gamma": "gamma",
    "blocks": "n_blocks",
}


def register(commands: Any) -> None:
    group = add_group(commands, "tag", "Tag items from many labels.")
    parser = add_command(group, "fit", fit, threads=True)
    _add_data(parser, "TRAIN")
    parser.add_argument(
        "--model", type=str.lower, choices=_MODELS, default="reml", help="default: reml"
    )
    parser.add_argument(
        "--weighting",
        choices=["auto", "tfidf", "none"],
        default="auto",
        help="default: tf-idf for counts",
    )
    for option in _PARAMETERS:
        parser.add_argument(f"--{option}", type=positive if option in ("rank", "blocks") else float)
    parser.add_argument("--seed", type=int, default=0, help="default: 0")
    parser.add_argument("-o", "--output", metavar="MODEL", required=True)

    parser = add_command(group, "predict", predict, threads=True)
    parser.add_argument("model", metavar="MODEL")
    _add_data(parser, "TEST")
    parser.add_argument("-k", type=positive, default=5, help="labels a row (default: 5)")

    parser = add_command(group, "evaluate", evaluate, threads=True)
    parser.add_argument("model", metavar="MODEL")
    _add_data(parser, "TEST")
    parser.add_argument("-k", type=positive, action="append", help="repeatable (default: 1, 3, 5)")


def _add_data(parser: argparse.ArgumentParser, name: str) -> None:
    parser.add_argument("data", metavar=name, help="Extreme Classification, LIBSVM or ARFF")
    parser.add_argument("--labels", metavar="FILE", help="Mulan's XML file, or a name a line")
    parser.add_argument("--index-base", type=int, choices=[0, 1], help="LIBSVM's first feature")


def _read(args: Args, like: Any = None) -> Any:
    return bitkin.io.read_multilabel(
        args.data, labels=args.labels, like=like, index_base=args.index_base
    )


def fit(args: Args) -> None:
    """Learn a tagger."""
    check_output(args.output, args.data, args.labels)
    tagger = getattr(bitkin, _MODELS[args.model])(
        random_state=args.seed, n_threads=args.threads, verbose=args.progress
    )
    for option, name in _PARAMETERS.items():
        if (value := getattr(args, option)) is not None:
            if name not in tagger.get_params():
                raise ValueError(f"--model {args.model} has no use for --{option}.")
            tagger.set_params(**{name: value})
    model = bitkin.multilabel.TagPipeline(tagger, weighting=args.weighting).fit(_read(args))
    for each in model.tagger, model.tagger_:
        each.set_params(n_threads=None, verbose=False)  # these belong to this run alone
    bitkin.save(model, args.output)


def _load(args: Args) -> tuple[Any, Any]:
    model = load_with(args.model, "tagger_", "a model from 'bitkin tag fit'")
    model.tagger_.set_params(n_threads=args.threads)
    return model, _read(args, model)


def predict(args: Args) -> None:
    """Print each row's best labels as CSV: row,rank,label,score."""
    model, data = _load(args)
    n_rows, k = data.X.shape[0], min(args.k, len(model.label_names_))
    write_table(["row", "rank", "label", "score"], [])
    for rows in track(chunks(n_rows, 2**16 // k), n_rows, "tagging", args.progress, "rows"):
        scores, labels = model.predict_topk(data.X[rows], k)
        write_table(
            None,
            (
                (rows.start + row, rank + 1, as_text(labels[row, rank]), f"{score:.6g}")
                for (row, rank), score in np.ndenumerate(scores)
            ),
        )


def evaluate(args: Args) -> None:
    """Print a tagger's figures on labelled rows as CSV: measure,k,value."""
    from ..metrics._ranking import MEASURES, propensities_of_counts

    model, data = _load(args)
    if not data.Y.nnz:
        raise ValueError(f"No row of {args.data} has a label, so there is nothing to measure.")
    ks = args.k or [1, 3, 5]
    labels = model.tagger_.predict_topk(model.transform(data.X), max(ks))[1]
    counts = np.pad(model._label_counts_, (0, data.Y.shape[1] - len(model.label_names_)))
    extra = {"psprecision": [propensities_of_counts(counts, model._n_rows_)]}
    write_table(
        ["measure", "k", "value"],
        (
            (name, k, f"{measure(data.Y, labels, k, *extra.get(name, [])):.4f}")
            for name, measure in MEASURES.items()
            for k in ks
        ),
    )
