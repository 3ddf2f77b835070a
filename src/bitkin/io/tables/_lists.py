"""Text files with one item a line."""

import re

from ..files import Source
from ._text import read_lines

_QUOTED = re.compile(r'"((?:[^"]|"")*+)"[,;\t ]*+')


def read_list(source: Source) -> tuple[list[int], list[str]]:
    """The lines that are not blank, and their items. Each whole line is one, since names hold
    commas and quotation marks, but a line that is one quoted cell is read as CSV has it."""
    lines, items = [], []
    for number, line in enumerate(read_lines(source), 1):
        if (item := line.strip(" \t\n")).strip(",; \t"):
            if item[0] == '"' and source.quotes and (cell := _QUOTED.fullmatch(item)):
                item = cell[1].replace('""', '"')
            lines.append(number)
            items.append(item)
    # A spreadsheet ends every line with the separators of any empty columns.
    if items and all(item[-1:] in ",;" for item in items):
        items = [item.rstrip(",; ") for item in items]
    return lines, items
