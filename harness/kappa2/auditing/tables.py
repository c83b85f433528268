"""The exact tables: coefficients, aliases, and the analysis of variance or of deviance."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from flint import arb, fmpq_mat
from mpmath import mp

from kappa2.auditing.subject import Subject
from kappa2_problems.errors import InputError
from kappa2_problems.exact.data import fraction
from kappa2_problems.exact.proof import FIRST_PRECISION, LAST_PRECISION, RETURNED_BITS, Mpf, precision, to_mpf
from kappa2_problems.exact.rationals import rational
from kappa2_problems.reference.statistics import upper_tail

# An analysis of deviance fits once for each term. Past this many entries in all, the terms are pooled.
MAX_REFITTED_ENTRIES = 300_000

wide = mp.clone()  # for arithmetic on proven numbers: the caller's precision is not ours to set
wide.prec = RETURNED_BITS


class Coefficient(NamedTuple):
    term: str
    coef: Mpf
    se: Mpf
    statistic: Mpf  # t, or z where the dispersion is known
    p: Mpf
    vif: Mpf


class Source(NamedTuple):
    """A row of the sequential analysis of variance. For a GLM the sums of squares are deviances."""

    name: str
    df: int
    squares: Mpf
    statistic: Mpf | None = None  # F; for a GLM, None unless the dispersion is estimated
    p: Mpf | None = None


def aliases(subject: Subject) -> dict[int, dict[int, Fraction]]:
    """Each column that earlier ones span, as a combination of those."""
    fit = subject.linear
    aliased = [j for j in range(fit.columns) if j not in fit.basis]
    if not aliased or not fit.basis:
        return {j: {} for j in aliased}
    factors = fit.block(fmpq_mat, fit.basis, fit.basis).solve(fit.block(fmpq_mat, fit.basis, aliased))
    return {
        j: {k: Fraction(int(c.p), int(c.q)) for row, k in enumerate(fit.basis) if (c := factors[row, at])}
        for at, j in enumerate(aliased)
    }


def entangled(relations: dict[int, dict[int, Fraction]]) -> set[int]:
    """The columns whose coefficients the data does not determine."""
    return {k for j, combination in relations.items() for k in (j, *combination)}


def coefficients(subject: Subject, relations: dict[int, dict[int, Fraction]]) -> list[Coefficient]:
    fit = subject.fit
    if subject.is_linear:
        statistics, tails = fit.t, fit.p
    else:
        pairs = zip(fit.coef, fit.se, strict=True)
        statistics = [wide.mpf(coef) / se if se else mp.nan for coef, se in pairs]
        df = fit.df_resid if subject.family == "gamma" else None
        tails = [_tail(statistic**2, 1, df) for statistic in statistics]
    columns = subject.design.columns, fit.coef, fit.se, statistics, tails, _inflation(subject, relations)
    return [Coefficient(*row) for row in zip(*columns, strict=True)]


def _inflation(subject: Subject, relations: dict[int, dict[int, Fraction]]) -> list[Mpf]:
    fit = subject.linear
    if not relations:
        return list(fit.vif)
    reduced = dict(zip(fit.basis, fit.without(list(relations)).vif, strict=True)) if fit.basis else {}
    infinite = entangled(relations)
    return [mp.nan if j == fit.constant else mp.inf if j in infinite else reduced[j] for j in range(fit.columns)]


def analysis(subject: Subject) -> list[Source]:
    """What each term explains after those before it, and then what is left."""
    fit = subject.fit
    if subject.is_linear:
        basis, squares = set(fit.basis), fit.sequential_ss
        rows = [
            Source(name, len(basis & set(at)), wide.fsum(squares[j] for j in at))
            for name, at in subject.design.terms.items()
        ]
        df, scale = fit.df_resid, fit.mse
    else:
        rows, scale = _deviances(subject), fit.dispersion
        df = subject.linear.df_resid
    estimated = subject.family in ("gaussian", "gamma")
    for at, row in enumerate(rows):
        if row.df and wide.isfinite(row.squares) and wide.isfinite(scale) and scale:
            f = row.squares / row.df / scale
            rows[at] = row._replace(statistic=f if estimated else None, p=_tail(f, row.df, df if estimated else None))
    return [*rows, Source("Residual", df, subject.misfit)]


def _deviances(subject: Subject) -> list[Source]:
    X, terms, basis = subject.design.numbers.X, subject.design.terms, set(subject.linear.basis)
    if X.size * len(terms) > MAX_REFITTED_ENTRIES:
        terms = {"All terms": [j for at in terms.values() for j in at]}
    used = [j for j in range(X.shape[1]) if not any(j in at for at in terms.values())]

    def deviance(columns: list[int]) -> Mpf:
        if len(columns) == X.shape[1]:
            return wide.mpf(subject.misfit)
        try:
            return wide.mpf(subject.with_matrix(X[:, columns] if columns else np.zeros((len(X), 1))).misfit)
        except InputError:  # the smaller model has its maximum on the edge of the parameter space
            return wide.nan

    rows, before = [], deviance(used)
    for name, at in terms.items():
        used, df = used + at, len(basis & set(at))
        after = deviance(used) if df else before
        # A difference below the proven digits of the deviances cannot be told from zero.
        fall = wide.zero if abs(before - after) <= wide.ldexp(before, 4 - RETURNED_BITS) else before - after
        rows.append(Source(name, df, fall))
        before = after
    return rows


def _tail(f: Mpf, df_model: int, df_resid: int | None) -> Mpf:
    """P(F > f). With no residual degrees of freedom to count, df_model × F is χ²."""
    if not wide.isfinite(f) or df_resid == 0:
        return mp.nan
    value = rational(fraction(f)) * df_model
    if df_resid is None:
        return _settled(lambda: arb(value / 2).gamma_upper(arb(df_model) / 2, regularized=1))
    return _settled(lambda: upper_tail(value / df_resid, df_model, df_resid))


def _settled(formula: Callable[[], Any]) -> Mpf:
    bits = FIRST_PRECISION
    while bits <= LAST_PRECISION:
        with precision(bits):
            if (ball := formula()).rel_accuracy_bits() >= RETURNED_BITS:
                return to_mpf(ball)
        bits *= 2
    return mp.nan
