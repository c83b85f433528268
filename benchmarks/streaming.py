"""The block update on 10,000,000×20, against LAPACK's dgels on 100,000×20, on one thread.

Exits with 1 if it takes over 1.5 times as long a row, or over 200 MB. Run: python benchmarks/streaming.py
"""

import resource
import sys
from statistics import median
from time import process_time

import numpy as np
from scipy.linalg.lapack import dgels, dgels_lwork
from threadpoolctl import threadpool_limits

from kappa2.algorithms.streaming import StreamingQR

ROWS, BLOCK, COLUMNS = 10_000_000, 100_000, 20
MOST_RATIO, MOST_MEGABYTES = 1.5, 200
NOISE = 0.1


def seconds(function, *arguments, **keywords):
    start = process_time()
    function(*arguments, **keywords)
    return process_time() - start


def microseconds_a_row(random, columns):
    X, stream = random.standard_normal((2000, columns)), StreamingQR(columns)
    adding = sum(seconds(stream.add_row, x, 1.0) for x in X)
    dropping = sum(seconds(stream.drop_row, x, 1.0) for x in X[:1000])
    return 1e6 * adding / 2000, 1e6 * dropping / 1000


def main():
    threadpool_limits(1)
    random, stream = np.random.default_rng(0), StreamingQR(COLUMNS)
    coef, X = random.standard_normal(COLUMNS), np.empty((BLOCK, COLUMNS))
    work = int(dgels_lwork(BLOCK, COLUMNS, 1)[0])
    ours, lapack = 0.0, []
    for block in range(ROWS // BLOCK):
        y = random.standard_normal(out=X) @ coef + NOISE * random.standard_normal(BLOCK)
        ours += seconds(stream.add_rows, X, y)
        if block % 5 == 0:  # dgels gets its own layout, and is not charged for the copy
            lapack.append(seconds(dgels, np.asfortranarray(X), y, lwork=work, overwrite_a=True, overwrite_b=True))
    fit = stream.fit()
    ratio = (ours / ROWS) / (median(lapack) / BLOCK)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    off = np.abs((fit.coef - coef) / fit.se).max()
    print(f"block update, {stream.rows:,}×{COLUMNS}: {1e9 * ours / ROWS:.0f} ns a row")
    print(f"dgels, {BLOCK:,}×{COLUMNS}: {1e9 * median(lapack) / BLOCK:.0f} ns a row")
    print(f"ratio {ratio:.2f} (at most {MOST_RATIO}); peak of the process {megabytes:.0f} MB (under {MOST_MEGABYTES})")
    print(f"the coefficients are within {off:.1f} standard errors of the planted ones")
    for columns in (5, 20, 80):
        print(
            "single rows, p = {}: {:.0f} µs to add, {:.0f} µs to delete".format(
                columns, *microseconds_a_row(random, columns)
            )
        )
    return int(not (ratio <= MOST_RATIO and megabytes < MOST_MEGABYTES and off < 5))


if __name__ == "__main__":
    sys.exit(main())
