"""Parquet files, through pyarrow."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..files import FileFormatError, PathLike, open_unpacked, starts_with


def is_parquet(path: PathLike) -> bool:
    return starts_with(path, b"PAR1")


@contextmanager
def open_parquet(path: PathLike) -> Iterator[Any]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError as error:
        raise ValueError(
            "Parquet needs pyarrow. Install bitkin with its 'tables' extra."
        ) from error
    with open_unpacked(path) as file:
        try:
            yield pyarrow.parquet.ParquetFile(file)
        except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
            raise FileFormatError(f"{path} cannot be read as the table wanted: {error}") from error
