"""Finding solvers by name: missing libraries, registered packages, and what start-up imports."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import kappa2
from helpers import kappa2_command, query
from kappa2 import registry
from kappa2.adapters.base import python_library
from kappa2.solvers import Library

LIBRARIES = ("sklearn", "statsmodels", "glum", "pyfixest", "pandas")


@pytest.fixture
def without_sklearn(monkeypatch):
    absent = python_library("no-such-distribution", "no_such_module")
    monkeypatch.setitem(registry.adapters(), "sklearn", replace(registry.adapters()["sklearn"], library=absent))


def test_a_missing_library_is_listed_and_left_out_of_the_default(without_sklearn):
    statuses = {each.name: each.status for each in registry.known_solvers()}
    assert statuses["sklearn"] == "not installed"
    assert statuses["numpy"] == f"numpy {np.__version__}"
    assert statuses["householder"] == "built in"
    assert "sklearn" not in registry.default_solvers()
    assert {"numpy", "householder"} <= set(registry.default_solvers())


@pytest.mark.parametrize("name", ["sklearn", "scaled-sklearn"])
def test_a_missing_library_is_an_error_when_named(without_sklearn, name):
    with pytest.raises(kappa2.InputError, match=r"not installed.*pip install no-such-distribution"):
        kappa2.get_solver(name)


def test_finding_and_describing_solvers_imports_no_library():
    script = f"""
import sys
import kappa2.runner.worker
from kappa2.registry import default_solvers, get_solvers
[each.description() for each in get_solvers(default_solvers())]
print([name for name in {LIBRARIES} if name in sys.modules])
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_a_broken_library_names_the_cause(tmp_path, monkeypatch):
    (tmp_path / "broken_library.py").write_text("raise ImportError('built for another NumPy')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(kappa2.InputError, match=r"broken failed to import.*another NumPy"):
        Library("broken", lambda: "1", "", ("broken_library",)).load()


def test_solvers_are_in_the_order_of_their_groups_with_variants_together():
    names = list(registry.built_in_solvers())
    assert names.index("cholesky") < names.index("householder") < names.index("givens") < names.index("svd")
    assert names.index("householder-sorted") < names.index("givens")
    assert not set(names) & set(registry.adapters())


@pytest.mark.parametrize(
    ("function", "models"),
    [
        (lambda X, y: 0, ("gaussian",)),
        (lambda X, y, family: 0, ("binomial", "poisson", "gamma")),
        (lambda X, y, family="gaussian": 0, ("gaussian", "binomial", "poisson", "gamma")),
        (lambda X, y, family="poisson": 0, ("binomial", "poisson", "gamma")),
    ],
)
def test_asking_for_a_family_implies_the_glm_models(function, models):
    assert kappa2.solver(function).models == models
    assert kappa2.solver(function, models="poisson").models == ("poisson",)


@pytest.fixture
def package(tmp_path):
    """An installed package that registers a sound solver, a slow import, a broken one and a taken name."""
    (tmp_path / "acme.py").write_text("""
import kappa2, numpy as np
from kappa2.solvers import Library

def fit(X, y):
    return np.linalg.lstsq(X, y, rcond=None)[0]

@kappa2.solver(library=Library("heavy", lambda: "3", "", ("acme_heavy",)))
def heavy(X, y):
    import acme_heavy
    return fit(X, y)
""")
    (tmp_path / "acme_heavy.py").write_text("import time, warnings\nwarnings.warn('hello')\ntime.sleep(1.5)\n")
    info = tmp_path / "acme-2.5.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 2.5\n")
    (info / "entry_points.txt").write_text(
        "[kappa2.solvers]\nacme = acme:fit\nacme-heavy = acme:heavy\nacme-broken = acme:gone\nsvd = acme:fit\n"
    )
    return tmp_path


def test_a_package_registers_solvers(package, monkeypatch):
    monkeypatch.syspath_prepend(package)
    listed = [each for each in registry.known_solvers() if each.name.startswith("acme") or each.name == "svd"]
    assert [(each.name, each.available) for each in listed] == [
        ("svd", True),
        ("acme", True),
        ("acme-broken", False),
        ("acme-heavy", True),
        ("svd", False),
    ]
    assert listed[1].status == "acme 2.5"
    assert "taken" in listed[-1].status
    assert kappa2.get_solver("svd").group == "Orthogonal"
    assert kappa2.get_solver("scaled-acme")(np.eye(2), np.ones(2)).coef.tolist() == [1, 1]
    with pytest.raises(kappa2.InputError, match=r"acme:gone.*AttributeError"):
        kappa2.get_solver("acme-broken")


def test_importing_a_library_is_no_part_of_a_solve(package):
    (package / "one.toml").write_text('[[cases]]\nfamily = "graded"\nshape = "9x2"\nlog10_kappa = 1\n')
    done = kappa2_command(
        *("run", "--solver", "acme-heavy", "--suite", "one.toml", "--timeout", 1, "--jobs", 1, "--out", "run"),
        cwd=package,
        env=os.environ | {"PYTHONPATH": str(package)},
    )
    assert done.returncode == 0, done.stderr
    sql = "SELECT DISTINCT verdict, seconds < 1 FROM records WHERE quantity = 'coef'"
    assert query(package / "run", sql) == [("pass", 1)]


@pytest.mark.parametrize(
    ("conventions", "message"),
    [
        ("sparse", "is a dict"),
        ({"observation": "all-rows"}, "Did you mean 'observations'"),
        ({"observations": "all"}, "all-rows"),
        ({"tolerance": 5}, "between 0 and 1"),
        ({"links": ["logit"]}, "is a dict"),
        ({"links": {"binomial": "logit"}}, "is a dict"),
        ({"links": {"binomal": ["logit"]}}, "Did you mean 'binomial'"),
        ({"links": {"poisson": ["logit"]}}, "Unknown poisson link"),
    ],
)
def test_a_mistyped_convention_is_refused(conventions, message):
    with pytest.raises(kappa2.InputError, match=message):
        kappa2.solver(lambda X, y: 0, conventions=conventions)
