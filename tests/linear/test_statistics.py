"""Every quantity of the reference, against its definition in plain fractions and against published values."""

import pickle

import mpmath
import numpy as np
import pytest

import kappa2
from helpers import agree, exact, fraction_fit, fractions
from kappa2_problems.families.cases import make_case

HIGH = mpmath.mp.clone()
HIGH.dps = 80


def real(value):
    return HIGH.mpf(value.numerator) / value.denominator


def beta_tail(share, a, b):
    return HIGH.betainc(HIGH.mpf(a) / 2, HIGH.mpf(b) / 2, 0, real(share), regularized=True)


def by_definition(X, y, weights):
    """Diagnostics come from really leaving each row out, and sums of squares from really fitting each model."""
    n, p = X.shape
    w = np.ones(n) if weights is None else weights
    coef, rss, rank, inverse = fraction_fit(X, y, w)
    X, y, w = fractions(X), fractions(y), fractions(w)
    constant = (X[0, 0] == X[:, 0]).all()
    df, df_model = int((w > 0).sum()) - rank, rank - int(constant)
    sst = w @ (y - constant * (w @ y) / w.sum()) ** 2
    mse, fitted = rss / df, X @ coef
    h = w * ((X @ inverse) * X).sum(axis=1)
    se = [HIGH.sqrt(real(v * mse)) for v in inverse.diagonal()]
    nested = [w @ y**2, *(fraction_fit(X[:, : j + 1], y, w)[1] for j in range(p))]
    values = {
        "mse": [mse],
        "sigma": [HIGH.sqrt(real(mse))],
        "sst": [sst],
        "ssr": [sst - rss],
        "msr": [(sst - rss) / df_model],
        "f": [(sst - rss) / df_model / mse],
        "f_p": [beta_tail(rss / sst, df, df_model)],
        "r2": [1 - rss / sst],
        "adj_r2": [1 - mse / (sst / (df + df_model))],
        "cov": (inverse * mse).ravel(),
        "t": [real(b) / s for b, s in zip(coef, se, strict=True)],
        "p": [beta_tail(rss / (rss + b * b / v), df, 1) for b, v in zip(coef, inverse.diagonal(), strict=True)],
        "sequential_ss": -np.diff(nested),
        "fitted": fitted,
        "residuals": y - fitted,
        "leverage": h,
        "studentized": [],
        "studentized_external": [],
        "cooks": [],
        "dffits": [],
    }
    for i in np.flatnonzero(w):
        others = np.arange(n) != i
        without, rss_without, *_ = fraction_fit(X[others], y[others], w[others])
        shift, r = X @ (coef - without), real(y[i] - fitted[i]) * HIGH.sqrt(real(w[i]))
        values["studentized"].append(r / HIGH.sqrt(real(mse * (1 - h[i]))))
        values["studentized_external"].append(r / HIGH.sqrt(real(rss_without / (df - 1) * (1 - h[i]))))
        values["cooks"].append(w @ shift**2 / (rank * mse))
        values["dffits"].append(real(shift[i]) * HIGH.sqrt(real(w[i] * (df - 1) / (rss_without * h[i]))))
    if rank == p:
        values["vif"] = [
            w @ (x - constant * (w @ x) / w.sum()) ** 2 / fraction_fit(np.delete(X, j, axis=1), x, w)[1]
            for j, x in enumerate(X.T)
            if j or not constant
        ]
    return values


