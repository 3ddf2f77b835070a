"""bitkin tag fit, update, forget, retire, predict, explain and evaluate"""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

import bitkin

from .._util.memory import require_memory
from .._util.progress import track
from .._util.threads import chunks
from .._util.validation import check_real
from ..io.files import Source
from ..io.tables import (
    Texts,
    holds_texts,
    nfc,
    read_ids,
    read_names,
    read_texts,
    warn_if_all_differ,
)
from ._files import as_text, load_as, write_table
from ._ids import IDS_HELP, add_text_ids_option
from ._options import Args, add_command, add_group, positive, refuse_flags
from ._outputs import add_output, check_output, save_output

_MODELS = {
    "tagger": "Tagger",
    "sleec": "SLEECClassifier",
    "reml": "REMLClassifier",
    "dc-reml": "DivideAndConquerREML",
    "leml": "LEMLClassifier",
    "cplst": "CPLSTClassifier",
    "plst": "PLSTClassifier",
}
_KIND = "a model of tags"
_NAMES_HELP = "a table of each label, its name and any synonyms"
_OPTIONS = "rank", "alpha", "beta", "gamma", "blocks", "tail_weight"
_PARAMETERS = {option: option for option in _OPTIONS} | {"blocks": "n_blocks"}


def register(commands: Any) -> None:
    group = add_group(commands, "tag", "Tag items from many labels.")
    parser = add_command(group, "fit", fit, "texts ids", threads=True)
    _add_data(parser, "TRAIN")
    parser.add_argument(
        "--model", type=str.lower, choices=_MODELS, default="tagger", help="default: tagger"
    )
    hint = "default: tf-idf for counts, unless the model weights its own features"
    parser.add_argument("--weighting", choices=["auto", "tfidf", "none"], default="auto", help=hint)
    for option in _PARAMETERS:
        kind = positive if option in ("rank", "blocks") else float
        parser.add_argument(_flag(option), type=kind, help="the model's parameter")
    parser.add_argument("--terms", choices=["words", "characters"], help="of texts; default: words")
    parser.add_argument("--ngrams", type=positive, help="the most words in a term")
    parser.add_argument("--seed", type=int, default=0, help="default: 0")
    parser.add_argument("--names", metavar="FILE", type=Source, help=_NAMES_HELP)
    parser.add_argument("--ids", metavar="FILE", type=Source, help=f"the records' ids: {IDS_HELP}")
    add_text_ids_option(parser)
    add_output(parser, "MODEL")

    parser = add_command(group, "update", update, "texts ids", threads=True)
    parser.add_argument("model", metavar="MODEL")
    _add_data(parser, "NEW")
    parser.add_argument("--names", metavar="FILE", type=Source, help=_NAMES_HELP)
    parser.add_argument("--ids", metavar="FILE", type=Source, help="a known id replaces its record")
    add_output(parser, "MODEL", in_place="model")

    parser = add_command(group, "forget", forget, "ids", threads=True)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--ids", metavar="FILE", type=Source, required=True, help=IDS_HELP)
    add_output(parser, "MODEL", in_place="model")

    parser = add_command(group, "retire", retire)
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("retired", metavar="LABEL", nargs="+")
    add_output(parser, "MODEL", in_place="model")

    parser = _add_user(group, predict, "texts lines")
    parser.add_argument("-k", type=positive, default=5, help="labels a row (default: 5)")
    cut = parser.add_mutually_exclusive_group()
    cut.add_argument("--threshold", type=float, metavar="P", help="only labels that score above P")
    cut.add_argument("--precision", type=float, metavar="P", help="so that this share is right")

    parser = _add_user(group, explain, "texts lines")
    parser.add_argument("-k", type=positive, default=5, help="labels a row (default: 5)")

    parser = _add_user(group, evaluate, "texts")
    parser.add_argument("-k", type=positive, action="append", help="repeatable (default: 1, 3, 5)")


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def _add_user(group: Any, run: Any, reads: str) -> argparse.ArgumentParser:
    """A command that uses a saved model."""
    parser = add_command(group, run.__name__, run, reads, threads=True)
    parser.add_argument("model", metavar="MODEL")
    _add_data(parser, "TEST")
    parser.add_argument("--tail-weight", type=float, help="0 is most precise, 1 most rare labels")
    return parser


