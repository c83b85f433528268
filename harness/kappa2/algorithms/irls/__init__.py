"""Iteratively reweighted least squares: one loop, with a least-squares algorithm inside."""
