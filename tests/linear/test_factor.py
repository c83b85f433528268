"""The reusable factorisation, against the proven reference."""

import pickle

import numpy as np
import pytest

import kappa2
from kappa2_problems.families.cases import make_case

RNG = np.random.default_rng(3)
X = np.column_stack([np.ones(12), RNG.normal(size=(12, 3))])
Y, EXTRA, NEW = RNG.normal(size=12), RNG.normal(size=12), RNG.normal(size=(2, 4))


def floats(values):
    return np.asarray(values, dtype=float)


@pytest.mark.parametrize("weights", [None, np.arange(12.0)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_one_factorisation_answers_for_any_response(weights, dtype):
    data, eps = X.astype(dtype), float(np.finfo(dtype).eps)
    qr = pickle.loads(pickle.dumps(kappa2.QR(data, weights)))

    def close(values):
        return pytest.approx(floats(values), rel=300 * eps, abs=30 * eps)

    for y in (Y.astype(dtype), EXTRA.astype(dtype)):
        exact = kappa2.reference(data, y, weights)
        for name in ("coef", "residuals", "fitted", "rss", "cov"):
            assert getattr(qr, name)(y) == close(getattr(exact, name)), name
            assert getattr(qr, name)(y).dtype == dtype
        for name in ("se", "r2", "leverage", "sequential_ss"):
            assert getattr(qr.fit(y), name) == close(getattr(exact, name)), name
        assert np.transpose(qr.predict(y, NEW)) == close([exact.contrast(row) for row in NEW])
        assert qr.qy(qr.qty(y)) == close(y)
        assert qr.qty(y)[:4] == close(qr.Q.T @ y)
    added, small = qr.added_variable(Y, EXTRA), kappa2.reference(data, EXTRA, weights)
    large = kappa2.reference(np.column_stack([data, EXTRA]), Y, weights)
    assert [added.coef, added.rss_fall] == close([large.coef[-1], large.sequential_ss[-1]])
    assert added.component == close(small.residuals)


def test_dependent_columns_are_dropped():
    trap = make_case("dummy-trap", (30, 6)).build()
    qr = kappa2.QR(trap.X)
    assert (qr.rank, qr.kept) == (4, (0, 1, 3, 4))
    assert qr.fitted(trap.y) == pytest.approx(floats(kappa2.reference(trap.X, trap.y).fitted))
    assert qr.added_variable(trap.y, trap.X[:, 5]).rss_fall == 0
    assert kappa2.QR(np.zeros((3, 2))).coef([1, 2, 3]).tolist() == [0, 0]
    assert kappa2.QR([[1, 2, 3]]).coef([4]).tolist() == [4, 0, 0]


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: kappa2.QR([1, 2]), "two dimensions"),
        (lambda: kappa2.QR(3), "two dimensions"),
        (lambda: kappa2.QR(X, tolerance=-1), "tolerance"),
        (lambda: kappa2.QR(X).coef(Y[1:]), "each of the 12 rows"),
        (lambda: kappa2.QR(X).added_variable(Y, Y * np.nan), "x has NaN"),
        (lambda: kappa2.QR(X).predict(Y, NEW.T), "must have 4 columns"),
    ],
)
def test_bad_input_is_named(use, message):
    with pytest.raises(kappa2.InputError, match=message):
        use()


def test_statistics_cost_a_solve_nothing_until_they_are_read(monkeypatch):
    monkeypatch.delattr("kappa2.algorithms.inference.Inference.__init__")
    fit = kappa2.get_solver("scaled-householder")(X, Y)
    with pytest.raises(TypeError):
        _ = fit.se
