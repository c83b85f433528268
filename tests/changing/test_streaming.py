import tracemalloc

import numpy as np
import pytest

import kappa2
from kappa2.algorithms.leave_one_out import leave_one_out
from kappa2.algorithms.streaming import DowndateError, RecursiveLeastSquares, StreamingQR

BOTH = pytest.mark.parametrize("kind", [StreamingQR, RecursiveLeastSquares])


def data(n=30, p=4):
    random = np.random.default_rng(0)
    return random.standard_normal((n, p)), random.standard_normal(n)


def filled(kind, X, y):
    stream = kind(X.shape[1], X.dtype)
    for row in zip(X, y, strict=True):
        stream.add_row(*row)
    stream.fit()
    return stream


def state(stream):
    return {name: np.copy(value).tolist() for name, value in vars(stream).items() if name in ("R", "T", "rows")}


def close(exact, rel=1e-11):
    return pytest.approx(np.asarray(exact, float), rel=rel)


@BOTH
@pytest.mark.parametrize(("dtype", "rel"), [(np.float64, 1e-11), (np.float32, 1e-3)])
def test_rows_and_columns_come_and_go(kind, dtype, rel):
    X, y = (array.astype(dtype) for array in data())
    stream = filled(kind, X, y)
    for i in range(10):
        stream.drop_row(X[i], y[i])
    for columns in ([0, 1, 2, 3], [1, 3], [0, 1, 3]):
        fit, exact = stream.fit(columns), kappa2.reference(X[10:, columns], y[10:])
        assert [*fit.coef[columns], fit.rss] == close([*exact.coef, exact.rss], rel)
        assert (np.count_nonzero(fit.coef), fit.coef.dtype, stream.rows) == (len(columns), dtype, 20)


@pytest.mark.parametrize("size", [1, 1e200, 1e-200])
def test_blocks_of_any_size_give_the_exact_fit_and_standard_errors(size):
    X, y = (array * size for array in data(25_000))
    stream, exact = StreamingQR(4), kappa2.reference(X[1:], y[1:])
    for rows in (slice(1), slice(1, 3), slice(3, None)):
        stream.add_rows(X[rows], y[rows])
    stream.drop_row(X[0], y[0])
    assert [*stream.fit().coef, *stream.fit().se] == close([*exact.coef, *exact.se])


def test_memory_does_not_grow_with_the_rows():
    (X, y), stream = data(1000, 20), StreamingQR(20)
    tracemalloc.start()
    for _ in range(200):
        stream.add_rows(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * X.nbytes


@BOTH
@pytest.mark.parametrize("fault", ["never added", "alone in its column", "too few left"])
def test_a_downdate_that_cannot_be_done_changes_nothing(kind, fault):
    X, y = data(4 if fault == "too few left" else 30)
    if fault == "alone in its column":
        X[1:, 2] = 0
    stream = filled(kind, X, y)
    before = state(stream)
    with pytest.raises(DowndateError, match="cannot be deleted"):
        stream.drop_row(X[0] * (50 if fault == "never added" else 1), y[0])
    assert state(stream) == before


def test_a_row_of_leverage_one_is_refused_however_ill_conditioned_the_rest():
    for seed in range(40):
        random = np.random.default_rng(seed)
        X = random.integers(-9, 10, (12, 4)).astype(float)
        X[:, 3] = np.eye(12)[5]
        X = X @ np.triu(random.integers(1, 40, (4, 4)))
        with pytest.raises(DowndateError):
            filled(StreamingQR, X, X[:, 0]).drop_row(X[5], X[5, 0])


def test_a_response_that_was_never_added_is_refused():
    X, y = data()
    with pytest.raises(DowndateError, match="RSS would be negative"):
        filled(StreamingQR, X, y).drop_row(X[0], 1000)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda stream: stream.add_row([1, 2], 3), "4 values of x"),
        (lambda stream: stream.add_row([1, 2, 3, np.nan], 3), "NaN"),
        (lambda stream: stream.add_rows(np.ones((2, 3)), [1, 2]), "4 columns"),
        (lambda stream: stream.add_rows(np.full((9, 4), 1e308), np.ones(9)), "overflow"),
        (lambda stream: stream.fit([4]), "from 0 to 3"),
        (lambda _: StreamingQR(4).fit(), "4 columns to 0 rows"),
        (lambda _: StreamingQR(0), "columns must be"),
        (lambda _: StreamingQR(2, "float16"), "Unknown dtype"),
    ],
)
def test_bad_input_is_named_and_loses_nothing(call, message):
    stream = filled(StreamingQR, *data())
    before = state(stream)
    with pytest.raises(kappa2.InputError, match=message):
        call(stream)
    assert state(stream) == before


def test_leaving_out_by_downdating_gives_the_exact_cooks_distance_and_dffits():
    X, y = data()
    X[0] *= 20
    fit, exact = leave_one_out(X, y), kappa2.reference(X, y)
    assert [*fit.cooks, *fit.dffits] == close([*exact.cooks, *exact.dffits], rel=1e-9)
