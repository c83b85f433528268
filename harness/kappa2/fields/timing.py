"""Of a fit that was made in another process."""

from kappa2.fields import Field

SECONDS = Field("seconds")  # as the solver timed itself, which leaves out the passing of data
