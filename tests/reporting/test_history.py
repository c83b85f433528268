import json
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import ROOT
from kappa2.history.layout import lay_out
from kappa2.history.measuring import tracked
from kappa2_problems.errors import InputError
from kappa2_problems.suite import load_suite

SUITE = '[[cases]]\nfamily = "graded"\nshape = "30x4"\nlog10_kappa = [2, 6]\nreplicates = 3\n'
SOLVERS = """import os
import numpy as np
import kappa2

def normal(X, y): return np.linalg.solve(X.T @ X, X.T @ y)
def nan(X, y): return np.full(X.shape[1], np.nan)
def crash(X, y): os._exit(1)

suite = os.path.join(os.path.dirname(__file__), "small.toml")
globals().update(kappa2.asv_benchmarks("householder", normal, nan, crash, suite=suite))
"""


@given(st.none() | st.floats(min_value=0) | st.just(float("nan")))
def test_a_tracked_error_is_one_that_asv_can_publish(error):
    value = tracked(error)
    assert type(value) is float
    assert 0 < value <= tracked(None) < float("inf")


def test_every_case_of_the_suite_is_in_one_series():
    layout = {series.name: series for series in lay_out(["householder", "irls-qr"], "kappa")}
    assert list(layout) == ["graded_residual_0", "graded_residual_1e_06", "graded_residual_1", "shapes"]
    sweep = layout["graded_residual_1"]
    assert (sweep.parameter, sweep.grades, sweep.solvers) == ("log10_kappa", list(range(17)), ["householder"])
    del layout["shapes"]
    assert sum(draws for series in layout.values() for _, draws, _ in series.cells) == len(load_suite("kappa"))
    assert len({series.version for series in layout.values()}) == 3


def test_two_solvers_of_one_name_are_refused():
    with pytest.raises(InputError, match="same name"):
        lay_out([lambda X, y: 0, lambda X, y: 1], "kappa")


def test_asv_runs_and_publishes_a_users_benchmarks(tmp_path):
    def run(*command):
        environment = os.environ | {"HOME": str(tmp_path)}  # where asv keeps its description of the machine
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, (done.stdout + done.stderr)[:3000]
        return done.stdout.strip()

    folder = tmp_path / "benchmarks/history"
    folder.mkdir(parents=True)
    for name, text in {"__init__.py": "", "mine.py": SOLVERS, "small.toml": SUITE}.items():
        (folder / name).write_text(text)
    (tmp_path / "asv.conf.json").write_bytes((ROOT / "asv.conf.json").read_bytes())
    run("git", "init")
    run("git", "-c", "user.name=a", "-c", "user.email=a@example.invalid", "commit", "--allow-empty", "-m", "Start")
    asv = (sys.executable, "-m", "asv")
    run(*asv, "machine", "--yes")
    run(*asv, "run", "--python=same", "-e", "--bench=graded", "--set-commit-hash", run("git", "rev-parse", "HEAD"))
    (stored,) = tmp_path.glob(".asv/results/*/*-existing*.json")
    results = {name.rpartition("_0.")[2]: row[0] for name, row in json.loads(stored.read_text())["results"].items()}
    _, householder, _, normal, *failed = results["track_error"]
    assert householder < 1e-9 < 1e-7 < normal < 1e-2  # uκ is 1e-10, and uκ² is 1e-4
    assert failed == pytest.approx([tracked(None)] * 4)
    assert all(0 < seconds < 10 for seconds in results["track_seconds"][:4])
    assert all(size >= 30 * 4 * 8 for size in results["track_peak_bytes"][:2])
    run(*asv, "publish")
    run(sys.executable, "-m", "kappa2.history", ".asv/html")
    link = "index.html#mine.graded_residual_0.track_error?x-axis=log10_kappa&amp;y-axis-scale=log"
    assert link in (tmp_path / ".asv/html/accuracy.html").read_text(encoding="utf-8")
