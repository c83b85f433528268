"""Solvers in any language. docs/languages.md describes the files and the protocol."""

from kappa2.external.process import CrashError
from kappa2.external.program import Program, program_solver

__all__ = ["CrashError", "Program", "program_solver"]
