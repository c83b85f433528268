"""Solvers with one planted fault each, and sound ones with unusual habits."""

import warnings

import numpy as np
import pytest
from scipy import stats

import kappa2
from helpers import by_quantity, case_of, graded, kappa2_command, query
from kappa2 import Fit
from kappa2.runner.grade import grade
from kappa2_problems.exact.glm_data import LINKS, glm_problem
from kappa2_problems.families.cases import make_case

BENIGN = make_case("glm-regular", (40, 3))
ZERO_CELL = make_case("glm-zero-level", (32, 4))
LIMIT, PLAIN = kappa2.get_solver("irls-limit"), kappa2.get_solver("irls-plain")


def altered(base, change, **declared):
    """`change` takes the base solver's fit and returns fields to replace."""

    def fit(X, y, family, weights=None, link=None, offset=None):
        found = base(X, y, weights, family, link, offset)
        return Fit(**{"coef": found.coef, "converged": found.converged} | change(found))

    return kappa2.solver(fit, models=tuple(LINKS), **declared)


def warning(text):
    return lambda fit: warnings.warn(text, stacklevel=1) or {}


def verdicts(case, solver):
    (solve,) = graded(case, solver)
    return solve, {name: record.verdict for name, record in by_quantity(solve).items()}


def test_a_missed_estimate_is_silent_though_the_rest_is_right():
    solve, found = verdicts(ZERO_CELL, PLAIN)
    assert (found["coef"], found["existence"]) == ("silent", "silent")
    assert solve.records[0].reason == "no finite estimate exists"
    assert {found[name] for name in ("coef_finite", "excess_deviance", "deviance", "se")} == {"pass"}


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        (warning("Perfect separation detected"), "pass"),
        (lambda fit: {"separated": True}, "pass"),
        (lambda fit: {"coef": [*fit.coef[:3], np.nan]}, "pass"),
        (lambda fit: {"coef": [*fit.coef[:3], -np.inf]}, "pass"),
        (lambda fit: {"coef": [*fit.coef[:3], 0], "rank": 3}, "pass"),
        (lambda fit: {"coef": [*fit.coef[:3], 0]}, "silent"),
        (lambda fit: {"coef": [*fit.coef[:3], np.inf]}, "flagged"),
        (lambda fit: {"coef": [*(1.1 * fit.coef[:3]), -np.inf]}, "flagged"),
        (lambda fit: {"coef": np.full(4, np.nan)}, "flagged"),
        (lambda fit: {"boundary": np.arange(32) >= 27}, "silent"),
        (warning("fitted rates numerically 0 occurred"), "flagged"),
        (lambda fit: {"converged": False}, "flagged"),
    ],
)
def test_ways_to_report_an_infinite_estimate(change, outcome):
    solve, _ = verdicts(ZERO_CELL, altered(PLAIN, change, rank_policy="drop"))
    assert (solve.outcome, solve.covered) == (outcome, False)


def test_a_false_alarm_fails_and_a_caution_does_not():
    for change in (warning("The data is separated"), lambda fit: {"separated": True}):
        solve, found = verdicts(BENIGN, altered(LIMIT, change))
        assert (found["coef"], found["existence"], solve.covered) == ("pass", "flagged", True)
        assert "claimed separation" in by_quantity(solve)["existence"].reason
    assert verdicts(BENIGN, altered(LIMIT, warning("fitted probabilities numerically 0 or 1")))[0].outcome == "pass"


@pytest.mark.parametrize(("log10_margin", "outcome"), [(-6, "flagged"), (-10, "unjudged")])
def test_a_claim_of_separation_is_accepted_only_within_a_thin_margin(log10_margin, outcome):
    case = make_case("glm-margin", (24, 3), log10_margin=log10_margin)
    claims = altered(PLAIN, lambda fit: {"coef": np.sign(fit.coef) * np.inf})
    assert [solve.outcome for solve in graded(case, claims)] == [outcome]
    assert 0.1 < grade(case, [claims]).facts.notes["margin"] / 10**log10_margin < 10


