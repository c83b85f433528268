"""Inside a worker process.

A task is a batch of cases. Before each solve the worker writes down, in memory that it shares with
the parent, which one it is. So the parent can time a single solve, and name the one that crashed.
"""

import gc
import multiprocessing
import os
import pickle
import signal
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from time import monotonic
from typing import Any

from threadpoolctl import threadpool_limits

from kappa2.judge import Outcome
from kappa2.record import CaseResult, Failure
from kappa2.registry import get_solvers
from kappa2.runner.grade import TRACED_ENTRIES, grade_batch
from kappa2.runner.processes import bind_to_parent
from kappa2.solvers import Solver
from kappa2_problems.errors import InputError
from kappa2_problems.model import Case

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)
STARTED, PROCESS, CASE, SOLVER, SLOT_SIZE = range(5)  # a task's slot on the board; STARTED is 0 between solves


@dataclass(frozen=True)
class Task:
    cases: tuple[Case, ...]
    # Solves of the first case that must not be tried again, by the solver's name.
    failed: Mapping[str, Failure] = field(default_factory=dict)
    losses: int = 0  # of workers, with no solve to blame


@dataclass
class _Worker:
    board: Any = None
    specs: bytes = b""
    route: str = ""
    traced_entries: int = TRACED_ENTRIES
    solvers: list[Solver] = field(default_factory=list)


_worker = _Worker()


def start(board: Any, specs: bytes, route: str, environment: dict[str, str], folder: str, traced_entries: int) -> None:
    _worker.board, _worker.specs, _worker.route = board, specs, route
    _worker.traced_entries = traced_entries
    # The fork server's environment dates from the first run of its parent process.
    os.environ.clear()
    os.environ.update(environment | dict.fromkeys(THREAD_VARIABLES, "1"))
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):  # LAPACK prints below Python's streams
        os.dup2(nowhere, descriptor)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a Python handler would wait for a solver stuck in C
    multiprocessing.current_process().daemon = False  # so that a solver may start processes of its own
    bind_to_parent()
    if os.path.isdir(folder):  # on another machine it may not exist, and only solver files need it
        os.chdir(folder)


def perform(task: Task, slot: int) -> list[CaseResult]:
    if not _worker.solvers:
        try:
            specs = pickle.loads(_worker.specs)
        except Exception as error:
            raise InputError(f"A worker process could not load the solver: {error}") from None
        solvers = get_solvers(specs)
        for solver in solvers:
            solver.load()
        _worker.solvers = solvers
        threadpool_limits(1)
        gc.freeze()  # or every full collection would go through all that is imported
    _worker.board[slot + PROCESS] = os.getpid()
    gc.collect()  # the last batch's references hold cycles of few objects but large arrays, which would pile up

    def watched(at: int, solver: Solver, run: Callable[[], Outcome]) -> Outcome:
        if at == 0 and solver.name in task.failed:
            return Outcome(task.failed[solver.name])
        _worker.board[slot + CASE], _worker.board[slot + SOLVER] = at, _worker.solvers.index(solver)
        _worker.board[slot + STARTED] = monotonic()
        try:
            return run()
        except KeyboardInterrupt:  # workers ignore Ctrl-C, so the solver raised it
            return Outcome(Failure("refused", "KeyboardInterrupt"))
        finally:
            _worker.board[slot + STARTED] = 0

    return grade_batch(task.cases, _worker.solvers, _worker.route, watched, _worker.traced_entries)


def after_failure(task: Task, at: int, solver: str, failure: Failure) -> list[Task]:
    """The tasks that finish `task`, whose worker was lost while `solver` ran on its case number `at`."""
    before = [replace(task, cases=task.cases[:at])] if at else []
    failed = Task((task.cases[at],), {**(task.failed if at == 0 else {}), solver: failure})
    # The same solver may fail on the rest too; one case a task, no finished work is lost again.
    return [*before, failed, *(Task((case,)) for case in task.cases[at + 1 :])]
