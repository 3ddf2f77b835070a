"""Multi-label data sets, and how one file's columns are matched to another's."""

import re
import warnings
from dataclasses import dataclass, replace
from itertools import chain
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ..._util.locks import cached_property
from ..files import FileFormatError, PathLike, Source
from ..format import Dense, Field, Saved
from ..tables import is_array_file, nfc, read_lines, read_vectors


@dataclass(frozen=True)
class Layout(Saved, name="Layout"):
    """What the columns of a data set mean: enough to read another file into the same ones."""

    label_names: Annotated[list[str], Field("label_names", [str])]
    label_ids: Annotated[list[str], Field("label_ids", [str])]  # the labels as the file writes them
    # The rows that have each feature.
    feature_counts: Annotated[
        NDArray[np.int64], Field("feature_counts", Dense(np.integer, "features"))
    ]
    feature_names: Annotated[list[str] | None, Field("feature_names", [str], None)]  # ARFF only
    index_base: Annotated[int, Field("index_base")]
    # Whether the format gave the base, as opposed to the caller or a guess.
    base_declared: Annotated[bool, Field("base_declared")]

    @cached_property
    def name_array(self) -> NDArray[np.object_]:
        return np.array(self.label_names, object)


@dataclass(frozen=True)
class MultilabelData(Saved, name="MultilabelData"):
    """What `read_multilabel` returns.

    Attributes
    ----------
    X : float32 CSR array of shape (n, n_features)
        The features of each row.
    Y : CSR array of shape (n, n_labels)
        1 where a row has a label.
    label_names : list of str
        The name of each column of Y.
    feature_names : list of str, or None
        The name of each column of X, where the file has them.
    """

    X: Annotated[Any, Field("X", object)]
    Y: Annotated[Any, Field("Y", object)]
    _layout: Annotated[Layout, Field("layout")]

    @property
    def label_names(self) -> list[str]:
        """The name of each column of Y."""
        return self._layout.label_names

    @property
    def feature_names(self) -> list[str] | None:
        """The name of each column of X, where the file has them."""
        return self._layout.feature_names


def read_multilabel(
    path: PathLike,
    *,
    labels: PathLike | None = None,
    like: Any = None,
    index_base: int | None = None,
) -> MultilabelData:
    """Read a multi-label data set, which is gzipped if its name ends in `.gz`.

    The format is found from the content: the Extreme Classification Repository's, LIBSVM's, or
    dense or sparse ARFF in Mulan's or MEKA's form; or an array of features, as PECOS saves it.

    Parameters
    ----------
    path : str or Path
    labels : str or Path, optional
        For Mulan's ARFF, the XML file that lists the labels. For numbered labels, a text file
        with the name of each on its own line. For an array, the `.npz` file of its labels.
    like : MultilabelData or TagPipeline, optional
        Give this for a test file: the training set, or a model fitted on it. The result then has
        the same columns, followed by any labels that are new.
    index_base : {0, 1}, optional
        The number of the first feature in a LIBSVM file, which does not say. The default is that
        of `like`, or else 1 if the lowest index is 1, with a warning where that is in doubt.

    Returns
    -------
    MultilabelData

    Raises
    ------
    FileFormatError
        With the line, for a malformed file, or one whose columns do not match `like`.
    """
    if index_base not in (None, 0, 1):
        raise ValueError(f"index_base must be 0 or 1, not {index_base!r}.")
    if like is not None and not hasattr(like, "_layout"):
        raise TypeError(f"like must come from read_multilabel, but is a {type(like).__name__}.")
    wanted: Layout | None = None if like is None else like._layout
    source = Source.of(path)
    data = (_read_pair if is_array_file(source) else _read_text)(source, labels, index_base, wanted)
    sizes = *data.X.shape, data.Y.shape[1]
    source.tell("{}: {:,} rows, {:,} features and {:,} labels.".format(source, *sizes))
    return data if wanted is None else _aligned(source, data, wanted)


def _read_pair(
    path: PathLike, labels: PathLike | None, _: object, wanted: Layout | None
) -> MultilabelData:
    """PECOS keeps the features in one file of arrays, and the labels in another."""
    from scipy.sparse import csr_array

    from ._svmlight import MAX_COLUMNS

    if labels is None and wanted is None:
        raise FileFormatError(
            f"{path} has only features. Give the labels' .npz as labels, or --labels."
        )
    X = csr_array(read_vectors(path), dtype=np.float32)
    Y = csr_array((X.shape[0], 0) if labels is None else read_vectors(labels) != 0, dtype=np.int8)
    if Y.shape[0] != X.shape[0]:
        raise FileFormatError(f"{path} has {X.shape[0]:,} rows, but {labels} has {Y.shape[0]:,}.")
    if X.shape[1] > MAX_COLUMNS or Y.shape[1] > MAX_COLUMNS // 10:
        raise FileFormatError(
            f"The limits are {MAX_COLUMNS:,} features and a tenth as many labels."
        )
    ids = list(map(str, range(Y.shape[1])))
    return MultilabelData(X, Y, Layout(ids, ids, _counts(X), None, 0, True))


