"""Each folder here holds files as a release wrote them, by format version. They are never rewritten."""

import shutil
from pathlib import Path

import pytest

from helpers import kappa2_command, query


@pytest.fixture(params=sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda path: f"format-{path.name}")
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_a_run_opens_whole(stored):
    before = query(stored, "SELECT * FROM records")
    done = kappa2_command("report", ".", cwd=stored)
    assert (done.returncode, done.stdout.startswith("2 solvers on 2 problems")) == (0, True)
    assert query(stored, "SELECT * FROM records") == before


def test_a_baseline_and_its_suite_file_still_gate(stored):
    check = ("check", "--suite", "suite.toml", "--baseline", "baseline.json")
    assert kappa2_command(*check, "householder", cwd=stored).returncode == 0


def test_an_export_is_still_graded(stored):
    assert kappa2_command("grade", "export", "answers.txt", "--out", "graded", cwd=stored).returncode == 0
    sql = "SELECT verdict FROM records WHERE quantity = 'coef' ORDER BY model"
    assert query(stored / "graded", sql) == [("unsupported",), ("pass",)]


def test_an_export_that_passed_over_cases_owes_no_answer_to_them(tmp_path):
    stored = Path(__file__).parent / "1" / "passed-over"
    done = kappa2_command("grade", stored / "export", stored / "answers.txt", "--out", "graded", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    outcomes = dict(query(tmp_path / "graded", "SELECT family, outcome FROM records"))
    assert outcomes == {"stream": "unsupported", "invariance": "unsupported", "stepwise": "pass", "huber": "pass"}
