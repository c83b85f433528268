"""The exact tables of a large file, against pandas and statsmodels: python benchmarks/audit.py [ROWS [COLUMNS]]."""

import sys
import tempfile
from pathlib import Path
from time import process_time

import numpy as np
from threadpoolctl import threadpool_limits

import kappa2


def exact_tables(path, formula):
    audit = kappa2.audit(path, formula, solvers="none")
    return audit.coefficients, audit.anova, audit.kappa


def float_tables(read, path):
    import statsmodels.api as sm

    frame = read(path)
    fit = sm.OLS(frame.pop("y"), sm.add_constant(frame)).fit()
    return fit.params, fit.bse, fit.pvalues, fit.f_pvalue


def cpu_time(function, *arguments):
    start = process_time()
    function(*arguments)
    return process_time() - start


def main(rows=1_000_000, columns=20):
    # Not at the top: asv imports every file of this folder, in an environment without them.
    import pandas as pd
    import pyarrow as pa
    from pyarrow.csv import write_csv

    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.standard_normal((rows, columns)), columns=[f"x{j}" for j in range(columns)])
    formula = f"y ~ {' + '.join(frame.columns)}"
    frame["y"] = frame.to_numpy() @ np.linspace(0, 1, columns) + random.standard_normal(rows)
    files = [
        ("CSV, 17 digits", "full.csv", lambda path: write_csv(pa.table(frame), path), pd.read_csv),
        ("CSV, 4 decimals", "short.csv", lambda path: write_csv(pa.table(frame.round(4)), path), pd.read_csv),
        ("Parquet", "data.parquet", frame.to_parquet, pd.read_parquet),
    ]
    print("| File | Exact tables | pandas and statsmodels | Ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        for name, file, write, read in files:
            write(path := Path(folder) / file)
            # Best of three, taking turns. CPU time hardly moves when the machine is busy.
            turns = [(cpu_time(exact_tables, path, formula), cpu_time(float_tables, read, path)) for _ in range(3)]
            ours, theirs = np.min(turns, axis=0)
            print(f"| {name} | {ours:.1f} s | {theirs:.1f} s | {ours / theirs:.1f} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
