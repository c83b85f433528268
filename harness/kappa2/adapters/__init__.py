"""Other libraries as solvers. Any `Solver` in a module of this package counts; none imports its library until used."""
