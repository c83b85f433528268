"""The file's decimals, held in pieces of floats, against the same sums in Fractions."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

pytest.importorskip("formulaic")
pytest.importorskip("python_calamine")

import kappa2
from helpers import fraction_fit
from kappa2_problems.exact.data import fraction
from kappa2_problems.tables import decimals
from kappa2_problems.tables.formula import from_formula
from kappa2_problems.tables.pieces import gram_of

SPELLED = st.from_regex(r"[-+]?([0-9]{1,22}\.?[0-9]{0,22}|\.[0-9]{1,22})([eE][-+]?[0-9]{1,2})?", fullmatch=True)


def table(rows, seed=0, places=3, **ranges):
    """Columns of decimal text, and the same in Fractions."""
    random = np.random.default_rng(seed)
    text = {name: [f"{v:.{places}f}" for v in random.uniform(*ends, rows)] for name, ends in ranges.items()}
    return text, [np.array([Fraction(cell) for cell in column]) for column in text.values()]


def worst(true, stored, within=1e-9):
    return pytest.approx(
        float(max(abs(fraction(b) / fraction(a) - 1) for a, b in zip(true, stored, strict=True))), within, 0
    )


@settings(max_examples=150, deadline=None)
@given(st.lists(SPELLED, min_size=1, max_size=4))
@example(["0.99999999999999999999", "1", "1e3", "-0", "0e-99"])
@example(["1e75"])
@example(["9" * 74, "5e74", "-1.7e308", "4.9e-324"])
def test_any_spelling_is_taken_exactly(cells):
    (block,) = from_formula({"y": cells}, "y ~ 1").decimals()
    assert block.y.fractions().tolist() == [Fraction(Decimal(cell)) for cell in cells]


@pytest.mark.parametrize("places", [2, 20])
def test_the_gram_matrix_is_that_of_the_fractions(monkeypatch, places):
    monkeypatch.setattr(decimals, "BLOCK_ROWS", 4)
    text, (x, z, w, y) = table(15, 0, places, x=(-9, 9), z=(1, 1e4), w=(0, 3), y=(-1, 1))
    text["w"][:5], w[:5], text["z"][9] = ["0"] * 5, 0, "NA"
    g, floats = np.arange(15) % 2, np.random.default_rng(0).normal(size=15)
    formula = "y ~ x + f + I(x**3 / 7 - 0.1) + I(x / z) + x:z + f:z + C(g):x"
    design = from_formula(text | {"g": g, "f": floats}, formula, "w")
    f = np.array([Fraction(v) for v in floats])
    named = {"Intercept": x**0, "x": x, "f": f, "I(x ** 3 / 7 - 0.1)": x**3 / 7 - Fraction(1, 10), "I(x / z)": x / z}
    named |= {"x:z": x * z, "f:z": f * z, "C(g)[T.1]:x": g * x}
    columns = [named[name] for name in design.columns]
    Z, G = np.column_stack([*columns, y])[design.kept], gram_of(design.decimals())
    assert (G.ints * G.unit == Z.T @ (Z * w[design.kept, None])).all()


def test_a_contrast_of_any_numbers_multiplies_exactly():
    text, (x, _) = table(6, x=(-9, 9), y=(0, 1))
    data, formula = text | {"g": list("abcabc"), "one": [1] * 6}, "y ~ {0} + C(g, contr.poly):{0}"
    (block,) = from_formula(data, formula.format("x")).decimals()
    codings = from_formula(data, formula.format("one")).numbers.X[:, -1]
    assert block.X[-1].fractions().tolist() == [Fraction(c) * v for c, v in zip(codings, x, strict=True)]


def test_quotients_with_no_common_denominator_keep_their_fit_and_their_dependence():
    text, (a, b, y) = table(150, a=(1, 900), b=(1, 900), y=(0, 1))
    audit = kappa2.audit(text, "y ~ I(a / (a + b))", solvers="none")
    assert audit.rounding.worst_error == worst(fraction_fit([[1, s] for s in a / (a + b)], y)[0], audit.coef)
    shares = kappa2.audit(text, "y ~ I(a / (a + b)) + I(b / (a + b))", solvers="none")
    assert (shares.rank, shares.rounding.rank) == (3, 2)


def test_a_large_file_is_measured_and_shows_a_hidden_dependence():
    a, b, y = np.random.default_rng(0).integers(0, 1000, (3, 70_000))
    text = {name: np.char.add(v.astype(str), "e-1") for name, v in {"a": a, "b": b, "c": a + b, "y": y}.items()}
    audit = kappa2.audit(text, "y ~ a + b + I(a * b)", solvers="none")
    true = kappa2.reference(np.column_stack([100 + 0 * a, 10 * a, 10 * b, a * b]), 10 * y)
    assert audit.rounding.worst_error == worst(true.coef, audit.coef)
    hidden = kappa2.audit(text, "y ~ a + b + c", solvers="none")
    assert (hidden.rank, hidden.rounding.rank) == (4, 3)


@pytest.mark.parametrize(
    ("family", "link"), [("binomial", "logit"), ("binomial", "cloglog"), ("poisson", "sqrt"), ("gamma", "log")]
)
@pytest.mark.parametrize("centre", [0, 100, 10**9], ids=["easy", "ill-conditioned", "past a Newton step"])
def test_a_glm_against_its_fit_in_fractions(monkeypatch, family, link, centre):
    monkeypatch.setattr(decimals, "BLOCK_ROWS", 16)
    text, (x, s, f, w, o) = table(40, x=(centre, centre + 1), s=(1, 5), f=(1, 5), w=(0, 2), o=(0, 0.3))
    left, y, weights = ("s + f", s / (s + f), w * (s + f)) if family == "binomial" else ("s", s, w)
    audit = kappa2.audit(text, f"{left} ~ x", family=family, link=link, weights="w", offset="o", solvers="none")
    true = kappa2.reference(np.column_stack([x**0, x]), y, weights, family, link, o)
    assert audit.rounding.worst_error == worst(true.coef, audit.coef)


def test_a_separation_that_rounding_hides_is_reported():
    # In decimals the three rows with a + b = 0.8 are on one line, and that line parts the others.
    data = {"a": [".1", ".3", ".7", "0", "1"], "b": [".7", ".5", ".1", "0", "1"], "y": [1, 0, 1, 0, 1]}
    audit = kappa2.audit(data, "y ~ a + b", family="binomial", solvers="none")
    assert audit.rounding.boundary_rows == 2 != len(audit.boundary_rows)


def test_nothing_is_lost_only_if_every_number_is_a_float():
    data = {"x": ["0.5", "1.25", "3"], "y": [1, 3, 2], "o": ["0.1", "0", "0"]}
    assert kappa2.audit(data, "y ~ x", family="poisson").rounding.status == "exact"
    assert kappa2.audit(data, "y ~ x", family="poisson", offset="o").rounding.error > 0
