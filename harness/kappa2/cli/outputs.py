"""The folder that a command other than `run` writes to."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from sqlite3 import OperationalError

from kappa2_problems.errors import InputError


@contextmanager
def output_folder(out: Path | None, name: str, files: Sequence[str]) -> Iterator[Path]:
    """`out`, or a new folder under reports/. It is refused if it holds any of the files."""
    from kappa2.folders import DEFAULT_FOLDER, locked, new_folder, require_free

    try:
        folder = out or new_folder(name)
        with locked(folder):
            require_free(folder, files)
            yield folder
    except (OSError, OperationalError) as error:
        raise InputError(f"Cannot write to {out or DEFAULT_FOLDER}: {error}.") from None
