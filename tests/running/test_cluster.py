import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

import pytest

from helpers import kappa2_command, query

pytest.importorskip("distributed")

SOLVERS = """
import ctypes, os, signal, time
import numpy as np

def plain(X, y):
    victim = os.environ.get("VICTIM")
    if victim and os.path.exists(victim):  # this machine goes down in the middle of a task
        with open(victim) as file:
            pid = int(file.read())
        os.rename(victim, "killed")
        os.kill(pid, signal.SIGKILL)
    return np.linalg.lstsq(X, y, rcond=None)[0]

def troubled(X, y):
    if len(X) == 7:
        ctypes.string_at(0)
    if len(X) == 8:
        time.sleep(1000)
    return np.linalg.lstsq(X, y, rcond=None)[0]
"""
SUITE = """
[[cases]]
family = "graded"
shape = ["7x2", "8x2"]
[[cases]]
family = "graded"
shape = "9x2"
log10_kappa = [0, 3, 9]
replicates = 60
"""
RUN = ("run", "--suite", "mine.toml", "--solver", "mine.py:plain", "--solver", "mine.py:troubled", "--timeout", "3")


def test_a_cluster_that_loses_a_worker_gives_the_records_of_a_local_run(tmp_path):
    (tmp_path / "mine.py").write_text(SOLVERS)
    (tmp_path / "mine.toml").write_text(SUITE)
    with ExitStack() as stack:

        def start(module, *arguments, **variables):
            command = [sys.executable, "-m", f"distributed.cli.{module}", "--host", "127.0.0.1", "--no-dashboard"]
            command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", "scheduler.json", *arguments]
            process = subprocess.Popen(command, cwd=tmp_path, env=os.environ | variables, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.send_signal, signal.SIGKILL)
            return process

        start("dask_scheduler", "--port", "0")
        start("dask_worker", "--nthreads", "1", "--no-nanny", "--name", "survivor")
        victim = start("dask_worker", "--nthreads", "1", "--no-nanny", "--name", "victim", VICTIM="victim")
        (tmp_path / "victim").write_text(str(victim.pid))
        address = wait_for_workers(tmp_path / "scheduler.json")
        done = kappa2_command(*RUN, "--scheduler", address, "--out", "cluster", cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        assert victim.poll() == -signal.SIGKILL
    assert kappa2_command(*RUN, "--out", "local", cwd=tmp_path).returncode == 0
    sql = "SELECT case_id, solver, quantity, error, verdict, reason FROM records ORDER BY 1, 2, 3"
    assert query(tmp_path / "cluster", sql) == query(tmp_path / "local", sql)
    lost = "SELECT n, solver, verdict FROM records WHERE error IS NULL ORDER BY n"
    assert query(tmp_path / "cluster", lost) == [(7, "mine.py:troubled", "crashed"), (8, "mine.py:troubled", "timeout")]
    ((environment, cases),) = query(
        tmp_path / "cluster", "SELECT environment, count(*) FROM cases JOIN workers ON workers.id = worker GROUP BY 1"
    )
    assert (json.loads(environment)["worker"], cases) == ("survivor", 182)
    assert json.loads(environment)["versions"]["numpy"]


def wait_for_workers(file):
    from distributed import Client

    for _ in range(2400):
        with suppress(FileNotFoundError, json.JSONDecodeError):
            address = json.loads(file.read_text())["address"]
            with Client(address) as client:
                client.wait_for_workers(2, timeout=120)
            return address
        time.sleep(0.05)
    raise TimeoutError("the scheduler did not start")
