"""Generators of problems. Any `Family` in a module of this package is found by its name."""
