"""Problems from users' files. Any `Reader` in a module of this package serves its suffixes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import prod
from pathlib import Path

import numpy as np

from kappa2_problems.discovery import discover
from kappa2_problems.errors import InputError, lookup
from kappa2_problems.exact.data import regression
from kappa2_problems.model import DTYPES, Case, Problem
from kappa2_problems.tables.design import MAX_ENTRIES


@dataclass(frozen=True)
class Reader:
    family: str
    suffixes: tuple[str, ...]
    read: Callable[[Path], Problem]
    # Whether a file belongs to another one's problem, as a right-hand side does. A folder's are not listed.
    is_companion: Callable[[Path], bool] = lambda _: False


class NotAProblemError(InputError):
    """A sound file that holds no problem to solve. In a folder it is passed over, with a notice."""


def check_shape(name: str, shape: tuple[int, ...]) -> None:
    """For the shape that a file declares, before its values are read."""
    if prod(shape) > MAX_ENTRIES:
        size = " × ".join(f"{length:,}" for length in shape)
        raise InputError(f"{name} is {size}; the limit is {MAX_ENTRIES:,} entries, zeros included.")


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
        reader = readers.get(file.suffix.lower())
        if reader and not file.name.startswith(".") and not reader.is_companion(file):
            try:
                cases.append(_case(reader, file, dtype))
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
