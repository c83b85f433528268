"""The normal equations of an exact Gram matrix, at any rank.

The formulas run on balls or on rationals, as `matrix` says, in the unit of `gram.ints`.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from flint import arb, arb_mat, ctx

from kappa2_problems.exact.integers import Exact, symmetric_to_flint, to_flint
from kappa2_problems.exact.proof import FIRST_PRECISION, PROVEN_BITS, Ball, precision, prove, rescaled, solve
from kappa2_problems.exact.rank import Span, span
from kappa2_problems.exact.refinement import Preconditioner, refinements

MOST_REFINED_BITS = 4 * FIRST_PRECISION  # past this, elimination is sure to gain where refinement may have stalled


@dataclass(frozen=True, eq=False, repr=False)
class NormalEquations:
    gram: Exact  # [X y]ᵀ W [X y]
    rows: int  # of positive weight
    _known: dict[tuple[str, int], Any] = field(default_factory=dict, init=False)

    def _precondition(self, columns: Any) -> Preconditioner | None:
        """For some of the columns of X, which the Gram matrix alone cannot give."""
        return None

    @property
    def columns(self) -> int:
        return len(self.gram.ints) - 1

    @property
    def basis(self) -> list[int]:
        """Independent columns that span all the others."""
        return self._span.basis

    @property
    def rank(self) -> int:
        return len(self._span.basis)

    @cached_property
    def coef_balls(self) -> list[Ball]:
        """The proven `solution`. Refinement can stop sooner for it than for what may cancel."""
        with precision(FIRST_PRECISION), suppress(ZeroDivisionError):
            for basic in self._refinements() if self._preconditioner and self._solves_basis else ():
                balls: list[Ball] = self._shortest(arb_mat, basic).entries()
                if min(map(arb.rel_accuracy_bits, balls)) >= PROVEN_BITS:
                    return balls
        return prove(lambda matrix: self.solution(matrix).entries())

    def solution(self, matrix: Any) -> Any:
        """The shortest coefficients, as a column."""
        if not self.rank:
            return matrix(self.columns, 1)
        if self._solves_basis:
            return self._once("solution", matrix, lambda: self._shortest(matrix, self._basic_solution(matrix)))

        def shortest() -> Any:
            C = self._basic_rows(matrix)
            return C.transpose() * solve(C * C.transpose(), self._right(matrix))

        return self._once("solution", matrix, shortest)

    def inverse(self, matrix: Any, scales: Any = None) -> Any:
        """(XᵀWX)⁺, or (S XᵀWX S)⁺ for the diagonal S of an array of balls."""
        if not self.rank:
            return matrix(self.columns, self.columns)
        if scales is None:
            return self._once("inverse", matrix, lambda: self._pseudo_inverse(matrix, None))
        return self._pseudo_inverse(matrix, scales)

    def residual_squares(self, matrix: Any) -> Any:
        """The RSS, in the units of the data."""

        def formula() -> Any:
            explained = (self._right(matrix).transpose() * self._basic_solution(matrix))[0, 0] if self.rank else 0
            return (self.block(matrix, [-1], [-1])[0, 0] - explained) * self.gram.flint_unit

        return self._once("rss", matrix, formula)

    def basic_system(self, matrix: Any) -> tuple[Any, Any, Any, Any]:
        """G, c, G⁻¹ and b, for the normal equations Gb = c of the basis."""
        return self._left(matrix), self._right(matrix), self._basic_inverse(matrix), self._basic_solution(matrix)

    def block(self, matrix: Any, rows: Any, columns: Any) -> Any:
        return matrix(to_flint(self.gram.ints.take(rows, axis=0).take(columns, axis=1)))

    # The basis

    @cached_property
    def _span(self) -> Span:
        return Span(list(range(self.columns))) if self._whole_preconditioner else span(self._whole, self.rows)

    @cached_property
    def _whole(self) -> Any:
        return symmetric_to_flint(self.gram.ints[:-1, :-1])

    @cached_property
    def _whole_preconditioner(self) -> Preconditioner | None:
        return self._precondition(slice(None))

    @cached_property
    def _preconditioner(self) -> Preconditioner | None:
        return self._whole_preconditioner if self.rank == self.columns else self._precondition(self.basis)

    def _left(self, matrix: Any) -> Any:
        if self.rank == self.columns:
            return self._once("left", matrix, lambda: matrix(self._whole))
        return self._once("left", matrix, lambda: self.block(matrix, self.basis, self.basis))

    def _right(self, matrix: Any) -> Any:
        return self._once("right", matrix, lambda: self.block(matrix, self.basis, [-1]))

    def _refinements(self) -> Iterator[Any]:
        assert self._preconditioner
        return refinements(self._left(arb_mat), self._right(arb_mat), arb(self.gram.flint_unit), self._preconditioner)

    def _basic_solution(self, matrix: Any) -> Any:
        if matrix is arb_mat and self._preconditioner and ctx.prec <= MOST_REFINED_BITS:
            return self._once("basic solution", matrix, lambda: deque(self._refinements(), maxlen=1).pop())
        return self._once("basic solution", matrix, lambda: solve(self._left(matrix), self._right(matrix)))

    def _basic_inverse(self, matrix: Any) -> Any:
        return self._once("basic inverse", matrix, lambda: solve(self._left(matrix), self._left(matrix) ** 0))

    # The other columns

    @property
    def _solves_basis(self) -> bool:
        """Whether to solve on the basis and then shorten, which pays while the other columns are few."""
        return self.rank == self.columns or (self._span.combinations is not None and 2 * self.rank > self.columns)

    def _shortest(self, matrix: Any, basic: Any, scales: Any = None) -> Any:
        """Columns of coefficients on the basis, less their projection on the null space of XS."""
        if self.rank == self.columns:
            return basic
        K, rest = matrix(self._span.combinations), np.delete(np.arange(self.columns), self.basis)
        if scales is not None:
            K = rescaled(K, 1 / scales[self.basis], scales[rest])
        square = K.transpose() * K
        others = solve(square + square**0, K.transpose() * basic)
        rows = (basic - K * others).tolist() + others.tolist()
        return matrix([rows[k] for k in np.argsort([*self.basis, *rest])])

    def _basic_rows(self, matrix: Any, scales: Any = None) -> Any:
        """C, in the normal equations Cβ = c of the basis. They imply the rest, so the shortest solution is C⁺c."""
        C = self.block(matrix, self.basis, range(self.columns))
        return C if scales is None else rescaled(C, np.ones(self.rank), scales)

    def _pseudo_inverse(self, matrix: Any, scales: Any) -> Any:
        if not self._solves_basis:  # XᵀWX = Cᵀ G⁻¹ C
            C = self._basic_rows(matrix, scales)
            lift = solve(C * C.transpose(), C)
            return lift.transpose() * self._left(matrix) * lift
        inverse = self._basic_inverse(matrix)
        if scales is not None:
            norms = 1 / scales[self.basis]
            inverse = rescaled(inverse, norms, norms)
        if self.rank == self.columns:
            return inverse
        return self._shortest(matrix, self._shortest(matrix, inverse, scales).transpose(), scales)

    def _once(self, name: str, matrix: Any, formula: Callable[[], Any]) -> Any:
        """What many quantities need at the same precision."""
        key = name, ctx.prec if matrix is arb_mat else 0
        if key not in self._known:
            self._known[key] = formula()
        return self._known[key]
