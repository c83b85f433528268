"""An audit as plain data for JSON. Exact numbers are strings, since a float would round them."""

from math import isfinite
from typing import TYPE_CHECKING, Any

from kappa2.auditing.text import cautions
from kappa2.auditing.wording import decimal
from kappa2.report.blocks import digits
from kappa2_problems.exact.proof import Mpf

if TYPE_CHECKING:
    from kappa2.auditing.result import Audit

FORMAT = 1
PROVEN_DIGITS = 30
DERIVED_DIGITS = 15  # of what is computed from proven numbers by a difference or a tail, which loses some


def plain_data(audit: "Audit") -> dict[str, Any]:
    subject, fit, rounding = audit.subject, audit.reference, audit.rounding
    tests = PROVEN_DIGITS if subject.is_linear else DERIVED_DIGITS
    summary = ("rss", "sigma", "r2", "adj_r2", "f", "f_p") if subject.is_linear else ("deviance", "dispersion")
    return {
        "format": FORMAT,
        "family": subject.family,
        "link": subject.link,
        "rows": len(subject.design.numbers.y),
        "dropped_rows": audit.dropped_rows,
        "terms": audit.terms,
        "coef": [_exact(row.coef) for row in audit.coefficients],
        "se": [_exact(row.se) for row in audit.coefficients],
        "t": [_exact(row.statistic, tests) for row in audit.coefficients],
        "p": [_exact(row.p, tests) for row in audit.coefficients],
        "vif": [_exact(row.vif) for row in audit.coefficients],
        "rank": audit.rank,
        "aliased": audit.aliased,
        "df_resid": fit.df_resid,
        **{name: _exact(getattr(fit, name)) for name in summary},
        "anova": [
            {"term": row.name, "df": row.df}
            | {
                name: _exact(value, DERIVED_DIGITS)
                for name, value in zip(("ss" if subject.is_linear else "deviance", "f", "p"), row[2:], strict=True)
            }
            for row in audit.anova
        ],
        "kappa": _finite(audit.kappa),
        "kappa_scaled": _finite(audit.kappa_scaled),
        "exists": not audit.boundary_rows,
        "boundary_rows": audit.boundary_rows,
        "attainable_digits": _digits(audit.attainable),
        "decimals": {
            "status": rounding.status,
            "digits": _digits(rounding.error),
            "worst_digits": _digits(rounding.worst_error),
            "rank": rounding.rank,
        },
        "solvers": [
            {
                "name": each.name,
                "verdict": each.verdict,
                "reason": each.reason,
                "signal": each.signal,
                "digits": _digits(each.error),
                "worst_digits": _digits(each.worst_error),
                "se_digits": _digits(each.se_error),
                "seconds": each.seconds,
            }
            for each in audit.solvers
        ],
        "solvers_left_out": audit.chosen.left_out,
        "notes": subject.design.notes,
        "warnings": list(cautions(audit)),
        "advice": audit.advice,
    }


def _exact(value: Mpf | None, count: int = PROVEN_DIGITS) -> str | None:
    return None if value is None else decimal(value, count, keep_zeros=True)


def _digits(error: float | None) -> float | None:
    return None if error is None else round(digits(error), 2)


def _finite(value: float) -> float | str:
    return value if isfinite(value) else "inf"
