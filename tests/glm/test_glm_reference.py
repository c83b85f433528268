import csv
import json
import pickle
from dataclasses import replace
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from flint import ctx
from hypothesis import given, settings
from hypothesis import strategies as st
from mpmath import mp
from scipy import optimize

import kappa2
from helpers import agree, shared
from kappa2_problems.exact import cone
from kappa2_problems.exact.cone import balanced_integers
from kappa2_problems.exact.glm_data import data_of, glm_data
from kappa2_problems.families.cases import make_case
from kappa2_problems.families.glm.regular import MODEL
from kappa2_problems.reference.glm import NoReferenceError, glm_reference, newton
from kappa2_problems.reference.glm.certificate import holds
from kappa2_problems.reference.glm.crosscheck import highs_boundary_rows, plain_maximum
from kappa2_problems.reference.glm.design import balls, matrix, vector
from kappa2_problems.reference.glm.existence import separation
from kappa2_problems.reference.glm.firth import FirthLikelihood, Penalised
from kappa2_problems.reference.glm.likelihood import BallLikelihood

INF = float("inf")
WIDE = mp.clone()
WIDE.dps = 60


def line(*x):
    return np.column_stack([np.ones(len(x)), x])


def solved(family, shape, **parameters):
    return glm_reference(data_of(make_case(family, shape, **parameters).build()))


def floats(values):
    return np.array(values, dtype=float)


def confirm(ref, digits=60):
    """mpmath's Newton gives the same 30 digits."""
    inner = ref.data.rows(ref.inner_rows).columns(ref.basis)
    plain = plain_maximum(inner, floats(ref.inner.coef), digits, ref.firth)
    assert agree([*ref.inner.coef, *ref.inner.se, ref.deviance], [*plain.coef, *plain.se, plain.deviance])


def table(*path):
    with shared(*path).open() as file:
        rows = list(csv.DictReader(file))
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def design(*columns):
    return np.column_stack([np.ones(len(columns[0])), *map(floats, columns)])


def dummies(values):
    return [values == level for level in sorted(set(values))[1:]]


def terms(columns, order):
    return [np.prod(floats(each), axis=0) for k in range(1, order + 1) for each in combinations(columns, k)]


@pytest.mark.parametrize("name", ["01", "02", "03", "04", "05", "07", "09", "11", "16"])
def test_the_published_labels_of_separated_rows(name):
    data = table("data", "poisson-separation", f"{name}.csv")
    columns = [data[k] for k in data if k[0] == "x"] + [d for k in data if k[:2] == "id" for d in dummies(data[k])]
    ref = kappa2.reference(design(*columns), data["y"], family="poisson")
    assert ref.boundary_rows == np.flatnonzero(floats(data["separated"])).tolist()
    fit = kappa2.get_solver("irls-limit")(design(*columns), floats(data["y"]), family="poisson")
    assert np.flatnonzero(fit.boundary).tolist() == ref.boundary_rows


@pytest.mark.parametrize(
    "name",
    [
        *("complete-separation", "logit-unscaled", "logit-zero-cell"),
        *("poisson-tiny-response", "poisson-unscaled", "poisson-zero-cell"),
    ],
)
def test_the_worked_cases(name):
    data, answer = table("cases", f"{name}.csv"), json.loads(shared("cases", f"{name}.json").read_text())
    X = design(*(data[term.strip()] for term in answer["formula"].partition("~")[2].split("+")))
    ref = kappa2.reference(X, floats(data["y"]), family=answer["family"])
    assert (ref.rank, ref.boundary_rows) == (answer["rank"], answer["boundary_rows"])
    for found, text in zip(ref.coef + ref.se, answer["coef"] + answer.get("se", []), strict=False):
        assert str(float(found)) == text if text in ("nan", "inf", "-inf") else agree([found], [Fraction(text)], 24)


