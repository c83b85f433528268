import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kappa2
from helpers import by_quantity, graded
from kappa2_problems.exact.glm_data import glm_problem
from kappa2_problems.families.cases import make_case
from kappa2_problems.families.glm.regular import MODEL
from kappa2_problems.suite import load_suite

SOUND = ("irls-qr", "irls-cholesky", "irls-sweep", "irls-svd", "irls-limit", "irls-zero-halving", "irls-firth")


def outcomes(case, *solvers):
    return [solve.outcome for solve in graded(case, *solvers)]


@pytest.mark.parametrize("model", MODEL.names)
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_every_sound_variant_fits_every_link(model, dtype):
    solves = graded(make_case("glm-regular", (60, 3), dtype, model=model, extras="both"), *SOUND)
    assert {solve.outcome for solve in solves[:5]} == {"pass"}
    for solve in solves:
        if solve.outcome != "unsupported":
            assert not solve.signal
            assert by_quantity(solve)["coef"].error < (1e-6 if dtype == "float64" else 1e-3)
            assert by_quantity(solve)["se"].error < (1e-6 if dtype == "float64" else 1e-3)


def test_irls_limit_gets_the_quick_suite_right():
    for case in load_suite("quick/glm"):
        (solve,) = graded(case, "irls-limit")
        assert (solve.outcome, solve.covered) == ("pass", True), case.id


@pytest.mark.parametrize("separation", ["overlap", "quasi", "complete"])
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_irls_limit_is_right_at_a_margin_of_1e_6(separation, link):
    for shape in ((12, 2), (80, 6)):
        (solve,) = graded(
            make_case("glm-margin", shape, separation=separation, link=link, log10_margin=-6), "irls-limit"
        )
        assert solve.covered
        assert {record.verdict for record in solve.records if record.quantity not in ("iterations", "se")} == {"pass"}


@settings(max_examples=80, deadline=None, derandomize=True)
@given(st.integers(1, 14), st.integers(1, 5), st.sampled_from(["binomial", "poisson"]), st.integers(0, 2**32))
def test_irls_limit_agrees_with_the_proof_on_small_integer_problems(n, p, family, seed):
    random = np.random.default_rng(seed)
    X = random.integers(-2, 3, (n, p)).astype(float)
    y = random.choice([0, 0, 0.5, 1, 1] if family == "binomial" else [0, 0, 0, 1, 3], n)
    fit, ref = kappa2.get_solver("irls-limit")(X, y, family=family), kappa2.reference(X, y, family=family)
    assert (np.flatnonzero(fit.boundary).tolist(), fit.rank) == (ref.boundary_rows, ref.rank)
    assert fit.deviance == pytest.approx(float(ref.deviance), abs=1e-10)
    if ref.rank == p:
        assert fit.coef == pytest.approx(np.array(ref.coef, dtype=float), abs=1e-8, nan_ok=True)
    assert outcomes(glm_problem(X, y, family), "irls-limit") == ["pass"]


def test_pseudo_aliasing_makes_the_deviance_jump_and_is_told_from_aliasing():
    X, y = np.array([[1.0, 0], [1, 1], [1, 1]]), [0, 10, 20]
    trace = kappa2.get_solver("irls-sweep-plain")(X, y, family="poisson").trace
    drop = next(k for k, step in enumerate(trace) if step["rank"] == 1)
    assert [step["deviance"] for step in trace[drop - 1 : drop + 1]] == pytest.approx([3.398, 33.398], abs=1e-3)
    assert trace[drop - 1]["pivot"] < 1e-13
    fit = kappa2.get_solver("irls-limit")(np.column_stack([X, X[:, 1]]), y, family="poisson")
    assert (fit.rank, fit.separated, sorted(fit.coef)) == (2, True, [-np.inf, 0, np.inf])


@pytest.mark.parametrize(
    ("case", "fails", "how", "cure"),
    [
        (make_case("glm-divergence", (5, 2)), "irls-plain", "flagged", "irls-qr"),
        (make_case("glm-overshoot", (60, 3), log10_distance=3), "irls-plain", "flagged", "irls-qr"),
        (make_case("glm-scale", (24, 3), log10_scale=-12), "irls-plain", "silent", "irls-qr"),
        (make_case("glm-scale", (24, 3), log10_scale=3), "irls-zero", "flagged", "irls-zero-halving"),
        (make_case("glm-zero-level", (24, 3)), "irls-plain", "silent", "irls-limit"),
        (make_case("glm-margin", (24, 3), separation="complete"), "irls-plain", "silent", "irls-firth"),
    ],
    ids=lambda value: getattr(value, "family", value),
)
def test_each_failure_has_its_cure(case, fails, how, cure):
    assert outcomes(case, fails, cure) == [how, "pass"]


def test_divergence_begins_where_observed_information_is_twice_the_expected():
    assert [outcomes(make_case("glm-divergence", (5, 2), height=h), "irls-plain")[0] for h in (3, 6)] == [
        "pass",
        "flagged",
    ]


def test_options_and_bad_input():
    X, y, fit = np.array([[1.0, 0], [1, 0], [1, 1], [1, 1]]), [5, 0, 10, 20], kappa2.get_solver("irls-limit")
    assert fit(X, y, [0, 1, 1, 1], "poisson").boundary.tolist() == [0, 1, 0, 0]
    stopped = fit(X, y, family="poisson", start=[0, 0], max_iterations=2)
    assert (stopped.converged, stopped.iterations) == (False, 2)
    assert fit(np.float32(X), np.float32(y), family="poisson").coef.dtype == np.float32
    with pytest.raises(kappa2.InputError, match="at row 0"):
        fit(X, y)
    with pytest.raises(kappa2.InputError, match="start must have"):
        fit(X, y, family="poisson", start=[0])
    with pytest.raises(kappa2.InputError, match="max_iterations must be"):
        fit(X, y, family="poisson", max_iterations="many")


def test_a_valid_start_is_found_without_an_intercept():
    """The offset puts a mean above 1 at β = 0, and least squares on the link of y does not bring it back."""
    X, y, offset = np.array([[1.0], [10], [10], [10]]), np.full(4, 0.5), np.array([3.0, 0, 0, 0])
    fit = kappa2.get_solver("irls-limit")(X, y, link="log", offset=offset)
    exact = kappa2.reference(X, y, family="binomial", link="log", offset=offset)
    assert fit.converged
    assert fit.coef == pytest.approx([float(exact.coef[0])], rel=1e-8)


def test_no_convergence_is_claimed_where_no_mean_is_valid():
    fit = kappa2.get_solver("irls-limit")([[1.0], [0]], [0, 0], link="log", offset=[0, 1.0])
    assert not fit.converged
