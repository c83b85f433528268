"""Grade cases in worker processes, so that a solver that crashes or hangs costs one result."""

import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import dataclass, field
from math import prod
from typing import TypeAlias

import pebble
import psutil

from kappa2.metrics import ROUTES
from kappa2.record import CaseResult
from kappa2.registry import SolverSpec, get_solvers
from kappa2.runner import worker
from kappa2.runner.grade import TRACED_ENTRIES
from kappa2.runner.processes import context, kill_worker, usable_cores
from kappa2.runner.shipping import ship
from kappa2.runner.watch import GIGABYTE, Watched
from kappa2.runner.worker import PROCESS, SLOT_SIZE, STARTED, Task
from kappa2_problems.errors import InputError, unknown
from kappa2_problems.model import Case

POLL_SECONDS = 0.02
# A batch is worth at least some tens of milliseconds: long against sending it, short against losing it.
BATCH_SOLVES = 32
BATCH_ENTRIES = 100_000
LEAST_CASES = 6  # unless they are large: fewer gain little from being graded together

Batches: TypeAlias = Generator[list[CaseResult], None, None]


@dataclass(frozen=True)
class Settings:
    jobs: int | None = None  # all usable cores
    timeout: float = 60  # seconds for one solve
    route: str = "proven"
    memory: float | None = None  # gigabytes for one worker; by default the workers share half the machine's
    scheduler: str | None = None  # the address of a dask.distributed scheduler, for a stored run
    traced_entries: int = TRACED_ENTRIES  # peak memory is measured on problems of this size and more

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"jobs must be at least 1, not {self.jobs}.")
        if not self.timeout > 0:
            raise InputError(f"timeout must be above 0 seconds, not {self.timeout}.")
        if self.memory is not None and not self.memory >= 0.5:
            raise InputError(f"memory must be at least 0.5 GB, since a worker needs some itself; not {self.memory}.")
        if self.route not in ROUTES:
            raise unknown("reference", self.route, ROUTES)


@dataclass(frozen=True)
class Parcel:
    """Solvers, packed so that only the workers need to load them."""

    names: list[str]
    pickled: bytes
    folder: str = field(default_factory=os.getcwd)  # what the paths of solver files start from

    @classmethod
    def of(cls, specs: Sequence[SolverSpec]) -> "Parcel":
        return cls([solver.name for solver in get_solvers(specs)], ship(specs))


def grade_all(cases: Iterable[Case], specs: Sequence[SolverSpec], settings: Settings) -> Batches:
    """Batches of results, as they finish. Each case comes exactly once, with a solve for every solver."""
    return grade_parcel(cases, Parcel.of(specs), settings)


def grade_parcel(cases: Iterable[Case], parcel: Parcel, settings: Settings) -> Batches:
    with closing(Workers(parcel, settings)) as workers:
        yield from workers.grade(cases)


class Workers:
    """They stay up until they are closed, for one lot of cases after another."""

    def __init__(self, parcel: Parcel, settings: Settings) -> None:
        jobs, processes = settings.jobs or usable_cores(), context()
        self._names, self._timeout = parcel.names, settings.timeout
        self._memory = settings.memory * GIGABYTE if settings.memory else default_memory(jobs)
        self._slots = list(range(0, 2 * jobs * SLOT_SIZE, SLOT_SIZE))
        self._board = processes.RawArray("d", len(self._slots) * SLOT_SIZE)
        self._running: dict[Future[list[CaseResult]], Watched] = {}
        pebble.CONSTS.sleep_unit = POLL_SECONDS  # how soon a dead worker is noticed
        start = (self._board, parcel.pickled, settings.route, dict(os.environ), parcel.folder, settings.traced_entries)
        self._pool = pebble.ProcessPool(jobs, initializer=worker.start, initargs=start, context=processes)

    def grade(self, cases: Iterable[Case]) -> Batches:
        fresh, again = map(Task, batches(cases, len(self._names))), deque[Task]()
        while True:
            while self._slots and (task := again.popleft() if again else next(fresh, None)):
                slot = self._slots.pop()
                self._board[slot + STARTED] = self._board[slot + PROCESS] = 0
                self._running[self._pool.schedule(worker.perform, (task, slot))] = Watched(task, self._board, slot)
            if not self._running:
                return
            wait(self._running, POLL_SECONDS, FIRST_COMPLETED)
            for future, watched in list(self._running.items()):
                if not future.done():
                    watched.check(self._timeout, self._memory)
                    continue
                del self._running[future]
                self._slots.append(watched.slot)
                if isinstance(lost := future.exception(), pebble.ProcessExpired):
                    again += watched.recover(lost.exitcode, self._names)
                else:
                    yield future.result()

    def close(self) -> None:
        used = {int(pid) for pid in self._board[PROCESS::SLOT_SIZE]}
        self._pool.stop()
        self._pool.join()
        for pid in used - {0}:  # what their solvers started
            kill_worker(pid)


def default_memory(workers: int) -> float:
    return float(max(psutil.virtual_memory().total / 2 / workers, 2 * GIGABYTE))


def batch_cases(solvers: int) -> int:
    return max(BATCH_SOLVES // solvers, LEAST_CASES)


def batches(cases: Iterable[Case], solvers: int, scale: int = 1) -> Iterator[tuple[Case, ...]]:
    batch, entries = [], 0
    for case in cases:
        batch.append(case)
        entries += prod(case.shape)
        if len(batch) >= scale * batch_cases(solvers) or entries >= scale * BATCH_ENTRIES:
            yield tuple(batch)
            batch, entries = [], 0
    if batch:
        yield tuple(batch)
