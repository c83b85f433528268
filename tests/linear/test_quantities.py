"""Every quantity has a verdict that sound solvers pass and that a small fault fails."""

import warnings

import numpy as np
import pytest
from scipy import linalg, stats

import kappa2
from helpers import by_quantity, graded
from kappa2 import Fit, solver
from kappa2.fields.linear import FIELDS
from kappa2_problems.families.cases import make_case
from kappa2_problems.model import Problem
from kappa2_problems.suite import load_suite

HOUSEHOLDER = kappa2.get_solver("householder")
BENIGN = make_case("near-perfect", (30, 4))
RECORDS = {"Q": "orthogonality", "R": "factorisation"}
JUDGED = [field.name for field in FIELDS if field.name not in ("converged", "iterations", "rank")]


@solver(rank_policy="full-rank")
def textbook(X, y, weights=None):
    """Shares no code with the built-in algorithms, and takes the other stable route wherever there are two."""
    w = np.ones_like(y) if weights is None else weights.astype(y.dtype)
    X, y, w, counted = X[w > 0], y[w > 0], w[w > 0], w > 0
    intercept, root = bool((X[0] == X).all(axis=0).any()), np.sqrt(w)
    (n, p), (Q, R) = X.shape, linalg.qr(X * root[:, None], mode="economic")
    coef = linalg.solve_triangular(R, Q.T @ (y * root))
    with np.errstate(all="ignore"):
        fitted, df, S = X @ coef, y.dtype.type(n - p), linalg.solve_triangular(R, np.eye(p, dtype=y.dtype))
        r, h = root * (y - fitted), (Q**2).sum(axis=1)
        rss, ssr = r @ r, w @ (fitted - intercept * np.average(fitted, weights=w)) ** 2
        se, f = linalg.norm(S, axis=1, check_finite=False) * np.sqrt(rss / df), ssr / (p - intercept) / (rss / df)
        deleted = np.sqrt((rss - r**2 / (1 - h)) / (df - 1))
        rows = {
            "leverage": h,
            "cooks": r**2 * h / (p * rss / df * (1 - h) ** 2),
            "dffits": r * np.sqrt(h) / (deleted * (1 - h)),
        }
        fields = {"rss": rss, "ssr": ssr, "sst": ssr + rss, "r2": ssr / (ssr + rss), "f": f, "se": se}
        fields |= {"p": 2 * stats.t.sf(abs(coef / se), n - p), "f_p": stats.f.sf(f, p - intercept, n - p)}
        fields["sequential_ss"] = -np.diff(np.append(np.cumsum((Q.T @ (y * root))[::-1] ** 2)[::-1], 0) + rss)
    return Fit(coef, **fields, **(rows if counted.all() else {}))


@pytest.mark.parametrize(("shape", "dtype"), [(None, None), ("9x3", "float32")])
def test_sound_solvers_pass_the_field_families(shape, dtype):
    sound = ["householder", "givens", "mgs", "householder-sorted", "svd", "sweep", "lsmr", "sketch-refined", textbook]
    failures = [
        (case.id, solve.solver, record)
        for case in load_suite("quick/field", shape, dtype, replicates=1, seed=7)
        for solve in graded(case, *sound)
        for record in solve.records
        if record.verdict in ("silent", "crashed") or (solve.covered and record.verdict in ("flagged", "refused"))
    ]
    assert failures == []


def test_householder_passes_on_every_quantity():
    records = by_quantity(graded(BENIGN, "householder")[0])
    assert records.keys() >= {RECORDS.get(name, name) for name in JUDGED} | {"residual_orthogonality"}
    assert {record.verdict for record in records.values()} == {"pass"}


@pytest.mark.parametrize("name", JUDGED)
@pytest.mark.parametrize("fault", [1e-9, np.nan])
def test_a_fault_in_the_ninth_digit_fails_its_quantity(name, fault):
    def faulty(X, y, new_X):
        fit = HOUSEHOLDER(X, y, new_X=new_X).evaluated()
        value = fit.fields[name] + fault * 1e9 if name.startswith("df") else fit.fields[name] * (1 + fault)
        return Fit(fit.coef, **fit.fields | {name: value})

    records = by_quantity(graded(BENIGN, faulty)[0])
    assert (records[RECORDS.get(name, name)].verdict, records["coef"].verdict) == ("silent", "pass")


