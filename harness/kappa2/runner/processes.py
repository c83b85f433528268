"""How worker processes start.

Forking the caller is unsafe once it has threads, and a solver would get the blame for the hang.
A fork server is safe, and replaces a crashed worker in milliseconds.
"""

import multiprocessing
import os
import signal
import sys
import threading
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Any

import psutil

_base: Any = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")


class Process(_base.Process):  # type: ignore[misc]
    def start(self) -> None:
        # multiprocessing would run the caller's script again in the child. Solvers travel by value instead.
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            super().start()
        finally:
            sys.modules["__main__"] = main


def context() -> Any:
    chosen = type(_base)()
    chosen.Process = Process
    if sys.platform != "win32":
        chosen.set_forkserver_preload(["kappa2.runner.preload"])
    return chosen


def bind_to_parent() -> None:
    """In a worker: lead a process group, which holds what solvers start, and end it if the parent dies."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    if sys.platform != "win32":
        os.setpgid(0, 0)
    if sys.platform == "linux":
        import fcntl

        # When the parent's end of this pipe closes, the kernel sends SIGIO, which is fatal. Unlike a
        # thread, that works while a solver is stuck in C with the interpreter's lock.
        fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, os.O_ASYNC)

    def outlive() -> None:
        parent.join()
        kill_worker(os.getpid())

    threading.Thread(target=outlive, daemon=True).start()


def kill_worker(pid: int) -> None:
    """With everything that its solvers started."""
    with suppress(OSError):  # it has ended already
        if sys.platform == "win32":
            os.kill(pid, signal.SIGTERM)
        else:
            os.killpg(pid, signal.SIGKILL)


def resident_bytes(pid: int, children: bool = False) -> int:
    """0 for a process that has just ended."""
    try:
        worker = psutil.Process(pid)
        return sum(each.memory_info().rss for each in [worker, *(worker.children(True) if children else [])])
    except psutil.Error:
        return 0


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def warm_up() -> None:
    """Start the fork server now, so that its imports run beside the caller's."""
    if sys.platform != "win32":
        context()
        import_module("multiprocessing.forkserver").ensure_running()
