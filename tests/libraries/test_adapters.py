"""On a benign problem each adapter must ask its library our question. The judge plays no part here."""

import warnings

import numpy as np
import pytest
from scipy import stats

import kappa2
from helpers import fraction_fit
from kappa2.registry import adapters
from kappa2.runner.call import call
from kappa2_problems.exact.glm_data import glm_problem
from kappa2_problems.model import Problem

N = 60
RANDOM = np.random.default_rng(7)
SLOPES = RANDOM.uniform(-1, 1, (N, 3))
ONES = np.ones((N, 1))
DESIGNS = {
    "intercept first": np.hstack([ONES, SLOPES]),
    "intercept inside": np.hstack([SLOPES[:, :2], ONES, SLOPES[:, 2:]]),
    "constant of four": np.hstack([SLOPES, 4 * ONES]),
    "no intercept": SLOPES + 1,
    "intercept alone": ONES,
}
X = DESIGNS["intercept first"]
Y = X @ [1, 2, -1, 0.1] + RANDOM.standard_t(3, N)
WEIGHTS = RANDOM.integers(1, 6, N).astype(float)
INVERSE_LINKS = {
    "logit": stats.logistic.cdf,
    "probit": stats.norm.cdf,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
    "log": np.exp,
    "identity": lambda eta: eta,
    "sqrt": np.square,
    "inverse": np.reciprocal,
}


def taking(*models):
    chosen = [each for each in adapters().values() if each.library.name != "R" and set(models) & set(each.models)]
    return pytest.mark.parametrize("solver", chosen, ids=lambda each: each.name)


def quiet_fit(solver, problem):
    if not solver.installed:
        pytest.skip(f"{solver.library.name} is not installed")
    outcome = call(solver, problem)
    assert isinstance(outcome.result, kappa2.Fit), outcome.result
    assert outcome.warning == "" or "link function does not respect the domain" in outcome.warning
    return outcome.result


def floats(values):
    return np.asarray(values, dtype=float)


@taking("gaussian")
@pytest.mark.parametrize("design", DESIGNS)
def test_least_squares(solver, design):
    X = DESIGNS[design]
    for weights in [None, WEIGHTS] if "weights" in solver.keywords else [None]:
        needs = {} if weights is None else {"weights": weights}
        problem = Problem(X, Y, needs=needs)
        fit, expected = quiet_fit(solver, problem), textbook(X, weights)
        expected["predictions"] = problem.new_X @ expected["coef"]
        assert fit.coef == pytest.approx(expected["coef"], rel=1e-5 if solver.name == "sklearn-sparse" else 1e-11)
        for name in fit.fields:
            assert getattr(fit, name) == pytest.approx(expected[name], rel=1e-5, abs=1e-12), name


def textbook(X, weights):
    coef, rss, rank, inverse = map(floats, fraction_fit(X, Y, weights))
    w = np.ones(N) if weights is None else weights
    centered = bool((np.ptp(X, axis=0) == 0).any())
    sst = w @ (Y - centered * np.average(Y, weights=w)) ** 2
    df, df_model, fitted = N - rank, rank - centered, X @ coef
    mse, leverage = rss / df, np.einsum("ij,jk,ik->i", X, inverse, X)
    se = np.sqrt(mse * inverse.diagonal())
    studentized = (Y - fitted) / np.sqrt(mse * (1 - leverage))
    msr = (sst - rss) / max(df_model, 1)
    return {
        "coef": coef,
        "rss": rss,
        "rank": rank,
        "df_resid": df,
        "mse": mse,
        "cov": mse * inverse,
        "se": se,
        "fitted": fitted,
        "residuals": Y - fitted,
        "t": coef / se,
        "p": 2 * stats.t.sf(abs(coef / se), df),
        "sst": sst,
        "ssr": sst - rss,
        "msr": msr,
        "f": msr / mse,
        "f_p": stats.f.sf(msr / mse, df_model, df),
        "r2": 1 - rss / sst,
        "adj_r2": 1 - mse / (sst / (N - centered)),
        "leverage": leverage,
        "studentized": studentized,
        "cooks": studentized**2 * leverage / (1 - leverage) / rank,
    }


def glm_response(family, link, trials, offset):
    random = np.random.default_rng(3)
    level = {"logit": 0, "probit": 0, "cloglog": 0, "log": -1.5 if family == "binomial" else 2}.get(link, 6)
    mean = INVERSE_LINKS[link](X @ [level, 0.3, -0.2, 0.1] + offset)
    if family == "binomial":
        return random.binomial(trials.astype(int), mean) / trials
    return random.poisson(mean).astype(float) if family == "poisson" else random.gamma(20, mean / 20)


