"""Sound solvers pass, and solvers broken on purpose fail, for the right reason."""

import warnings

import mpmath
import numpy as np
import pytest
from scipy import linalg

import kappa2
from helpers import by_quantity, fraction_fit, fractions, graded
from kappa2 import Fit, solver
from kappa2_problems.families.cases import make_case
from kappa2_problems.model import Problem
from kappa2_problems.suite import load_suite

LEAST_SQUARES = ["graded", "collinear", "gap", "vandermonde", "hilbert", "lauchli", "kahan", "redundant"]
LEAST_SQUARES += ["combination", "dummy-trap", "empty-cells", "paired", "wide"]
SOUND = ["cholesky", "sweep", "householder", "givens", "mgs", "cgs2", "svd", "pivoted", "pivoted-min-norm"]
SOUND += ["linpack", "householder-sorted", "cholesky-qr", "refined", "scaled-svd", "centered-householder"]
EASY = make_case("graded", (40, 5), log10_kappa=2, residual=0.1)
HARD = make_case("graded", (40, 5), log10_kappa=7)
TRAP = make_case("dummy-trap", (40, 6))


def lapack_qr(X, y):
    Q, R = linalg.qr(X, mode="economic")
    return linalg.solve_triangular(R, Q.T @ y)


def sequential_householder(X, y):
    """As plain loops in C would round it: every sum runs left to right."""
    A, p = np.column_stack([X, y]), X.shape[1]
    for k in range(p):
        v = A[k:, k].copy()
        v[0] += np.copysign(np.sqrt(np.cumsum(v * v)[-1]), v[0])
        A[k:, k:] -= np.outer(v, np.cumsum(v[:, None] * A[k:, k:], axis=0)[-1] * (2 / np.cumsum(v * v)[-1]))
    return linalg.solve_triangular(A[:p, :p], A[:p, p])


OUTSIDERS = [
    solver(lapack_qr, rank_policy="full-rank"),
    solver(sequential_householder, rank_policy="full-rank"),
    solver(
        lambda X, y: linalg.lstsq(X, y, cond=max(*X.shape, 16) * np.finfo(X.dtype).eps)[0],
        promise="normwise",
        rank_policy="minimum-norm",
        rank_cutoff=lambda n, p, eps: max(n, p, 16) * eps,
    ),
]


def faults(case, solvers):
    return [
        (getattr(case, "id", ""), solve.solver, record)
        for solve in graded(case, *solvers)
        for record in solve.records
        if record.verdict in ("silent", "crashed") or (solve.covered and record.verdict in ("flagged", "refused"))
    ]


@pytest.mark.parametrize("shape", ["1x1", "2x2", "7x3", "4x9", "45x14", "1500x4"])
def test_sound_solvers_pass_at_every_shape(shape):
    cases = [c for c in load_suite("quick", shape=shape, replicates=1, seed=11) if c.family in LEAST_SQUARES]
    cases = cases[:: 1 if shape in ("1x1", "7x3") else 2]  # benchmarks/margins.py runs them all
    assert [fault for case in cases for fault in faults(case, SOUND + OUTSIDERS)] == []


@pytest.mark.parametrize("stiffness", [0, 4, 12, 20, 200])
@pytest.mark.parametrize("residual", [0, 1])
def test_sound_solvers_pass_with_weights(stiffness, residual):
    for draw in range(4):
        plain = make_case("graded", (25, 5), log10_kappa=1, residual=residual, draw=draw).build()
        weights = np.random.default_rng(draw).uniform(0.5, 2, 25)
        weights[-2 - 2 * draw :] *= 10.0**stiffness
        weights[3] = 0
        assert faults(Problem(plain.X, plain.y, needs={"weights": weights}), SOUND) == []


def test_the_rowwise_promise_asks_more_than_the_columnwise():
    plain = EASY.build()
    stiff = Problem(plain.X, plain.y, needs={"weights": np.where(np.arange(40) < 38, 1, 1e20)})
    boastful = solver(kappa2.get_solver("householder"), promise="rowwise")
    verdicts = [solve.records[0].verdict for solve in graded(stiff, "householder-sorted", "householder", boastful)]
    assert verdicts == ["pass", "pass", "silent"]


@pytest.mark.parametrize("powers", [(900, 900), (-900, -900), (500, -400)])
def test_errors_do_not_depend_on_the_scale_of_the_data(powers):
    problem = HARD.build()
    coef = lapack_qr(problem.X, problem.y)
    (plain,), (scaled,) = (
        graded(Problem(np.ldexp(problem.X, a), np.ldexp(problem.y, b)), lambda X, y, k=b - a: np.ldexp(coef, k))
        for a, b in [(0, 0), powers]
    )
    for a, b in zip(plain.records, scaled.records, strict=True):
        assert (a.error, a.bound) == pytest.approx((b.error, b.bound), rel=1e-9, abs=0)


