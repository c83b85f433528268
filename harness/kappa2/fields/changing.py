"""Of updated, stepwise and robust fits."""

from kappa2.fields import Field
from kappa2.fields.conventions import Convention

FIELDS = (
    Field("checkpoint_rss", ("checkpoints",)),
    Field("chosen", ("steps",)),  # the column that each step of a selection brings in or takes out
    Field("rss_changes", ("steps",)),  # by how much, as a positive number
    Field("scale"),  # of the residuals, as a Huber fit estimated it
)

SCALE = Convention("scale", (None, "mad", "joint", "proposal-2"))  # how a Huber fit estimates it
STOPS_ON = Convention("stops_on", ("coefficients", "objective"))  # what a tolerance limits
