from hashlib import sha256

import numpy as np
import pytest

from helpers import fractions
from kappa2 import InputError
from kappa2_problems.families.cases import make_case
from kappa2_problems.reference.huber import huber_reference
from kappa2_problems.reference.lasso import lasso_reference
from kappa2_problems.reference.updating import updating_reference

FAMILIES = ("stream", "window", "deletion", "leave-one-out", "columns", "stepwise", "ridge", "lasso", "pcr", "huber")


def build(family, shape=(60, 6), **parameters):
    return make_case(family, shape, **parameters).build()


def checkpoints(family, **parameters):
    problem = build(family, **parameters)
    return problem.X, updating_reference(problem.X, problem.y, **problem.needs)


def test_scripts_and_penalties_never_change():
    assert sha256(repr([build(family).needs for family in FAMILIES]).encode()).hexdigest()[:16] == "a62d230e2dbff0cb"


def test_streams_grow_and_windows_slide():
    assert [len(point.rows) for point in checkpoints("stream", block=10)[1]] == [24, 34, 44, 60]
    X, points = checkpoints("window", log10_burst=4)
    assert points[-1].rows == list(range(36, 60))
    assert np.linalg.norm(X[:6]) > 1e3 * np.linalg.norm(X[6:])
    assert [set(range(60)) - set(point.rows) for point in checkpoints("leave-one-out")[1][:3]] == [set(), {0}, {1}]


@pytest.mark.parametrize("log10_leverage", [0, 6, 20])
def test_the_deleted_row_has_its_leverage(log10_leverage):
    X, points = checkpoints("deletion", log10_leverage=log10_leverage)
    assert [len(point.rows) for point in points] == [59, 60, 59]
    assert np.log10(X[-1] @ np.linalg.solve(X[:-1].T @ X[:-1], X[-1])) == pytest.approx(log10_leverage, abs=0.6)


def test_only_the_second_set_of_columns_is_ill_conditioned():
    X, points = checkpoints("columns", log10_kappa=8)
    assert [np.linalg.cond(X[:, point.columns]) > 1e7 for point in points] == [False, True] + [False] * 5


def test_constraints_have_their_condition_number():
    assert np.linalg.cond(build("constrained", log10_kappa_c=7).needs["C"]) == pytest.approx(1e7)


def test_pcr_has_its_gap_and_columns_that_sum_to_zero():
    sigma = np.linalg.svd(build("pcr", log10_gap=5, log10_kappa=2).X)[1]
    assert (sigma[0] / sigma[2], 1 - sigma[3] / sigma[2]) == pytest.approx((100, 0.5e-5))
    assert not fractions(build("pcr", dtype="float32").X).sum(axis=0).any()


def test_the_lasso_fills_as_its_penalty_falls():
    problems = [build("lasso", log10_penalty=grade) for grade in (0.01, -0.01, -8)]
    assert [len(lasso_reference(each.X, each.y, **each.needs).active) for each in problems] == [0, 1, 6]


def test_a_tenth_of_hubers_rows_are_far_out():
    problem = build("huber", log10_outlier=6, noise=1)
    assert sum(abs(r) > 1e5 for r in huber_reference(problem.X, problem.y, **problem.needs).residuals) == 6


def test_a_wide_shape_stops_at_what_the_reference_takes():
    assert [make_case(name, (900, 300)).shape[1] for name in ("lasso", "huber", "pcr", "stepwise")] == [
        200,
        100,
        60,
        60,
    ]
    with pytest.raises(InputError, match=r"101 columns; the limit .* is 100"):
        huber_reference(np.eye(101), np.ones(101))
