"""A solver gets the same verdicts as a Python function, as a driven program, and from a file of answers."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import kappa2_command, query
from kappa2.metrics import models
from kappa2_problems.families.cases import families

PROGRAM = Path(__file__).with_name("every_model.py")
SUITE = """
include = ["quick"]
cases = [
    { family = "invariance", shape = "30x4", dtype = "float32", log10_kappa = [1, 3, 6] },
    { family = "invariance", shape = "30x4", log10_kappa = [5, 8] },
    { family = "window", shape = "20x3", dtype = "float32", log10_kappa = 1 },
    { family = "stream", shape = "20x1", block = 4 },
]
"""
RECORDS = """
SELECT case_id, quantity, verdict, outcome, error, bound, allowed, covered, kappa, signal != '', detail
FROM records ORDER BY 1, 2
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("equal")
    (folder / "suite.toml").write_text(SUITE)
    cases = ["--suite", "suite.toml", "--replicates", 1]

    def succeeds(*arguments):
        done = kappa2_command(*arguments, cwd=folder)
        assert (done.returncode, done.stderr) == (0, "")

    succeeds("run", *cases, "--solver", f"{PROGRAM}:fit", "--out", "function")
    succeeds("run", *cases, "--solver", f"cmd:{shlex.join([sys.executable, str(PROGRAM)])}", "--out", "driven")
    succeeds("export", *cases, "--out", "cases")
    with (folder / "cases/folders.txt").open() as listed, (folder / "answers.txt").open("w") as answers:
        subprocess.run([sys.executable, PROGRAM], cwd=folder / "cases", stdin=listed, stdout=answers, check=True)
    succeeds("grade", "cases", "answers.txt", "--out", "graded")
    return folder


def test_every_family_and_model_is_judged_alike(folder):
    def found(column):
        return {value for (value,) in query(folder / "graded", f"SELECT {column} FROM records")}

    assert query(folder / "graded", RECORDS) == query(folder / "driven", RECORDS)
    assert query(folder / "graded", RECORDS) == query(folder / "function", RECORDS)
    assert (found("family"), found("model")) == (set(families()), set(models()))
    assert found("verdict") == {"pass", "silent", "flagged", "refused", "unjudged"}
