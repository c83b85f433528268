"""Judging a generalised linear model: whether the estimate exists, and how close a fit comes to the supremum."""
