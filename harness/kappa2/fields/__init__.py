"""What a fit may hold beside its coefficients. Any `Field` in a module of this package counts."""

from dataclasses import dataclass
from functools import cache

from kappa2_problems.discovery import discover


@dataclass(frozen=True)
class Field:
    name: str
    axes: tuple[str, ...] | None = ()  # names in `Truth.sizes`; None for a value that its model checks itself


@cache
def known_fields() -> dict[str, Field]:
    return {field.name: field for field in discover(__name__, Field)}