def _add_data(parser: argparse.ArgumentParser, name: str) -> None:
    formats = "texts in a table or fastText's, Annif's or PECOS's lines; or features"
    parser.add_argument("data", metavar=name, type=Source, help=formats)
    parser.add_argument("--text", metavar="COLUMN", help="default: text")
    hint = "for texts, the column (default: labels or tags); else Mulan's XML, or a name a line"
    parser.add_argument("--labels", metavar="COLUMN|FILE", help=hint)
    parser.add_argument("--separator", metavar="TEXT", help="of a cell's labels; default: , ; or |")
    parser.add_argument("--index-base", type=int, choices=[0, 1], help="LIBSVM's first feature")


def _set_parameters(tagger: Any, args: Args) -> None:
    for option, name in _PARAMETERS.items():
        if (value := getattr(args, option, None)) is not None:
            if name not in tagger.get_params():
                raise ValueError(f"{type(tagger).__name__} has no use for {_flag(option)}.")
            tagger.set_params(**{name: value})
    bitkin.multilabel.check_params(tagger)


def _read_features(args: Args, like: Any = None) -> Any:
    flags = "text", "separator", "terms", "ngrams", "names", "no_quotes", "header"
    refuse_flags(args, "is for texts, and this model is of features.", *flags)
    return bitkin.io.read_multilabel(
        args.data, labels=args.labels, like=like, index_base=args.index_base
    )


def _read_texts(args: Args, model: Any, labelled: bool = True) -> Texts:
    """A file is read as the training file was, unless other options are given."""
    refuse_flags(args, "is for features, and this model is of texts.", "index_base")
    *saved, form = bitkin.multilabel.noted_options(model)
    given = args.text, args.labels, args.separator
    text, labels, separator = (b if a is None else a for a, b in zip(given, saved, strict=True))
    form = form if form or args.run is update else None  # a test file may have more labels a row
    data = read_texts(args.data, text, labels, separator, form, labelled=labelled)
    if model is None:
        return data
    # A URI may have angle brackets in one file and not in the other, and a number may be text.
    known = {nfc(str(label)): label for label in model.classes_.tolist()}

    def as_known(name: str) -> Any:
        return next((known[n] for n in (name, name.strip("<>"), f"<{name}>") if n in known), name)

    return replace(data, labels=[[*map(as_known, row)] for row in data.labels])


def fit(args: Args) -> None:
    """Learn a tagger."""
    check_output(args, _KIND, args.labels)
    tagger = getattr(bitkin, _MODELS[args.model])(
        random_state=args.seed, n_threads=args.threads, verbose=args.progress
    )
    _set_parameters(tagger, args)
    if not isinstance(tagger, bitkin.Tagger):
        refuse_flags(args, "is for --model tagger.", "ids")
    if not args.ids:
        refuse_flags(args, "needs --ids.", "text_ids")
    model: Any
    if args.text or holds_texts(args.data):
        if args.weighting != "auto":
            raise ValueError("--weighting is for features. Texts are always weighted.")
        data = _read_texts(args, None)
        if not any(data.labels):
            raise ValueError(f"No row of {args.data} has a label, so there is nothing to learn.")
        warn_if_all_differ(args.data, data.labels)
        model = bitkin.multilabel.TextTagger(
            tagger, terms=args.terms or "words", ngrams=args.ngrams or "auto"
        )
        ids = _ids(args, str if args.text_ids else None, len(data.texts))
        model.fit(data.texts, data.labels, args.names and read_names(args.names), ids)
        bitkin.multilabel.note_options(model, (args.text, args.labels, args.separator, data.form))
    else:
        model = bitkin.multilabel.TagPipeline(tagger, weighting=args.weighting)
        features = _read_features(args)
        model.fit(features, _ids(args, str if args.text_ids else None, features.X.shape[0]))
    for each in model.tagger, model.tagger_:
        each.set_params(n_threads=None, verbose=False)  # these belong to this run alone
    save_output(args, model)


