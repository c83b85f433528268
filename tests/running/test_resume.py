import os
import resource
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from helpers import kappa2_command, query

RUN = ("run", "--suite", "kappa", "--shape", "9x2", "--replicates", "4", "--solver", "gated.py:fit", "--jobs", "1")
GATED = """
import itertools, os, time
import numpy as np

calls = itertools.count()

def fit(X, y):
    while next(calls) > 70 and os.path.exists("hold"):
        time.sleep(0.05)
    return np.linalg.lstsq(X, y, rcond=None)[0]
"""
RECORDS = "SELECT case_id, solver, quantity, error, bound, verdict, reason FROM records ORDER BY 1, 2, 3"


def stored(out):
    with suppress(sqlite3.OperationalError):
        return query(out, "SELECT count(*) FROM cases")[0][0] if (out / "run.sqlite").exists() else 0
    return 0


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resume")
    (folder / "gated.py").write_text(GATED)
    assert kappa2_command(*RUN, "--out", "unbroken", cwd=folder).returncode == 0
    return folder


@contextmanager
def held_run(folder, out):
    """A run that has stored some batches, and goes no further."""
    (folder / "hold").touch()
    command = [Path(sys.executable).with_name("kappa2"), *RUN, "--out", out]
    usual = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True, preexec_fn=usual) as process:
        try:
            deadline = time.monotonic() + 120
            while stored(folder / out) < 64 and time.monotonic() < deadline:
                time.sleep(0.05)
            yield process
        finally:
            process.kill()
            (folder / "hold").unlink()


def assert_resumes(folder, out, *options):
    assert 0 < stored(folder / out) < stored(folder / "unbroken")
    assert query(folder / out, "PRAGMA integrity_check") == [("ok",)]
    done = kappa2_command(*options, "--resume", "--out", out, cwd=folder)
    assert done.returncode == 0, done.stderr
    assert query(folder / out, RECORDS) == query(folder / "unbroken", RECORDS)
    assert (folder / out / "report.html").exists()


def test_ctrl_c_says_how_to_resume(folder):
    with held_run(folder, "interrupted") as process:
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert process.stderr.read().endswith("To finish: kappa2 run --resume --out interrupted\n")
    assert_resumes(folder, "interrupted", "run")


def test_a_run_keeps_others_out_until_it_is_killed_and_then_resumes_only_as_itself(folder):
    with held_run(folder, "killed"):
        second = kappa2_command(*RUN, "--resume", "--out", "killed", cwd=folder)
        assert (second.returncode, "Another run is writing" in second.stderr) == (2, True)
    assert "the problems" in kappa2_command("run", "--seed", "1", "--resume", "--out", "killed", cwd=folder).stderr
    (folder / "gated.py").write_text(GATED + "# edited\n")
    assert "the solvers" in kappa2_command("run", "--resume", "--out", "killed", cwd=folder).stderr
    (folder / "gated.py").write_text(GATED)
    assert_resumes(folder, "killed", *RUN)


def test_a_full_disk_leaves_whole_batches(folder):
    size = os.path.getsize(folder / "unbroken" / "run.sqlite") * 3 // 4
    small_disk = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))  # noqa: E731
    full = kappa2_command(*RUN, "--out", "full", cwd=folder, preexec_fn=small_disk)
    assert (full.returncode, "--resume" in full.stderr, "Traceback" in full.stderr) == (2, True, False)
    assert_resumes(folder, "full", "run")
