"""Generators of problems. Any `Family` in a module of this package is found by its name."""

VERSION = 1  # of the generators; a baseline made with another is refused
