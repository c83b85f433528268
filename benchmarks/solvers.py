"""asv's entry point: the accuracy and the time of every built-in solver."""

from kappa2.history import accuracy_benchmark, time_benchmark
from kappa2.registry import built_in_solvers

Accuracy = accuracy_benchmark(list(built_in_solvers()))
Time = time_benchmark(list(built_in_solvers()))
