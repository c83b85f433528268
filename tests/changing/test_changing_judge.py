from dataclasses import replace

import numpy as np
import pytest

import kappa2
from helpers import by_quantity, graded, kappa2_command
from kappa2.registry import built_in_solvers
from kappa2.runner.grade import grade
from kappa2_problems.families.cases import make_case
from kappa2_problems.suite import load_suite

CASES = list(load_suite("quick/changing"))
STABLE = {
    "updating": "update-block",
    "stepwise": "stepwise-qr",
    "constrained": "null-space",
    "ridge": "ridge-qr",
    "lasso": "lasso-qr",
    "pcr": "pcr-svd",
    "huber": "irls-huber",
    "huber-scale": "irls-huber",
}


def altered(name, change=lambda fit: {}, **declared):
    """A built-in solver with some of its fields changed afterwards."""
    inner = kappa2.get_solver(name)

    def fit(X, y, **needs):
        result = inner(X, y, **needs)
        return kappa2.Fit(**{"coef": result.coef, **result.fields, **change(result)})

    fit.__wrapped__ = inner.function
    return replace(inner, function=fit, **declared)


def verdicts(case, solver):
    return {name: record.verdict for name, record in by_quantity(graded(case, solver)[0]).items()}


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_the_algorithms_keep_their_promises(dtype):
    solvers = [each for each in built_in_solvers().values() if set(each.models) <= set(STABLE)]
    passed = set()
    for case in load_suite("quick/changing", dtype=dtype):
        for solve in grade(case, solvers).solves:
            # Deleting a dominant row from an inverse is worse than the normal equations, and must be signalled.
            if solve.covered and (solve.solver, case.family) != ("update-rls", "deletion"):
                assert solve.outcome in ("pass", "unjudged"), (case.id, solve)
            assert solve.outcome != "silent", (case.id, solve)
            passed |= {solve.solver} if solve.outcome == "pass" else set()
    assert passed == {each.name for each in solvers}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)
def test_the_bound_is_attained_and_a_larger_error_is_caught_by_either_reference(case):
    name = STABLE[case.build().model]
    solvers = [kappa2.get_solver(name), altered(name, lambda fit: {"coef": fit.coef * (1 + 1e-5)})]
    for route in ("proven", "mpmath"):
        good, bad = (solve.records[0] for solve in grade(case, solvers, route).solves)
        assert (good.verdict, bad.verdict) == ("pass", "silent")
        assert good.error < 10 * good.bound
        assert bad.error == pytest.approx(1e-5, rel=1e-3)


@pytest.mark.parametrize(
    ("family", "parameters"),
    [
        ("constrained", {"log10_kappa_c": 6}),
        ("constrained", {"log10_kappa_c": 4, "conflict": 1}),
        ("pcr", {"log10_gap": 6, "residual": 1}),
        ("lasso", {"log10_kappa": 4, "log10_penalty": -12, "residual": 1}),
        ("huber", {"log10_kappa": 4}),
    ],
)
def test_the_bound_is_what_perturbing_the_data_does(family, parameters):
    case, random = make_case(family, (48, 6), **parameters), np.random.default_rng(0)
    problem, size = case.build(), 1e-13
    fit = kappa2.get_solver(STABLE[family])

    def shaken(a):
        return a * (1 + size * random.standard_normal(a.shape)) if isinstance(a, np.ndarray) else a

    def perturbed(_):
        needs = {name: shaken(value) for name, value in problem.needs.items()}
        return {"coef": fit(shaken(problem.X), shaken(problem.y), **needs).coef}

    records = [solve.records[0] for solve in graded(case, *[altered(fit.name, perturbed)] * 8)]
    assert 0.003 < max(record.error / record.bound for record in records) * 2**-53 / size < 3


@pytest.mark.parametrize(
    ("name", "family", "parameters"),
    [
        ("kkt", "constrained", {"log10_kappa": 9}),
        ("ridge-cholesky", "ridge", {"log10_penalty": -12}),
        ("pcr-eigen", "pcr", {"log10_kappa": 5}),
        ("update-givens", "deletion", {"log10_leverage": 10}),
        ("update-rls", "columns", {"log10_kappa": 5}),
        ("stepwise-sweep", "stepwise", {"log10_kappa": 5, "direction": "backward"}),
    ],
)
def test_an_unstable_method_keeps_only_the_weaker_promise(name, family, parameters):
    case = make_case(family, (40, 6), **parameters)
    assert verdicts(case, name)["coef"] == "pass"
    assert verdicts(case, altered(name, promise="columnwise"))["coef"] == "silent"


def test_a_wrong_checkpoint_in_the_middle_is_found():
    def spoil(fit):
        return {"coef": fit.coef * (1 + 1e-9 * (np.arange(len(fit.coef)) == 2))[:, None]}

    record = graded(make_case("stream", (40, 3)), altered("update-block", spoil))[0].records[0]
    assert record.verdict == "silent"
    assert [error > 1e-12 for error in record.detail["errors"]] == [False, False, True] + [False] * 4
    wrong = altered("update-block", lambda fit: {"checkpoint_rss": fit.checkpoint_rss * (1 + 1e-9)})
    assert verdicts(make_case("stream", (40, 3), residual=1), wrong) == {"coef": "pass", "rss": "silent"}


