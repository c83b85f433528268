"""A problem as a folder: `problem.txt`, and each array as raw doubles.

The data is binary because not every language rounds decimal text correctly; R does not.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kappa2_problems.errors import InputError

FORMAT_VERSION = 1  # of problem folders, exports and answers alike
HEADER, SCRIPT = "problem.txt", "script.txt"
DOUBLE = "<f8"


def problem_files(case_id: str, model: str, X: Any, y: Any, keywords: Mapping[str, Any]) -> dict[str, bytes]:
    """The content of each file, by name. float32 numbers are widened, which is exact."""
    X = X.toarray() if hasattr(X, "toarray") else np.asarray(X)
    dtype = "float32" if X.dtype == np.float32 else "float64"
    lines = [f"format {FORMAT_VERSION}", f"case {case_id}", f"model {model}", f"dtype {dtype}"]
    files = {}
    for name, value in {"X": X, "y": y, **keywords}.items():
        if name == "script" and value is not None:
            lines.append(f"script {len(value)}")
            files[SCRIPT] = text_file(" ".join(map(str, [action, len(listed), *listed])) for action, listed in value)
        elif isinstance(value, str | int | float | np.number):
            lines.append(f"{name} {value if isinstance(value, str) else repr(float(value))}")
        elif value is not None:
            try:
                array = np.asarray(value, dtype=DOUBLE)
            except (TypeError, ValueError):
                raise InputError(f"{name} is not an array of numbers, so a program cannot be given it.") from None
            lines.append(" ".join(["array", name, *map(str, array.shape)]))
            files[f"{name}.f64"] = array.tobytes(order="F")
    return {HEADER: text_file(lines), **files}


def text_file(lines: Iterable[str]) -> bytes:
    """The same bytes on every system."""
    return "".join(f"{line}\n" for line in lines).encode()


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


def read_arrays(folder: Path) -> tuple[dict[str, str], dict[str, Any]]:
    """The lines of text and the arrays of a problem folder, by name."""
    texts, arrays = {}, {}
    for line in (folder / HEADER).read_text(encoding="utf-8").splitlines():
        key, _, rest = line.partition(" ")
        if key == "array":
            name, *shape = rest.split()
            arrays[name] = np.fromfile(folder / f"{name}.f64", DOUBLE).reshape(tuple(map(int, shape)), order="F")
        else:
            texts[key] = rest
    return texts, arrays