@taking("binomial", "poisson", "gamma")
@pytest.mark.parametrize("extras", [False, True], ids=["plain", "weights and offset"])
def test_glm(solver, extras):
    weights = WEIGHTS if extras and "weights" in solver.keywords else None
    offset = SLOPES[::-1, 0] / 5 if extras and "offset" in solver.keywords else None
    for family, links in solver.conventions["links"].items():
        for link in links:
            y = glm_response(family, link, np.ones(N) if weights is None else weights, 0 if offset is None else offset)
            fit = quiet_fit(solver, glm_problem(X, y, family, link, weights, offset))
            truth = kappa2.reference(X, y, weights=weights, family=family, link=link, offset=offset)
            tolerance = 1e-6 if solver.name.endswith("-tight") else 3e-3
            assert fit.coef == pytest.approx(floats(truth.coef), rel=tolerance, abs=tolerance), link
            if fit.deviance is not None:
                assert fit.deviance == pytest.approx(float(truth.deviance), rel=1e-7)
            if fit.se is not None and (link != "probit" or "information" not in solver.conventions):
                factor = (N - 1) / (N - 4) if solver.conventions.get("cov_factor") == "(n-1)/(n-p)" else 1
                assert fit.se == pytest.approx(floats(truth.se) * factor**0.5, rel=tolerance), link
            if fit.t is not None:
                assert fit.t == pytest.approx(fit.coef / fit.se), link
                assert fit.p == pytest.approx(2 * stats.norm.sf(abs(fit.t))), link


@taking("ridge")
def test_ridge_penalty(solver):
    expected = np.linalg.solve(X.T @ X + 9 * np.eye(4), X.T @ Y)
    assert quiet_fit(solver, Problem(X, Y, "ridge", {"penalty": 9.0})).coef == pytest.approx(expected, rel=1e-5)


@taking("lasso")
def test_lasso_penalty(solver):
    coef = quiet_fit(solver, Problem(X, Y, "lasso", {"penalty": 9.0})).coef
    gradient, active = X.T @ (Y - X @ coef), coef != 0
    assert 0 < active.sum() < 4
    assert gradient[active] == pytest.approx(9 * np.sign(coef[active]), rel=1e-3)
    assert (abs(gradient[~active]) <= 9).all()


@taking("constrained")
def test_constraints(solver):
    C, d = np.array([[1.0, 1, 0, 2], [0, 1, -1, 0]]), np.array([1.0, 2])
    expected = np.linalg.solve(np.block([[X.T @ X, C.T], [C, np.zeros((2, 2))]]), np.r_[X.T @ Y, d])[:4]
    assert quiet_fit(solver, Problem(X, Y, "constrained", {"C": C, "d": d})).coef == pytest.approx(expected, rel=1e-10)


@taking("pcr")
def test_principal_components(solver):
    centered = (SLOPES - SLOPES.mean(axis=0)) * [1, 2, 4]
    U, sigma, Vt = np.linalg.svd(centered, full_matrices=False)
    expected = Vt[:2].T @ (U[:, :2].T @ Y / sigma[:2])
    assert quiet_fit(solver, Problem(centered, Y, "pcr", {"components": 2})).coef == pytest.approx(expected, rel=1e-10)


@taking("huber", "huber-scale")
def test_huber_threshold_and_scale(solver):
    for model in solver.models:
        fit = quiet_fit(solver, Problem(X, Y, model, {"threshold": 1.5} | ({"scale": 0.5} if model == "huber" else {})))
        z = (Y - X @ fit.coef) / (0.5 if model == "huber" else fit.scale)
        psi = np.clip(z, -1.5, 1.5)
        assert (psi != z).any()
        assert X.T @ psi / N == pytest.approx(np.zeros(4), abs=1e-4)
        if model == "huber-scale":
            equations = {"mad": np.median(abs(z)) / stats.norm.ppf(0.75), "joint": np.mean(psi**2)}
            assert equations[solver.conventions["scale"]] == pytest.approx(1, rel=1e-4)


def test_every_adapter_has_a_summary_and_a_version():
    for solver in adapters().values():
        assert solver.summary
        assert bool(solver.description()["version"]) == solver.installed


def test_an_unrelated_warning_is_no_signal_and_a_dropped_column_is_one():
    pytest.importorskip("pyfixest")
    pyfixest = kappa2.get_solver("pyfixest")
    with warnings.catch_warnings(action="ignore"):
        assert call(pyfixest, Problem(X, Y)).warning == ""
        assert "multicollinearity" in call(pyfixest, Problem(np.c_[X, X[:, 1]], Y)).warning


def test_glums_remark_on_the_layout_of_x_is_no_signal():
    pytest.importorskip("glum")
    assert call(kappa2.get_solver("glum"), Problem(SLOPES, Y, storage="strided")).warning == ""


@pytest.mark.parametrize("name", ["numpy", "scipy", "scipy-gelss"])
def test_the_rss_is_reported_only_where_lapack_has_one(name):
    solver = kappa2.get_solver(name)
    assert solver(X, Y).rss > 0
    assert solver(np.c_[X, np.zeros(N)], Y).rss is None
    assert solver(X[:4], Y[:4]).rss is None