def test_endometrial_and_lizards():
    data = table("data", "glm", "endometrial.csv")
    ref = kappa2.reference(design(data["NV"], data["PI"], data["EH"]), data["HG"], family="binomial")
    assert floats(ref.coef) == pytest.approx([4.3045178, INF, -0.0421834, -2.9026056], abs=1e-7)
    assert float(ref.deviance) == pytest.approx(55.393, abs=1e-3)
    data = table("data", "glm", "lizards.csv")
    X = design(
        *(data["height"] != "<5ft", data["diameter"] != "<=2in", data["light"] != "sunny"),
        *(data["time"] == "midday", data["time"] == "late"),
    )
    trials = floats(data["grahami"]) + floats(data["opalinus"])
    ref = kappa2.reference(X, floats(data["grahami"]) / trials, trials, "binomial")
    assert floats(ref.coef) == pytest.approx([1.944688, 1.129991, -0.762634, -0.847276, 0.227111, -0.736812], abs=1e-6)


def test_sex2_with_and_without_firth():
    y, *columns = table("data", "glm", "sex2.csv").values()
    assert np.isinf(floats(kappa2.reference(design(*columns), y, family="binomial").coef)).tolist() == [0] * 6 + [1]
    X, y = design(*columns), floats(y)
    coef = floats(kappa2.reference(X, y, family="binomial", firth=True).coef)
    # The published 3.0959 is one off in its last place: Firth's equations, below, hold at 3.09601.
    assert coef - [0, 0, 0, 0, 0, 0, 1e-4] == pytest.approx(
        [0.1203, -1.1060, -0.0688, 2.2689, -2.1114, -0.7883, 3.0959], abs=1e-4
    )
    mean = 1 / (1 + np.exp(-X @ coef))
    leverage = (np.linalg.qr(X * np.sqrt(mean * (1 - mean))[:, None])[0] ** 2).sum(axis=1)
    assert (y - mean + leverage * (0.5 - mean)) @ X == pytest.approx(0, abs=1e-12)
    assert kappa2.get_solver("irls-firth")(X, y).coef == pytest.approx(coef, abs=1e-7)


def test_published_tables_without_an_estimate():
    *factors, y = table("data", "glm", "haberman_2x2x2.csv").values()
    ref = kappa2.reference(design(*terms(factors, 2)), y, family="poisson")
    assert ["".join(factor[row] for factor in factors) for row in ref.boundary_rows] == ["000", "111"]
    *factors, y = table("data", "glm", "catrec.csv").values()
    ref = kappa2.reference(design(*terms(factors, 3)), y, family="poisson")
    assert (len(ref.boundary_rows), (y == "0").sum()) == (16, 17)
    for name, inner in (("complete", 0), ("quasi", 2)):
        x, y = table("data", "glm", f"{name}.csv").values()
        ref = kappa2.reference(design(x), y, family="binomial")
        assert (ref.coef, len(y) - len(ref.boundary_rows)) == ((-INF, INF), inner)


def test_crabs_and_heart_under_non_canonical_links():
    limit = kappa2.get_solver("irls-limit")
    data = table("data", "glm", "crabs.csv")
    width = floats(data["Width"])
    X = design(data["Dark"] == "yes", data["GoodSpine"] == "yes", width - width.min())
    y, rows, model = floats(data["Satellites"]), data["Rep1"].astype(int) - 1, {"family": "poisson", "link": "identity"}
    ref = kappa2.reference(X[rows], y[rows], **model)
    assert floats(ref.coef) == pytest.approx([0.99687999, -1.34421846, -0.16904268, 0.52369583], abs=1e-8)
    assert float(ref.deviance) == pytest.approx(656.3, abs=0.05)
    assert limit(X[rows], y[rows], **model).coef == pytest.approx(floats(ref.coef), rel=1e-7)
    assert not kappa2.get_solver("irls-plain")(X[rows], y[rows], start=np.ones(4), **model).converged
    with pytest.raises(NoReferenceError, match="on the edge"):
        kappa2.reference(X, y, **model)
    assert not limit(X, y, **model).converged
    deaths, patients, *factors = table("data", "glm", "heart.csv").values()
    X = design(*(column for factor in factors for column in dummies(factor)))
    arguments = X, floats(deaths) / floats(patients), floats(patients), "binomial", "log"
    assert float(kappa2.reference(*arguments).deviance) == pytest.approx(149.320994, abs=3e-6)
    assert limit(*arguments).deviance == pytest.approx(149.320994, abs=3e-6)
    assert not kappa2.get_solver("irls-plain")(*arguments).converged


