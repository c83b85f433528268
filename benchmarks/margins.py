"""How near the solvers come to what their promises allow, for each quantity, over many shapes and seeds.

python benchmarks/margins.py [--seeds 1 2] [--shapes own 7x3 200x20] [--solvers householder givens] [--suite quick]
"""

import argparse
from collections import Counter, defaultdict

from threadpoolctl import threadpool_limits

from kappa2.registry import get_solver
from kappa2.runner.grade import grade
from kappa2_problems.suite import load_suite

SOUND = "householder householder-sorted givens mgs cgs2 svd pivoted pivoted-min-norm linpack cholesky cholesky-zeroed"
SOUND += " sweep cholesky-qr refined scaled-svd centered-householder lsqr lsmr sketch-refined"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", default="quick")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--shapes", nargs="+", default=["own", "2x2", "7x3", "45x14", "1500x4"])
    parser.add_argument("--solvers", nargs="+", default=SOUND.split())
    parser.add_argument("--dtype")
    options = parser.parse_args()
    solvers = [get_solver(name) for name in options.solvers]
    nearest, judged, failures = defaultdict(lambda: (0, "", "")), Counter(), defaultdict(list)
    for shape in options.shapes:
        for seed in options.seeds:
            for case in load_suite(
                options.suite, None if shape == "own" else shape, options.dtype, replicates=1, seed=seed
            ):
                for solve in grade(case, solvers).solves:
                    for record in solve.records:
                        share = record.error / record.allowed if record.allowed and record.bound else 0
                        if record.verdict == "pass":
                            judged[record.quantity] += 1
                            nearest[record.quantity] = max(nearest[record.quantity], (share, solve.solver, case.id))
                        elif record.verdict in ("silent", "crashed") or (
                            solve.covered and record.verdict != "unjudged"
                        ):
                            failures[solve.solver, record.quantity].append((share, case.id, record.reason))
    for quantity, (share, solver, case_id) in nearest.items():
        print(f"{quantity:24} {judged[quantity]:7,} passed, using at most {share:.2f} of it: {solver} {case_id}")
    print(f"{judged.total():,} passed, {sum(map(len, failures.values())):,} failed")
    for (solver, quantity), found in sorted(failures.items()):
        print(f"FAILED {solver} {quantity}: {len(found)}, by up to", "{:.2g}× on {}: {}".format(*max(found)))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
