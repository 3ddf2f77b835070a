"""A table's column of hashes, as hex, as integers, or as texts of 0 and 1."""

import re
from typing import Any, NamedTuple

from ..io.tables import Table, is_fps
from ..search.codes import BadHash, Codes, from_hex, from_ints, hex_digits, whole_numbers
from ._options import Args, positive
from ._records import Reading

_MANY_DIGITS = 10**17  # a spreadsheet keeps 15, and writes zeros for the rest
ASK = "ask"  # in place of a bit order


class Hashes(NamedTuple):
    codes: Codes
    n_bits: int
    reading: Reading


def add_hash_options(parser: Any, *, bits: bool = True) -> None:
    hint = "a table's column of hex, of integers, or of texts of 0 and 1"
    parser.add_argument("--hash", metavar="COLUMN", help=hint)
    parser.add_argument("--base", type=int, choices=[2, 10, 16], help="where that is in doubt")
    hint = "of hex: little for RDKit's (default: as the index's, or else big)"
    parser.add_argument("--bitorder", choices=["big", "little"], help=hint)
    if bits:
        parser.add_argument("--bits", type=positive, help="the code length (default: as found)")


def hash_column(args: Args, source: Any) -> str | None:
    return "fingerprint" if args.hash is None and is_fps(source) else args.hash


def read_hashes(args: Args, source: Any, n_bits: int | None, before: Reading) -> Hashes:
    table = Table(source, (str(hash_column(args, source)),))
    lines, (cells,) = table.columns()
    found = as_hashes(table, lines, cells, args, n_bits, before)
    table.tell(**{f"hashes of {found.n_bits} bits": table.places})
    return found


def as_hashes(
    table: Table, lines: list[int], column: Any, args: Args, n_bits: int | None, before: Reading
) -> Hashes:
    """`before` says how those of the index were read, if there is one."""
    if not column:
        raise ValueError(f"{table.source} has no rows.")
    cells = [cell.hex() if isinstance(cell, bytes) else cell for cell in column]
    base, order = args.base, args.bitorder or before.bitorder or "big"
    if table.dialect.form == "FPS":
        base, order, n_bits = 16, args.bitorder or "little", n_bits or table.dialect.n_bits
    base = 16 if isinstance(column[0], bytes) else base or _base_of(table, cells, n_bits, before)
    if args.bitorder and base != 16:
        raise ValueError(f"--bitorder is for hex, but the hashes of {table.source} are not.")
    if base == 16 and order == ASK:
        raise ValueError(
            "The index does not know the bit order of hex. Add --bitorder little for RDKit's "
            "fingerprints, or else --bitorder big."
        )
    try:
        if base == 16:
            length = n_bits or 4 * len(hex_digits(cells[:1])[0])
            codes = from_hex(cells, n_bits, bitorder=order)  # type: ignore[arg-type]
            return Hashes(codes, length, Reading(base=16, bitorder=order))
        numbers = _of_bits(cells) if base == 2 else _of_decimals(cells)
        lengths = {len(str(cell).removeprefix("0b")) for cell in cells} if base == 2 else ()
        n_bits = n_bits or (max(lengths) if len(lengths) == 1 else 0)
        n_bits = n_bits or _length_of(table, min(numbers), max(numbers))
        return Hashes(from_ints(numbers, n_bits), n_bits, Reading(base=base))
    except BadHash as error:
        cause = error.cause.replace("n_bits=", "--bits ").replace("call from_hex", "add --base 16")
        raise table.error(lines[error.row], f"the hash {cause}.") from error


def _of_bits(cells: list[Any]) -> list[int]:
    for row, cell in enumerate(cells):
        if not re.fullmatch("(0b)?[01]+", str(cell)):
            raise BadHash(row, f"is {cell!r:.70}, which is no text of 0 and 1")
    return [int(str(cell), 2) for cell in cells]


def _of_decimals(cells: list[Any]) -> list[int]:
    numbers = whole_numbers(cells)
    long = [row for row, number in enumerate(numbers) if abs(number) >= _MANY_DIGITS]
    if len(long) > 1 and not any(numbers[row] % 1000 for row in long):
        raise BadHash(long[0], "has been rounded, as by a spreadsheet. Go back to the original")
    return numbers


def _base_of(table: Table, cells: list[Any], n_bits: int | None, before: Reading) -> int:
    """By a vote, so that a slip in one row is refused there, and does not change all the others."""
    texts = {cell for cell in cells if isinstance(cell, str) and cell.replace("\\", "").isalnum()}

    def share(pattern: str) -> float:
        return sum(bool(re.search(pattern, text)) for text in texts) / max(1, len(texts))

    as_before = {2: "^(0b)?[01]+$", 10: r"^\d+$", 16: f"^.{{{-(-(n_bits or 0) // 4)}}}$"}
    if before.base and share(as_before[before.base]) == 1:
        return before.base
    if share("^0b[01]{17}|^[01]{17,}$") > 0.5:
        return 2
    if share("^(0b)?[01]+$") == 1 and share("...") > 0 and texts == {*cells}:
        raise ValueError(f"{table.source}: the hashes have only 0 and 1. Add --base 2, 10 or 16.")
    if share("^0.|[a-fA-Fx]") > 0.25:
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