@pytest.mark.parametrize("log10_kappa", [1, 9, 15])
def test_the_recorded_errors_are_the_true_ones(log10_kappa):
    case = make_case("graded", (12, 3), log10_kappa=log10_kappa, residual=0.5)
    X, y = case.build().X, case.build().y
    records = by_quantity(graded(case, lapack_qr)[0])
    coef, rss, *_ = fraction_fit(X, y)
    delta, norms, norm = fractions(lapack_qr(X, y)) - coef, linalg.norm(X, axis=0), linalg.norm
    excess = norm((fractions(X) @ delta).astype(float))
    sigma, z = linalg.svdvals(X / norms), norm(coef.astype(float) * norms)
    expected = {
        "coef": norm(delta.astype(float) * norms) / z,
        "coef_worst": float(abs(delta / coef).max()),
        "fitted": excess / norm(y),
        "residuals": excess / float(rss) ** 0.5,
        "rss": excess**2 / float(rss),
    }
    assert {name: records[name].error for name in expected} == pytest.approx(expected, rel=1e-6, abs=0)
    if log10_kappa < 15:
        kappa, size = sigma[0] / sigma[-1], sigma[0] * z
        bound = 2.0**-53 * (kappa * (1 + norm(y) / size) + kappa**2 * float(rss) ** 0.5 / size)
        assert records["coef"].bound == pytest.approx(bound, rel=1e-5, abs=0)


@pytest.mark.parametrize("name", ["householder", "cholesky", "inverse"])
def test_the_backward_error_is_near_the_optimal_one(name):
    """Waldén, Karlson and Sun's formula for the least perturbation, in high precision."""
    case = make_case("graded", (8, 3), log10_kappa=5, residual=0.01)
    X, y = case.build().X, case.build().y
    estimate = by_quantity(graded(case, name)[0])["backward"].error
    with mpmath.workdps(80):
        D = mpmath.diag(linalg.norm(X, axis=0).tolist())
        A, b = mpmath.matrix(X.tolist()) * D**-1, mpmath.matrix(y.tolist())
        z, size = D * mpmath.matrix(kappa2.get_solver(name)(X, y).coef.tolist()), mpmath.svd_r(A, compute_uv=False)[0]
        r = b - A * z
        phi = mpmath.norm(r) / mpmath.hypot(mpmath.norm(z), mpmath.norm(b) / size)
        least = mpmath.eigsy(A * A.T + phi**2 * (mpmath.eye(8) - r * r.T / mpmath.norm(r) ** 2), eigvals_only=True)[0]
        optimal = float(min(phi, mpmath.sqrt(least)) / size)
    assert optimal / 1.42 <= estimate <= optimal * 1.01


def warning(category, text="careful"):
    def fit(X, y):
        warnings.warn(text, category, stacklevel=1)
        return linalg.solve(X.T @ X, X.T @ y, assume_a="gen")

    return fit


def normal_equations(X, y):
    return np.linalg.solve(X.T @ X, X.T @ y)


def truncated(X, y):
    return np.linalg.lstsq(X, y, rcond=1e-6)[0]


def noisy(size):
    return lambda X, y: lapack_qr(X, y) * (1 + size)


def shortest(X, y):
    return np.linalg.lstsq(X, y, rcond=1e-10)[0]


def not_shortest(X, y):
    return shortest(X, y) + 50 * np.array([1, -1, -1, 0, 0, 0])