@pytest.mark.parametrize("name", ["se", "cov", "t", "p", "vif", "sst", "f", "r2", "leverage", "cooks", "dffits"])
def test_a_bound_covers_what_rounding_the_data_really_does(name):
    """The error of the exact answer to data perturbed by u: below the bound, and not absurdly far below."""
    problem, rng = make_case("offset", (25, 3), log10_offset=5).build(), np.random.default_rng(0)

    def perturbed(X, y):
        X = X.copy()
        X[:, 1:] = np.nextafter(X[:, 1:], rng.choice([-np.inf, np.inf], (25, 2)))
        exact = kappa2.reference(X, np.nextafter(y, rng.choice([-np.inf, np.inf], 25)))
        return Fit(np.array(exact.coef, float), **{name: np.array(getattr(exact, name), float)})

    records = [by_quantity(solve)[name] for solve in graded(problem, *[perturbed] * 6)]
    share = max(record.error / record.bound for record in records)
    assert share < 2
    assert share > 1e-3 or name == "sst"  # whose bound leaves room for SSR + RSS


@pytest.mark.parametrize(
    ("recipe", "case", "quantity", "reason"),
    [
        ("rss-by-subtraction", make_case("near-perfect", (20, 3), log10_signal=6), "rss", "cancels"),
        ("rss-by-subtraction", make_case("near-perfect", (20, 3), log10_signal=6), "f", "cancels"),
        ("cov-by-inverse", make_case("graded", (40, 5), log10_kappa=7, residual=1), "se", "loses κ²"),
        ("p-by-cdf", make_case("tail", (60, 3), log10_tail=20), "p", "1 − cdf"),
        ("p-by-cdf", make_case("tail", (60, 3), log10_tail=280), "f_p", "1 − cdf"),
        ("one-pass-centering", make_case("offset", (30, 3), log10_offset=6), "coef", "loses κ²"),
        ("one-pass-centering", make_case("offset", (30, 3), log10_offset=6, within="y"), "sst", "cancels"),
        ("sketch", make_case("graded", (100, 10), log10_kappa=10, residual=1e-6), "backward", ""),
    ],
)
def test_a_recipe_fails_where_householder_passes(recipe, case, quantity, reason):
    held_to_columnwise = solver(kappa2.get_solver(recipe), promise="columnwise")
    found, sound = (by_quantity(solve)[quantity] for solve in graded(case, held_to_columnwise, "householder"))
    assert (found.verdict, sound.verdict) == ("silent", "pass")
    assert reason in found.reason
    assert graded(BENIGN, recipe)[0].outcome == "pass"


def with_se_factor(factor):
    def fit(X, y, weights=None):
        found = HOUSEHOLDER(X, y, weights)
        return Fit(found.coef, se=found.se * np.sqrt(factor(found.df_resid, weights)))

    return fit


def centered_r2(X, y):
    fit = HOUSEHOLDER(X, y)
    return Fit(fit.coef, r2=1 - fit.rss / (y.var() * len(y)))


def normal_p(X, y):
    fit = HOUSEHOLDER(X, y)
    return Fit(fit.coef, p=2 * stats.norm.sf(abs(fit.t)))


@pytest.mark.parametrize(
    ("family", "function", "name", "choice"),
    [
        ("zero-weights", with_se_factor(lambda df, w: df / 27), "observations", "all-rows"),
        ("integer-weights", with_se_factor(lambda df, w: df / (w.sum() - 3)), "observations", "weight-sum"),
        ("leverage", with_se_factor(lambda df, w: 29 / 27), "cov_factor", "(n-1)/(n-p)"),
        ("leverage", normal_p, "p_values", "normal"),
        ("tail", centered_r2, "total", "centered"),
    ],
)
def test_a_convention_passes_once_it_is_declared(family, function, name, choice):
    plain, declared = graded(make_case(family, (30, 3)), function, solver(function, conventions={name: choice}))
    assert (plain.outcome, declared.outcome) == ("silent", "pass")
    assert any(f"{name}={choice!r}" in record.reason for record in plain.records)


def test_a_solver_that_detects_the_intercept_may_take_either_total():
    detecting = (solver(each, conventions={"total": "detected"}) for each in (centered_r2, HOUSEHOLDER))
    assert [solve.outcome for solve in graded(make_case("tail", (30, 3)), *detecting)] == ["pass", "pass"]


def test_contrasts_and_the_statistics_of_kept_columns_are_judged_at_short_rank():
    def biased(X, y):
        return kappa2.get_solver("svd")(X, y).coef + 1e-8 * np.eye(6)[1]

    *sound, wrong = map(by_quantity, graded(make_case("dummy-trap", (40, 6)), "linpack", "pivoted", "sweep", biased))
    assert {records[name].verdict for records in sound for name in ("contrasts", "se", "f", "cooks")} == {"pass"}
    assert wrong["contrasts"].verdict == "silent"


