"""Inference, the analysis of variance and diagnostics. Each is judged only if the fit reports it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from kappa2.fields.conventions import COV_FACTOR, OBSERVATIONS, P_VALUES, TOTAL
from kappa2.metrics import MARGIN, Score, roundoff
from kappa2.metrics.linear.attempt import Attempt, Quantity
from kappa2.metrics.linear.drift import Drift
from kappa2.metrics.linear.expected import OF_ROWS, Expected, Target, Terms
from kappa2.metrics.linear.fitting import CANCELS, rank_score, rss
from kappa2.metrics.linear.sensitivity import Sensitivity

OF_COLUMNS = ("cov", "se", "t", "p", "vif", "sequential_ss")
OF_THE_TOTAL = ("sst", "ssr", "msr", "f", "f_p", "r2", "adj_r2")
# What each is computed from, if not the RSS alone, so that a fault is named where it starts.
SOURCES: dict[str, tuple[str, ...]] = {
    "t": ("se", "rss"),
    "p": ("t", "se"),
    "f_p": ("f",),
    "sst": (),
    "vif": (),
    "leverage": (),
}
SOURCES |= dict.fromkeys(("ssr", "msr", "f", "r2", "adj_r2"), ("sst", "rss"))
CONVENTION_SIZED = 1e-7  # n against n − 1 at ten million rows: another convention cannot explain less


def _expected(attempt: Attempt, terms: Terms) -> Expected:
    return attempt.answer.once(Expected, terms)


def _declared(attempt: Attempt) -> Expected:
    conventions = attempt.solver.conventions
    terms = Terms.of(attempt.whole, conventions)
    if TOTAL.of(conventions) != "detected" or terms.centered:
        return _expected(attempt, terms)
    shown = next((name for name in OF_THE_TOTAL if name in attempt.fit.fields), None)

    def distance(exact: Expected) -> float:
        if shown is None:
            return abs(float(attempt.fit.df_model or 0) - exact.df_model)
        return float(np.nan_to_num(abs(attempt.fit.fields[shown] - exact[shown]), nan=np.inf))

    return min((_expected(attempt, terms._replace(centered=choice)) for choice in (False, True)), key=distance)


def _exact(attempt: Attempt) -> Expected:
    if "expected" not in attempt.shared:
        attempt.shared["expected"] = _declared(attempt)
    exact: Expected = attempt.shared["expected"]
    return exact


def _estimate(exact: Expected, name: str, target: Target, s: Sensitivity, e: float) -> float:
    """Solvers with the same promise share this work."""
    estimate: float | None = exact.drifts.get((s, e, name))
    if estimate is None:
        drift = exact.drifts[s, e] = exact.drifts.get((s, e)) or Drift(exact, s, e)
        estimate = exact.drifts[s, e, name] = target.relative(getattr(drift, name))
    return estimate


def _measure(name: str, attempt: Attempt) -> Score | None:
    reported, answer = attempt.fit.fields.get(name), attempt.answer
    if reported is None:
        return None
    if name in OF_COLUMNS:
        if answer.rank < answer.p or (name == "vif" and attempt.short):
            return None  # these belong to one choice among many solutions
        if attempt.short:
            reported = reported[np.ix_(*[attempt.kept] * reported.ndim)]
    exact = _exact(attempt)
    if (target := exact.target(name)) is None:
        return None
    excuse = "its squares are outside the range of the dtype" * exact.out_of_range
    score = attempt.score(name, target.error(reported), partial(_estimate, exact, name, target), excuse)
    if not _fails(score) or attempt.cause:
        return score
    # With columns that are well conditioned once scaled, only their units can be to blame for a likeness.
    likeness = score.reason if answer.conditioning.kappa_scaled <= MARGIN or name in OF_ROWS else ""
    return score._replace(reason=next(_explanations(attempt, score, reported, target), likeness))


def _fails(score: Score) -> bool:
    return score.allowed < np.inf and not score.error <= score.allowed


def _explanations(attempt: Attempt, score: Score, reported: Any, target: Target) -> Iterator[str]:
    name, promise = score.quantity, attempt.promise
    if name in ("p", "f_p"):
        values = np.atleast_1d(reported) if target.entries is None else reported[target.entries]
        wrong = np.abs(values - target.values) > score.allowed * target.sizes
        # A difference from 1 is a multiple of the roundoff: of float64's, or of the coarser one of float32.
        steps = not (values[wrong] % roundoff(np.float64)).any()
        if wrong.any() and steps and (np.abs(values - target.values)[wrong] < promise.epsilon).all():
            yield "loses the far tail, as 1 − cdf does"
    for source in SOURCES.get(name, ("rss",)):
        upstream = rss.measure(attempt) if source == "rss" else _measure(source, attempt)
        if upstream and _fails(upstream) and upstream.reason:
            yield upstream.reason
    if name in ("cov", "se", "t", "vif"):
        squared = promise.unit * float(attempt.under("normal-equations").variance.max())
        # From 1 on, the inverse of XᵀX can be anything.
        if attempt.resembles_squaring(min(np.nan_to_num(score.error, nan=1), 1), min(squared, 1)):
            yield "loses κ²"
    if name in ("mse", "sigma", "sst", "ssr", "se", "cov"):
        part = _exact(attempt).scaled(name) if name in ("sst", "ssr") else attempt.answer.rss
        if attempt.resembles_cancelling(score.error * part):
            yield CANCELS
    if score.error > CONVENTION_SIZED:
        yield from _other_conventions(attempt, score, reported)


def _other_conventions(attempt: Attempt, score: Score, reported: Any) -> Iterator[str]:
    matter = [OBSERVATIONS, TOTAL] if score.quantity in OF_THE_TOTAL else [OBSERVATIONS, COV_FACTOR, P_VALUES]
    for convention in matter:
        for choice in convention.choices:
            terms = Terms.of(attempt.whole, {**attempt.solver.conventions, convention.name: choice})
            target = _expected(attempt, terms).target(score.quantity)
            if target and target.error(reported) <= score.allowed:
                yield f"follows a convention that it does not declare: {convention.name}={choice!r}"


STATISTICS = tuple(Quantity(partial(_measure, name)) for name in ("sigma", "mse", *OF_COLUMNS, *OF_THE_TOTAL, *OF_ROWS))


@Quantity
def df_resid(attempt: Attempt) -> Score | None:
    """Judged as the rank that it implies."""
    if (reported := attempt.fit.fields.get("df_resid")) is None:
        return None
    observations = float(_exact(attempt).terms.observations)
    if observations * attempt.promise.epsilon >= 1 and observations != attempt.whole.reference.rows:
        return Score("df_resid", 0, 0, np.inf, "the sum of the weights is not known to the nearest 1")
    score = rank_score(attempt, "df_resid", np.round(observations - reported))
    if score.error > score.allowed and reported == attempt.whole.n - attempt.answer.rank:
        return score._replace(reason="follows a convention that it does not declare: observations='all-rows'")
    return score


@Quantity
def df_model(attempt: Attempt) -> Score | None:
    if (reported := attempt.fit.fields.get("df_model")) is None:
        return None
    return rank_score(attempt, "df_model", reported + _exact(attempt).terms.centered)