def _ids(args: Args, kind: type | None, n_rows: int) -> Any:
    cure = "For ids that are text, fit with --text-ids."
    return args.ids and read_ids(args.ids, kind, n_rows, cure=cure)


@contextmanager
def _changing(args: Args) -> Iterator[tuple[Any, type]]:
    """The model, and the type of its ids. It is saved afterwards."""
    model = _load_model(args)
    check_output(args, _KIND)
    if not isinstance(model.tagger_, bitkin.Tagger):
        raise ValueError(f"{args.model} takes no updates. Fit it again, with --model tagger.")
    model.tagger_.set_params(n_threads=vars(args).get("threads"), verbose=args.progress)
    yield model, str if model.tagger_.ids_.dtype == object else int
    model.tagger_.set_params(n_threads=None, verbose=False)
    save_output(args, model)


def update(args: Args) -> None:
    """Add or replace records, labels, names and words in a Tagger, without a whole fit."""
    with _changing(args) as (model, kind):
        if kind is str and not args.ids:
            raise ValueError(f"The records of {args.model} have text ids. Add --ids FILE.")
        if _is_of_texts(model):
            data = _read_texts(args, model)
            warn_if_all_differ(args.data, data.labels)
            names, ids = args.names and read_names(args.names), _ids(args, kind, len(data.texts))
            model.partial_fit(data.texts, data.labels, names, ids)
        else:
            features = _read_features(args, model)
            model.partial_fit(features, _ids(args, kind, features.X.shape[0]))


def forget(args: Args) -> None:
    """Remove training records from a Tagger."""
    with _changing(args) as (model, kind):
        model.forget(read_ids(args.ids, kind, known=set(model.tagger_.ids_.tolist())))


def retire(args: Args) -> None:
    """Make a Tagger never suggest these labels."""
    with _changing(args) as (model, _):
        pairs = zip(_labels_of(model), model.tagger_.classes_.tolist(), strict=True)
        known = {nfc(str(shown)): label for shown, label in pairs}
        if unknown := [name for name in args.retired if nfc(name) not in known]:
            raise ValueError(f"{args.model} has no label {unknown[0]!r}.")
        model.tagger_.retire([known[nfc(name)] for name in args.retired])


def _labels_of(model: Any) -> list[Any]:
    return (model.classes_ if _is_of_texts(model) else model.label_names_).tolist()


def _load_model(args: Args) -> Any:
    return load_as(args.model, bitkin.multilabel.TaggerHolder, "a model from 'bitkin tag fit'")


def _is_of_texts(model: Any) -> bool:
    return isinstance(model, bitkin.multilabel.TextTagger)


def _load(args: Args, labelled: bool) -> tuple[Any, Any, Any]:
    """The model, its input, and the true labels in the model's columns, followed by new ones."""
    model = _load_model(args)
    _set_parameters(model.tagger_.set_params(n_threads=args.threads), args)
    if not _is_of_texts(model):
        if holds_texts(args.data):
            raise ValueError(f"{args.data} holds texts, but {args.model} was fitted on features.")
        features = _read_features(args, model)
        return model, features.X, features.Y
    data = _read_texts(args, model, labelled)
    columns = {label: place for place, label in enumerate(model.classes_.tolist())}
    rows = [{columns.setdefault(label, len(columns)) for label in row} for row in data.labels]
    from .._util.labels import indicator_of  # loads SciPy

    return model, np.array(data.texts, object), indicator_of(rows, len(columns))


