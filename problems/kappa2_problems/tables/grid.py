"""From rows of text to a table: find the header under any title, and the rows that are data."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from kappa2_problems.errors import InputError
from kappa2_problems.model import Array
from kappa2_problems.tables.design import MAX_ENTRIES, check_size
from kappa2_problems.tables.spelling import NUMBER_LIKE, sure_marks
from kappa2_problems.tables.table import Table, Wanted

Row: TypeAlias = tuple[int, list[str]]  # its number in the file, and its cells

TOP_ROWS = 200  # the header is among these, and they show the decimal mark
BATCH_CELLS = 50_000  # held as Python strings at a time
TOTALS = re.compile(r"(?i)\s*(grand |sub)?(totale?s?|sum|summe|somme|gesamt|mean|average|合计|合計|итого)\W*")
# What follows the totals in a block of summary rows.
STATISTIC = re.compile(
    r"(?i)\s*(s\.?d|s\.?e\.?m?|st(d|andard)?\.? ?(dev(iation)?|err(or)?)|std|var(iance)?|median|min|max|count|n)\W*"
)
SUMMARY_ROWS = 10


def from_grid(rows: Iterator[Row], wanted: Wanted, word: str, decimal: str | None, usual_mark: str | None) -> Table:
    """`usual_mark` is the decimal mark of such files, for when neither the user nor the numbers tell."""
    top = list(islice(filter(_filled, rows), TOP_ROWS))
    if not top:
        raise InputError("the file is empty.")
    at = _header_index(top, wanted)
    header = [" ".join(cell.split()) for cell in top[at][1]]
    positions = wanted.positions(header)
    if not positions and all(NUMBER_LIKE.fullmatch(name) for name in header if name):
        raise InputError(f"{word} {top[at][0]} holds numbers, where a row of column names is expected.")
    if at + 1 == len(top):
        raise InputError(f"there are no rows under the header on {word} {top[at][0]}.")
    if not positions:  # the caller will name the column that is missing
        return Table(header, {}, np.arange(0), word)
    columns, lines, last = _collect(chain(top[at + 1 :], rows), header, positions, word)
    _refuse_totals(last, top[at + 1 :], word)
    marks = sure_marks(pa.array([cell.strip() for _, cells in top[at + 1 :] for cell in cells], pa.string()))
    mark = decimal or (usual_mark if not marks else next(iter(marks)) if len(marks) == 1 else None)
    notes = [f"Took {word} {top[at][0]} as the header, and passed over what is above it."] * (at > 0)
    past = max(at for at, name in enumerate(header) if name) + 1
    if all(any(map(str.strip, cells[past:])) for _, cells in top[at + 1 :]):
        notes.append("Warning: the rows have values past the last name. Check that each name is over its own column.")
    return Table(header, columns, lines, word, mark, decimal is not None, notes)


def names_found(rows: Iterator[Row], wanted: Wanted) -> int:
    return max((_matches(cells, wanted) for _, cells in islice(filter(_filled, rows), TOP_ROWS)), default=0)


def _filled(row: Row) -> bool:
    return any(map(str.strip, row[1]))


def _matches(cells: list[str], wanted: Wanted) -> int:
    return len({cells[at] for at in Wanted(wanted.names).positions(cells)})


def _header_index(top: list[Row], wanted: Wanted) -> int:
    """The first row with the most of the model's names, or without any, the first as wide as the data."""
    counts = [sum(bool(cell.strip()) for cell in cells) for _, cells in top]
    usual = Counter(reversed(counts)).most_common(1)[0][0]
    # One name may be blank, as over an index. A lone cell is a title, unless the data has one column.
    wide = [count >= max(usual - 1, min(usual, 2)) for count in counts]
    return max(range(len(top)), key=lambda at: (_matches(top[at][1], wanted), wide[at]))


def _batches(rows: Iterator[Row], header: list[str], word: str) -> Iterator[tuple[list[int], list[str]]]:
    """The numbers of some rows of data, and their cells in one list: a list for each row would busy the collector."""
    width, numbers = len(header), []
    flat: list[str] = []
    for number, cells in rows:
        if not (cells and cells[0].strip()) and not _filled((number, cells)):
            continue
        numbers.append(number)
        flat += cells if len(cells) == width else _evened(cells, header, f"{word} {number}")
        if len(flat) >= BATCH_CELLS:
            yield numbers, flat
            numbers, flat = [], []
    if numbers:
        yield numbers, flat


def _evened(cells: list[str], header: list[str], place: str) -> list[str]:
    """Only empty cells past the last name may be missing or extra. Otherwise values may have changed columns."""
    named = max(at for at, name in enumerate(header) if name) + 1
    if len(cells) < named or any(map(str.strip, cells[len(header) :])):
        hint = "Is it a note, or cut short?" if len(cells) < named else "Does a value hold the separator, unquoted?"
        if len(cells) == len(header) + 1:
            hint += " If each row starts with its name, as R writes them, give that column a name too."
        raise InputError(
            f"the header has {named} fields, but {place} has {len(cells)} (it starts with {cells[0][:40]!r}). {hint}"
        )
    return (cells + [""] * len(header))[: len(header)]


def _collect(
    rows: Iterator[Row], header: list[str], positions: list[int], word: str
) -> tuple[dict[int, Any], Array, list[Row]]:
    """The columns as Arrow strings, each row's number, and the last rows."""
    check_size(1, len(positions))
    chunks: dict[int, list[Any]] = {at: [] for at in positions}
    lines, count, width = [], 0, len(header)
    last: list[Row] = []
    for numbers, flat in _batches(rows, header, word):
        count += len(numbers)
        if count * len(positions) > MAX_ENTRIES:
            raise InputError(f"the model's columns have more than the limit of {MAX_ENTRIES:,} cells.")
        lines.append(np.array(numbers))
        ending = range(len(numbers))[-SUMMARY_ROWS:]
        last = [*last, *((numbers[k], flat[k * width : (k + 1) * width]) for k in ending)][-SUMMARY_ROWS:]
        for at in positions:
            chunks[at].append(pa.array(flat[at::width], pa.large_string()))
    return {at: pa.chunked_array(parts) for at, parts in chunks.items()}, np.concatenate(lines), last


def _refuse_totals(last: list[Row], top: list[Row], word: str) -> None:
    """In the last row, or above other summary rows. A label that the top rows have too is a category."""
    for at in range(len(last[-1][1])):
        number, cells = next((row for row in reversed(last) if not STATISTIC.fullmatch(row[1][at])), last[-1])
        cell = cells[at]
        if TOTALS.fullmatch(cell) and not any(row[0] != number and row[1][at : at + 1] == [cell] for row in top):
            raise InputError(f"{word} {number} ({cell.strip()!r}) looks like a row of totals. Remove or rename it.")
