"""Watching a running task from outside, for a solve that takes too long or eats memory."""

from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

from kappa2.external.process import ending
from kappa2.record import Failure
from kappa2.runner.processes import kill_worker, resident_bytes
from kappa2.runner.worker import CASE, PROCESS, SLOT_SIZE, SOLVER, STARTED, Task, after_failure
from kappa2_problems.errors import InputError

GIGABYTE = 10**9
MOST_LOSSES = 4
# Finding a worker's child processes scans all processes, so it waits until a solve has taken this long.
CHILDREN_AFTER_SECONDS = 0.2


class WorkerLostError(InputError):
    """A worker was lost again and again on one case: the problem is too large, or a solver cannot load."""


@dataclass
class Watched:
    task: Task
    board: Any
    slot: int
    first_seen: tuple[float, int] = (0.0, 0)  # the start of the solve last seen, and the memory in use then
    stopped: tuple[list[float], Failure] | None = None  # the slot when the worker was killed, and why

    def check(self, timeout: float, memory: float) -> None:
        """Kill the worker if its solve is past a limit."""
        state = self._state()
        if self.stopped or not state[STARTED]:
            return
        pid, seconds = int(state[PROCESS]), monotonic() - state[STARTED]
        used = resident_bytes(pid, children=seconds > CHILDREN_AFTER_SECONDS)
        if self.first_seen[0] != state[STARTED]:
            self.first_seen = state[STARTED], used
        if seconds > timeout:
            self.stopped = state, Failure("timeout", f"no answer in {timeout:g} s")
        elif used > memory:
            # What was in use before this solve may be another solver's leak. That calls for a new worker.
            if self.first_seen[1] > memory / 2:
                state[STARTED] = 0
            self.stopped = state, Failure("crashed", f"took more than {memory / GIGABYTE:.3g} GB of memory")
        if self.stopped:
            kill_worker(pid)

    def recover(self, exit_code: int, solvers: list[str]) -> list[Task]:
        """The tasks that finish this one, now that its worker is gone."""
        state, failure = self.stopped or (self._state(), Failure("crashed", ending(exit_code)))
        if state[PROCESS]:
            kill_worker(int(state[PROCESS]))  # what its solvers started
        if state[STARTED]:
            return after_failure(self.task, int(state[CASE]), solvers[int(state[SOLVER])], failure)
        first, *others = self.task.cases
        if self.task.losses >= MOST_LOSSES:
            raise WorkerLostError(f"Workers keep being lost at {first.id}, outside any one solve: {failure.reason}.")
        return [replace(self.task, cases=(first,), losses=self.task.losses + 1), *(Task((case,)) for case in others)]

    def _state(self) -> list[float]:
        return list(self.board[self.slot : self.slot + SLOT_SIZE])
