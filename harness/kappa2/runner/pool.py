"""Grade cases in worker processes, so that a solver that crashes or hangs costs one result."""

import os
import signal
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf, prod
from time import monotonic

import cloudpickle
import pebble

from kappa2.metrics import ROUTES
from kappa2.record import CaseResult, Failure
from kappa2.registry import SolverSpec, get_solvers
from kappa2.runner import worker
from kappa2.runner.processes import context, usable_cores
from kappa2.runner.worker import CASE, PROCESS, SLOT_SIZE, SOLVER, STARTED, Task, after_failure
from kappa2_problems.errors import InputError, unknown
from kappa2_problems.model import Case

POLL_SECONDS = 0.02
# A batch is worth some tens of milliseconds: long against sending it, short against losing it.
BATCH_SOLVES = 32
BATCH_ENTRIES = 100_000


@dataclass(frozen=True)
class Settings:
    jobs: int | None = None  # all usable cores
    timeout: float = 60  # seconds for one solve
    route: str = "proven"

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"jobs must be at least 1, not {self.jobs}.")
        if not 0 < self.timeout <= inf:
            raise InputError(f"timeout must be above 0 seconds, not {self.timeout}.")
        if self.route not in ROUTES:
            raise unknown("reference", self.route, ROUTES)


class WorkerLostError(RuntimeError):
    """A worker died twice outside any solve, so no solver can be blamed."""


def grade_all(
    cases: Iterable[Case], specs: Sequence[SolverSpec], settings: Settings
) -> Generator[list[CaseResult], None, None]:
    """Batches of results, as they finish. Each case comes exactly once, with a solve for every solver."""
    names = [solver.name for solver in get_solvers(specs)]
    try:
        pickled = cloudpickle.dumps(list(specs))
    except Exception as error:
        raise InputError(f"The solver cannot be sent to a worker process: {error}") from error
    jobs = settings.jobs or usable_cores()
    processes, slots = context(), list(range(0, 2 * jobs * SLOT_SIZE, SLOT_SIZE))
    board = processes.RawArray("d", len(slots) * SLOT_SIZE)
    pebble.CONSTS.sleep_unit = POLL_SECONDS  # how soon a dead worker is noticed
    start = (board, pickled, settings.route, dict(os.environ))
    pool = pebble.ProcessPool(jobs, initializer=worker.start, initargs=start, context=processes)
    fresh, again = _batches(cases, len(names)), deque[Task]()
    running: dict[Future[list[CaseResult]], tuple[Task, int]] = {}
    overdue: dict[Future[list[CaseResult]], list[float]] = {}  # the slot as it was when time ran out
    try:
        while True:
            while slots and (task := again.popleft() if again else next(fresh, None)):
                slot = slots.pop()
                board[slot : slot + SLOT_SIZE] = [0] * SLOT_SIZE
                running[pool.schedule(worker.perform, (task, slot))] = task, slot
            if not running:
                return
            wait(running, POLL_SECONDS, FIRST_COMPLETED)
            for future, (task, slot) in list(running.items()):
                done, state = future.done(), board[slot : slot + SLOT_SIZE]
                if not done:
                    if future not in overdue and 0 < state[STARTED] < monotonic() - settings.timeout:
                        # Killing it here, not by cancelling, keeps the slot taken until the worker is gone.
                        overdue[future] = state
                        with suppress(ProcessLookupError):
                            os.kill(int(state[PROCESS]), getattr(signal, "SIGKILL", signal.SIGTERM))
                    continue
                del running[future]
                slots.append(slot)
                late, raised = overdue.pop(future, None), future.exception()
                if not isinstance(raised, pebble.ProcessExpired):
                    yield future.result()
                elif late:
                    again += _recover(task, late, names, Failure("timeout", f"no answer in {settings.timeout:g} s"))
                else:
                    again += _recover(task, state, names, Failure("crashed", _death(raised.exitcode)))
    finally:
        pool.stop()
        pool.join()


def _batches(cases: Iterable[Case], solvers: int) -> Iterator[Task]:
    batch: list[Case] = []
    for case in cases:
        batch.append(case)
        if len(batch) * solvers >= BATCH_SOLVES or sum(prod(each.shape) for each in batch) >= BATCH_ENTRIES:
            yield Task(tuple(batch))
            batch = []
    if batch:
        yield Task(tuple(batch))


def _recover(task: Task, state: list[float], names: list[str], failure: Failure) -> list[Task]:
    if state[STARTED]:
        return after_failure(task, int(state[CASE]), names[int(state[SOLVER])], failure)
    if task.retried:
        case = task.cases[int(state[CASE])]
        raise WorkerLostError(f"A worker was lost twice outside any solve ({failure.reason}), at {case.id}.")
    return [replace(task, retried=True)]


def _death(code: int) -> str:
    return f"killed by signal {-code}: {signal.strsignal(-code)}" if code < 0 else f"exited with status {code}"
