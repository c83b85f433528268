"""Of a least-squares fit."""

from kappa2.fields import Field

FIELDS = (
    Field("fitted", ("n",)),
    Field("residuals", ("n",)),  # y − fitted, not weighted
    Field("rss"),  # weighted
    Field("rank"),
    Field("se", ("p",)),
    Field("converged"),
    Field("iterations"),
)
