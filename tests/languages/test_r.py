import subprocess

import numpy as np
import pytest

import kappa2
from helpers import ROOT, by_quantity, graded
from kappa2.exchange.export import export
from kappa2.external.answers import ProgramError, ProgramWarning
from kappa2.study import Selection
from kappa2_problems.exact.glm_data import glm_problem
from kappa2_problems.families.cases import make_case
from kappa2_problems.model import Problem
from programs import needs_r

pytestmark = needs_r

# The examples of ?lm and ?glm: plant weights and a randomised trial, both from Dobson (1990).
CONTROL = [4.17, 5.58, 5.18, 6.11, 4.50, 4.61, 5.17, 4.53, 5.33, 5.14]
TREATED = [4.81, 4.17, 4.41, 3.59, 5.87, 3.83, 6.03, 4.89, 4.32, 4.69]
COUNTS = np.array([18.0, 17, 15, 20, 10, 20, 25, 13, 12])


def test_lm_on_the_example_of_its_help_page():
    X, y = np.column_stack([np.ones(20), np.arange(20) >= 10]), np.array(CONTROL + TREATED)
    fit, exact = kappa2.get_solver("r-lm")(X, y), kappa2.reference(X, y)
    assert fit.coef == pytest.approx([5.032, -0.371])  # the mean of a group, and the difference of the means
    names = (
        "se t p cov sigma rss r2 adj_r2 f f_p df_resid df_model fitted residuals sequential_ss leverage cooks dffits"
    )
    for name in [*names.split(), "studentized", "studentized_external"]:
        assert getattr(fit, name) == pytest.approx(np.array(getattr(exact, name), dtype=float), rel=1e-10), name


def test_glm_on_the_example_of_its_help_page():
    X = np.column_stack([np.ones(9), np.tile(np.eye(3)[:, 1:], (3, 1)), np.repeat(np.eye(3)[:, 1:], 3, axis=0)])
    fit = kappa2.get_solver("r-glm")(X, COUNTS, family="poisson")
    # Under independence the means are products of the margins: 63, 40, 47 by 50, 50, 50, over 150.
    assert fit.coef == pytest.approx(np.log([21, 40 / 63, 47 / 63, 1, 1]), abs=1e-8)
    assert (fit.converged, fit.deviance) == (1, pytest.approx(5.1291, abs=1e-4))


@pytest.mark.parametrize(("gap", "outcome"), [(1e-6, "pass"), (1e-8, "flagged")])
def test_lm_marks_with_na_a_column_below_its_documented_tolerance(gap, outcome):
    x = np.linspace(-1, 1, 20)
    (solve,) = graded(Problem(np.column_stack([np.ones(20), 1 + gap * x, x**2]), np.cos(x) + x), "r-lm")
    assert (solve.outcome, solve.signal) == (outcome, "a NaN coefficient" * (outcome == "flagged"))


@pytest.mark.parametrize("family", ["zero-weights", "integer-weights", "dummy-trap", "one-column", "square", "graded"])
def test_every_field_of_lm_lines_up_with_the_reference(family):
    given = {"residual": 1} if family == "graded" else {}
    (solve,) = graded(make_case(family, (30, 5), **given), "r-lm")
    assert {record.verdict for record in solve.records} <= {"pass", "unjudged"}
    assert by_quantity(solve)["coef"].verdict == "pass"


def test_a_warning_of_summary_is_no_signal_for_the_coefficients():
    X = np.column_stack([np.ones(4), np.arange(4)])
    fit = kappa2.get_solver("r-lm")(X, X @ [1, 1])
    with pytest.warns(ProgramWarning, match="essentially perfect fit"):
        assert fit.se.shape == (2,)
    assert graded(Problem(X, X @ [1, 1]), "r-lm")[0].signal == ""


def test_glm_cautions_under_separation_and_claims_nothing():
    x = np.arange(10.0)
    (solve,) = graded(glm_problem(np.column_stack([np.ones(10), x]), (x > 4.5) * 1.0, "binomial"), "r-glm")
    assert "glm.fit:" in solve.signal
    assert solve.outcome == "flagged"


@pytest.mark.parametrize(
    "model", ["binomial-probit", "binomial-cloglog", "poisson-log", "poisson-sqrt", "gamma-inverse"]
)
def test_glm_takes_links_weights_and_offsets(model):
    for solve in graded(make_case("glm-regular", (60, 3), model=model, extras="both"), "r-glm", "r-glm-tight"):
        assert (solve.outcome, solve.signal) == ("pass", "")


def test_an_error_in_r_is_a_refusal_and_the_session_goes_on():
    solver = kappa2.get_solver("r-glm")
    with pytest.raises(ProgramError, match="negative values"):
        solver(np.ones((2, 1)), np.array([-1.0, 1]), family="poisson")
    assert solver(np.ones((2, 1)), np.array([1.0, 3]), family="poisson").coef == pytest.approx([np.log(2)])


def test_the_version_is_that_of_r():
    told = subprocess.run(["Rscript", "-e", "cat(format(getRversion()))"], capture_output=True, text=True).stdout
    assert kappa2.get_solver("r-lm").description()["version"] == told


def test_the_r_example():
    (solve,) = graded(make_case("graded", (30, 5), log10_kappa=4), f"cmd:Rscript {ROOT / 'examples/solver.R'}")
    assert (solve.solver, solve.outcome) == ("r-qr-solve", "pass")


SELF_TEST = """
for (folder in readLines("folders.txt")) {
  words <- strsplit(readLines(file.path(folder, "exact.txt")), " ")
  exact <- setNames(lapply(words, function(w) as.double(w[-1])), sapply(words, `[`, 1))
  doubles <- function(name) readBin(file.path(folder, name), "double", 1000, endian = "little")
  X <- matrix(doubles("X.f64"), ncol = length(exact$coef))
  y <- doubles("y.f64")
  passes <- function(b) sqrt(sum((exact$scale * (b - exact$coef))^2)) <= exact$allowed_columnwise
  cat(passes(qr.solve(X, y)), passes(solve(crossprod(X), crossprod(X, y))), "")
}
"""


def test_r_can_test_itself_on_an_export(tmp_path):
    export(Selection(None, [make_case("graded", (30, 5), log10_kappa=k) for k in (0, 6)]), tmp_path)
    (tmp_path / "test.R").write_text(SELF_TEST)
    done = subprocess.run(["Rscript", "test.R"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["TRUE", "TRUE", "TRUE", "FALSE"]  # the normal equations lose κ²
