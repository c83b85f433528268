"""From grids of text to a table: find the header under any title, and the rows that are data."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kappa2_problems.errors import InputError
from kappa2_problems.model import Array
from kappa2_problems.tables.design import MAX_ENTRIES, check_size
from kappa2_problems.tables.spelling import NUMBER_LIKE, sure_marks
from kappa2_problems.tables.table import Table, Wanted

Row: TypeAlias = tuple[int, list[str]]  # its number in the file, and its cells

TEXT = pd.ArrowDtype(pa.large_string())
TOP_ROWS = 200  # the header is among these, and they show the decimal mark
TOTALS = re.compile(r"(?i)\s*(grand |sub)?(totale?s?|sum|summe|somme|gesamt|mean|average|合计|合計|итого)\W*")
# What follows the totals in a block of summary rows.
STATISTIC = re.compile(
    r"(?i)\s*(s\.?d|s\.?e\.?m?|st(d|andard)?\.? ?(dev(iation)?|err(or)?)|std|var(iance)?|median|min|max|count|n)\W*"
)
SUMMARY_ROWS = 10


@dataclass(frozen=True, eq=False)
class Grid:
    cells: Any  # one Arrow array, column after column, so that a wide file costs no more than a long one
    numbers: Array  # of each row in the file
    lengths: Array  # how many fields each row has; its other cells mean nothing

    @cached_property
    def reach(self) -> Array:
        """For each row, the count of its fields up to the last that holds more than spaces."""
        filled = pc.not_equal(pc.utf8_trim_whitespace(self.cells), "").to_numpy(zero_copy_only=False)
        filled = filled.reshape(-1, len(self.numbers))
        counts = np.arange(1, len(filled) + 1, dtype=np.int32)[:, None]
        return np.asarray((counts * (filled & (counts <= self.lengths))).max(axis=0))

    def column(self, j: int, rows: Array) -> Any:
        return self.cells.take(j * len(self.numbers) + rows)

    def rows(self, rows: Array) -> list[Row]:
        n = len(self.numbers)
        return [(self.numbers[i], self.cells.take(i + n * np.arange(self.lengths[i])).to_pylist()) for i in rows]

    def top(self) -> list[Row]:
        return self.rows(np.flatnonzero(self.reach)[:TOP_ROWS])


def flattened(frame: Any) -> Any:
    return pa.concat_arrays([part for column in pa.table(frame).columns for part in column.chunks])


def from_grids(grids: Iterable[Grid], wanted: Wanted, word: str, decimal: str | None, usual_mark: str | None) -> Table:
    """`usual_mark` is the decimal mark of such files, for when neither the user nor the numbers tell."""
    grids = (grid for grid in grids if grid.reach.any())
    if (first := next(grids, None)) is None:
        raise InputError("the file is empty.")
    top = first.top()
    at = _header_index(top, wanted)
    (number, names), below = top[at], top[at + 1 :]
    header = [" ".join(name.split()) for name in names]
    positions, named = wanted.positions(header), max(j for j, name in enumerate(header) if name) + 1
    if not positions and all(NUMBER_LIKE.fullmatch(name) for name in header if name):
        raise InputError(f"{word} {number} holds numbers, where a row of column names is expected.")
    if not below:
        raise InputError(f"there are no rows under the header on {word} {number}.")
    if not positions:  # the caller will name the column that is missing
        return Table(header, {}, np.arange(0), word)
    check_size(1, len(positions))
    parts, lines, last = [], [], below[:0]
    for grid in chain([first], grids):
        rows = np.flatnonzero((grid.reach > 0) & (grid.numbers > number))
        # Only empty cells past the last name may be missing or extra. Otherwise values may have changed columns.
        if (ragged := rows[(grid.lengths[rows] < named) | (grid.reach[rows] > len(header))]).size:
            raise _ragged(grid.rows(ragged[:1])[0], named, len(header), word)
        parts.append([grid.column(j, rows) for j in positions])
        lines.append(grid.numbers[rows])
        last = [*last, *grid.rows(rows[-SUMMARY_ROWS:])][-SUMMARY_ROWS:]
        if sum(map(len, lines)) * len(positions) > MAX_ENTRIES:
            raise InputError(f"the model's columns have more than the limit of {MAX_ENTRIES:,} cells.")
    _refuse_totals(last, below, word)
    marks = sure_marks(pa.array([cell.strip() for _, cells in below for cell in cells], pa.string()))
    mark = decimal or (usual_mark if not marks else next(iter(marks)) if len(marks) == 1 else None)
    notes = [f"Took {word} {number} as the header, and passed over what is above it."] * (at > 0)
    if all(any(map(str.strip, cells[named:])) for _, cells in below):
        notes.append("Warning: the rows have values past the last name. Check that each name is over its own column.")
    columns = dict(zip(positions, map(pa.chunked_array, zip(*parts, strict=True)), strict=True))
    return Table(header, columns, np.concatenate(lines), word, mark, decimal is not None, notes)


def _header_index(top: list[Row], wanted: Wanted) -> int:
    """The first row with the most of the model's names, or without any, the first as wide as the data."""
    counts = [sum(bool(cell.strip()) for cell in cells) for _, cells in top]
    usual = Counter(reversed(counts)).most_common(1)[0][0]
    # One name may be blank, as over an index. A lone cell is a title, unless the data has one column.
    wide = [count >= max(usual - 1, min(usual, 2)) for count in counts]
    return max(range(len(top)), key=lambda at: (wanted.found(top[at][1]), wide[at]))


def _ragged(row: Row, named: int, width: int, word: str) -> InputError:
    number, cells = row
    hint = "Is it a note, or cut short?" if len(cells) < named else "Does a value hold the separator, unquoted?"
    if len(cells) == width + 1:
        hint += " If each row starts with its name, as R writes them, give that column a name too."
    return InputError(
        f"the header has {named} fields, but {word} {number} has {len(cells)} "
        f"(it starts with {cells[0][:40]!r}). {hint}"
    )


def _refuse_totals(last: list[Row], top: list[Row], word: str) -> None:
    """In the last row, or above other summary rows. A label that the top rows have too is a category."""
    for at in range(min(len(cells) for _, cells in last)):
        number, cells = next((row for row in reversed(last) if not STATISTIC.fullmatch(row[1][at])), last[-1])
        cell = cells[at]
        if TOTALS.fullmatch(cell) and not any(row[0] != number and row[1][at : at + 1] == [cell] for row in top):
            raise InputError(f"{word} {number} ({cell.strip()!r}) looks like a row of totals. Remove or rename it.")
