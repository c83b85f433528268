"""Do sound algorithms ever get a false verdict? python benchmarks/calibration.py FOLDER [SEED]

Runs the suite `full` into the folder, or finishes the run there, and prints how error ÷ bound is distributed.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

from kappa2.store import open_run

SOUND = ("householder", "mgs", "pivoted", "svd", "cholesky")
QUANTILES = (0.5, 0.99, 0.9999, 1)
FAULT = "verdict IN ('silent', 'crashed', 'timeout') OR (covered AND verdict IN ('flagged', 'refused'))"


def main(folder, seed="104729"):
    solvers = [f"--solver={name}" for name in SOUND]
    command = [sys.executable, "-m", "kappa2", "run", "--suite", "full", "--seed", seed, *solvers]
    subprocess.run([*command, "--out", folder, "--resume"], check=True, stdout=subprocess.DEVNULL)
    with open_run(Path(folder)) as run:
        print("| Solver | Problems judged | Median | 99% | 99.99% | Largest |\n|---|--:|--:|--:|--:|--:|")
        for name in SOUND:
            sql = "SELECT error / bound FROM records WHERE solver = ? AND quantity = 'coef' AND verdict = 'pass'"
            ratios = [ratio for (ratio,) in run.query(sql, name) if ratio is not None]
            print(f"| `{name}` | {len(ratios):,} | {' | '.join(f'{q:.2g}' for q in np.quantile(ratios, QUANTILES))} |")
        (cases,) = run.query("SELECT count(*) FROM cases WHERE rank IS NOT NULL").fetchone()
        (judged,) = run.query("SELECT count(*) FROM scores WHERE verdict NOT IN ('unjudged', 'unsupported')").fetchone()
        faults = run.query(
            f"""SELECT solver, quantity, verdict, count(*), max(error / allowed), case_id, reason
                FROM records WHERE {FAULT} GROUP BY 1, 2, 3"""
        ).fetchall()
    print(f"\n{cases:,} problems, {judged:,} verdicts, {sum(fault[3] for fault in faults)} against a sound solver.")
    for fault in faults:
        print(*fault)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
