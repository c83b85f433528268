"""What the fork server imports, once for all workers."""

from kappa2.metrics import models
from kappa2.metrics.linear.truth import quantities
from kappa2.registry import built_in_solvers
from kappa2.runner import worker  # noqa: F401
from kappa2_problems.families.cases import families

models(), quantities(), families(), built_in_solvers()