def test_closed_forms():
    ref = kappa2.reference(line(0, 1, 1, 1, 2), [10, 1, 1, 1, 12], family="poisson", link="identity")
    assert agree(ref.coef, [Fraction(50, 11), Fraction(5, 11)])
    ref = kappa2.reference(line(0, 1), [Fraction(1, 4), "0.6"], [4, 5], "binomial")
    assert agree(ref.coef, [-WIDE.log(3), WIDE.log(4.5)])
    assert agree(ref.se, [WIDE.sqrt(WIDE.mpf(4) / 3), WIDE.sqrt(WIDE.mpf(13) / 6)])
    assert ref.deviance == 0
    ref = kappa2.reference(line(0, 1, 1), [0, 10, 20], family="poisson")
    assert (ref.coef, ref.boundary_rows, ref.exists) == ((-INF, INF), [0], False)
    assert agree([ref.deviance], [20 * WIDE.log(WIDE.mpf(2) / 3) + 40 * WIDE.log(WIDE.mpf(4) / 3)])
    assert kappa2.reference(line(-1, -1, 1, 1), [0, 1, 0, 1], family="binomial").coef == (0, 0)
    assert agree(kappa2.reference([[1], [1]], [1, 3], family="gamma").coef, [Fraction(1, 2)])
    assert agree(kappa2.reference([[1], [1]], [1, 3], family="poisson", offset=[900, 900]).coef, [WIDE.log(2) - 900])
    assert kappa2.reference([[1], [1]], [1, 3], offset=[1, 2]).coef == (0.5,)


def test_a_tiny_value_is_not_taken_for_zero():
    X, y, tiny = line(-1, -1, 1, 1), [0, 1, 0, 1], 1e-300
    assert agree(kappa2.reference(X, y, family="binomial", offset=[tiny, 0, 0, 0]).coef, [-tiny / 4, tiny / 4])
    # A row at η = −900 pulls the intercept down by its mean over the others' weight, which is 1.
    ref = kappa2.reference(np.ones((5, 1)), [*y, 0], family="binomial", offset=[0, 0, 0, 0, -900])
    assert agree(ref.coef, [-WIDE.exp(-900)])
    ref = kappa2.reference([[1], [1]], [1, 1], family="poisson", offset=[tiny, -tiny])
    assert agree([ref.coef[0], ref.deviance], [-(Fraction(tiny) ** 2) / 2, 2 * Fraction(tiny) ** 2])


@pytest.mark.parametrize("model", MODEL.names)
def test_every_link_agrees_with_mpmath(model):
    confirm(solved("glm-regular", (24, 3), model=model, extras="both"))
    if model.startswith("binomial"):
        confirm(solved("glm-regular", (12, 3), model=model, trials=7))


@pytest.mark.parametrize("model", ["binomial-logit", "poisson-log", "gamma-inverse"])
def test_thirty_digits_at_kappa_1e15(model):
    ref = solved("glm-graded", (24, 4), model=model, log10_kappa=15)
    assert np.linalg.cond(ref.data.X) > 1e14
    confirm(ref, digits=100)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("log10_margin", [-1, -7, -15])
@pytest.mark.parametrize("p", [2, 5])
def test_separation_is_as_designed(link, log10_margin, p):
    made = {"link": link, "log10_margin": log10_margin}
    overlap = solved("glm-margin", (24, p), separation="overlap", **made)
    assert overlap.exists
    confirm(overlap, digits=100)
    quasi = solved("glm-margin", (24, p), separation="quasi", **made)
    assert quasi.boundary_rows == list(range(2 * (p - 1), 24))
    assert agree([quasi.deviance], [4 * (p - 1) * WIDE.log(2)])
    plane = np.linalg.svd(quasi.data.X[: p - 1])[2][-1]
    assert floats(quasi.coef).tolist() == (np.sign(plane / plane[-1]) * INF).tolist()
    complete = solved("glm-margin", (24, p), separation="complete", **made)
    assert (complete.boundary_rows, complete.deviance) == (list(range(24)), 0)


