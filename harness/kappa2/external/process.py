"""A running program, which cannot outlive the process that started it.

A worker that runs out of time is killed with SIGKILL, and so cleans up nothing. Each program therefore has
a guard: a shell that waits on a pipe from the worker. However the worker ends, the pipe closes, and the guard
kills the program's process group and removes its files.
"""

import os
import select
import signal
import subprocess
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any

GUARD = 'read group; read rest; [ -z "$group" ] || kill -s KILL -- "-$group"; rm -rf -- "$1"'
POLL_SECONDS = 0.05  # how soon a death is noticed when a child of the program keeps its output open
EXIT_SECONDS = 1  # for a program that has closed its output to finish dying
LONGEST_LINE = 2**28  # bytes: ten million numbers
QUOTED_BYTES = 4096


class CrashError(RuntimeError):
    """The program died or broke the protocol."""


def ending(status: int) -> str:
    """How a process ended, from its return code."""
    return f"killed by signal {-status}: {signal.strsignal(-status)}" if status < 0 else f"exited with status {status}"


class Process:
    def __init__(self, command: Sequence[str], cwd: Path | None) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="kappa2-"))
        self.owner = os.getpid()
        # In sessions of their own, both escape a signal sent to the worker's whole group.
        apart: dict[str, Any] = {"stdin": subprocess.PIPE, "bufsize": 0, "start_new_session": True}
        silent: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        guard = subprocess.Popen(["/bin/sh", "-c", GUARD, "kappa2-guard", self.folder], **apart, **silent)
        started = [guard]
        self.stop = weakref.finalize(self, _stop, started, self.owner)
        self._errors = self.folder / "stderr"
        try:
            with self._errors.open("ab") as errors:
                self._child = subprocess.Popen(command, cwd=cwd, stdout=subprocess.PIPE, stderr=errors, **apart)
        except OSError as error:
            self.stop()
            raise CrashError(f"could not be started: {error.strerror}") from None
        started.append(self._child)
        _send(guard, str(self._child.pid))
        self._pending = bytearray()

    @property
    def usable(self) -> bool:
        return self.owner == os.getpid() and self.stop.alive and self._child.poll() is None

    def send(self, line: str) -> None:
        os.truncate(self._errors, 0)  # so that a crash quotes only what led to it
        _send(self._child, line)

    def lines(self, seconds: float = inf) -> Iterator[str]:
        """The program's output. Raises CrashError at its end, and TimeoutError after so many seconds."""
        assert self._child.stdout
        deadline, searched = monotonic() + seconds, 0
        while monotonic() < deadline:
            if (end := self._pending.find(b"\n", searched)) >= 0:
                line, searched = self._pending[:end].decode(errors="replace"), 0
                del self._pending[: end + 1]
                yield line
            elif (searched := len(self._pending)) > LONGEST_LINE:
                raise CrashError(f"printed a line of more than {LONGEST_LINE:,} bytes")
            else:
                dead = self._child.poll() is not None
                ready = select.select([self._child.stdout], [], [], 0 if dead else POLL_SECONDS)[0]
                chunk = self._child.stdout.read(2**16) if ready else b""
                if not chunk and (ready or dead):
                    raise CrashError(self._last_words())
                self._pending += chunk
        raise TimeoutError

    def _last_words(self) -> str:
        try:
            how = ending(self._child.wait(EXIT_SECONDS))
        except subprocess.TimeoutExpired:
            how = "closed its output"
        with self._errors.open("rb") as errors:
            errors.seek(max(self._errors.stat().st_size - QUOTED_BYTES, 0))
            said = errors.read().decode(errors="replace").strip().splitlines()
        return f"{how} ({' '.join(said[-2:])})" if said else how


def _send(process: "subprocess.Popen[bytes]", line: str) -> None:
    assert process.stdin
    with suppress(BrokenPipeError):  # reading the reply will show the death
        process.stdin.write(os.fsencode(line) + b"\n")


def _stop(started: "list[subprocess.Popen[bytes]]", owner: int) -> None:
    if owner != os.getpid():  # a forked copy must leave its parent's program alone
        return
    _send(started[0], "")  # closing the pipe is not enough while a forked copy holds it too
    for process in started:
        for pipe in filter(None, (process.stdin, process.stdout)):
            pipe.close()
        process.wait()
