"""The gate as its users meet it: the command line, pytest, scripts and notebooks."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import kappa2
from helpers import kappa2_command

SUITE = Path(__file__).with_name("small.toml")
LIBRARY = """
import numpy as np

def fit(X, y):
    return np.linalg.lstsq(X, y, rcond={cutoff})[0]
"""
TEST_FILE = """
import os
import numpy as np
import kappa2

class Settings:
    cutoff = float(os.environ["CUTOFF"])

def helper(X, y):
    return np.linalg.lstsq(X, y, rcond=Settings.cutoff)[0]

def fit(X, y):
    with open("calls", "a") as file:
        file.write(".")
    return helper(X, y)

test_accuracy = kappa2.accuracy_tests(fit, baseline="accuracy.json", suite="small.toml", jobs=1)
"""


@pytest.fixture
def project(tmp_path):
    shutil.copy(SUITE, tmp_path)
    return tmp_path


def python(*arguments, cwd, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    return subprocess.run(
        [sys.executable, *arguments], cwd=cwd, env=inherited | variables, capture_output=True, text=True, timeout=300
    )


def test_from_a_baseline_to_a_bug_report(project):
    def check(*options):
        return kappa2_command("check", "lib.py:fit", "--suite", "small.toml", *options, cwd=project)

    (project / "lib.py").write_text(LIBRARY.format(cutoff=1e-14))
    assert check("--baseline", "b.json", "--update", "--out", "old").returncode == 0
    (project / "lib.py").write_text(LIBRARY.format(cutoff="1.00e-6"))
    failed = check("--baseline", "b.json", "--out", "new", "--junit", "ci/j.xml", "--markdown", "ci/m.md")
    assert failed.returncode == 1
    for text in (failed.stdout, *(path.read_text(encoding="utf-8") for path in (project / "ci").iterdir())):
        assert "likely cause: a rank cutoff" in text

    worse = kappa2_command("diff", "old", "new/run.sqlite", cwd=project)
    assert (worse.returncode, "graded: new: silent" in worse.stdout) == (1, True)

    command = shlex.split(re.search("reproduce: kappa2 (.*)", failed.stdout)[1])
    assert kappa2_command(*command, cwd=project).returncode == 0
    assert "rcond=1e-06" in (project / "repro.py").read_text(encoding="utf-8")


def test_bad_input_is_refused_before_anything_runs(tmp_path):
    with pytest.raises(kappa2.InputError, match="no baseline at"):
        kappa2.check("householder", tmp_path / "none.json")
    with pytest.raises(kappa2.InputError, match="needs --baseline"):
        kappa2.check("householder", update=True)
    with pytest.raises(kappa2.InputError, match="Did you mean 'suite'"):
        kappa2.accuracy_tests("householder", suit="quick")
    done = kappa2_command("check", "svd", "--baseline", "a.json", "--markdown", "a.json", cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)


def test_a_baseline_of_another_suite_is_refused(tmp_path):
    path = tmp_path / "b.json"
    assert kappa2.check(lambda X, y: np.linalg.lstsq(X, y, rcond=None)[0], path, update=True, suite=SUITE).passed
    with pytest.raises(kappa2.InputError, match="the suite small, not quick"):
        kappa2.check("householder", path, update=True)
    with pytest.raises(kappa2.InputError, match="other problems"):
        kappa2.check("householder", path, suite=SUITE, seed=1)


def test_pytest_cases_in_every_import_mode(project):
    (project / "tests").mkdir()
    (project / "tests" / "test_accuracy.py").write_text(TEST_FILE)

    def run(*options, **variables):
        (project / "calls").write_text("")
        return python("-m", "pytest", "-q", "-p", "no:benchmark", *options, cwd=project, **variables)

    first = run("--import-mode=importlib", CUTOFF="1e-14", KAPPA2_UPDATE="1")
    assert "4 passed, 1 skipped" in first.stdout
    calls = (project / "calls").read_text()

    shared = run("--import-mode=append", "-n", "2", CUTOFF="1e-6")
    assert "FAILED tests/test_accuracy.py::test_accuracy[graded]" in shared.stdout
    assert "reproduce: kappa2 repro tests/test_accuracy.py:fit graded/" in shared.stdout
    assert (project / "calls").read_text() == calls  # one worker ran the check for both

    chosen = run("--import-mode=prepend", "-k", "lauchli", CUTOFF="1e-6")
    assert "1 passed, 4 deselected" in chosen.stdout


def test_collecting_loads_no_harness(tmp_path):
    code = "import sys, kappa2; kappa2.accuracy_tests(len); print({'scipy', 'pebble', 'matplotlib'} & set(sys.modules))"
    assert python("-c", code, cwd=tmp_path).stdout == "set()\n"


def test_an_unguarded_script_runs_once(project):
    (project / "script.py").write_text(
        LIBRARY.format(cutoff=1e-6) + "import kappa2\nprint('start')\nprint(kappa2.check(fit, suite='small.toml'))"
    )
    output = python("script.py", cwd=project, PYTHONUTF8="1").stdout
    assert output.count("start") == 1
    assert "reproduce: kappa2.repro(fit, 'graded/" in output


def test_a_notebook_cell_can_check_and_reproduce(project):
    pytest.importorskip("IPython")
    cells = [
        LIBRARY.format(cutoff=1e-6),
        "import kappa2\ncase = kappa2.check(fit, suite='small.toml').failures[0].example.case_id",
        "print(kappa2.repro(fit, case).script)",
    ]
    code = f"from IPython import InteractiveShell\nfor cell in {cells!r}: InteractiveShell.instance().run_cell(cell)"
    assert "rcond=1e-06" in python("-c", code, cwd=project, IPYTHONDIR=str(project), PYTHONUTF8="1").stdout
