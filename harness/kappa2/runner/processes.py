"""How worker processes start.

Forking the caller is unsafe once it has threads, and a solver would get the blame for the hang.
A fork server is safe, and replaces a crashed worker in milliseconds.
"""

import multiprocessing
import os
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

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
        chosen.set_forkserver_preload(["kappa2.runner.worker"])
    return chosen


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def warm_up() -> None:
    """Start the fork server now, so that its imports run beside the caller's."""
    if sys.platform != "win32":
        context()
        import_module("multiprocessing.forkserver").ensure_running()
