"""A table's column of hashes, as hex or as integers."""

import re
from typing import Any

from ..io.tables import Table, as_cells
from ..search.codes import BadHash, Codes, from_hex, from_ints, hex_digits, whole_numbers
from ._options import Args, positive

_MANY_DIGITS = 10**17  # a spreadsheet keeps 15, and writes zeros for the rest


def add_hash_options(parser: Any, *, bits: bool = True) -> None:
    hint = "a table's column of hex strings or integers"
    parser.add_argument("--hash", metavar="COLUMN", help=hint)
    parser.add_argument("--base", type=int, choices=[10, 16], help="where that is in doubt")
    if bits:
        parser.add_argument("--bits", type=positive, help="the code length (default: as found)")


def read_hashes(args: Args, source: Any, n_bits: int | None) -> tuple[Codes, int]:
    table = Table(source, (args.hash,))
    found = as_hashes(table, *table.column(), args.base, n_bits)
    table.tell(**{f"hashes of {found[1]} bits": table.places})
    return found


def as_hashes(
    table: Table, lines: list[int], column: Any, base: int | None, n_bits: int | None
) -> tuple[Codes, int]:
    """The codes, and their length."""
    cells = [cell.hex() if isinstance(cell, bytes) else cell for cell in as_cells(column)]
    if not cells:
        raise ValueError(f"{table.source} has no rows.")
    try:
        if isinstance(column[0], bytes) or (base or _base_of(table, cells)) == 16:
            return from_hex(cells, n_bits), n_bits or 4 * len(hex_digits(cells[:1])[0])
        numbers = whole_numbers(cells)
        long = [row for row, number in enumerate(numbers) if abs(number) >= _MANY_DIGITS]
        if len(long) > 1 and not any(numbers[row] % 1000 for row in long):
            raise BadHash(long[0], "has been rounded, as by a spreadsheet. Go back to the original")
        n_bits = n_bits or _length_of(table, min(numbers), max(numbers))
        return from_ints(numbers, n_bits), n_bits
    except BadHash as error:
        cause = error.cause.replace("n_bits=", "--bits ").replace("call from_hex", "add --base 16")
        raise table.error(lines[error.row], f"the hash {cause}.") from error


def _base_of(table: Table, cells: list[Any]) -> int:
    """By a vote, so that a slip in one row is refused there, and does not change all the others."""
    texts = {cell for cell in cells if isinstance(cell, str) and cell.replace("\\", "").isalnum()}
    if 4 * sum(bool(re.search("^0.|[a-fA-Fx]", text)) for text in texts) > len(texts):
        return 16
    if len(texts) == len({*map(str, cells)}) and {*map(len, texts)} in ({16}, {32}, {64}):
        raise ValueError(f"{table.source}: the hashes may be hex or decimal. Add --base 16 or 10.")
    return 10


def _length_of(table: Table, lowest: int, highest: int) -> int:
    """Leading zeros change no distance, but the leading ones of a negative number do."""
    needed = max(highest.bit_length(), (~lowest).bit_length() + 1 if lowest < 0 else 1)
    if lowest < 0 and 16 < needed <= 48:
        raise ValueError(f"{table.source}: the signed hashes may be under 64 bits. Add --bits.")
    return -(-needed // 64) * 64