@pytest.mark.parametrize("model", ["poisson-log", "binomial-logit", "binomial-log"])
@pytest.mark.parametrize(
    ("shown", "limits"),
    [("column", [0, 0, 0, -INF]), ("baseline", [-INF, 0, 0, INF]), ("combination", [0, INF, 0, -INF])],
)
def test_a_level_without_events_is_as_designed(model, shown, limits):
    ref = solved("glm-zero-level", (32, 4), model=model, shown=shown)
    assert (ref.boundary_rows, ref.limits) == ([28, 29, 30, 31], limits)
    confirm(ref)


@pytest.mark.parametrize("n", [8, 27])
def test_tables_and_controls_are_as_designed(n):
    for zeros in ("margin", "corners", "isolated"):
        ref = solved("glm-table", (n, 1), zeros=zeros)
        empty = np.flatnonzero(ref.data.y == 0).tolist()
        assert empty
        assert ref.boundary_rows == ([] if zeros == "isolated" else empty) == highs_boundary_rows(ref.data)
        assert (ref.data.y @ ref.data.X > 0).all() == (zeros != "margin")
    saturated = solved("glm-saturated", (n, n))
    assert (saturated.exists, saturated.deviance, saturated.df_resid) == (True, 0, 0)


def test_the_hard_designs_are_what_they_say():
    def built(family, **parameters):
        ref = solved(family, (60, 4), **parameters)
        assert (ref.exists, ref.rank) == (True, 4)
        return ref.data

    assert np.log10(np.linalg.cond(built("glm-graded", log10_kappa=9).X)) == pytest.approx(9, abs=0.3)
    norms = np.linalg.norm(built("glm-units", log10_ratio=12).X, axis=0)
    assert np.log10(norms.max() / norms.min()) == pytest.approx(12, abs=0.3)
    seconds = built("glm-timestamps", log10_span=4).X[:, 1]
    assert seconds.min() > 1.69e9
    assert 5e3 < np.ptp(seconds) < 1e4
    assert 1e-12 < built("glm-scale", log10_scale=-12).y.mean() < 1e-11


def test_a_change_of_scale_moves_only_what_it_should():
    X, y = (base := solved("glm-regular", (20, 3), model="poisson-log")).data.X, base.data.y
    for power in (-900, 900):
        assert agree(kappa2.reference(X, y * 2.0**power, family="poisson").coef[1:], base.coef[1:])
        scaled = kappa2.reference(X * [1, 2.0**power, 1], y, family="poisson")
        assert agree([mp.ldexp(scaled.coef[1], power), scaled.deviance], [base.coef[1], base.deviance])


def test_aliased_columns_and_rows_of_zero_weight():
    ref = solved("glm-aliased", (20, 5), column="combination")
    without = kappa2.reference(ref.data.X[:, :-1], ref.data.y, family="binomial")
    assert (ref.rank, np.isnan(floats(ref.coef)).tolist()) == (4, [1, 1, 0, 0, 1])
    assert agree([*ref.coef[2:4], *ref.se[2:4], ref.deviance], [*without.coef[2:], *without.se[2:], without.deviance])
    assert kappa2.reference(line(0, 0, 1, 1), [5, 0, 10, 20], [0, 1, 1, 1], "poisson").boundary_rows == [1]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(1, 10), st.integers(1, 4), st.sampled_from(["binomial", "poisson"]), st.integers(0, 2**32))
def test_small_integer_problems_agree_with_highs(n, p, family, seed):
    random = np.random.default_rng(seed)
    X = random.integers(-2, 3, (n, p)).astype(float)
    y = random.choice([0, 0, 0.5, 1, 1] if family == "binomial" else [0, 0, 0, 1, 3], n)
    ref = kappa2.reference(X, y, family=family)
    assert ref.boundary_rows == highs_boundary_rows(ref.data)
    assert ref.rank == np.linalg.matrix_rank(X)
    confirm_limits(ref)


def confirm_limits(ref):
    """By the range of each coefficient over the directions that move every boundary row by 1 or more."""
    X, y, out, inner = ref.data.X, ref.data.y, ref.boundary_rows, ref.inner_rows
    limits = {"A_ub": -X[out] * ref.data.sides[out, None], "b_ub": -np.ones(len(out)), "bounds": (-1e4, 1e4)}
    for j, unit in enumerate(np.eye(X.shape[1])):
        low, high = (s * optimize.linprog(s * unit, A_eq=X[inner], b_eq=0 * y[inner], **limits).fun for s in (1, -1))
        expected = INF if low > 1e-6 else -INF if high < -1e-6 else 0.0 if high - low < 1e-6 else np.nan
        assert str(ref.limits[j]) == str(expected)


