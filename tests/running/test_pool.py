import os
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import kappa2
from kappa2.runner.grade import grade, grade_batch
from kappa2.runner.pool import Settings, grade_all
from kappa2_problems.families.cases import make_case

TROUBLE = """
import ctypes, multiprocessing, os, sys
import numpy as np
from threadpoolctl import threadpool_info

def good(X, y):
    assert all(library["num_threads"] == 1 for library in threadpool_info())
    return np.linalg.lstsq(X, y, rcond=None)[0]

def segfault(X, y):
    return ctypes.string_at(0) if len(X) == 11 else good(X, y)

def hang(X, y):
    if len(X) in (11, 13):
        ctypes.PyDLL(None).sleep(1000)  # in C, holding the interpreter's lock
    return good(X, y)

def leave(X, y):
    return os._exit(3) if len(X) == 12 else sys.exit(0) if len(X) == 13 else good(X, y)

def vandal(X, y):
    coef = good(X, y)
    print("noise")
    os.write(1, b"noise")
    np.seterr(all="raise")
    X[:] = y[:] = 0
    return coef

def parent(X, y):
    child = multiprocessing.get_context("fork").Process()
    child.start()
    child.join()
    return good(X, y)
"""
CASES = [make_case("graded", (n, 3), log10_kappa=2) for n in range(10, 20)]


def test_each_trouble_costs_only_its_own_result(tmp_path, capfd):
    (file := tmp_path / "trouble.py").write_text(TROUBLE)
    specs = [f"{file}:{name}" for name in ("vandal", "segfault", "good", "hang", "leave", "parent")]
    results = [result for batch in grade_all(CASES, specs, Settings(jobs=2, timeout=2)) for result in batch]
    assert Counter(result.case_id for result in results) == Counter(case.id for case in CASES)
    assert all(len(result.solves) == len(specs) for result in results)
    failed = {
        (solve.solver.rpartition(":")[2], result.shape[0]): (solve.outcome, solve.records[0].reason)
        for result in results
        for solve in result.solves
        if solve.outcome != "pass"
    }
    assert failed == {
        ("segfault", 11): ("crashed", "killed by signal 11: Segmentation fault"),
        ("hang", 11): ("timeout", "no answer in 2 s"),
        ("hang", 13): ("timeout", "no answer in 2 s"),
        ("leave", 12): ("crashed", "exited with status 3"),
        ("leave", 13): ("crashed", "SystemExit: 0"),
    }
    assert "noise" not in capfd.readouterr().out


def test_the_timeout_is_for_one_solve_and_only_the_solve_is_timed():
    def slow(X, y):
        import kappa2

        time.sleep(0.3)
        return kappa2.Fit(kappa2.get_solver("svd")(X, y).coef, rank=lambda: time.sleep(0.3) or 3)

    solves = [result.solves[0] for batch in grade_all(CASES[:5], [slow], Settings(1, timeout=2)) for result in batch]
    assert [solve.outcome for solve in solves] == ["pass"] * 5
    assert 0.3 <= min(solve.seconds for solve in solves) < 0.6


def descendants_of_session(session):
    states = (
        path.read_text().rpartition(")")[2].split() for path in Path("/proc").glob("[0-9]*/stat") if path.exists()
    )
    try:
        return [fields for fields in states if int(fields[3]) == session and fields[0] != "Z"]
    except OSError:  # a process ended while it was being read
        return descendants_of_session(session)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_unguarded_script_works_and_leaves_no_worker_behind(tmp_path, ending):
    (tmp_path / "script.py").write_text(
        "import ctypes, signal\nfrom subprocess import Popen\n"
        "from kappa2.runner.pool import Settings, grade_all\n"
        "from kappa2_problems.suite import load_suite\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "print('started', flush=True)\n"
        "stuck = lambda X, y: (Popen(['sleep', '999']), open('solving', 'w'), ctypes.PyDLL(None).sleep(999))\n"
        "list(grade_all(load_suite('kappa'), [stuck], Settings()))\n"
    )
    options = {"cwd": tmp_path, "start_new_session": True, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "script.py"], **options) as script:
        deadline = time.monotonic() + 120
        while not (tmp_path / "solving").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        os.kill(script.pid, ending)
        while descendants_of_session(script.pid) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert (tmp_path / "solving").exists()
        assert descendants_of_session(script.pid) == []
        assert script.stdout.read() == b"started\n"


def test_a_solver_that_eats_memory_is_stopped_and_named():
    def glutton(X, y):
        import numpy as np

        hoard = []
        while len(X) == 12 and len(hoard) < 300:
            hoard.append(np.ones(10**6))
            time.sleep(0.01)
        return np.linalg.lstsq(X, y, rcond=None)[0]

    results = [r for batch in grade_all(CASES[:4], ["svd", glutton], Settings(1, memory=0.6)) for r in batch]
    failed = [(r.shape[0], s.solver, s.records[0].reason) for r in results for s in r.solves if s.outcome != "pass"]
    assert (len(results), failed) == (4, [(12, "glutton", "took more than 0.6 GB of memory")])


def test_a_worker_does_not_keep_the_references_of_earlier_batches():
    def counting(X, y):
        import gc

        gc.disable()  # as good as off, when the objects are few and large
        alive = sum(type(each).__name__ == "LinearReference" for each in gc.get_objects())
        assert alive == 1, f"{alive} references are alive"
        return kappa2.get_solver("householder")(X, y)

    cases = [make_case("graded", (50_000, 2), draw=draw) for draw in range(3)]
    results = [result for batch in grade_all(cases, [counting], Settings(jobs=1)) for result in batch]
    assert [result.solves[0].records[0].reason for result in results] == [""] * 3


def test_a_solver_may_reuse_the_arrays_that_it_returns():
    coef, Q = np.empty(3), np.empty((12, 3))

    def frugal(X, y):
        Q[:], R = np.linalg.qr(X)
        coef[:] = np.linalg.solve(R, Q.T @ y)
        return kappa2.Fit(coef, Q=Q, R=R)

    cases = [make_case("graded", (12, 3), draw=draw) for draw in range(4)]
    solvers = [kappa2.get_solver(frugal)]
    together, apart = grade_batch(cases, solvers), [grade(case, solvers) for case in cases]
    assert [result.solves[0].records for result in together] == [result.solves[0].records for result in apart]
    assert {result.solves[0].outcome for result in together} == {"pass"}
