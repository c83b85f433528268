"""Named columns, not yet interpreted."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import numpy as np

from kappa2_problems.errors import InputError
from kappa2_problems.model import Array

LISTED = 12  # names in a message


@dataclass(frozen=True)
class Wanted:
    """The columns that a model names. They tell the header from a title, and only they are kept."""

    names: Collection[str]
    everything: bool = False

    def positions(self, header: Sequence[str]) -> list[int]:
        folded = set(map(fold, self.names))
        return [at for at, name in enumerate(header) if name and (self.everything or fold(name) in folded)]


@dataclass(frozen=True, eq=False)
class Table:
    header: Sequence[str]
    columns: Mapping[int, Any]  # Arrow arrays, by position in the header
    lines: Array  # where each row is, in the file's or the frame's own count
    line_word: str = "line"
    decimal: str | None = "."  # the mark that settles numbers like 1.234; None if nothing does
    decimal_given: bool = False
    notes: list[str] = field(default_factory=list)

    def place(self, row: int | np.integer[Any]) -> str:
        return f"{self.line_word} {self.lines[row]}"

    def find(self, name: str) -> int | None:
        """The position of a column. Case and the spelling of accents count only where they tell two apart."""
        found = [at for at, other in enumerate(self.header) if other == name]
        found = found or [at for at, other in enumerate(self.header) if fold(other) == fold(name)]
        if len(found) > 1:
            raise InputError(f"Columns {found[0] + 1} and {found[1] + 1} are both called {name!r}. Rename one.")
        return found[0] if found else None

    def position(self, name: str) -> int:
        if (at := self.find(name)) is not None:
            return at
        names = [other for other in self.header if other]
        nearest = get_close_matches(name, names, n=1)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        listed = ", ".join(repr(other[:60]) for other in names[:LISTED]) + ", …" * (len(names) > LISTED)
        if self.line_word == "line" and any(mark in other for other in names for mark in ",;\t|"):
            hint += " If the columns were split wrongly, name the separator with --delimiter."
        elif self.line_word == "line" and len(names) == 1 and " " in names[0]:
            hint += " If spaces separate the columns, pass --delimiter ' '."
        if not all(other.isidentifier() for other in names):
            hint += " In a formula, a name with spaces or symbols goes in `backticks`."
        raise InputError(f"There is no column {name!r}. The columns are: {listed}.{hint}")


def fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
