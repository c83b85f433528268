"""From a failure to a bug report: search for a solver's worst problem, shrink it, and write it as a script."""

from kappa2.hunting.reproducing import Repro, repro
from kappa2.hunting.searching import Hunt, hunt

__all__ = ["Hunt", "Repro", "hunt", "repro"]
