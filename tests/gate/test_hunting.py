import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import scipy.linalg

import kappa2
from helpers import fraction_fit
from kappa2.hunting.source import NoSourceError, Source

CASE = "graded/40x6/float64/log10_kappa:8/seed:0/draw:0"
WITHOUT_KAPPA2 = "import runpy, sys; sys.modules.update(kappa2=None, kappa2_problems=None); runpy.run_path(sys.argv[1])"


def lstsq(X, y):
    return np.linalg.lstsq(X, y, rcond=None)[0]


def cuts(X, y):
    return np.linalg.lstsq(X, y, rcond=1e-6)[0]


def names_of(script):
    """What the script defines when it runs."""
    names = {"__name__": "__main__"}
    exec(script, names)
    return names


def relative_errors(names):
    exact = np.array(fraction_fit(names["X"], names["y"])[0], dtype=float)
    assert np.allclose(names["exact"], exact, rtol=1e-15, atol=0)
    return np.abs(names["got"] / exact - 1)


def test_a_case_shrinks_to_a_script_that_runs_without_kappa2(tmp_path):
    found = kappa2.repro(kappa2.solver(cuts, promise="normwise"), CASE, out=tmp_path)
    assert (found.fails, found.record.verdict, found.record.reason) == (True, "silent", "cut to rank 1 of 2")
    assert found.problem.X.shape == (3, 2)
    assert all(float(f"{value:.10g}") == value for value in found.problem.X.flat)
    names = names_of(found.script)
    assert np.array_equal(names["X"], found.problem.X)
    assert relative_errors(names).max() > 1e-3
    done = subprocess.run([sys.executable, "-c", WITHOUT_KAPPA2, found.path], capture_output=True, text=True)
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 3)
    assert f"numpy {np.__version__}" in found.script


def test_a_script_is_never_overwritten(tmp_path):
    (tmp_path / "repro.py").write_text("mine")
    with pytest.raises(kappa2.InputError, match="exists already"):
        kappa2.repro(lstsq, CASE, out=tmp_path / "repro.py")
    kept = kappa2.repro(lstsq, CASE, out=tmp_path)
    assert (kept.fails, kept.path.name, kept.problem.X.shape) == (False, "repro-2.py", (40, 6))
    assert (tmp_path / "repro.py").read_text() == "mine"


def test_a_crash_shrinks_to_its_trigger():
    def fragile(X, y):
        return os._exit(3) if len(X) >= 7 else lstsq(X, y)

    found = kappa2.repro(fragile, "graded/9x1/float64/seed:0/draw:0", seconds=2)
    assert (found.record.verdict, len(found.problem.X) in (7, 8, 9)) == ("crashed", True)
    assert found.problem.y.tolist() != kappa2.case_from_id("graded/9x1/float64/seed:0/draw:0").build().y.tolist()


def test_float32_data_reaches_the_script_bit_for_bit():
    found = kappa2.repro("normal", "graded/12x3/float32/log10_kappa:2.5/seed:0/draw:0")
    names = names_of(found.script)
    assert (names["X"].dtype, names["X"].tobytes()) == (np.float32, found.problem.X.tobytes())
    assert np.array_equal(names["got"], kappa2.get_solver("normal")(found.problem.X, found.problem.y).coef)


@pytest.mark.parametrize("solver", ["numpy", lstsq, "sklearn"])
def test_a_hunt_finds_a_small_failure(solver):
    if solver == "sklearn":
        pytest.importorskip("sklearn")
    found = kappa2.hunt(solver, budget=150)
    assert found.repro.record.verdict == "silent"
    assert len(found.repro.problem.X) <= 10
    assert relative_errors(names_of(found.repro.script)).max() > 1e-4


def test_a_hunt_finds_none_for_householder_and_repeats_itself():
    first, again, other = (kappa2.hunt("householder", budget=150, seed=seed) for seed in (0, 0, 1))
    assert (first.found, other.found, first.problems) == (False, False, 150)
    assert first.shortfall == again.shortfall != other.shortfall


def test_a_hunt_that_judged_nothing_is_an_error():
    with pytest.raises(kappa2.InputError, match="never judged on se"):
        kappa2.hunt(lstsq, budget=5, quantities="se")


SCALE = np.array([1.0, 2.0])


def closure(factor):
    def fit(X, y, power=factor):
        return kappa2.Fit(scipy.linalg.lstsq(X, y)[0] * factor**power * SCALE)

    return fit


@pytest.mark.parametrize(
    "function",
    [
        closure(3),
        partial(closure(2), power=5),
        (lambda X, y: lstsq(X, y), lambda X, y: -lstsq(X, y))[1],
        kappa2.scaled(kappa2.centered(closure(2))).function,
        *(kappa2.get_solver(name).function for name in ("householder", "cholesky", "numpy")),
    ],
)
def test_copied_source_computes_the_same(function):
    X, y = np.array([[1.0, 2], [1, 3], [1, 7], [1, 4]]), np.array([1.0, 4, 2, 8])
    source = Source()
    expression = source.expression(function)
    text = "\n".join([*source.imports, *source.definitions, f"copy = {expression}"])
    assert not any("kappa2" in line for line in source.imports)
    result = names_of(text)["copy"](X, y)
    assert np.array_equal(getattr(result, "coef", result), np.asarray(function(X, y)))


def test_a_glm_failure_becomes_a_script_with_its_infinite_estimate():
    def careless(X, y, family="poisson"):
        return kappa2.get_solver("irls-plain")(X, y, family=family).coef

    solver = kappa2.get_solver("irls-plain")
    X, y = np.array([[1.0, 0], [1, 1], [1, 1]]), np.array([1.0, 10, 20])
    source = Source()
    expression = source.expression(solver.function)
    copy = names_of("\n".join([*source.imports, *source.definitions, f"copy = {expression}"]))["copy"]
    assert np.allclose(copy(X, y, family="poisson").coef, [0, np.log(15)])

    found = kappa2.repro(careless, "glm-zero-level/32x4/float64/seed:0/draw:0", seconds=3)
    assert (found.record.verdict, len(found.problem.X) <= 10) == ("silent", True)
    assert 'inf")' in found.script


def test_a_solver_without_source_leaves_a_gap_that_is_named():
    function = eval("lambda X, y: cuts(X, y)")
    with pytest.raises(NoSourceError):
        Source().expression(function)
    assert "Fill in `solve`" in str(kappa2.repro(function, CASE))
