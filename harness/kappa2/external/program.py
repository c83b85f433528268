"""A long-lived program as a solver."""

import os
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from time import perf_counter
from typing import Any

import numpy as np

from kappa2.external.answers import Answer, read_answer
from kappa2.external.blocks import Block, blocks
from kappa2.external.declarations import declared_solver
from kappa2.external.problems import FORMAT_VERSION, problem_files, write_files
from kappa2.external.process import CrashError, Process
from kappa2.fit import Fit
from kappa2.solvers import GLM_FAMILIES, Solver
from kappa2_problems.errors import InputError

START_SECONDS = 30  # to print the solver block, which leaves time for a language that compiles first


class Program:
    """It starts when it is first needed, and again after a crash. It stops when this object is dropped."""

    def __init__(self, command: Sequence[str], cwd: Path | None = None) -> None:
        self.command, self.cwd = tuple(command), cwd
        self._running: tuple[Process, Block] | None = None
        self._lock, self._asked = Lock(), 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.command, self.cwd)

    def start(self) -> tuple[Process, Block]:
        """The running process, and the first block that it printed."""
        if not (self._running and self._running[0].usable):
            self.stop()
            process = Process(self.command, self.cwd)
            try:
                self._running = process, next(blocks(process.lines(START_SECONDS)))
            except TimeoutError:
                raise CrashError(f"printed no solver block in {START_SECONDS} s; is its output flushed?") from None
            finally:
                if not self._running:
                    process.stop()
        return self._running

    def stop(self) -> None:
        if self._running:
            self._running[0].stop()
        self._running = None

    def __call__(self, X: Any, y: Any, family: str = "gaussian", **keywords: Any) -> Fit:
        """`family` is the name of any model."""
        with self._lock:
            self._asked += 1
            label = f"request-{self._asked}"
            files = problem_files(
                label, family, X, y, keywords | ({"family": family} if family in GLM_FAMILIES else {})
            )
            try:
                answer = self._ask(label, files, np.shape(X)[1])
            except BaseException:  # whatever it prints next can no longer be matched to a request
                self.stop()
                raise
        return answer.deliver()

    def _ask(self, label: str, files: dict[str, bytes], columns: int) -> Answer:
        process, _ = self.start()
        write_files(folder := process.folder / label, files)
        start = perf_counter()
        process.send(str(folder))
        block = next(blocks(process.lines()))
        seconds = perf_counter() - start
        shutil.rmtree(folder, ignore_errors=True)
        if (block.kind, block.label) != ("answer", label):
            raise CrashError(f"printed 'kappa2 {block.kind} {block.label}' where 'kappa2 answer {label}' was due")
        try:
            answer = read_answer(block, columns)
        except InputError as error:
            raise CrashError(f"malformed answer: {error}") from None
        answer.values.setdefault("seconds", seconds)
        return answer


def program_solver(command: str) -> Solver:
    """The solver behind `cmd:COMMAND`. The command is split into words as a shell would, but no shell runs it."""
    if os.name != "posix":
        raise InputError("cmd: needs Linux, macOS or WSL. Use kappa2 export and kappa2 grade instead.")
    try:
        words = [os.path.expanduser(word) for word in shlex.split(command)]
    except ValueError as error:
        raise InputError(f"Cannot split the command {command!r} into words: {error}.") from None
    if not words:
        raise InputError("Name a program after cmd:, as in 'cmd:./solver' or 'cmd:Rscript solver.R'.")
    if not shutil.which(words[0]):
        here = Path(words[0]).is_file()
        hint = f" Write ./{words[0]}." if here and os.access(words[0], os.X_OK) else " It is not executable." * here
        raise InputError(f"There is no program {words[0]!r}.{hint}")
    program = Program(words, Path.cwd())
    try:
        return declared_solver(program.start()[1], f"cmd:{command}", program)
    except CrashError as error:
        expected = f"It must first print a block from 'kappa2 solver {FORMAT_VERSION}' to 'end'."
        raise InputError(f"The program {command!r} {str(error).rstrip('.')}. {expected}".replace("?.", "?")) from None
    except InputError as error:
        program.stop()
        raise InputError(f"The program {command!r} is declared wrongly: {error}") from None
