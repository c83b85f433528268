"""Solvers that follow a script of changes, and return the coefficients at each of its checkpoints."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import norm, qr, qr_delete, qr_insert

from kappa2.algorithms.base import floating, scatter, solve_factored
from kappa2.algorithms.streaming import DowndateError, RecursiveLeastSquares, StreamingQR
from kappa2.fit import Fit
from kappa2.solvers import Solver, solver
from kappa2_problems.errors import InputError
from kappa2_problems.exact.settings import replay
from kappa2_problems.model import Array

Steps: TypeAlias = Iterable[tuple[str, list[int], set[int], set[int]]]
Method: TypeAlias = Callable[[Array, Array, Steps], Iterator[Fit]]
PERIOD = 50  # deletions between two fresh factorisations


def scripted(name: str, promise: str) -> Callable[[Method], Solver]:
    def wrap(method: Method) -> Solver:
        def fit(X: Any, y: Any, script: Any) -> Fit:
            X, y, _ = floating(X, y)
            fits = list(method(X, y, replay(script, *X.shape)))
            return Fit(np.array([each.coef for each in fits]), checkpoint_rss=np.array([each.rss for each in fits]))

        fit.__doc__ = method.__doc__
        return solver(fit, name=name, group="Updating", models="updating", promise=promise)

    return wrap


def _row_by_row(stream: StreamingQR | RecursiveLeastSquares, X: Array, y: Array, steps: Steps) -> Iterator[set[int]]:
    """Pass each row on to the stream, and pause at each checkpoint with its columns."""
    for action, indices, _, columns in steps:
        if action == "fit":
            yield columns
        elif action.endswith("rows"):
            for i in indices:
                (stream.add_row if action == "add_rows" else stream.drop_row)(X[i], y[i])


def _afresh(X: Array, y: Array, rows: set[int]) -> StreamingQR:
    stream, listed = StreamingQR(X.shape[1], X.dtype), sorted(rows)
    if listed:
        stream.add_rows(X[listed], y[listed])
    return stream


@scripted("update-givens", "normal-equations")
def update_givens(X: Array, y: Array, steps: Steps) -> Iterator[Fit]:
    """Givens rotations to add a row, and downdating from R alone to delete one."""
    stream = StreamingQR(X.shape[1], X.dtype)
    return map(stream.fit, _row_by_row(stream, X, y, steps))


@scripted("update-refactored", "normal-equations")
def update_refactored(X: Array, y: Array, steps: Steps) -> Iterator[Fit]:
    """Downdating from R alone, with a fresh QR after every 50 deletions and after one that fails."""
    stream, deleted = _afresh(X, y, set()), 0
    for action, indices, rows, columns in steps:
        if action == "fit":
            yield stream.fit(columns)
        elif action == "add_rows":
            stream.add_rows(X[indices], y[indices])
        elif action == "drop_rows":
            deleted += len(indices)
            try:
                for i in indices:
                    stream.drop_row(X[i], y[i])
            except DowndateError:
                deleted = PERIOD
            if deleted >= PERIOD:
                stream, deleted = _afresh(X, y, rows), 0


@scripted("update-block", "columnwise")
def update_block(X: Array, y: Array, steps: Steps) -> Iterator[Fit]:
    """Householder updates of R by blocks of rows. It never downdates: after a deletion it starts again."""
    stream: StreamingQR | None = _afresh(X, y, set())
    for action, indices, rows, columns in steps:
        if action == "fit":
            stream = stream or _afresh(X, y, rows)
            yield stream.fit(columns)
        elif action == "add_rows" and stream:
            stream.add_rows(X[indices], y[indices])
        elif action == "drop_rows":
            stream = None


def _without_row(Q: Array, R: Array, i: int) -> tuple[Array, Array]:
    """Widen Q until its span holds the i-th unit vector, and keep the part that is orthogonal to it."""
    extra = (np.arange(len(Q)) == i).astype(Q.dtype)
    for _ in range(3):  # at a leverage near 1 the first pass leaves only noise, and that needs two more
        extra -= Q @ (Q.T @ extra)
        if not extra.any():
            raise DowndateError("This row cannot be deleted: the others do not determine the fit.")
        extra /= norm(extra)
    wide = np.column_stack([Q, extra])
    across = qr(wide[i, :, None])[0][:, 1:]
    turn, R = qr(across[:-1].T @ R)
    return np.delete(wide, i, axis=0) @ (across @ turn), R


@scripted("update-q", "columnwise")
def update_q(X: Array, y: Array, steps: Steps) -> Iterator[Fit]:
    """Updating and downdating with Q kept, in O(np) memory; a column enters through its orthogonal component."""
    held: list[int] = []  # the rows of Q, and the columns of R, in order
    order: list[int] = []
    Q = R = X[:0]
    for action, indices, rows, columns in steps:
        if not order or len(rows) <= len(columns) + 1 or len(held) <= len(order) + 1 or not columns:
            # A thin Q can be updated only while it has rows to spare.
            held, order = sorted(rows), sorted(columns) if rows else []
            if order:
                Q, R = qr(X[np.ix_(held, order)], mode="economic")
        elif action == "add_rows":
            turn, R = qr(np.vstack([R, X[np.ix_(indices, order)]]), mode="economic", check_finite=False)
            Q = np.vstack([Q @ turn[: len(R)], turn[len(R) :]])
            held += indices
        elif action == "add_columns":
            Q, R = qr_insert(Q, R, X[np.ix_(held, indices)], len(order), which="col", check_finite=False)
            order += indices
        elif action == "drop_rows":
            for i in indices:
                Q, R = _without_row(Q, R, held.index(i))
                held.remove(i)
        elif action == "drop_columns":
            for j in indices:
                Q, R = qr_delete(Q, R, order.index(j), which="col", check_finite=False)
                order.remove(j)
        if action == "fit":
            if len(held) < len(order):
                raise InputError(f"Cannot fit {len(order)} columns to {len(held)} rows.")
            c = Q.T @ y[held]
            residuals = y[held] - Q @ c
            yield Fit(scatter(solve_factored(R, c, len(held)), order, X.shape[1]), rss=residuals @ residuals)


@scripted("update-rls", "normal-equations")
def update_rls(X: Array, y: Array, steps: Steps) -> Iterator[Fit]:
    """Recursive least squares for rows, and sweeping in and out for columns."""
    stream = RecursiveLeastSquares(X.shape[1], X.dtype)
    return map(stream.fit, _row_by_row(stream, X, y, steps))


@scripted("update-gram", "normal-equations")
def update_gram(X: Array, y: Array, steps: Steps) -> Iterator[Fit]:
    """Running sums of products, solved afresh at each checkpoint."""
    stream = RecursiveLeastSquares(X.shape[1], X.dtype)
    # A copy is swept, so that the stream itself keeps the plain sums.
    return (copy(stream).fit(columns) for columns in _row_by_row(stream, X, y, steps))
