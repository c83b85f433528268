"""Suites: TOML files that list families and the grid of parameters to run them on."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from kappa2_problems.errors import InputError, lookup, unknown
from kappa2_problems.families.cases import make_case, parse_shape
from kappa2_problems.model import Case

BUILT_IN = Path(__file__).with_name("suites")
KEYS = ("description", "include", "replicates", "seed", "cases")


@dataclass(frozen=True)
class Suite:
    """Cells of a grid, each drawn several times. Cases are made as they are asked for."""

    name: str
    description: str
    seed: int
    cells: tuple[tuple[Case, int], ...]  # a cell's first case, and its number of replicates

    def __len__(self) -> int:
        return sum(replicates for _, replicates in self.cells)

    def __iter__(self) -> Iterator[Case]:
        for cell, replicates in self.cells:
            for draw in range(replicates):
                yield make_case(cell.family, cell.shape, cell.dtype, self.seed, draw, **cell.parameters)

    def definition(self) -> dict[str, Any]:
        """Enough to make the same cases again, for storing with a run."""
        return {"name": self.name, "seed": self.seed, "cells": {cell.id: count for cell, count in self.cells}}


def built_in_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_IN.glob("*.toml"))}


def load_suite(
    source: str | Path,
    shape: str | None = None,
    dtype: str | None = None,
    replicates: int | None = None,
    seed: int | None = None,
) -> Suite:
    """A built-in suite or a TOML file. Each option that is given replaces the file's own throughout."""
    suite = _read(_locate(str(source), Path()), ())
    if replicates is not None:
        _whole("replicates", replicates, 1)
    cells: dict[str, tuple[Case, int]] = {}
    for cell, count in suite.cells:
        size = cell.shape if shape is None else parse_shape(shape)
        cell = make_case(cell.family, size, dtype or cell.dtype, 0, 0, **cell.parameters)
        cells[cell.id] = cell, replicates or max(count, cells.get(cell.id, (cell, 0))[1])
    return replace(suite, seed=suite.seed if seed is None else _whole("seed", seed, 0), cells=tuple(cells.values()))


def _locate(source: str, folder: Path) -> Path:
    if re.fullmatch(r"[\w-]+(/[\w-]+)?", source) and (BUILT_IN / f"{source}.toml").is_file():
        return BUILT_IN / f"{source}.toml"  # with a slash, a part of a built-in suite
    if (folder / source).is_file() or source.lower().endswith(".toml"):
        return folder / source
    raise unknown("suite", source, built_in_suites())


def _read(path: Path, including: tuple[Path, ...]) -> Suite:
    try:
        if path.resolve() in including:
            raise InputError("it includes itself.")
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        for key in document:
            lookup("key", key, dict.fromkeys(KEYS))
        cells = [
            cell
            for name in _listed(document.get("include", []))
            for cell in _read(_locate(str(name), path.parent), (*including, path.resolve())).cells
        ]
        for entry in _listed(document.get("cases", [])):
            cells += _cells(entry, document.get("replicates", 1))
        if not cells and not including:
            raise InputError("it has no [[cases]].")
        seed = _whole("seed", document.get("seed", 0), 0)
    except (InputError, OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"Suite file {path}: {error}") from None
    return Suite(path.stem, str(document.get("description", "")), seed, tuple(cells))


def _cells(entry: Any, replicates: object) -> Iterator[tuple[Case, int]]:
    """Every combination of the values that one [[cases]] table lists."""
    if not isinstance(entry, dict) or not {"family", "shape"} <= entry.keys():
        raise InputError("each [[cases]] table needs a family and a shape.")
    grid = {name: _listed(values) for name, values in entry.items() if name != "replicates"}
    for name, values in grid.items():
        if not values:
            raise InputError(f"{name} lists no values.")
        if name in ("seed", "draw"):
            raise InputError(f"{name} cannot stand in [[cases]]; set seed and replicates at the top.")
    count = _whole("replicates", entry.get("replicates", replicates), 1)
    for combination in product(*grid.values()):
        settings = dict(zip(grid, combination, strict=True))
        yield make_case(shape=parse_shape(settings.pop("shape")), **settings), count


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _whole(name: str, value: object, least: int) -> int:
    if type(value) is not int or value < least:
        raise InputError(f"{name} must be a whole number, at least {least}; not {value!r}.")
    return value
