import pickle
import warnings

import numpy as np
import pytest
from scipy.linalg import LinAlgError, LinAlgWarning

import kappa2
from helpers import fraction_fit
from kappa2.algorithms.sweep import sweep_on, tableau
from kappa2.registry import built_in_solvers
from kappa2_problems.families.cases import make_case

DIRECT = ("Information matrix", "Orthogonal", "Repaired", "Wrapped")
NAMES = [name for name, solver in built_in_solvers().items() if solver.group in DIRECT]
TRAP = make_case("dummy-trap", (30, 6)).build()


def error(coef, X, y, weights=None):
    truth = np.array(kappa2.reference(X, y, weights).coef, dtype=float)
    return np.linalg.norm(coef - truth) / np.linalg.norm(truth)


@pytest.mark.parametrize("name", [*NAMES, "scaled-centered-givens"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", [(1, 1), (3, 3), (23, 4)])
@pytest.mark.parametrize("weighted", [False, True])
def test_an_algorithm_solves_in_the_dtype_of_its_input_and_leaves_it_alone(name, dtype, shape, weighted):
    rng = np.random.default_rng(1)
    X, y = (rng.normal(size=shape) + 3 * np.eye(*shape)).astype(dtype), rng.normal(size=shape[0]).astype(dtype)
    X[:, 0] = 2
    weights = rng.uniform(0.5, 2, shape[0]).astype(dtype) if weighted else None
    X.flags.writeable = y.flags.writeable = False
    before = X.copy(), y.copy()
    fit = pickle.loads(pickle.dumps(kappa2.get_solver(name)(X, y, weights=weights)))
    coef, rss, *_ = fraction_fit(X, y, weights)
    close = dict.fromkeys(("abs", "rel"), 500 * float(np.finfo(dtype).eps))
    assert fit.coef.dtype == dtype
    assert fit.coef == pytest.approx(coef.astype(float), **close)
    assert fit.rss is None or fit.rss == pytest.approx(float(rss), **close)
    assert fit.residuals is None or fit.residuals == pytest.approx(y - X @ coef.astype(float), **close)
    assert all(map(np.array_equal, before, (X, y)))


@pytest.mark.parametrize("name", [name for name in NAMES if name != "refined"])
def test_float32_is_not_solved_in_double_behind_the_scenes(name):
    problems = [make_case("graded", (40, 5), "float32", log10_kappa=2, draw=k).build() for k in range(5)]
    assert max(error(kappa2.get_solver(name)(p.X, p.y).coef, p.X, p.y) for p in problems) > 1e-7


@pytest.mark.parametrize("residual", [0, 1e-6, 1, 100])
@pytest.mark.parametrize("log10_kappa", [0, 4, 8, 10, 12])
def test_refined_has_fourteen_digits(log10_kappa, residual):
    for draw, shape in enumerate([(8, 2), (60, 8), (60, 8), (1500, 20)]):
        p = make_case("graded", shape, log10_kappa=log10_kappa, residual=residual, draw=draw).build()
        assert error(kappa2.get_solver("refined")(p.X, p.y).coef, p.X, p.y) < 1e-14


@pytest.mark.parametrize("name", ["svd", "pivoted-min-norm", "normal-pinv"])
def test_minimum_norm_methods(name):
    fit = kappa2.get_solver(name)(TRAP.X, TRAP.y)
    assert fit.rank == 4
    assert fit.coef == pytest.approx(fraction_fit(TRAP.X, TRAP.y)[0].astype(float))


@pytest.mark.parametrize("name", ["sweep", "cholesky-zeroed", "linpack"])
def test_the_last_level_of_each_factor_is_dropped(name):
    assert np.flatnonzero(kappa2.get_solver(name)(TRAP.X, TRAP.y).coef == 0).tolist() == [2, 5]


@pytest.mark.parametrize("name", ["householder", "givens", "mgs", "cholesky"])
def test_full_rank_methods_do_not_hide_a_dependence(name):
    for draw in range(20):
        problem = make_case("combination", (50, 6), draw=draw).build()
        with warnings.catch_warnings(action="error"), pytest.raises((LinAlgError, LinAlgWarning)):
            kappa2.get_solver(name)(problem.X, problem.y)


def test_a_second_sweep_undoes_the_first():
    T = tableau(TRAP.X, TRAP.y)
    swept = T.copy()
    sweep_on(swept, 1)
    assert swept[1, -1] == pytest.approx(TRAP.y[TRAP.X[:, 1] == 1].mean())
    sweep_on(swept, 1)
    assert swept == pytest.approx(T)


def test_centering_cures_an_offset_and_scaling_cures_units():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 50))
    for X, plain, wrapped in [(1e6 + x, "cholesky", "centered-cholesky"), (1e-17 * x, "svd", "scaled-svd")]:
        X = np.column_stack([np.ones(50), X])
        assert error(kappa2.get_solver(plain)(X, y).coef, X, y) > 1e-6
        assert error(kappa2.get_solver(wrapped)(X, y).coef, X, y) < 1e-13


@pytest.mark.parametrize(
    ("name", "offset", "gap", "tolerance"),
    [("centered-cholesky", 1e7, 1, 1e-12), ("centered-householder", 3, 1e-9, 1e-5), ("centered-linpack", 3, 0, 1e-12)],
)
def test_a_centered_fit_has_the_inference_of_the_columns_as_given(name, offset, gap, tolerance):
    """With nearly equal columns, the intercept's variance would cancel if it came from the centered covariance."""
    rng = np.random.default_rng(0)
    (x, z, y), weights = rng.normal(size=(3, 40)), rng.uniform(1, 2, 40)
    X = np.column_stack([offset + x, np.full(40, 4), offset + x + gap * z])
    kept = [0, 1, 2] if gap else [0, 1]
    fit, exact = kappa2.get_solver(name)(X, y, weights), kappa2.reference(X[:, kept], y, weights)
    for field in ("se", "t", "p"):
        assert getattr(fit, field)[kept] == pytest.approx(np.array(getattr(exact, field), float), rel=tolerance, abs=0)
    se = np.array(exact.se, float)
    errors = (fit.cov[np.ix_(kept, kept)] - np.array(exact.cov, float)) / np.outer(se, se)
    assert np.abs(errors).max() < tolerance


def test_a_centered_minimum_norm_fit_reports_no_standard_errors():
    assert kappa2.get_solver("centered-svd")(TRAP.X, TRAP.y).se is None


def test_algorithms_check_their_input():
    with pytest.raises(kappa2.InputError, match="X has inf at row 1"):
        kappa2.get_solver("svd")([[1], [np.inf]], [1, 2])
