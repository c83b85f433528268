"""The accuracy gate: a solver's stored records against its promise, or against a baseline."""

from kappa2.gate.checking import check, compare_runs, gate_run
from kappa2.gate.pytest_cases import accuracy_tests
from kappa2.gate.result import Result

__all__ = ["Result", "accuracy_tests", "check", "compare_runs", "gate_run"]
