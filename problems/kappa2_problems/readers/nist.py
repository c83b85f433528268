"""NIST Statistical Reference Datasets for linear regression and the one-way analysis of variance.

For a regression, the parameters B0, B1, … in the table of certified values give the model. B0 is the
intercept. With one predictor, Bk multiplies its k-th power; with several, the k-th predictor. An
analysis of variance becomes a regression on an intercept and an indicator for each treatment but the first.
"""

import re
from fractions import Fraction
from pathlib import Path

import numpy as np

from kappa2_problems.errors import InputError
from kappa2_problems.model import Array, Certified, Problem
from kappa2_problems.readers import NotAProblemError, Reader

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?")
MAX_TREATMENTS = 1000
EXPLAINED = r"^\s*(?:Regression|Between[ \t]+[A-Za-z]+)[ \t]+\d+[ \t]+"
UNEXPLAINED = r"^\s*(?:Residual|Within[ \t]+[A-Za-z]+)[ \t]+\d+[ \t]+"
STATISTICS = {
    "sigma": r"Residual\s+Standard[ \t]+Deviation[ \t]+(\S+)",
    "r2": r"R-Squared[ \t]+(\S+)",
    "ssr": EXPLAINED + r"(\S+)",
    "rss": UNEXPLAINED + r"(\S+)",
    "f": EXPLAINED + r"\S+[ \t]+\S+[ \t]+(\S+)",
}


def read_nist(path: Path) -> Problem:
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    starts = [at for at, line in enumerate(lines) if line.lstrip().startswith("Data:")]
    header = "\n".join(lines[: starts[-1]]) if starts else ""
    procedure = re.search(r"Procedure:\s*(.*\S)", header)
    if not procedure:
        raise InputError("this is not a NIST StRD file in ASCII or UTF-8: it lacks 'Procedure:' or 'Data:'.")
    is_anova = re.match(r"Analysis\s+of\s+Variance", procedure[1])
    if not (is_anova or re.match(r"Linear\s+Least\s+Squares", procedure[1])):
        raise NotAProblemError(f"its procedure is {procedure[1]!r}, not linear regression or analysis of variance.")
    table = _table(lines, starts[-1])
    stated = re.search(r"(\d+)\s+Observations", header)
    if stated and int(stated[1]) != len(table):
        raise InputError(f"the header states {stated[1]} observations, but the data has {len(table)} rows.")
    X, y, values = _treatments(table, header) if is_anova else _regression(table, header)
    try:
        floats = X.astype(np.float64), y.astype(np.float64)
    except OverflowError:
        raise InputError("a value of the data, or a power of it, is too large for float64.") from None
    return Problem(*floats, certified=Certified(X, y, values | _statistics(header)))


def _regression(table: Array, header: str) -> tuple[Array, Array, dict[str, Array]]:
    certified = re.findall(r"^\s*B(\d{1,3})[ \t]+(\S+)[ \t]+(\S+)\s*$", header, flags=re.MULTILINE)
    X = _design(table[:, 1:], [int(row[0]) for row in certified], header)
    coef, se = np.array([[_number(text, f"B{k}") for text in row] for k, *row in certified]).T
    return X, table[:, 0], {"coef": coef, "se": se}


def _treatments(table: Array, header: str) -> tuple[Array, Array, dict[str, Array]]:
    if table.shape[1] != 2:
        raise InputError(f"an analysis of variance has a treatment and a response, not {table.shape[1]} columns.")
    levels = sorted(set(table[:, 0]))
    stated = re.search(r"(\d+)\s+Treatments", header)
    if stated and int(stated[1]) != len(levels):
        raise InputError(f"the header states {stated[1]} treatments, but the data has {len(levels)}.")
    if len(levels) > MAX_TREATMENTS:
        raise InputError(f"the data has {len(levels):,} treatments; the limit is {MAX_TREATMENTS:,}.")
    X = np.array([[1, *(int(treatment == level) for level in levels[1:])] for treatment in table[:, 0]])
    return X, table[:, 1], {}


def _statistics(header: str) -> dict[str, Array]:
    """Those that the header certifies. The F of a perfect fit, given as Infinity, has no digits to agree with."""
    found = {name: re.search(pattern, header, flags=re.MULTILINE) for name, pattern in STATISTICS.items()}
    texts = {name: match[1] for name, match in found.items() if match and match[1] != "Infinity"}
    return {name: np.array([_number(text, f"the certified {name}")]) for name, text in texts.items()}


def _table(lines: list[str], heading: int) -> Array:
    width = len(lines[heading].partition(":")[2].split())
    rows = []
    for number, line in enumerate(lines[heading + 1 :], start=heading + 2):
        if fields := line.split():
            rows.append([_number(text, f"line {number}") for text in fields])
            if len(fields) != width:
                raise InputError(f"line {number} has {len(fields)} values, but the data has {width} columns.")
    if not rows:
        raise InputError("there are no rows under 'Data:'.")
    return np.array(rows, dtype=object)


def _number(text: str, place: str) -> Fraction:
    if not NUMBER.fullmatch(text):
        raise InputError(f"{place} has {text!r}, which is not a finite decimal number.")
    return Fraction(text)


def _design(predictors: Array, terms: list[int], header: str) -> Array:
    count = predictors.shape[1]
    stated = re.search(r"(\d+)\s+Parameters?", header)
    if not terms or (stated and int(stated[1]) != len(terms)):
        expected = stated[1] if stated else "some"
        raise InputError(f"expected {expected} certified lines like 'B1 estimate deviation', found {len(terms)}.")
    if count == 1:
        return np.array([[x**k for k in terms] for x in predictors[:, 0]], dtype=object)
    if [k for k in terms if k] != list(range(1, count + 1)):
        raise InputError(f"the certified parameters do not match the {count} predictors.")
    return np.array([[row[k - 1] if k else Fraction(1) for k in terms] for row in predictors], dtype=object)


NIST = Reader("nist", (".dat",), read_nist)
