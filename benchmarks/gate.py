"""How often the gate raises a false alarm, and how often it catches lost digits.

    python benchmarks/gate.py WORK_FOLDER [--newest-python PYTHON]

It runs the suite `quick` once in each of several settings, and takes every run in turn as the
baseline of every other. The settings differ in BLAS kernel (OpenBLAS on x86), threads, and the versions
of NumPy and SciPy, for which it makes two virtual environments. What is already in the folder is reused.
The exit status is 1 if a target is missed.
"""

import argparse
import os
import subprocess
import sys
import tomllib
from collections import Counter
from dataclasses import replace
from functools import cache, wraps
from importlib.metadata import version
from itertools import permutations
from pathlib import Path

import numpy as np
from threadpoolctl import ThreadpoolController

import kappa2
from kappa2.gate.checking import findings
from kappa2.gate.measurement import measure
from kappa2.gate.pooling import digit_changes, pools
from kappa2.runner.pool import Settings
from kappa2.store import open_run
from kappa2.study import run_into, select

ROOT = Path(__file__).resolve().parent.parent
SOLVERS = (
    *("householder", "cholesky", "mgs", "svd", "irls-qr"),
    *("numpy", "scipy", "sklearn", "statsmodels", "statsmodels-glm"),
)
# The environment, OpenBLAS's kernel (by default the machine's own), and BLAS threads.
SETTINGS = (("current", "", 1), ("current", "Sandybridge", 2), ("current", "Nehalem", 1))
SETTINGS += (("oldest", "Prescott", 1), ("newest", "Haswell", 1))
# The same in every environment, since a library's new version may really differ.
LIBRARIES = ("scikit-learn", "statsmodels")
LEVELS = (0, 2, 4, 6, 8, 10, 12, 14)  # log₁₀ κ in the family `graded`


def normal_equations(X, y):
    """With no declarations, so that it has known failures and flips at its breakdown point."""
    return np.linalg.solve(X.T @ X, X.T @ y)


def degraded(name, factor, level=None):
    """Householder with its true error multiplied, everywhere or at one κ."""

    def fit(X, y):
        coef = kappa2.get_solver("householder")(X, y).coef
        if factor == 1 or (level is not None and abs(np.log10(np.linalg.cond(X)) - level) > 0.5):
            return coef
        exact = kappa2.reference(X, y).coef
        return [float(truth + factor * (float(value) - truth)) for value, truth in zip(coef, exact, strict=True)]

    return kappa2.solver(fit, name=name, rank_policy="full-rank", dtypes="float64")


def threaded(solver, threads):
    """Workers use one BLAS thread, unless the solver itself asks for more."""
    controller = []

    @wraps(solver.function)
    def fit(X, y, **keywords):
        controller[:] = controller or [ThreadpoolController()]
        with controller[0].limit(limits=threads):
            return solver.function(X, y, **keywords)

    return replace(solver, function=fit)


def record(out, threads, level):
    solvers = [kappa2.get_solver(spec) for spec in (*SOLVERS, normal_equations)]
    solvers = [threaded(solver, threads) for solver in solvers] if threads > 1 else solvers
    solvers += [degraded("intact", 1), degraded("everywhere", 10), degraded("one level", 100, level)]
    run_into(out, select("quick", "quick"), solvers, Settings())


def pip(python, *arguments):
    subprocess.run([python, "-m", "pip", "install", "--quiet", *map(str, arguments)], check=True)


def interpreter(work, name, newest_python):
    if name == "current":
        return sys.executable
    python = work / name / "bin" / "python"
    if not (work / name / "ready").exists():
        subprocess.run([newest_python if name == "newest" else sys.executable, "-m", "venv", work / name], check=True)
        needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
        floors = [need.replace(">=", "==") for need in needs if name == "oldest"]
        pip(python, "--editable", ROOT, *floors, *(f"{library}=={version(library)}" for library in LIBRARIES))
        (work / name / "ready").touch()
    return python


def measurements(work, newest_python):
    """By setting and solver."""
    found = {}
    for at, (name, kernel, threads) in enumerate(SETTINGS):
        out = work / "runs" / f"{name}-{kernel or 'native'}-{threads}"
        if not out.exists():
            command = [interpreter(work, name, newest_python), __file__, out, "--record", threads, LEVELS[at + 1]]
            variables = {"OPENBLAS_NUM_THREADS": str(threads)} | ({"OPENBLAS_CORETYPE": kernel} if kernel else {})
            subprocess.run(list(map(str, command)), env=os.environ | variables, check=True)
        with open_run(out) as run:
            found[out.name] = {solver: measure(run, solver) for solver in run.solvers}
        print(f"{out.name}: {found[out.name]['householder'].made_with}", flush=True)
    return found