def _read_text(
    path: PathLike, labels: PathLike | None, index_base: int | None, wanted: Layout | None
) -> MultilabelData:
    # These load SciPy, which saving an index must not.
    from ._arff import read_arff
    from ._svmlight import read_svmlight

    lines = enumerate(read_lines(path), 1)
    head = []
    for number, line in lines:
        head.append((number, line))
        if line.strip() and not line.lstrip().startswith(("%", "#")):
            break
    else:
        raise FileFormatError(f"{path} holds no data.")

    if re.match(r"\s*@", line):
        known = wanted.label_ids if wanted and wanted.feature_names is not None else None
        X, Y, features, ids = read_arff(path, chain(head, lines), labels, known)
        data = MultilabelData(X, Y, Layout(ids, ids, _counts(X), features, 0, True))
    else:
        X, Y, numbers, declared = read_svmlight(path, chain(head[-1:], lines))
        if declared and index_base:
            raise FileFormatError(f"{path} has a header, so it counts its features from 0.")
        base = 0 if declared else _choose_base(path, _counts(X), index_base, wanted)
        X, ids = X[:, base:] if base else X, [str(number) for number in numbers]
        names = ids if labels is None else _names_of(labels, numbers, declared)
        data = MultilabelData(X, Y, Layout(names, ids, _counts(X), None, base, declared))
    return data


def _counts(X: Any) -> NDArray[np.int64]:
    return np.bincount(X.indices, minlength=X.shape[1])


def _choose_base(
    path: PathLike, counts: NDArray[np.int64], given: int | None, wanted: Layout | None
) -> int:
    """`counts` has the rows with each index, as the file writes it."""
    used = np.flatnonzero(counts)
    cure = "Say which with index_base, or --index-base."
    if given is not None or not len(used):
        if given and len(used) and not used[0]:
            raise FileFormatError(f"{path} has the feature 0, so it does not count from 1.")
        return given or 0
    if not used[0]:
        return 0
    if wanted is None:
        base = int(used[0] == 1)
        if len(used) < used[-1]:
            warnings.warn(
                f"{path} has no feature 0, so it may count from 0 or from 1; {base} is assumed. "
                f"{cure} For a test file, pass like=the training set.",
                stacklevel=3,
            )
        return base
    # A shift by one puts the file's common features where the training set has rare ones.
    chances = np.log(np.pad(wanted.feature_counts, (0, len(counts))) + 0.1)
    base = wanted.index_base
    evidence = counts[used] @ (chances[used - base] - chances[used - (1 - base)])
    if evidence < -5:
        raise FileFormatError(
            f"The training set counted features from {base}, but {path} looks as if it counts "
            f"from {1 - base}. {cure}"
        )
    if evidence < 5 and (evidence < 0 or wanted.base_declared):
        warnings.warn(
            f"{path} is assumed to count features from {base}, like the training set. {cure}",
            stacklevel=3,
        )
    return base


def _names_of(path: PathLike, numbers: NDArray[np.int64], declared: bool) -> list[str]:
    names = [nfc(line.strip()) for line in read_lines(Source.of(path)) if line.strip()]
    first = int(not declared and len(numbers) > 0 and numbers[0] > 0 and numbers[-1] == len(names))
    if (declared and len(names) != len(numbers)) or numbers.max(initial=-1) - first >= len(names):
        raise FileFormatError(
            f"{path} has {len(names):,} names, but the labels go up to {numbers.max(initial=-1)}."
        )
    if not declared and len(numbers) and numbers[0] > 0 and not first:
        raise FileFormatError(
            f"Neither the first nor the last name in {path} is used, so the labels may count "
            "from 0 or from 1. Read the file without the names."
        )
    return [names[number - first] for number in numbers]


def _aligned(path: PathLike, data: MultilabelData, wanted: Layout) -> MultilabelData:
    X, found, n_features = data.X, data._layout, len(wanted.feature_counts)
    if (found.feature_names is None) != (wanted.feature_names is None):
        raise FileFormatError(
            f"Only one of {path} and the training set is ARFF, so their columns cannot be matched."
        )
    if found.feature_names is not None and wanted.feature_names is not None:
        places = {name: place for place, name in enumerate(found.feature_names)}
        if missing := [name for name in wanted.feature_names if nfc(name) not in places]:
            raise FileFormatError(f"{path} lacks the training set's feature {missing[0]!r}.")
        X = X[:, [places[nfc(name)] for name in wanted.feature_names]]
    elif found.base_declared and wanted.base_declared and X.shape[1] > n_features:
        raise FileFormatError(
            f"{path} declares {X.shape[1]:,} features, but the training set has {n_features:,}."
        )
    else:
        X.resize((X.shape[0], n_features))
    if len(found.feature_counts) > n_features and (n_dropped := found.feature_counts.sum() - X.nnz):
        warnings.warn(
            f"{path}: {n_dropped:,} values are of features that the training set lacks, "
            "and are left out.",
            stacklevel=3,
        )
    columns = {nfc(label): place for place, label in enumerate(wanted.label_ids)}
    named = zip(found.label_names, found.label_ids, strict=True)
    new = [name for name, label in named if label not in columns]
    moves = np.array([columns.setdefault(label, len(columns)) for label in found.label_ids], int)
    Y = type(data.Y)(
        (data.Y.data, moves[data.Y.indices], data.Y.indptr), (X.shape[0], len(columns))
    )
    Y.sort_indices()
    layout = replace(wanted, label_names=[*wanted.label_names, *new], label_ids=list(columns))
    return MultilabelData(X, Y, layout)
