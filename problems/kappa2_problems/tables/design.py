"""A model of a user's data, with the names that the user knows it by."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kappa2_problems.errors import InputError
from kappa2_problems.model import Array
from kappa2_problems.tables.pieces import Block

MAX_COLUMNS = 1000
MAX_ENTRIES = 200_000_000  # 1.6 GB of float64, of which reading and solving make several copies


class Numbers(NamedTuple):
    X: Array
    y: Array
    weights: Array | None = None
    offset: Array | None = None


class Change(NamedTuple):
    """A variable x becomes (x − shift) / unit."""

    shift: float = 0.0
    unit: float = 1.0


@dataclass(frozen=True)
class FileOptions:
    """What a file cannot always tell about itself. Each is detected unless it is given."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark is '.' or ',', not {self.decimal!r}.")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise InputError(f"The delimiter is one character, such as ';', or 'tab'; not {self.delimiter!r}.")


@dataclass(frozen=True, eq=False)
class Design:
    numbers: Numbers  # in float64
    response: str
    columns: list[str]
    terms: Mapping[str, list[int]]  # the columns of each term, but for the intercept
    kept: Array  # for each row of the data, whether it is used: the others have a missing value
    notes: list[str]  # what was assumed in reading
    place: Callable[[int], str]  # where the user finds a row of X, such as "line 7"
    variables: Mapping[str, Array]  # the numeric predictors that X is computed from by arithmetic alone
    changed: Callable[[Mapping[str, Change]], Array]  # X after a change of those
    # The same numbers as the file spells them, some rows at a time; None if the data came as floats.
    decimals: Callable[[], Iterator[Block]] | None = None

    @property
    def rows(self) -> Array:
        """For each row of X, its number in the data, from 0."""
        return np.flatnonzero(self.kept)


def check_size(rows: int, columns: int, cause: str = "") -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"The model would have {columns:,} columns; the limit is {MAX_COLUMNS:,}.{cause}")
    if rows * columns > MAX_ENTRIES:
        raise InputError(
            f"The model would have {rows:,} rows × {columns:,} columns; the limit is {MAX_ENTRIES:,} entries.{cause}"
        )


def require_same_index(data: Any, beside: Mapping[str, Any]) -> None:
    """Rows are paired by position, which is wrong for a pandas Series that has the data's labels in another order."""
    index: Any = getattr(data, "index", None)
    for name, values in beside.items() if hasattr(index, "equals") else ():
        other: Any = getattr(values, "index", None)
        if (
            hasattr(other, "equals")
            and len(other) == len(index)
            and not index.equals(other)
            and index.isin(other).all()
        ):
            raise InputError(f"{name} has the data's row labels in another order. Reindex it, or pass it as an array.")


def complete_rows(missing: Mapping[str, Array], rows: int) -> tuple[Array, list[str]]:
    """Which rows have no missing value in any of the named columns, and a note on the others."""
    kept = np.ones(rows, dtype=bool)
    for absent in missing.values():
        kept &= ~absent
    counts = ", ".join(f"{name}: {absent.sum():,}" for name, absent in missing.items() if absent.any())
    if not kept.any():
        raise InputError(f"Every row has a missing value ({counts})." if rows else "The data has no rows.")
    return kept, [f"Dropped {rows - kept.sum():,} of {rows:,} rows for missing values ({counts})."] if counts else []