def test_refactoring_clears_what_a_burst_leaves_behind():
    case = make_case("window", (140, 3), log10_burst=4)
    plain, refactored = (s.records[0].detail["errors"][-1] for s in graded(case, "update-givens", "update-refactored"))
    assert refactored < 1e-14 < 1e-11 < plain


def test_a_tie_may_go_either_way_but_a_worse_column_may_not():
    def swapping(order):
        order = np.array(order)
        return altered("stepwise-qr", lambda fit: {"coef": fit.coef[order], "chosen": order[fit.chosen]})

    case = make_case("stepwise", (17, 4), residual=0.1, ties="exact")
    assert verdicts(case, swapping([1, 0, 2, 3])) == dict.fromkeys(["coef", "chosen", "rss_changes"], "pass")
    assert verdicts(case, swapping([0, 1, 3, 2]))["chosen"] == "silent"
    assert verdicts(case, altered("stepwise-qr", lambda fit: {"chosen": [2, 2, 2]}))["chosen"] == "silent"
    off = altered("stepwise-qr", lambda fit: {"rss_changes": np.array(fit.rss_changes) * (1 + 1e-9)})
    assert verdicts(case, off) == {"coef": "pass", "chosen": "pass", "rss_changes": "silent"}


def test_a_broken_constraint_shows_even_where_the_coefficients_are_ill_determined():
    case = make_case("constrained", (20, 6), log10_kappa_c=9)
    found = verdicts(case, altered("null-space", lambda fit: {"coef": fit.coef + 1e-9}))
    assert found == {"coef": "pass", "constraints": "silent"}


def test_the_scale_is_judged_by_the_estimate_that_is_declared():
    case = make_case("huber", (40, 3), scale="estimated")
    found = [verdicts(case, altered("irls-huber", conventions={"scale": name})) for name in ("mad", "joint", None)]
    assert found == [{"coef": "pass", "scale": verdict} for verdict in ("pass", "silent", "unjudged")]
    assert verdicts(case, altered("irls-huber", lambda fit: {"scale": np.nan}))["coef"] == "silent"


def test_statsmodels_solves_the_equation_of_proposal_2():
    sm = pytest.importorskip("statsmodels.api")

    @kappa2.solver(models="huber-scale", promise=1e-9, conventions={"scale": "proposal-2"})
    def fit(X, y, threshold):
        estimate = sm.robust.scale.HuberScale(d=threshold, tol=1e-13, maxiter=500)
        result = sm.RLM(y, X, sm.robust.norms.HuberT(threshold)).fit(500, 1e-13, estimate, conv="coefs")
        return kappa2.Fit(result.params, scale=result.scale)

    assert verdicts(make_case("huber", (40, 3), scale="estimated"), fit) == {"coef": "pass", "scale": "pass"}


@pytest.mark.parametrize("family", ["lasso", "huber"])
def test_a_tolerance_on_the_objective_allows_its_root_in_the_coefficients(family):
    def off_by(error, stops_on):
        declared = {"promise": 1e-12, "conventions": {"stops_on": stops_on}}
        solver = altered(STABLE[family], lambda fit: {"coef": fit.coef * (1 + error)}, **declared)
        return verdicts(make_case(family, (40, 3)), solver)

    assert off_by(1e-7, "objective") == {"coef": "pass", "objective": "pass"}
    assert off_by(1e-3, "objective") == {"coef": "silent", "objective": "silent"}
    assert off_by(1e-7, "coefficients") == {"coef": "silent"}


@pytest.mark.parametrize(
    ("suite", "stable", "unstable"),
    [
        ("updating", ["update-block", "stepwise-qr"], ["update-gram", "stepwise-sweep"]),
        ("constrained", ["null-space", "gglse", "weighting"], ["kkt"]),
        ("penalised", ["ridge-qr", "pcr-svd", "lasso-qr", "irls-huber"], ["ridge-cholesky", "pcr-eigen"]),
    ],
)
def test_each_suites_report_tells_stable_from_unstable(suite, stable, unstable, tmp_path):
    solvers = [part for name in stable + unstable for part in ("--solver", name)]
    done = kappa2_command(
        "run", "--suite", suite, "--replicates", 1, "--shape", "60x6", *solvers, "--out", "out", cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    rows = [line.strip("| ").split(" | ") for line in (tmp_path / "out/report.md").read_text().splitlines()]
    readings = {row[0]: row[-1].split()[0] for row in rows if row[-1].startswith(("stable", "unstable"))}
    assert readings == dict.fromkeys(stable, "stable") | dict.fromkeys(unstable, "unstable")
    assert "Lines are medians; no answer counts as no digit" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize("y", [[0, 0, 0, 0, 0], [2, 2, 2, 2, 2], [2, 2, 2, 2, 50]])
def test_huber_ends_when_most_rows_are_fitted_exactly(y):
    fit = kappa2.get_solver("irls-huber")(np.ones((5, 1)), y)
    assert (fit.converged, fit.coef[0]) == (True, pytest.approx(y[0], rel=1e-14))
    assert fit.scale < 1e-14