def designs():
    rng = np.random.default_rng(5)
    X, y = np.column_stack([np.ones(9), rng.normal(size=(9, 2))]), rng.normal(size=9)
    hard = make_case("graded", (8, 3), log10_kappa=15).build()
    yield "plain", X, y, None
    yield "no intercept", X[:, 1:], y, None
    yield "float32", np.float32(X), np.float32(y), np.float32(rng.uniform(1, 2, 9))
    yield "stiff and zero weights", X, y, np.array([0, 1e40, 3, 1, 0.1, 0, 1e-30, 2, 5])
    yield "ill-conditioned", hard.X, hard.y, None
    yield "near overflow", X * [1, 1e300, 1e-300], y * 1e-290, None
    yield "one wild row", X * np.append(np.ones(8), 1e25)[:, None] ** [0, 1, 0], y + 1e30 * np.eye(9)[2], None
    yield "short rank", np.column_stack([X, 2 * X[:, 1]]), y, None
    yield "fractions", fractions(X) / 3, fractions(y) / 7, fractions(np.arange(1, 10)) / 11
    yield "exact zeros", np.array([[1.0, x] for x in (-2, -1, 0, 1, 2, 0)]), np.array([4.0, 1, 2, 1, 4, 0]), None


@pytest.mark.parametrize(("X", "y", "weights"), [pytest.param(*rest, id=name) for name, *rest in designs()])
def test_every_quantity_has_thirty_digits_of_its_definition(X, y, weights):
    reference = pickle.loads(pickle.dumps(kappa2.reference(X, y, weights)))
    for name, expected in by_definition(X, y, weights).items():
        found = [value for value in np.ravel(np.asarray(getattr(reference, name))) if not mpmath.isnan(value)]
        assert agree(found, expected), name


def test_what_is_undefined_is_nan_and_a_perfect_fit_is_infinitely_significant():
    perfect = kappa2.reference([[1, 0], [1, 1], [1, 2]], [0, -2, -4])
    assert (perfect.f, perfect.f_p, perfect.r2, perfect.t[1], perfect.p[1]) == (mpmath.inf, 0, 1, -mpmath.inf, 0)
    assert all(map(mpmath.isnan, [perfect.t[0], perfect.p[0], *perfect.cooks, perfect.vif[0]]))
    square = kappa2.reference([[1, 2], [3, 5]], [1, 7])
    assert (list(square.leverage), list(square.residuals)) == ([1, 1], [0, 0])
    assert np.isnan(np.asarray([square.f, square.adj_r2, *square.p, *square.dffits], dtype=float)).all()
    alone = kappa2.reference([[1, 0], [1, 0], [1, 0], [1, 3]], [1, 2, 4, 9])
    assert np.isnan(np.asarray(alone.studentized, dtype=float)).tolist() == [False, False, False, True]
    assert alone.leverage[3] == 1
    nothing = kappa2.reference([[0], [0]], [1, 2])
    assert (list(nothing.leverage), nothing.sequential_ss, nothing.r2) == ([0, 0], (0,), 0)


def test_only_an_estimable_contrast_has_a_value():
    reference = kappa2.reference([[1, 1, 0], [1, 1, 0], [1, 0, 1], [1, 0, 1]], [1, 3, 6, 10])
    estimate, se = reference.contrast([0, -1, 1])
    assert agree([estimate, exact(se) ** 2], [6, 5])  # the two-sample t test
    with pytest.raises(kappa2.InputError, match="not estimable"):
        reference.contrast([0, 1, 0])


def test_later_edits_of_the_data_change_nothing():
    X, y = np.array([[1.0], [1], [1], [1]]), np.array([0.0, 0, 4, 4])
    reference = kappa2.reference(X, y)
    X[:], y[:] = 7, 0
    assert list(reference.residuals) == [-2, -2, 2, 2]


@pytest.mark.parametrize("spread", [0, 400])
def test_sequential_sums_of_squares_with_many_columns(spread):
    problem = make_case("graded", (90, 80), log10_kappa=6, residual=0.5).build()
    X = np.ldexp(problem.X, np.random.default_rng(0).integers(-spread, spread + 1, 80))
    falls = kappa2.reference(X, problem.y).sequential_ss
    for j in (1, 14, 15, 39, 40, 59, 79):
        before, after = (exact(kappa2.reference(problem.X[:, :k], problem.y).rss) for k in (j, j + 1))
        assert agree([falls[j]], [before - after], digits=19)  # the difference has no more
