"""Problems from users' files. Any `Reader` in a module of this package serves its suffixes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from kappa2_problems.discovery import discover
from kappa2_problems.errors import InputError, lookup
from kappa2_problems.exact.data import regression
from kappa2_problems.model import DTYPES, Case, Problem


@dataclass(frozen=True)
class Reader:
    family: str
    suffixes: tuple[str, ...]
    read: Callable[[Path], Problem]


class NotAProblemError(InputError):
    """A sound file that holds no problem to solve. In a folder it is passed over, with a notice."""


def read_cases(path: Path, dtype: str = "float64", notice: Callable[[str], None] = lambda _: None) -> list[Case]:
    """The problems in a file, or in the files of a folder."""
    lookup("dtype", dtype, DTYPES)
    readers = {suffix: reader for reader in discover(__name__, Reader) for suffix in reader.suffixes}
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if not path.is_dir():
        return [_case(lookup("kind of problem file", path.suffix.lower(), readers), path, dtype)]
    cases = []
    for file in sorted(path.iterdir()):
        if file.suffix.lower() in readers and not file.name.startswith("."):
            try:
                cases.append(_case(readers[file.suffix.lower()], file, dtype))
            except NotAProblemError as error:
                notice(f"Passed over {error}")
    if not cases:
        raise InputError(f"{path} holds no problem files ({', '.join(readers)}).")
    return cases


def _case(reader: Reader, path: Path, dtype: str) -> Case:
    try:
        problem = reader.read(path)
        with np.errstate(over="ignore"):
            rounded = problem.rounded(dtype)
        regression(rounded.X, rounded.y, rounded.weights)
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path}: cannot be read: {error}") from None
    case_id = f"{reader.family}/{path.stem}/{dtype}"
    return Case(case_id, reader.family, problem.X.shape, dtype, {"file": path.stem}, partial(problem.rounded, dtype))
