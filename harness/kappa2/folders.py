"""The folder of a run: a new one, never an earlier run's, and one writer at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from kappa2.store import FILE_NAME
from kappa2_problems.errors import InputError

DEFAULT_FOLDER = Path("reports")
OUTPUTS = (FILE_NAME, "report.html", "report.md")


def new_folder(name: str) -> Path:
    DEFAULT_FOLDER.mkdir(exist_ok=True)
    stem = f"{datetime.now():%Y-%m-%d-%H%M%S}-{name}"
    for number in count(1):
        folder = DEFAULT_FOLDER / (stem if number == 1 else f"{stem}-{number}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    return folder


def require_free(folder: Path, files: Sequence[str] = OUTPUTS, otherwise: str = "") -> None:
    for name in files:
        if (folder / name).exists():
            hint = otherwise if name == FILE_NAME else ""
            raise InputError(f"{folder} already holds {name} from an earlier run. Choose another --out{hint}.")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The operating system holds the lock, so it ends with the process, however that ends."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another run is writing to {folder}. Wait for it, or choose another --out.") from None
    with lock:
        yield