@pytest.mark.parametrize(("log10_margin", "verdict"), [(-6, "silent"), (-10, "unjudged")])
def test_a_fit_of_small_excess_is_accepted_only_within_a_thin_margin(log10_margin, verdict):
    case = make_case("glm-margin", (24, 2), log10_margin=log10_margin, separation="complete")
    plane = np.array([-case.build().X[:2, 1].mean(), 1])
    assert (
        verdicts(case, altered(PLAIN, lambda fit: {"coef": plane * 2.0**40, "converged": True}))[1]["coef"] == verdict
    )


@pytest.mark.parametrize(("log10_margin", "outcome"), [(-15, "unjudged"), (-12, "silent")])
@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_the_fit_of_overlapping_data_is_accepted_where_rounding_hides_the_separation(link, log10_margin, outcome):
    case = make_case("glm-margin", (24, 3), log10_margin=log10_margin, separation="complete", link=link)
    problem = case.build()
    X = problem.X.copy()
    X[:4] = X[[2, 3, 0, 1]]  # each pair of anchors changes sides
    assert np.abs(X - problem.X).max() < 3 * 10.0**log10_margin
    nearby = np.array(kappa2.reference(X, problem.y, family="binomial", link=link).coef, dtype=float)
    assert verdicts(case, altered(PLAIN, lambda fit: {"coef": nearby, "converged": True}))[0].outcome == outcome
    assert verdicts(case, altered(PLAIN, lambda fit: {"coef": nearby / 10, "converged": True}))[0].outcome == "silent"


def test_stopping_early_is_judged_by_the_tolerance_and_the_flag():
    def early(fit):
        return {"coef": fit.coef * 1.01}

    solve, found = verdicts(BENIGN, altered(LIMIT, early))
    assert {found[name] for name in ("coef", "excess_deviance", "converged")} == {"silent"}
    assert solve.records[0].reason == "claimed convergence far from the optimum"
    assert verdicts(BENIGN, altered(LIMIT, early, promise=1e-4))[0].outcome == "pass"
    solve, found = verdicts(BENIGN, altered(LIMIT, lambda fit: early(fit) | {"converged": False}))
    assert (solve.outcome, solve.covered, found["converged"]) == ("flagged", True, "pass")


def test_the_errors_are_what_they_say():
    X, y = np.ones((2, 1)), np.array([1.0, 3])
    solve, _ = verdicts(glm_problem(X, y, "poisson"), altered(LIMIT, lambda fit: {"coef": [np.log(2.5)], "se": [0.6]}))
    records, deviance = by_quantity(solve), 2 * (np.log(1 / 2) + 3 * np.log(3 / 2))
    assert records["excess_deviance"].error == pytest.approx(2 * (1 - 4 * np.log(1.25)) / (deviance + 4))
    assert records["coef"].error == pytest.approx(np.log(1.25))
    assert records["se"].error == pytest.approx(0.2)


@pytest.mark.parametrize("name", ["se", "deviance"])
def test_a_wrong_statistic_is_caught_beside_right_coefficients(name):
    _, found = verdicts(BENIGN, altered(LIMIT, lambda fit: {name: getattr(fit, name) * 1.02}))
    assert (found["coef"], found[name]) == ("pass", "silent")


def test_conventions_of_standard_errors():
    def inflated(fit):
        return {"se": fit.se * np.sqrt(39 / 37)}

    assert verdicts(BENIGN, altered(LIMIT, inflated))[1]["se"] == "silent"
    assert verdicts(BENIGN, altered(LIMIT, inflated, conventions={"cov_factor": "(n-1)/(n-p)"}))[1]["se"] == "pass"
    all_rows = {"cov_factor": "(n-1)/(n-p)", "observations": "all-rows"}
    counts_all = altered(PLAIN, lambda fit: {"se": fit.se * np.sqrt(31 / 28)}, conventions=all_rows)
    assert verdicts(ZERO_CELL, counts_all)[1]["se"] == "pass"
    problem = make_case("glm-divergence", (5, 2)).build()

    def observed(fit):
        X, y = problem.X, problem.y
        return {"se": np.sqrt(np.linalg.inv(X.T * (y / (X @ fit.coef) ** 2) @ X).diagonal())}

    assert verdicts(problem, altered(LIMIT, observed))[1]["se"] == "silent"
    assert verdicts(problem, altered(LIMIT, observed, conventions={"information": "observed"}))[1]["se"] == "pass"


