"""Generalised linear models. Whether each estimate exists, and on which rows it fails to, is known by design."""