def false_alarms(pairs):
    alarms, nearest, solvers = 0, (0, ""), (*SOLVERS, "normal_equations", "intact")
    for label, first, second in pairs:
        for solver in solvers:
            before, now = first[solver].baseline, second[solver]
            failed = [each for each in findings(now, before) if each.status == "failed"]
            alarms += bool(failed)
            for each in failed:
                print(f"  {label}, {solver}, {each.family}: {each.text}; {each.cause}")
            for pool in pools(before, now):
                nearest = max(
                    nearest, (pool.loss / pool.margin, f"{solver}, {pool.quantity}, {pool.family} {pool.where}")
                )
    print(f"False alarms: {alarms} in {len(pairs) * len(solvers)} comparisons.")
    print(f"The largest drift used {nearest[0]:.0%} of its margin ({nearest[1]}).")
    return not alarms


def at_level(family, cell, level):
    parts = cell.split("/")
    found = next((part.partition(":")[2] for part in parts if part.startswith("log10_kappa:")), "0")
    return family == "graded" and "float64" in parts and found == str(level)


def detections(pairs):
    """Only the stored errors of the coefficients grow. No verdict changes, so the digits alone must tell."""
    caught, trials = Counter(), Counter()

    @cache
    def worse(key, factor, level):
        now = by_id[key]
        rows = [row for row in now.rows if row.quantity == "coef"]
        hit = (row.error is not None and (level is None or at_level(row.family, row.cell, level)) for row in rows)
        return replace(
            now, rows=[r._replace(error=r.error * factor) if h else r for r, h in zip(rows, hit, strict=True)]
        )

    by_id = {id(each): each for _, _, second in pairs for each in second.values()}
    for label, first, second in pairs:
        for solver in (*SOLVERS, "normal_equations"):
            before = first[solver].baseline
            cells = before.cells.get("graded", {})
            # Two digits can be lost only where the baseline holds two.
            levels = [
                level
                for level in LEVELS
                if any(
                    at_level("graded", name, level) and cell.digits.get("coef", 0) >= 2 for name, cell in cells.items()
                )
            ]
            for level in (None, *levels):
                kind = "one digit everywhere" if level is None else "two digits at one κ"
                found = digit_changes(before, worse(id(second[solver]), 10 if level is None else 100, level))
                trials[kind] += 1
                if any(each.status == "failed" for each in found):
                    caught[kind] += 1
                else:
                    print(f"  missed: {label}, {solver}, level {level}")
        for name in ("everywhere", "one level"):
            kind = f"a solver really made worse ({name})"
            trials[kind] += 1
            caught[kind] += any(each.status == "failed" for each in findings(second[name], first["intact"].baseline))
    for kind, count in trials.items():
        print(f"Caught {kind}: {caught[kind]} of {count}.")
    return all(caught[kind] >= 0.99 * count for kind, count in trials.items())


def scikit_learn(work):
    """A baseline from 1.8.0, and a check under 1.9.1, both through the command line."""
    baseline = work / "sklearn.json"
    baseline.unlink(missing_ok=True)
    for release, options in (("1.8.0", ["--update"]), ("1.9.1", [])):
        folder = work / f"scikit-learn-{release}"
        if not folder.exists():
            pip(sys.executable, "--no-deps", "--target", folder, f"scikit-learn=={release}")
        command = [sys.executable, "-m", "kappa2", "check", "sklearn", "--baseline", baseline, *options]
        path = os.pathsep.join(filter(None, (str(folder), os.environ.get("PYTHONPATH"))))
        done = subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True)
    named = done.stdout.count("likely cause: a rank cutoff")
    print(f"scikit-learn 1.9.1 against 1.8.0: exit status {done.returncode}; {named} failures name a rank cutoff.")
    return done.returncode == 1 and named > 0


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--newest-python", default=sys.executable, help="the newest NumPy may need a newer Python")
    parser.add_argument("--record", nargs=2, type=int, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.record:
        return record(given.work, *given.record)
    work = given.work.resolve()
    runs = measurements(work, given.newest_python)
    pairs = [(f"{a} to {b}", runs[a], runs[b]) for a, b in permutations(runs, 2)]
    return int(not all([false_alarms(pairs), detections(pairs), scikit_learn(work)]))


if __name__ == "__main__":
    sys.exit(main())