@pytest.mark.parametrize("guess", ["floats", "random", "none"])
@pytest.mark.parametrize(("n", "ties"), [(9, 0), (25, 0), (120, 0), (60, 2)])
def test_a_guess_in_floats_changes_no_answer(monkeypatch, guess, n, ties):
    random = np.random.default_rng(n)
    X = random.integers(-3, 4, (n, 12)).astype(float)
    beta = np.append(random.integers(-9, 10, 11), 1)
    X[:ties, -1] -= X[:ties] @ beta  # on the plane, where each gets a twin with the other outcome
    X, y = np.vstack([X, X[:ties]]), np.append(X @ beta > 0, np.ones(ties))
    if guess != "floats":
        monkeypatch.setattr(cone, "rough_weights", lambda A, b: random.integers(0, 2, A.shape[1]) * (guess == "random"))
    ref = kappa2.reference(X, y, family="binomial")
    assert ref.boundary_rows == highs_boundary_rows(ref.data) != []
    confirm_limits(ref)
    if n > 12 and guess == "floats":
        coef = kappa2.get_solver("irls-limit")(X, y).coef
        np.testing.assert_array_equal(coef, ref.limits)


def test_a_direction_that_holds_only_in_floats_is_not_given():
    rows = np.eye(8, dtype=object) << 200
    assert (rows @ cone.Cone(rows).strict_direction() > 0).all()
    misled = cone.Cone(-rows)
    misled._floats = np.eye(8)
    assert misled.strict_direction() is None


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_factor_with_many_levels_some_without_events(family):
    level, turn = np.divmod(np.arange(160), 10)
    X = np.column_stack([np.sin(np.arange(160)), level[:, None] == np.arange(16)])
    X[-1] = 0  # a block with no columns
    y = (turn <= level % 4) * (level % 5 != 2) * 1.0
    ref = kappa2.reference(X, y, family=family)
    assert len(BallLikelihood(ref.data).design.blocks) > 16
    assert ref.boundary_rows == np.flatnonzero(level % 5 == 2).tolist()
    assert ref.limits == [0, *(-INF if each % 5 == 2 else 0 for each in range(16))]
    confirm(ref, digits=40)


def test_the_checker_refuses_a_false_certificate():
    data = glm_data(line(-2, -1, 0, 0, 1), [0, 0, 0, 1, 1], "binomial")
    X = balanced_integers(data.X)
    true = separation(X, data.sides)
    assert true.boundary.tolist() == [1, 1, 0, 0, 1]
    for change in (
        {"direction": -true.direction},
        {"direction": 100 * true.direction + [1, 0]},
        {"witness": true.witness + [0, 0, 1, 0, 0]},  # noqa: RUF005
        {"witness": 0 * true.witness},
        {"boundary": np.zeros(5, dtype=bool), "direction": 0 * true.direction},
    ):
        assert not holds(replace(true, **change), X, data.sides)


def test_krawczyk_refuses_a_box_without_the_maximum():
    likelihood = BallLikelihood(glm_data([[1], [1]], [1, 3], "poisson"))
    centre = balls(np.array([np.log(2) + 1e-6]))
    for radius, proven in ((1e-5, True), (0.9e-6, False)):
        box = newton._krawczyk(likelihood, centre, matrix(likelihood.gradient(centre)), [radius])
        assert (box is not None) == proven


def test_a_failed_proof_gives_no_guess(monkeypatch):
    monkeypatch.setattr(newton, "PRECISIONS", (64,))
    with pytest.raises(NoReferenceError, match="could not be proven"):
        solved("glm-regular", (20, 3))


