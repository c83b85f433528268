"""What a run was made on. BLAS kernels and library versions change rounding errors."""

import platform
import subprocess
from datetime import UTC, datetime
from importlib.metadata import version
from operator import itemgetter
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_info

PACKAGES = ("kappa2", "numpy", "scipy", "mpmath", "python-flint")


def environment() -> dict[str, Any]:
    return {"date": datetime.now(UTC).isoformat(timespec="seconds"), **machine(), "commit": _commit()}


def machine() -> dict[str, Any]:
    libraries = sorted((each for each in threadpool_info() if each["user_api"] == "blas"), key=itemgetter("filepath"))
    return {
        "python": platform.python_version(),
        "versions": {package: version(package) for package in PACKAGES},
        "blas": [
            {"library": each["internal_api"], "version": each["version"], "kernel": each.get("architecture")}
            for each in libraries
        ],
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": _cpu(),
    }


def _cpu() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, None) or platform.processor() or platform.machine()


def _commit() -> str | None:
    """Of the repository that the run was started in, which is where the graded solver lives."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
