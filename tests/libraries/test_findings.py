"""What is known of each library must come out of the suite `default`, as a verdict with its reason."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import kappa2
from helpers import by_quantity, graded, shared
from kappa2.registry import adapters
from kappa2_problems.families.cases import make_case
from kappa2_problems.readers import read_cases
from kappa2_problems.suite import load_suite


@cache
def default_cases():
    return list(load_suite("default"))


def library(name, version=""):
    """A later release may mend what is tested here, which would be no fault of ours."""
    solver = adapters()[name]
    if not (solver.library.version or "none").startswith(version) or not solver.installed:
        pytest.skip(f"needs {solver.library.name} {version}")
    return solver


def found(solver, family, quantity="coef", dtype="float64", **parameters):
    """The records of one quantity on the chosen cases of `default`."""
    cases = [
        case
        for case in default_cases()
        if (case.family, case.dtype) == (family, dtype) and parameters.items() <= case.parameters.items()
    ]
    records = [by_quantity(graded(case, solver)[0]) for case in cases]
    assert records
    return [each.get(quantity, each.get("coef")) for each in records]  # a refusal has only `coef`


def outcomes(*arguments, **parameters):
    return {(record.verdict, record.reason) for record in found(*arguments, **parameters)}


def verdicts(*arguments, **parameters):
    return {verdict for verdict, _ in outcomes(*arguments, **parameters)}


def test_sklearn_cuts_a_column_in_small_units_without_a_warning():
    sklearn = library("sklearn", "1.9")
    assert outcomes(sklearn, "mixed-units", log10_ratio=8) == {("silent", "cut to rank 3 of 4")}
    assert verdicts(sklearn, "mixed-units", log10_ratio=2) == {"pass"}
    assert verdicts("scipy", "mixed-units", log10_ratio=8) == {"pass"}  # the same driver, without that cutoff


def test_sklearn_has_no_digit_on_seven_of_nists_sets():
    sklearn = library("sklearn", "1.9")
    cases = [case for path in shared("data").rglob("*.dat") for case in regressions(path)]
    errors = [by_quantity(graded(case, sklearn)[0])["coef_certified"].error for case in cases]
    assert (len(errors), sum(error > 0.1 for error in errors)) == (11, 7)


def regressions(path):
    return read_cases(path, "float64", print) if "Linear Least Squares" in path.read_text(errors="replace") else []


def test_sklearn_stops_early_on_sparse_input():
    assert outcomes(library("sklearn-sparse", "1.9"), "storage", layout="csr", log10_ratio=6) == {
        ("silent", "stopped early")
    }


def test_sklearn_never_reports_separation():
    sklearn = library("sklearn-glm", "1.9")
    missed = {("silent", "no finite estimate exists")}
    assert outcomes(sklearn, "glm-margin", "existence", separation="complete", log10_margin=-2) == missed
    assert outcomes(sklearn, "glm-zero-level", "existence") == missed


def test_statsmodels_qr_loses_kappa_squared_in_its_standard_errors():
    cell = {"log10_kappa": 8, "residual": 1, "spectrum": "geometric"}
    qr, pinv = (found(library(name, "0.15"), "graded", "se", **cell) for name in ("statsmodels-qr", "statsmodels"))
    assert ("silent", "loses κ²") in {(record.verdict, record.reason) for record in qr}
    assert {record.verdict for record in pinv} == {"pass"}


def test_statsmodels_glm_reports_convergence_at_an_absurd_value():
    records = found(library("statsmodels-glm", "0.15"), "glm-aliased")
    assert any(each.reason == "claimed convergence far from the optimum" and each.error > 1e12 for each in records)


@pytest.mark.parametrize("name", ["scipy", "scipy-gelss", "scipy-gelsy"])
def test_scipy_misses_the_dummy_trap(name):
    missed = [record for record in found(library(name, "1.17"), "dummy-trap", "fitted") if record.verdict == "silent"]
    assert missed
    assert all(record.reason.startswith("missed a dependence") for record in missed)
    assert verdicts("numpy", "dummy-trap", "fitted") == {"pass"}


def test_numpy_drops_the_intercept_beside_epoch_seconds():
    numpy = library("numpy", "2.")
    assert outcomes(numpy, "offset", clock="seconds", log10_offset=9) == {("silent", "cut to rank 1 of 2")}


def test_numpy_is_not_blamed_for_the_rounding_of_an_svd():
    assert verdicts("numpy", "mixed-units", log10_ratio=10) == {"pass"}


def test_numpy_works_in_double_on_float32():
    expected = {("pass", "as accurate as if it worked in higher precision")}
    assert outcomes(library("numpy", "2."), "graded", dtype="float32", log10_kappa=4, residual=0) == expected
    assert outcomes("scipy", "graded", dtype="float32", log10_kappa=4, residual=0) == {("pass", "")}


def test_pyfixest_depends_on_the_scale_of_the_data():
    pyfixest = library("pyfixest", "0.60")
    assert outcomes(pyfixest, "invariance", "invariance_scaling", log10_kappa=3) == {
        ("flagged", "depends on the scale of the columns")
    }
    ((verdict, reason),) = outcomes(pyfixest, "magnitude", reach=-0.03)
    assert (verdict, "All variables are collinear" in reason) == ("refused", True)
    assert verdicts(pyfixest, "magnitude", reach=0.1) == {"pass"}


def test_pyfixest_loses_small_p_values_and_its_unrelated_warnings_do_not_excuse_that():
    pyfixest = library("pyfixest", "0.60")
    assert outcomes(pyfixest, "tail", "p", log10_tail=20) == {("silent", "loses the far tail, as 1 − cdf does")}
    assert verdicts(library("statsmodels"), "tail", "p", log10_tail=20) == {"pass"}


def test_pyfixests_glm_variances_pass_only_with_their_factor_declared():
    pyfixest = library("pyfixest-glm", "0.60")
    undeclared = replace(pyfixest, conventions=pyfixest.conventions | {"cov_factor": "1"})
    declared = {("pass", "its variances carry the declared factor (n-1)/(n-p)")}
    assert outcomes(pyfixest, "glm-graded", "se", log10_kappa=0) == declared
    records = found(undeclared, "glm-graded", "se", log10_kappa=0)
    named = "follows a convention that it does not declare: cov_factor='(n-1)/(n-p)'"
    assert {(record.verdict, record.reason) for record in records} == {("silent", named)}
    assert [record.error for record in records] == pytest.approx([np.sqrt(79 / 75) - 1] * len(records), rel=1e-2)


def test_the_tightest_tolerance_gains_digits():
    default, tight = (
        found(library(name), "glm-graded", log10_kappa=0) for name in ("sklearn-glm", "sklearn-glm-tight")
    )
    assert max(record.error for record in tight) < min(record.error for record in default) / 10
    assert kappa2.get_solver("sklearn-glm-tight").promise < kappa2.get_solver("sklearn-glm").promise


def test_pyfixests_factor_counts_the_separated_rows_and_columns():
    assert verdicts(library("pyfixest-poisson", "0.60"), "glm-zero-level", "se", model="poisson-log") == {"pass"}


def test_pyfixest_loses_the_small_p_values_of_a_glm_too():
    cell = {"model": "poisson-log", "extras": "none"}
    lost = ("silent", "loses the far tail, as 1 − cdf does")
    assert lost in outcomes(library("pyfixest-poisson-tight", "0.60"), "glm-regular", "p", **cell)
    assert verdicts(library("statsmodels-glm-tight"), "glm-regular", "p", **cell) == {"pass"}


def test_statsmodels_glm_is_not_blamed_for_a_separation_that_rounding_hides():
    cell = {"separation": "complete", "log10_margin": -15}
    assert verdicts(library("statsmodels-glm", "0.15"), "glm-margin", **cell) == {"unjudged"}


def test_statsmodels_lasso_never_takes_back_a_column_that_was_once_zero():
    missing = ("silent", "leaves out a column that belongs in the model")
    assert missing in outcomes(library("statsmodels-lasso", "0.15"), "lasso", log10_penalty=-1)


def test_statsmodels_rlm_stops_at_once_beside_far_outliers():
    rlm = library("statsmodels-huber", "0.15")
    assert outcomes(rlm, "huber", log10_outlier=8, scale="estimated") == {("silent", "stopped early")}


def test_statsmodels_violates_ill_conditioned_constraints():
    cell = {"log10_kappa_c": 8, "conflict": 1}
    assert verdicts(library("statsmodels-constrained", "0.15"), "constrained", "constraints", **cell) == {"silent"}
    assert verdicts("gglse", "constrained", "constraints", **cell) == {"pass"}


def test_sklearns_cutoff_also_drops_a_principal_component():
    case = make_case("pcr", (60, 8), "float64", 0, 2, log10_kappa=6)
    record = graded(case, library("sklearn-pcr", "1.9"))[0].records[0]
    assert (record.verdict, record.reason) == ("silent", "cut to rank 3 of 4")


def test_glum_loses_a_float32_column_in_small_units():
    glum = library("glum", "3.4")
    assert verdicts(glum, "mixed-units", dtype="float32", log10_ratio=6) == {"silent"}
    assert verdicts(glum, "mixed-units", log10_ratio=6) == {"pass"}
