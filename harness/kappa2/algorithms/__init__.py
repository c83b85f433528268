"""The built-in algorithms. Any `Solver` in a module of this package is found by its name."""
