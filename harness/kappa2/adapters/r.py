"""R's `lm` and `glm`, through one long-lived R process that runs r.R.

R marks a dropped column with NA, which arrives as a NaN coefficient and so counts as a signal.
"""

import os
import re
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kappa2.adapters.base import PATIENCE, TIGHTEST, adapter, glm_adapters
from kappa2.external import Program
from kappa2.fit import Fit
from kappa2.solvers import Library
from kappa2_problems.exact.glm_data import LINKS
from kappa2_problems.model import Array

GLM_EPSILON = 1e-8  # the default of glm.control, on the relative change in deviance


def _version() -> str | None:
    try:
        asked = subprocess.run(["Rscript", "--version"], capture_output=True, text=True, check=False)
    except OSError:
        return None
    found = re.search(r"version (\S+)", asked.stdout + asked.stderr)
    return found[1] if found and os.name == "posix" else None


R = Library("R", _version, "Install R, so that Rscript is on the PATH; on Windows, inside WSL.")
SESSION = Program(["Rscript", "--vanilla", "--default-packages=stats", str(Path(__file__).with_name("r.R"))])


def _ask(X: Array, y: Array, **keywords: Any) -> Fit:
    """By way of the module, so that a solver that is sent to a worker shares that worker's session."""
    return SESSION(X, y, **keywords)


@adapter("r-lm", R, rank_policy="drop", dtypes="float64")
def r_lm(X: Array, y: Array, weights: Array | None = None) -> Fit:
    """R's lm, with summary and the diagnostics."""
    return _ask(X, y, weights=weights)


def _glm(**control: float) -> Callable[..., Fit]:
    def fit(
        X: Array,
        y: Array,
        weights: Array | None = None,
        family: str = "binomial",
        link: str | None = None,
        offset: Array | None = None,
        start: Array | None = None,
    ) -> Fit:
        """R's glm."""
        return _ask(X, y, weights=weights, family=family, link=link, offset=offset, start=start, **control)

    return fit


GLM = glm_adapters(
    "r-glm",
    R,
    _glm,
    {"epsilon": TIGHTEST, "maxit": PATIENCE},
    promise=GLM_EPSILON,
    rank_policy="drop",
    dtypes="float64",
    # These come from the AIC and the count of rows, and say nothing of the estimate.
    harmless_warnings=("non-integer", "observations with zero weight"),
    conventions={"links": {family: list(links) for family, links in LINKS.items()}},
)
