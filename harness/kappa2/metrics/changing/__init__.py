"""Least squares that is updated, selected, constrained, penalised or made robust."""
