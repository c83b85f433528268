"""Proven answers."""

from typing import Any

from kappa2_problems.errors import lookup
from kappa2_problems.exact.data import per_row, regression
from kappa2_problems.exact.glm_data import LINKS, glm_data, require_firth
from kappa2_problems.reference.glm import glm_reference
from kappa2_problems.reference.glm.finite import exact_vector
from kappa2_problems.reference.linear import LinearReference

FAMILIES = {"gaussian": ("identity",), **LINKS}


def reference(
    X: Any,
    y: Any,
    weights: Any = None,
    family: str = "gaussian",
    link: str | None = None,
    offset: Any = None,
    firth: bool = False,
) -> Any:
    """The exact fit of y on the columns of X, to 30 or more proven digits.

    It is a `LinearReference` for the Gaussian family, and a `GlmReference` for "binomial", "poisson" and
    "gamma". The link defaults to the canonical one. A binomial y is a proportion, of `weights` trials.

    Floats count as the numbers they store. Integers, Decimals, Fractions, mpmath numbers and decimal
    strings count exactly too. X holds the intercept column, if there is one.
    """
    links = lookup("family", family, FAMILIES)
    if family != "gaussian":
        return glm_reference(glm_data(X, y, family, link, weights, offset), firth)
    lookup("link for the gaussian family", "identity" if link is None else link, dict.fromkeys(links))
    if firth:
        require_firth(family, link)
    if offset is not None:
        X, y, weights = regression(X, y, weights)
        y = exact_vector(y) - exact_vector(per_row("offset", offset, len(y)))
    return LinearReference.of(X, y, weights)
