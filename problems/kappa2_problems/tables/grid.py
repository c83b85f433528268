"""From a grid to a table: find the header under any title, and the rows that are data.

A grid is a data frame of text. Its index is each row's number in the file, and a field that a row lacks is NA.
"""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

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


def from_grid(chunks: Iterable[Any], wanted: Wanted, word: str, decimal: str | None, usual_mark: str | None) -> Table:
    """`usual_mark` is the decimal mark of such files, for when neither the user nor the numbers tell."""
    chunks = filter(len, (chunk[_filled(chunk)] for chunk in chunks))
    if (first := next(chunks, None)) is None:
        raise InputError("the file is empty.")
    top = listed_rows(first[:TOP_ROWS])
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
    parts, last = [], below[:0]
    for chunk in chain([first[at + 1 :]], chunks):
        _refuse_ragged(chunk, named, len(header), word)
        parts.append(chunk.iloc[:, positions])
        last = [*last, *listed_rows(chunk[-SUMMARY_ROWS:])][-SUMMARY_ROWS:]
        if sum(part.size for part in parts) > MAX_ENTRIES:
            raise InputError(f"the model's columns have more than the limit of {MAX_ENTRIES:,} cells.")
    _refuse_totals(last, below, word)
    marks = sure_marks(pa.array([cell.strip() for _, cells in below for cell in cells], pa.string()))
    mark = decimal or (usual_mark if not marks else next(iter(marks)) if len(marks) == 1 else None)
    notes = [f"Took {word} {number} as the header, and passed over what is above it."] * (at > 0)
    if all(any(map(str.strip, cells[named:])) for _, cells in below):
        notes.append("Warning: the rows have values past the last name. Check that each name is over its own column.")
    data = pd.concat(parts)
    columns = dict(zip(positions, (pa.array(data[name]) for name in data), strict=True))
    return Table(header, columns, data.index.to_numpy(), word, mark, decimal is not None, notes)


def names_found(grid: Any, wanted: Wanted) -> int:
    return max((wanted.found(cells) for _, cells in listed_rows(grid[_filled(grid)][:TOP_ROWS])), default=0)


def listed_rows(grid: Any) -> list[Row]:
    rows = zip(grid.index, grid.to_numpy(object), strict=True)
    return [(number, [cell for cell in cells if cell is not pd.NA]) for number, cells in rows]


def _filled(grid: Any) -> Array:
    """Which rows hold more than spaces. The first column mostly settles it."""
    filled = np.zeros(len(grid), dtype=bool)
    for name in grid:
        filled |= (grid[name].str.strip() != "").to_numpy(bool, na_value=False)
        if filled.all():
            break
    return filled


def _header_index(top: list[Row], wanted: Wanted) -> int:
    """The first row with the most of the model's names, or without any, the first as wide as the data."""
    counts = [sum(bool(cell.strip()) for cell in cells) for _, cells in top]
    usual = Counter(reversed(counts)).most_common(1)[0][0]
    # One name may be blank, as over an index. A lone cell is a title, unless the data has one column.
    wide = [count >= max(usual - 1, min(usual, 2)) for count in counts]
    return max(range(len(top)), key=lambda at: (wanted.found(top[at][1]), wide[at]))


def _refuse_ragged(grid: Any, named: int, width: int, word: str) -> None:
    """Only empty cells past the last name may be missing or extra. Otherwise values may have changed columns."""
    if (ragged := grid.iloc[:, named - 1].isna().to_numpy() | _filled(grid.iloc[:, width:])).any():
        ((number, cells),) = listed_rows(grid[ragged][:1])
        hint = "Is it a note, or cut short?" if len(cells) < named else "Does a value hold the separator, unquoted?"
        if len(cells) == width + 1:
            hint += " If each row starts with its name, as R writes them, give that column a name too."
        raise InputError(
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
