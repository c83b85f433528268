"""Arithmetic on floats that loses nothing, or proves how little it loses."""
