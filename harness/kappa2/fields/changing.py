"""Of updated, stepwise and robust fits."""

from kappa2.fields import Field

FIELDS = (
    Field("checkpoint_rss", ("checkpoints",)),
    Field("chosen", ("steps",)),  # the column that each step of a selection brings in or takes out
    Field("rss_changes", ("steps",)),  # by how much, as a positive number
    Field("scale"),  # of the residuals, as a Huber fit estimated it
)
