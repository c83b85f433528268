"""Which solvers a figure shows first, or in colour, when it cannot show them all."""

from collections.abc import Iterable

from kappa2.report.blocks import Key
from kappa2.report.figures import COLOURS, MARKERS
from kappa2.store import Run

# One of each kind of behaviour, and the libraries that most people use.
FEATURED = ("cholesky", "householder", "sklearn", "refined", "cgs", "svd", "numpy", "sweep", "mgs", "givens")


def featured_first(run: Run, names: Iterable[str]) -> list[str]:
    """The user's own solvers, then the featured ones, then the others as they came."""
    declared, places = run.solvers, {name: at for at, name in enumerate(FEATURED)}
    return sorted(names, key=lambda name: (declared[name]["group"] != "Yours", places.get(name, len(places))))


def featured_keys(run: Run, names: Iterable[str]) -> dict[str, Key]:
    """For as many solvers as there are colours."""
    styles = zip(featured_first(run, names), COLOURS, MARKERS, strict=False)
    return {name: Key(name, colour, marker) for name, colour, marker in styles}