def textbook(problem, factor=1, tail=None):
    """A change that adds the statistics of a logit, Poisson-log or Gamma-log fit, by the printed formulas."""
    X, y, (n, p) = problem.X, problem.y, problem.X.shape

    def change(fit):
        mean, gamma = np.exp(X @ fit.coef), problem.model == "gamma"
        W = {"binomial": mean / (1 + mean) ** 2, "poisson": mean, "gamma": np.ones(n)}[problem.model]
        cov = np.linalg.inv(X.T * W @ X) * factor * (((y / mean - 1) ** 2).sum() / (n - p) if gamma else 1)
        t = fit.coef / np.sqrt(cov.diagonal())
        usual = (stats.t(n - p) if gamma else stats.norm).sf
        return {"cov": cov, "se": np.sqrt(cov.diagonal()), "t": t, "p": 2 * (tail or usual)(abs(t))}

    return change


def reasons(problem, change, **conventions):
    solve, _ = verdicts(problem, altered(LIMIT, change, conventions={"tolerance": 1e-12} | conventions))
    return {name: by_quantity(solve)[name][4:6] for name in ("se", "cov", "t", "p")}


@pytest.mark.parametrize("model", ["binomial-logit", "poisson-log", "gamma-log"])
@pytest.mark.parametrize("name", ["se", "cov", "t", "p"])
def test_each_statistic_of_the_coefficients_is_judged(model, name):
    problem = make_case("glm-regular", (40, 3), model=model).build()
    right = textbook(problem)
    found = reasons(problem, lambda fit: right(fit) | {name: right(fit)[name] * 1.002})
    assert [each for each, (verdict, _) in found.items() if verdict != "pass"] == [name]
    assert found[name][0] == "silent"


def test_a_covariance_is_judged_off_its_diagonal():
    right = textbook(problem := BENIGN.build())
    assert reasons(problem, lambda fit: right(fit) | {"cov": np.diag(right(fit)["se"] ** 2)})["cov"][0] == "silent"


def test_a_reason_names_the_convention_that_a_verdict_turns_on():
    problem, undeclared = BENIGN.build(), "follows a convention that it does not declare: "
    inflated, student = textbook(problem, factor=39 / 37), textbook(problem, tail=stats.t(37).sf)
    assert set(reasons(problem, inflated).values()) == {("silent", undeclared + "cov_factor='(n-1)/(n-p)'")}
    declared = reasons(problem, inflated, cov_factor="(n-1)/(n-p)")
    assert set(declared.values()) == {("pass", "its variances carry the declared factor (n-1)/(n-p)")}
    assert reasons(problem, student)["p"] == ("silent", undeclared + "p_values='t'")
    assert reasons(problem, student, p_values="t")["p"] == ("pass", "")


def test_a_small_p_is_judged_beside_one_that_the_tolerance_leaves_open():
    x = np.repeat([0.0, 1], 10)
    problem = glm_problem(np.column_stack([x**0, x]), 1000 + 130 * x, "poisson")  # z is 691 and 8.9
    assert reasons(problem, textbook(problem))["p"] == ("pass", "")
    by_cdf = textbook(problem, tail=lambda t: 1 - stats.norm.cdf(t))
    assert reasons(problem, by_cdf)["p"] == ("silent", "loses the far tail, as 1 − cdf does")


def test_under_separation_the_statistics_of_the_finite_coefficients_are_judged():
    solver = altered(PLAIN, textbook(ZERO_CELL.build()))
    assert {verdicts(ZERO_CELL, solver)[1][name] for name in ("se", "cov", "t", "p")} == {"pass"}