def test_gram_schmidt_is_held_to_the_orthogonality_that_it_declares():
    boastful = solver(kappa2.get_solver("mgs"), conventions={})
    solves = graded(make_case("graded", (40, 5), log10_kappa=8), "mgs", boastful)
    assert [by_quantity(solve)["orthogonality"].verdict for solve in solves] == ["pass", "silent"]


def test_a_warning_from_reading_a_field_is_no_signal_for_the_coefficients():
    def wrong():
        warnings.warn("careful", stacklevel=1)
        return 7.0

    records = by_quantity(graded(BENIGN, lambda X, y: Fit(X[0], sigma=wrong))[0])
    assert (records["coef"].verdict, records["sigma"].verdict) == ("silent", "flagged")


def squaring_norms(X, y):
    norms = np.sqrt((X * X).sum(axis=0))
    return HOUSEHOLDER(X / norms, y).coef / norms


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("reach", [-0.7, 0.7])
def test_near_the_end_of_the_range_only_what_must_overflow_is_excused(dtype, reach):
    sound, normal, naive = graded(make_case("magnitude", (30, 3), dtype, reach=reach), "mgs", "sweep", squaring_norms)
    assert (sound.outcome, by_quantity(sound)["rss"].verdict) == ("pass", "unjudged")
    assert (normal.covered, naive.covered) == (False, True)
    assert naive.outcome != "pass"
    assert not graded(make_case("magnitude", (30, 3), dtype, reach=np.sign(reach)), "mgs")[0].covered


@pytest.mark.parametrize("log10_ratio", [36, 60])
@pytest.mark.filterwarnings("ignore")
def test_the_rowwise_promise_is_judged_where_the_columns_look_dependent(log10_ratio):
    boastful = solver(HOUSEHOLDER, promise="rowwise")
    case = make_case("stiff", (30, 4), log10_ratio=log10_ratio)
    careful, plain, boasted = (
        solve.records[0] for solve in graded(case, "householder-sorted", "householder", boastful)
    )
    assert (careful.verdict, plain.verdict) == ("pass", "unjudged")
    assert careful.allowed < 1e-10
    assert boasted.verdict in ("silent", "flagged")

    # Two equal heavy rows differ after rounding, and their difference outweighs all the light ones.
    problem = case.build()
    X, heavy = problem.X.copy(), np.argsort(problem.weights)[-2:]
    X[heavy[0]] = X[heavy[1]]
    assert graded(Problem(X, problem.y, needs=problem.needs), "householder-sorted")[0].outcome == "unjudged"


def test_a_cut_that_only_the_units_call_for_is_not_excused_by_a_scaled_cutoff():
    def lstsq(X, y):
        return np.linalg.lstsq(X, y, rcond=1e-15)[0]

    declared = (solver(lstsq, promise="normwise", rank_cutoff=1e-15, scaled_cutoff=scaled) for scaled in (True, False))
    strict, lenient = graded(make_case("offset", (30, 2), log10_offset=7, clock="seconds"), *declared)
    assert (strict.records[0][4:6], lenient.outcome) == (("silent", "cut to rank 1 of 2"), "unjudged")


def test_an_absolute_tolerance_and_hidden_double_precision_are_named():
    def absolute(X, y):
        return kappa2.Fit(X[0] * 0, rank=(linalg.svdvals(X) > 1e-5).sum())

    def in_double(X, y):
        return HOUSEHOLDER(np.float64(X), np.float64(y)).coef.astype(X.dtype)

    assert "absolute tolerance" in graded(make_case("magnitude", (30, 3), reach=-0.1), absolute)[0].records[0].reason
    solves = graded(make_case("graded", (40, 5), "float32", log10_kappa=4), in_double, "householder")
    assert ["higher precision" in solve.records[0].reason for solve in solves] == [True, False]


def test_a_sketch_makes_the_number_of_steps_independent_of_kappa():
    easy, hard = (make_case("graded", (600, 30), log10_kappa=k, residual=0.1).build() for k in (0, 6))

    def growth(name):
        return kappa2.get_solver(name)(hard.X, hard.y).iterations / kappa2.get_solver(name)(easy.X, easy.y).iterations

    assert growth("sketch") < 1.5
    assert min(growth("lsqr"), growth("lsmr")) > 10