@pytest.mark.parametrize("model", ["binomial-logit", "poisson-log"])
def test_the_curvature_that_proves_firths_estimate_is_the_derivative_of_its_gradient(model):
    ref = glm_reference(data_of(make_case("glm-zero-level", (24, 4), model=model).build()), firth=True)
    confirm(ref)
    beta, h = floats(ref.coef), 2.0**-100
    with ctx.workprec(256):
        objective, at = FirthLikelihood(ref.data), balls(beta)
        differences = [(objective.gradient(at) - objective.gradient(at + h * unit)) / h for unit in np.eye(4)]
        curvature = vector(objective.curvature(at))
        assert max(abs(curvature - np.ravel(differences))) < 1e-25
    assert Penalised(ref.data).curvature(beta).ravel() == pytest.approx(floats(curvature))


def test_firth():
    x = np.array([-20, -5, -2, -1, 1, 2])
    ref = kappa2.reference(line(*x), x > 0, family="binomial", firth=True)
    assert float(ref.coef[1]) == pytest.approx(0.812, abs=1e-3)  # and not the lower maximum at 0.100
    confirm(ref)
    # In a saturated model the penalty adds 1/2 to each count.
    ref = kappa2.reference(line(0, 1), [0, 1], [3, 5], "binomial", firth=True)
    assert agree(ref.coef, [-WIDE.log(7), WIDE.log(77)])
    assert agree(kappa2.reference(line(0, 1), [0, 2], family="poisson", firth=True).coef, [-WIDE.log(2), WIDE.log(5)])


@pytest.mark.parametrize(
    ("x", "y", "model", "message"),
    [
        ((0, 1, 2), [0, 1, 9], ("poisson", "identity"), "on the edge"),
        ((0, 1, 2), [0, 1, 2], ("poisson", "identity"), "on the edge"),
        ((0, 1, 2), [0, 0, 0], ("poisson", "identity"), "on the edge"),
        ((0, 1, 2, 3), [0, 0, 1, 50], ("poisson", "sqrt"), "on the edge"),
        ((0, 0, 1, 1), [0, 1, 1, 1], ("binomial", "log"), "on the edge"),
        ((0, 1, 2), [0, 1.5, 1], ("binomial", None), "1.5 at row 1"),
        ((0, 1, 2), [0, 1, -1], ("poisson", None), "at row 2"),
        ((0, 1, 2), [0, 1, 1], ("gamma", None), "at row 0.*above 0"),
        ((0, 1, 2), [0, 1, 1], ("poison", None), "Did you mean 'poisson'"),
        ((0, 1, 2), [0, 1, 1], ("poisson", "logit"), "log, identity, sqrt"),
        ((0, 1, 2), [0, 1, 1], ("gaussian", "log"), "identity"),
        ((0, 1, 2), [0, 1, 1], ("poisson", None, [0, -INF, 0]), "offset has -inf at row 1"),
        ((0, 1, 2), [0, 1, 1], ("poisson", None, [0, 0]), "offset must have one value for each"),
        ((0, 1, 2), [0, 1, 1], ("binomial", "probit", None, True), "Firth"),
    ],
)
def test_what_has_no_answer_says_why(x, y, model, message):
    with pytest.raises(kappa2.InputError, match=message):
        kappa2.reference(line(*x), y, None, *model)


def test_a_maximum_next_to_a_pole_of_the_link():
    ref = kappa2.reference([[1], [1]], [1e9, 1], family="gamma", offset=[-2.25, 30])
    b, c = WIDE.mpf(10**9 + 1), WIDE.mpf(32.25)  # 1/η + 1/(η + c) = b
    assert agree(ref.coef, [2.25 + (2 - b * c + WIDE.sqrt((b * c) ** 2 + 4)) / (2 * b)])


def test_means_that_cannot_be_valid():
    with pytest.raises(NoReferenceError, match="No coefficients"):
        kappa2.reference([[1], [-1]], [1, 2], family="gamma")
    assert agree(kappa2.reference([[1], [-1]], [1, 1], family="gamma", offset=[-9, 10]).coef, [Fraction(19, 2)])


def test_a_reference_keeps_its_digits_and_leaves_the_precisions_alone():
    X, before = line(0, 1, 2, 3), (mp.prec, ctx.prec)
    ref = kappa2.reference(X, [1000, 2000, 3000, 4000], family="poisson")
    X[:] = 0
    assert floats(ref.coef) == pytest.approx([7.08719830761006, 0.419617624991098], rel=1e-14)
    assert pickle.loads(pickle.dumps(ref)).coef == ref.coef
    assert (mp.prec, ctx.prec) == before