def test_any_solution_serves_for_aliased_columns():
    case = make_case("glm-aliased", (40, 4))
    for change, outcome in (
        (lambda fit: {"coef": fit.coef + np.array([0, 7, 0, -7])}, "pass"),
        (lambda fit: {"coef": np.where(fit.coef == 0, np.nan, fit.coef)}, "pass"),
        (lambda fit: {"coef": fit.coef + np.array([0, 7, 0, -6.9])}, "silent"),
    ):
        assert verdicts(case, altered(LIMIT, change))[0].outcome == outcome


def test_firth_may_find_another_local_maximum():
    x = np.array([-20.0, -5, -2, -1, 1, 2])
    problem, firth = glm_problem(np.column_stack([x**0, x]), 1.0 * (x > 0), "binomial"), kappa2.get_solver("irls-firth")
    lower = firth(problem.X, problem.y, start=[0, 0.05]).coef
    assert lower[1] == pytest.approx(0.100, abs=1e-3)
    solve, _ = verdicts(problem, altered(firth, lambda fit: {"coef": lower}, conventions={"estimate": "firth"}))
    assert (solve.outcome, solve.records[0].reason) == ("pass", "another local maximum")
    solve, _ = verdicts(problem, altered(firth, lambda fit: {"coef": 2 * lower}, conventions={"estimate": "firth"}))
    assert solve.outcome == "silent"


def test_a_maximum_on_the_edge_is_not_judged():
    problem = glm_problem(np.array([[1.0, 0], [1, 1], [1, 2]]), np.array([0.0, 1, 9]), "poisson", "identity")
    solve, _ = verdicts(problem, altered(PLAIN, lambda fit: {"coef": [1, 1], "converged": True}))
    assert (solve.outcome, solve.covered) == ("unjudged", False)
    assert "edge of the parameter space" in solve.records[0].reason


def test_a_plain_function_meets_only_its_default_link():
    fit = kappa2.solver(lambda X, y: LIMIT(X, y).coef, models="binomial")
    cases = BENIGN, make_case("glm-regular", (40, 3), model="binomial-probit"), ZERO_CELL
    assert [verdicts(case, fit)[0].outcome for case in cases] == ["pass", "unsupported", "unsupported"]


@pytest.mark.parametrize("case", [ZERO_CELL, make_case("glm-regular", (16, 3), model="gamma-inverse"), BENIGN])
def test_the_mpmath_route_gives_the_same_records(case):
    case, solvers = case_of(case.build()), [LIMIT, PLAIN, kappa2.get_solver("irls-firth")]
    for proven, plain in zip(*(grade(case, solvers, route).solves for route in ("proven", "mpmath")), strict=True):
        assert [r.verdict for r in proven.records] == [r.verdict for r in plain.records]
        assert [r.error for r in proven.records] == pytest.approx([r.error for r in plain.records], abs=1e-28)


def test_a_run_shows_where_plain_irls_fails_and_what_cures_it(tmp_path):
    solvers = [f"--solver=irls-{name}" for name in ("plain", "sweep-plain", "qr", "limit")]
    done = kappa2_command("run", "--suite=quick/glm", *solvers, "--out=run", "--jobs=1", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Where plain IRLS fails" in done.stdout
    rows = [line for line in (tmp_path / "run/report.md").read_text().splitlines() if line.startswith("| ")]
    cures = {cells[1].strip(): cells[2:4] for row in rows if len(cells := row.replace("\\", "").split("|")) == 5}
    assert [cell.split()[0] for cell in cures["zero cells"]] == ["missed", "irls-limit"]
    assert "irls-qr" in cures["divergence"][1]
    page = (tmp_path / "run/report.html").read_text()
    for title in ("GLM solvers by pathology", "GLM digits against κ", "against the margin", "smallest pivot"):
        assert title in page
    assert query(tmp_path / "run", "SELECT DISTINCT outcome FROM solves WHERE solver = 'irls-limit'") == [("pass",)]
