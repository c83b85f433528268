"""Each row's influence: products, quotients and roots of what `Rows` gives, in `Triples` or in floats."""

from collections.abc import Callable
from functools import cached_property
from typing import Any


class Influence:
    """`rows` has `leverage`, `slack`, `lost` and `kept`. `signed_root` gives a root the sign of the residual."""

    def __init__(self, rows: Any, rank: int, df: Any, signed_root: Callable[[Any], Any]) -> None:
        self._rows, self._rank, self._df, self._signed_root = rows, rank, df, signed_root

    @cached_property
    def _squares(self) -> Any:
        return self._rows.lost * self._df

    @cached_property
    def _external_squares(self) -> Any:
        return self._rows.lost / self._rows.kept * (self._df - 1)

    @cached_property
    def _odds(self) -> Any:
        return self._rows.leverage / self._rows.slack

    @property
    def studentized(self) -> Any:
        return self._signed_root(self._squares)

    @property
    def studentized_external(self) -> Any:
        return self._signed_root(self._external_squares)

    @property
    def cooks(self) -> Any:
        return self._squares * self._odds / self._rank

    @property
    def dffits(self) -> Any:
        return self._signed_root(self._external_squares * self._odds)
