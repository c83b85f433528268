"""NumPy archives, as `numpy.savez(path, X=X, y=y)` writes them, with `weights` if there are any."""

import zipfile
import zlib
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from kappa2_problems.errors import InputError
from kappa2_problems.exact.data import regression
from kappa2_problems.model import Array, Problem
from kappa2_problems.readers import NotAProblemError, Reader, check_shape

NAMES = {"x": "X", "a": "X", "y": "y", "b": "y", "weights": "weights", "w": "weights"}
OTHER_MODELS = ("family", "link", "offset")  # leaving these out would grade the answer to another question


def read_npz(path: Path) -> Problem:
    arrays: dict[str, Array] = {}
    try:
        with zipfile.ZipFile(path) as archive:
            members = {name.removesuffix(".npy"): name for name in archive.namelist()}
            for key, member in members.items():
                if key.lower() in OTHER_MODELS:
                    raise InputError(f"it has an array {key!r}, but only least-squares problems are read.")
                if (name := NAMES.get(key.lower())) in arrays:
                    raise InputError(f"two of its arrays could be {name}: it holds {', '.join(members)}.")
                if name:
                    arrays[name] = _array(archive, member, key)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError) as error:
        raise InputError(f"this is not a sound .npz file: {error}") from None
    if not {"X", "y"} <= arrays.keys():
        raise NotAProblemError(f"it needs arrays called X and y, or A and b, but holds {', '.join(members) or 'none'}.")
    X, y, weights = regression(**arrays)
    return Problem(X, y, needs={} if weights is None else {"weights": weights})


def _array(archive: zipfile.ZipFile, member: str, name: str) -> Array:
    with archive.open(member) as stream:
        header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = header(stream)
        if dtype.kind not in "fiub":
            raise InputError(f"{name} must hold real numbers, not {dtype}.")
        check_shape(name, shape)
        stream.seek(0)
        return np.asarray(npy.read_array(stream, allow_pickle=False), dtype=np.float64)


NPZ = Reader("npz", (".npz",), read_npz)
