"""Problems reproduced from public bug reports, each with its exact answer to 25 digits."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import kappa2
from helpers import agree, by_quantity, graded
from kappa2_problems.model import Problem

FOLDER = Path(__file__).with_name("cases")
NAMES = sorted(path.stem for path in FOLDER.glob("*.json"))


def load(name, storage="c"):
    answer = json.loads((FOLDER / f"{name}.json").read_text())
    table = np.genfromtxt(FOLDER / f"{name}.csv", delimiter=",", names=True)
    terms = answer["formula"].partition("~")[2].split("+")
    X = np.column_stack([np.ones(len(table)), *(table[term.strip()] for term in terms)])
    needs = {"weights": table[answer["weights"]]} if "weights" in answer else {}
    return Problem(X, table["y"], needs=needs, storage=storage).rounded(answer.get("dtype", "float64")), answer


@pytest.mark.parametrize("name", NAMES)
def test_the_reference_gives_the_exact_answer(name):
    problem, answer = load(name)
    reference = kappa2.reference(problem.X, problem.y, problem.weights)
    assert (reference.rank, reference.df_resid) == (answer["rank"], answer["df_resid"])
    for quantity in answer.keys() & {"coef", "se", "p", "rss"}:
        published = map(Fraction, np.atleast_1d(answer[quantity]).tolist())
        assert agree(np.atleast_1d(getattr(reference, quantity)), published, digits=24), quantity


@pytest.mark.parametrize("name", NAMES)
def test_a_sound_solver_passes(name):
    problem, answer = load(name)
    full_rank = ["householder", "givens", "mgs"] * (answer["rank"] == problem.X.shape[1])
    assert {solve.outcome for solve in graded(problem, "scaled-svd", *full_rank)} == {"pass"}


def like_jax(X, y):
    return np.linalg.lstsq(X, y, rcond=len(X) * np.finfo(X.dtype).eps)[0]


def through_correlation(X, y):
    x, coef = X[:, 1], np.linalg.lstsq(X, y, rcond=None)[0]
    return kappa2.Fit(coef, rss=(1 - np.corrcoef(x, y)[0, 1] ** 2) * y.var() * len(y))


def centring_a_constant(X, y):
    _, _, rank, _ = np.linalg.lstsq(X[:, 1:] - np.cumsum(X[:, 1])[-1] / len(X), y, rcond=None)
    return kappa2.Fit(np.linalg.lstsq(X, y, rcond=None)[0], rank=rank + 1)


def counting_every_row(X, y, weights):
    fit = kappa2.get_solver("householder")(X, y, weights)
    return kappa2.Fit(fit.coef, se=fit.se * np.sqrt(fit.df_resid / (len(X) - 2)))


@pytest.mark.parametrize(
    ("name", "solver", "quantity", "reason"),
    [
        ("mixed-units", lambda X, y: np.linalg.lstsq(X, y, rcond=1e-6)[0], "coef", "cut to rank"),
        ("epoch-seconds", "numpy", "coef", "cut to rank 1 of 2"),
        ("year-cubic", "numpy", "coef", "cut to rank 3 of 4"),
        ("year-cubic", "cov-by-inverse", "se", "loses κ²"),
        ("float32-trend", like_jax, "coef", "cut to rank 1 of 2"),
        ("near-perfect-fit", through_correlation, "rss", ""),
        ("pvalue-tail", "p-by-cdf", "p", "1 − cdf"),
        ("constant-predictor", centring_a_constant, "rank", "missed a dependence"),
        ("dummy-trap", lambda X, y: np.linalg.lstsq(X, y, rcond=1e-20)[0], "fitted", "missed a dependence"),
        ("zero-weights", counting_every_row, "se", "observations='all-rows'"),
    ],
)
def test_the_reported_fault_is_found_and_named(name, solver, quantity, reason):
    record = by_quantity(graded(load(name)[0], solver)[0])[quantity]
    assert record.verdict == "silent"
    assert reason in record.reason


def test_sparse_input_shows_an_iteration_that_stops_early():
    pytest.importorskip("sklearn")
    record = graded(load("sparse-vs-dense", "csr")[0], "sklearn-sparse")[0].records[0]
    assert (record.verdict, record.reason) == ("silent", "stopped early")
