"""Each row's influence: products, quotients and roots of what `Rows` gives, in `Triples` or in floats."""

from functools import cached_property
from typing import Any


class Influence:
    """`rows` has `leverage`, `slack`, `squares`, `kept` and `signed_root`, as `Rows` does."""

    def __init__(self, rows: Any, rank: int, df: Any) -> None:
        self._rows, self._rank, self._df = rows, rank, df

    @cached_property
    def _external_squares(self) -> Any:
        return self._rows.squares / self._rows.kept * (self._df - 1)

    @cached_property
    def _odds(self) -> Any:
        return self._rows.leverage / self._rows.slack

    @property
    def studentized(self) -> Any:
        return self._rows.signed_root(self._rows.squares)

    @property
    def studentized_external(self) -> Any:
        return self._rows.signed_root(self._external_squares)

    @property
    def cooks(self) -> Any:
        return self._rows.squares * self._odds / self._rank

    @property
    def dffits(self) -> Any:
        return self._rows.signed_root(self._external_squares * self._odds)