def predict(args: Args) -> None:
    """Print each row's best labels as CSV: row,rank,label,score, and any name."""
    model, items, _ = _load(args, labelled=False)
    n_rows, k = items.shape[0], min(args.k, len(model.tagger_.classes_))
    cut = -np.inf  # which a retired label's place does not pass
    if args.threshold is not None:
        cut = check_real(args.threshold, "--threshold", -np.inf)
    if args.precision is not None:
        cut = _tagger_of(model, args, "--precision").threshold_for(args.precision)
        cause = f"A precision of {args.precision} takes a threshold of {cut:.4f}."
        args.data.tell(cause)
    known = model.names_ if _is_of_texts(model) else {}
    names = {label: as_text(each[0]) for label, each in known.items()}
    model.predict_topk(items[:0], k)  # a mistake is reported before the header is printed
    write_table(["row", "rank", "label", "score", *["name"] * bool(names)], [])
    blocks = chunks(n_rows, min(4096, 2**16 // k))
    for rows in track(blocks, n_rows, "tagging", args.progress, "rows"):
        scores, labels = model.predict_topk(items[rows], k)
        lines = (
            [rows.start + i, j + 1, as_text(label), f"{scores[i, j]:.6g}"]
            + [names.get(label, "")] * bool(names)
            for (i, j), label in np.ndenumerate(labels)
            if scores[i, j] > cut
        )
        write_table(None, lines)


def _tagger_of(model: Any, args: Args, what: str) -> Any:
    if not isinstance(model.tagger_, bitkin.Tagger):
        raise ValueError(f"{what} needs a Tagger. Fit {args.model} again, with --model tagger.")
    return model.tagger_


def explain(args: Args) -> None:
    """Print why each row gets its best labels, as CSV: row,rank,label,score,kind,reason,weight."""
    model, items, _ = _load(args, labelled=False)
    tagger, shown = _tagger_of(model, args, "explain"), _labels_of(model)
    model.predict_topk(items[:0], 1)  # a mistake is reported before the header is printed
    write_table(["row", "rank", "label", "score", "kind", "reason", "weight"], [])
    for rows in track(
        chunks(items.shape[0], 1), items.shape[0], "explaining", args.progress, "rows"
    ):
        if is_text := _is_of_texts(model):
            found = model.explain(items[rows.start], args.k)
        else:
            found = tagger.explain(model.transform(items[rows]), args.k)
        for rank, why in enumerate(found, 1):
            start = rows.start, rank, as_text(why.label if is_text else shown[why.label])
            kinds = {"name": why.names, "feature": why.features, "record": why.neighbors}
            reasons = [(kind, *each) for kind, listed in kinds.items() for each in listed]
            lines = (
                [*start, f"{why.score:.6g}", kind, as_text(reason), f"{weight:.6g}"]
                for kind, reason, weight in reasons or [("frequency", "", why.n_records)]
            )
            write_table(None, lines)


def evaluate(args: Args) -> None:
    """Print a tagger's figures on labelled rows, overall and by label frequency, as CSV."""
    from ..metrics import MEASURES, by_frequency, propensities_of_counts

    model, items, Y = _load(args, labelled=True)
    if not Y.nnz:
        raise ValueError(f"No row of {args.data} has a label, so there is nothing to measure.")
    ks, classes = args.k or [1, 3, 5], model.tagger_.classes_
    k = min(max(ks), len(classes) - len(getattr(model.tagger_, "retired_", ())))
    if _is_of_texts(model):
        found = model.predict_topk(items, k)[1]
    else:
        found = model.tagger_.predict_topk(model.transform(items), k)[1]
    labels = np.searchsorted(classes, found)
    require_memory(32 * len(labels) * max(ks), f"-k {max(ks)}")
    labels = np.pad(labels, ((0, 0), (0, max(ks) - labels.shape[1])), constant_values=-1)
    counts, n_trained = bitkin.multilabel.training_counts(model)
    counts = np.pad(counts, (0, Y.shape[1] - len(classes)))
    extra = {"psprecision": [propensities_of_counts(counts, n_trained)]}
    overall = [
        (name, k, measure(Y, labels, k, *extra.get(name, [])), "all", len(counts))
        for name, measure in MEASURES.items()
        for k in ks
    ]
    figures = [*overall, *by_frequency(Y, labels, ks, counts)]
    lines = ((name, k, f"{value:.4f}", *band) for name, k, value, *band in figures)
    write_table(["measure", "k", "value", "label_frequency", "n_labels"], lines)
