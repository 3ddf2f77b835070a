"""ARFF with labels among its attributes, as Mulan and MEKA mark them."""

import re
import warnings
from array import array
from typing import Any
from xml.etree import ElementTree

import numpy as np
import scipy.sparse

from ..files import FileFormatError, PathLike, open_bytes
from ..tables import error_at, nfc
from ._weka import Attribute, Lines, read_header, split_row, tokens_of, unquoted

_MAX_XML_BYTES = 2**28
_MEANINGS = {"0": 0, "1": 1, "false": 0, "true": 1, "no": 0, "yes": 1}


def read_arff(
    path: PathLike, lines: Lines, xml: PathLike | None, known: list[str] | None
) -> tuple[Any, Any, list[str], list[str]]:
    """X, Y, and the names of the features and the labels. `known` labels serve without `xml`."""
    relation, attributes = read_header(path, lines)
    table, row_lines = _read_rows(path, lines, attributes)
    is_label = _label_mask(path, relation, [each.name for each in attributes], xml, known)
    is_text = np.array([each.read is None for each in attributes])
    if names := [each.name for each in attributes if each.read is None]:
        if (is_text & is_label).any() or (is_text | is_label).all():
            raise FileFormatError(
                f"{path}: the attribute {names[0]!r} is text, not a number or a list of values."
            )
        warnings.warn(f"{path}: the text attributes {names[:20]} are left out.", stacklevel=3)
    X, features = _expand(table, attributes, np.flatnonzero(~is_label & ~is_text))
    Y, labels = _expand(table, attributes, np.flatnonzero(is_label))
    declared = {each.name for each in attributes}
    if odd := next((name for name in labels if name not in declared), None):
        raise FileFormatError(f"{path}: a label's values must be 0 and 1, unlike {odd!r}.")
    if (wrong := Y.data != 1).any():
        row = np.searchsorted(Y.indptr, wrong.argmax(), "right") - 1
        raise error_at(
            path, row_lines[row], f"the label {labels[Y.indices[wrong.argmax()]]!r} is not 0 or 1."
        )
    return X, Y.astype(np.int8), features, labels


def _read_rows(path: PathLike, lines: Lines, attributes: list[Attribute]) -> tuple[Any, list[int]]:
    """The values, as a CSC array, and the line of each row."""
    readers: list[Any] = [each.read or (lambda _: 0) for each in attributes]
    columns, values, ends, row_lines, any_weight = array("q"), array("d"), [0], [], False
    for number, text in lines:
        if not (tokens := tokens_of(text)):
            continue
        try:
            places, tokens, weighted = split_row(tokens, len(attributes))
        except ValueError as error:
            raise error_at(path, number, f"{error}.") from None
        for place, token in zip(places, tokens, strict=True):
            try:
                value = readers[place](token)
            except ValueError:
                value = _untidy(readers[place], token)
            if value:
                if not abs(value) < 3e38:
                    cause = (
                        "is missing. Fill it in" if token == "?" else f"cannot be {token[:40]!r}"
                    )
                    raise error_at(path, number, f"{attributes[place].name!r} {cause}.")
                columns.append(place)
                values.append(value)
        ends.append(len(columns))
        row_lines.append(number)
        any_weight |= weighted
    if not row_lines:
        raise FileFormatError(f"{path} holds no rows.")
    if any_weight:
        warnings.warn(f"{path}: the weights of its rows are not used.", stacklevel=4)
    shape = len(row_lines), len(attributes)
    return scipy.sparse.csr_array((values, columns, ends), shape).tocsc(), row_lines


def _untidy(read: Any, token: str) -> float:
    """A number may be quoted."""
    try:
        return read(unquoted(token))
    except ValueError:
        return np.nan


def _label_mask(
    path: PathLike, relation: str, names: list[str], xml: PathLike | None, known: list[str] | None
) -> Any:
    if xml is not None or known is not None:
        labels = list(map(nfc, known or [] if xml is None else _xml_labels(xml)))
        if missing := sorted(set(labels) - set(names)):
            raise FileFormatError(f"{path} has no attribute for the label {missing[0]!r}.")
        return np.isin(names, labels)
    option = re.search(r"-[Cc]\s++(-?\d{1,9})", relation.partition(":")[2])
    if option is None or "weka.filters" in relation:
        raise FileFormatError(
            f"{path} does not say which attributes are labels. Give Mulan's XML file as labels "
            "(or --labels), or name the relation as MEKA does: 'name: -C 6'."
            + " Its -C is not trusted, since Weka's filters may have moved the columns."
            * bool(option)
        )
    count = int(option[1])
    if not 0 < abs(count) < len(names):
        raise FileFormatError(f"{path} has {len(names)} attributes, so -C {count} cannot be right.")
    places = np.arange(len(names))
    return places < count if count > 0 else places >= len(names) + count


def _xml_labels(path: PathLike) -> list[str]:
    try:
        with open_bytes(path) as file:
            root = ElementTree.fromstring(file.read(_MAX_XML_BYTES).lstrip())
        labels = root.findall(".//{*}label[@name]")
    except (ElementTree.ParseError, LookupError) as error:
        raise FileFormatError(f"{path} is not Mulan's XML list of labels: {error}.") from error
    if not labels:
        raise FileFormatError(f'{path} lists no <label name="...">.')
    return [label.attrib["name"] for label in labels]


def _expand(table: Any, attributes: list[Attribute], chosen: Any) -> tuple[Any, list[str]]:
    """The chosen columns as numbers. A nominal one holds places in its list of values, which
    become those values if they are 0 and 1 in any spelling, and otherwise a column each."""
    plain, parts, names = [], [], []
    for column in chosen:
        name, kinds = attributes[column].name, attributes[column].values
        meanings = None if kinds is None else [_MEANINGS.get(kind.lower()) for kind in kinds]
        if meanings in (None, [0], [0, 1]):
            plain.append(column)
            continue
        assert meanings is not None
        assert kinds is not None
        places = table[:, [column]].toarray().astype(int)
        if None in meanings:
            parts.append(scipy.sparse.csc_array(places == np.arange(len(kinds))))
            names += [(column, f"{name}={kind}") for kind in kinds]
        else:
            parts.append(scipy.sparse.csc_array(np.array(meanings)[places]))
            names.append((column, name))
    names = [(column, attributes[column].name) for column in plain] + names
    order = np.argsort([column for column, _ in names], kind="stable")
    matrix = scipy.sparse.hstack([table[:, plain], *parts], "csc", np.float32)[:, order]
    return matrix.tocsr(), [names[place][1] for place in order]
