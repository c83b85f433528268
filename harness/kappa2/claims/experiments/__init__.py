"""The experiments. Any `Claim` in a module of this package is found by its name."""
