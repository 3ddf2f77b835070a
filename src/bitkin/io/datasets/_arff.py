"""ARFF with labels among its attributes, as Mulan and MEKA mark them."""

import re
from array import array
from collections.abc import Iterator
from itertools import chain
from typing import Any
from xml.etree import ElementTree

import arff
import numpy as np
import scipy.sparse

from ..files import FileFormatError, PathLike, open_bytes
from ..tables import error_at

Attribute = tuple[str, str | list[str]]

_MAX_XML_BYTES = 2**28
_MEANINGS = {"0": 0, "1": 1, "false": 0, "true": 1, "no": 0, "yes": 1}


def read_arff(
    path: PathLike, lines: Iterator[tuple[int, str]], xml: PathLike | None, known: list[str] | None
) -> tuple[Any, Any, list[str], list[str]]:
    """X, Y, and the names of the features and the labels. `known` labels serve without `xml`."""
    head, in_data, number = [], False, 0
    for line in lines:
        head.append(line)
        if in_data and line[1].strip() and not line[1].lstrip().startswith("%"):
            break
        in_data = in_data or line[1].strip().lower().startswith("@data")
    is_sparse = head[-1][1].lstrip().startswith("{")

    def counted() -> Iterator[str]:
        nonlocal number
        for number, text in chain(head, lines):  # noqa: B007 (read where a line is blamed)
            text = text.strip()
            if text.startswith("@"):
                # liac-arff wants a space after the keyword, and would cut an INTEGER's 1.5 to 1.
                text = re.sub(r"(?i)\sinteger$", " numeric", re.sub(r"^(@\w+)\s+", r"\1 ", text))
            yield text

    columns, values, ends, row_lines = array("q"), array("d"), [0], []
    try:
        kind = arff.LOD_GEN if is_sparse else arff.DENSE_GEN
        content = arff.load(counted(), encode_nominal=True, return_type=kind)
        attributes: list[Attribute] = content["attributes"]
        for name, of_type in attributes:
            if of_type == "STRING":
                raise FileFormatError(
                    f"{path}: the attribute {name!r} is text, not a number or a list of values."
                )
            if None in [*of_type]:
                raise FileFormatError(f"{path}: the attribute {name!r} has an empty value or a ?.")
        for row in content["data"]:
            for column, value in row.items() if is_sparse else enumerate(row):
                if value is None or not abs(value) < 3e38:
                    raise error_at(
                        path, number, f"{attributes[column][0]!r} is missing or not finite."
                    )
                if value:
                    columns.append(column)
                    values.append(value)
            ends.append(len(columns))
            row_lines.append(number)
    except FileFormatError:
        raise
    except (arff.ArffException, ValueError, OverflowError, IndexError) as error:
        raise error_at(path, number, _cause(error)) from error
    if not row_lines:
        raise FileFormatError(f"{path} holds no rows.")
    table = scipy.sparse.csr_array(
        (values, columns, ends), (len(row_lines), len(attributes))
    ).tocsc()
    is_label = _label_mask(path, content["relation"], [name for name, _ in attributes], xml, known)
    X, features = _expand(table, attributes, np.flatnonzero(~is_label))
    Y, labels = _expand(table, attributes, np.flatnonzero(is_label))
    if odd := next((name for name in labels if name not in dict(attributes)), None):
        raise FileFormatError(f"{path}: a label's values must be 0 and 1, unlike {odd!r}.")
    if (wrong := Y.data != 1).any():
        row = np.searchsorted(Y.indptr, wrong.argmax(), "right") - 1
        raise error_at(
            path, row_lines[row], f"the label {labels[Y.indices[wrong.argmax()]]!r} is not 0 or 1."
        )
    return X, Y.astype(np.int8), features, labels


def _cause(error: Exception) -> str:
    """liac-arff's message, without its own count of lines."""
    try:
        message = str(error)
    except (TypeError, ValueError):  # it formats its messages with %, and a line can hold one
        message = "it is not valid ARFF."
    return re.sub(r",? (at|in) line -?\d+", "", message)[:200]


def _label_mask(
    path: PathLike, relation: str, names: list[str], xml: PathLike | None, known: list[str] | None
) -> Any:
    if xml is not None or known is not None:
        labels = known or [] if xml is None else _xml_labels(xml)
        if missing := sorted(set(labels) - set(names)):
            raise FileFormatError(f"{path} has no attribute for the label {missing[0]!r}.")
        return np.isin(names, labels)
    option = re.search(r":.*?-[Cc]\s+(-?\d+)", relation)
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
        name, kinds = attributes[column]
        meanings = (
            None if isinstance(kinds, str) else [_MEANINGS.get(kind.lower()) for kind in kinds]
        )
        if meanings in (None, [0], [0, 1]):
            plain.append(column)
            continue
        assert meanings is not None
        places = table[:, [column]].toarray().astype(int)
        if None in meanings:
            parts.append(scipy.sparse.csc_array(places == np.arange(len(kinds))))
            names += [(column, f"{name}={kind}") for kind in kinds]
        else:
            parts.append(scipy.sparse.csc_array(np.array(meanings)[places]))
            names.append((column, name))
    names = [(column, attributes[column][0]) for column in plain] + names
    order = np.argsort([column for column, _ in names], kind="stable")
    matrix = scipy.sparse.hstack([table[:, plain], *parts], "csc", np.float32)[:, order]
    return matrix.tocsr(), [names[place][1] for place in order]