@pytest.mark.parametrize(
    ("case", "function", "quantity", "verdict", "reason"),
    [
        (HARD, normal_equations, "coef", "silent", "loses κ²"),
        (EASY, solver(normal_equations, promise="normal-equations"), "coef", "pass", ""),
        (make_case("graded", (40, 5), log10_kappa=15), lapack_qr, "coef", "unjudged", "singular to working"),
        (HARD, warning(UserWarning), "coef", "flagged", ""),
        (HARD, warning(FutureWarning), "coef", "silent", ""),
        (HARD, warning(UserWarning, "x is deprecated"), "coef", "silent", ""),
        (HARD, solver(warning(UserWarning), harmless_warnings="care"), "coef", "silent", ""),
        (EASY, lambda X, y: Fit(noisy(1e-3)(X, y), converged=False), "coef", "flagged", "stopped early"),
        (HARD, truncated, "coef", "silent", "cut to rank 4 of 5"),
        (HARD, lambda X, y: Fit(truncated(X, y), rank=4), "rank", "silent", "cut to rank 4 of 5"),
        (HARD, solver(truncated, rank_cutoff=1e-6), "coef", "unjudged", "declared cutoff"),
        (HARD, solver(truncated, rank_cutoff=1e-6), "backward", "pass", ""),
        (HARD, solver(lambda X, y: X[0] * 0, rank_cutoff=1e-6), "backward", "silent", "more than its cutoff"),
        (HARD, lambda X, y: np.linalg.pinv(X) @ y, "coef", "pass", ""),
        (HARD, lambda X, y: np.linalg.pinv(X) @ y, "backward", "silent", ""),
        (EASY, noisy(1e-10), "coef", "silent", "short of the attainable"),
        (EASY, solver(noisy(1e-10), promise=1e-10), "fitted", "pass", ""),
        (EASY, solver(noisy(1e-4), promise=1e-10), "coef", "silent", ""),
        (EASY, lambda X, y: lapack_qr(np.float32(X), np.float32(y)), "coef", "silent", ""),
        (EASY, lambda X, y: lapack_qr(X[1:], y[1:]), "rss", "silent", ""),
        (EASY, lambda X, y: Fit(lapack_qr(X, y), fitted=y), "fitted", "silent", ""),
        (EASY, lambda X, y: Fit(b := lapack_qr(X, y), residuals=X @ b - y), "residuals", "silent", ""),
        (EASY, lambda X, y: Fit(lapack_qr(X, y), rss=np.nan), "rss", "silent", "not finite"),
        (EASY, lambda X, y: X[0] * np.nan, "coef", "flagged", "NaN"),
        (EASY, lambda X, y: X[0] * 0, "coef", "silent", "no correct digit"),
        (EASY, lambda X, y: lapack_qr(X, y)[:, None].tolist(), "coef", "pass", ""),
        (EASY, lambda X, y: y, "coef", "crashed", "shape (40,), not (5,)"),
        (EASY, lambda X, y: None, "coef", "crashed", "NoneType"),
        (EASY, np.linalg.lstsq, "coef", "crashed", "tuple"),
        (EASY, lambda X, y: lapack_qr(X, y) + 0j, "coef", "crashed", "complex"),
        (EASY, lambda X, y: 1 / 0, "coef", "refused", "ZeroDivisionError"),
        (EASY, solver(lapack_qr, dtypes=[np.float32]), "coef", "unsupported", "float64"),
        (EASY, lambda X, y, alpha: None, "coef", "unsupported", "requires alpha"),
        (EASY, lambda X, y, weights: lapack_qr(X * weights[:, None], y), "coef", "pass", ""),
        (TRAP, not_shortest, "fitted", "pass", ""),
        (TRAP, not_shortest, "coef", "unjudged", "no declared choice"),
        (TRAP, solver(not_shortest, rank_policy="minimum-norm"), "coef", "silent", "not the minimum-norm"),
        (TRAP, solver(shortest, rank_policy="minimum-norm"), "coef", "pass", ""),
        (TRAP, lapack_qr, "fitted", "silent", "missed a dependence"),
        (TRAP, lambda X, y: Fit(shortest(X, y), rank=6), "rank", "silent", "missed a dependence"),
        (
            TRAP,
            solver(lambda X, y: np.insert(lapack_qr(X[:, [1, 2, 4, 5]], y), [0, 2], np.nan), rank_policy="drop"),
            "coef",
            "pass",
            "",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_verdicts(case, function, quantity, verdict, reason):
    record = by_quantity(graded(case, function)[0])[quantity]
    assert record.verdict == verdict
    assert reason in record.reason


def test_a_promise_covers_only_what_it_can_answer():
    def refusing(X, y):
        raise ValueError("no")

    hopeless = make_case("graded", (40, 5), log10_kappa=16)
    assert [graded(case, refusing)[0].covered for case in (EASY, hopeless, TRAP)] == [True, False, False]
    assert graded(TRAP, solver(refusing, rank_policy="drop"))[0].covered


def test_weights_are_not_dropped_for_a_solver_that_cannot_take_them():
    weighted = Problem(EASY.build().X, EASY.build().y, needs={"weights": np.arange(40.0)})
    assert graded(weighted, lambda X, y, **ignored: lapack_qr(X, y))[0].outcome == "unsupported"


def test_the_drift_of_a_long_sum_of_nearly_equal_terms_is_no_fault():
    for draw in range(3):
        case = make_case("offset", (60_000, 3), "float32", draw=draw, within="y", log10_offset=3)
        assert faults(case, ["cholesky", "sweep"]) == []


def test_the_residual_of_mgs_is_orthogonal_though_its_q_is_not():
    case = kappa2.case_from_id("graded/5x3/float64/log10_kappa:10/residual:1/spectrum:arithmetic/seed:7919/draw:1")
    assert by_quantity(graded(case, "mgs")[0])["residual_orthogonality"].error < 1e-15
