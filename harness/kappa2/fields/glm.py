"""Of a generalised linear model, beside `se`, `rank`, `converged` and `iterations`."""

import re

from kappa2.fields import Field
from kappa2.fields.conventions import Convention

FIELDS = (
    Field("deviance"),  # weighted, and not divided by a dispersion
    Field("separated"),  # the claim that no finite estimate exists
    Field("boundary", ("n",)),  # true for each row whose fitted mean tends to 0 or 1
    Field("trace", None),  # a mapping for each iteration, with any of deviance, coef, pivot and rank
)

DEFAULT_TOLERANCE = 1e-8  # of a solver that declares none: that of R and of statsmodels
SEPARATION_POLICY = Convention("separation", ("signal", "limit"))
ESTIMATE = Convention("estimate", ("maximum-likelihood", "firth"))
INFORMATION = Convention("information", ("expected", "observed"))

# R's "fitted probabilities numerically 0 or 1" and any "did not converge" are cautions: they do not match.
SEPARATION = re.compile(
    r"(?i)separat(ion|ed|able)|infinite (estimate|coef|MLE)|no finite|(estimate|MLE)s? do(es)? not exist"
)


def claims_separation(warning: str) -> bool:
    return bool(SEPARATION.search(warning))
