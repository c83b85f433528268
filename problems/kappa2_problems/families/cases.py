"""Cases of generated families, and the ids that rebuild them.

An id reads `graded/100x10/float64/log10_kappa:8/seed:0/draw:3`. It is also the key of the case's
random stream, and it uses only characters that pytest's `-k` accepts.
"""

import re
from collections.abc import Mapping
from functools import cache, partial

from kappa2_problems.discovery import discover
from kappa2_problems.errors import InputError, lookup
from kappa2_problems.families.draws import Draws
from kappa2_problems.families.family import Family
from kappa2_problems.model import DTYPES, Case, Parameter, Problem

MAX_ENTRIES = 10**8  # 800 MB in float64, of which each worker holds several copies
MAX_COLUMNS = 1000


@cache
def families() -> dict[str, Family]:
    return {family.name: family for family in discover("kappa2_problems.families", Family)}


def parse_shape(text: object) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([0-9]{1,12})\s*[xX×]\s*([0-9]{1,12})\s*", str(text))
    if not match or not int(match[1]) or not int(match[2]):
        raise InputError(f"A shape is rows x columns, both at least 1, such as 200x10; not {text!r}.")
    n, p = int(match[1]), int(match[2])
    if p > MAX_COLUMNS or n * p > MAX_ENTRIES:
        raise InputError(f"{text} is too large: the limits are {MAX_COLUMNS:,} columns and {MAX_ENTRIES:,} entries.")
    return n, p


def make_case(
    family: str,
    shape: tuple[int, int],
    dtype: str = "float64",
    seed: int = 0,
    draw: int = 0,
    **given: object,
) -> Case:
    chosen = lookup("family", family, families())
    lookup("dtype", dtype, DTYPES)
    for name in given:
        lookup(f"parameter of {family}", name, chosen.parameters)
    n, p = chosen.nearest_shape(*shape)
    values = {name: kind.parse(name, given.get(name, kind.default)) for name, kind in chosen.parameters.items()}
    changed = [f"{k}:{v}" for k, v in sorted(values.items()) if v != chosen.parameters[k].default]
    case_id = "/".join([family, f"{n}x{p}", dtype, *changed, f"seed:{seed}", f"draw:{draw}"])
    return Case(case_id, family, (n, p), dtype, values, partial(_build, case_id, family, n, p, dtype, values))


def case_from_id(case_id: str) -> Case:
    match = re.fullmatch(r"([^/]+)/([^/]+)/([^/]+)((?:/\w+:[^/:]+)*)/seed:(-?\d+)/draw:(\d+)", case_id.strip())
    if not match:
        raise InputError(f"{case_id!r} is not the id of a generated case, like graded/100x10/float64/seed:0/draw:0.")
    family, shape, dtype, settings, seed, draw = match.groups()
    given = dict(setting.split(":") for setting in settings.split("/")[1:])
    for name in given:
        lookup(f"parameter of {family}", name, lookup("family", family, families()).parameters)
    return make_case(family, parse_shape(shape), dtype, int(seed), int(draw), **given)


def _build(key: str, family: str, n: int, p: int, dtype: str, values: Mapping[str, Parameter]) -> Problem:
    return families()[family].generate(Draws(key), n, p, **values).rounded(dtype)
