"""Speed against peers, side by side on one thread: python benchmarks/speed.py [TABLE ...]."""

import os
import subprocess
import sys
import tracemalloc
from fractions import Fraction
from functools import partial
from itertools import count
from tempfile import TemporaryDirectory
from time import perf_counter

import flint
import mpmath
import numpy as np
from scipy.linalg import lapack
from threadpoolctl import threadpool_limits

import kappa2
from kappa2_problems.suite import load_suite


def problem(n, p, log10_kappa, residual=0.001):
    case = kappa2.case_from_id(f"graded/{n}x{p}/float64/log10_kappa:{log10_kappa}/residual:{residual}/seed:0/draw:0")
    built = case.build()
    return built.X, built.y


def side_by_side(*functions, seconds=1.0):
    """The best time of each. They take turns, so that a noisy moment spoils all alike."""
    best = [np.inf] * len(functions)
    for _ in range(3):
        for at, function in enumerate(functions):
            end = perf_counter() + seconds / 3
            while True:
                start = perf_counter()
                function()
                best[at] = min(best[at], perf_counter() - start)
                if perf_counter() > end:
                    break
    return best


def qr_solve(X, y):
    with mpmath.workdps(50):
        return mpmath.qr_solve(mpmath.matrix(X.tolist()), mpmath.matrix(y.tolist()))


def arb_normal_equations(X, y, bits=320):
    with flint.ctx.workprec(bits):
        A = flint.arb_mat(X.tolist())
        transposed = A.transpose()
        return (transposed * A).solve(transposed * flint.arb_mat(y[:, None].tolist()))


def lstsq(X, y):
    return np.linalg.lstsq(X, y, rcond=None)


def reference():
    print("| Shape | Reference | Peer | Its time | Peer ÷ reference | Memory ÷ X |\n|---|--:|---|--:|--:|--:|")
    for n, p, peer in [
        (200, 10, qr_solve),
        (1_000, 20, qr_solve),
        (10_000, 50, arb_normal_equations),
        (100_000, 20, arb_normal_equations),
        (1_000_000, 20, lstsq),
    ]:
        X, y = problem(n, p, 12)
        ours, theirs = side_by_side(partial(coefficients, X, y), partial(peer, X, y))
        tracemalloc.start()
        assert kappa2.reference(X, y).coef
        memory = tracemalloc.get_traced_memory()[1] / X.nbytes
        tracemalloc.stop()
        times = f"{ours * 1e3:.3g} ms | {peer.__name__} | {theirs * 1e3:,.0f} ms"
        print(f"| {n:,}×{p} | {times} | {theirs / ours:.4g} | {memory:.2f} |")


def algorithms():
    print("| Solver | 10,000×50 | 100,000×20 | 2,000×200 |\n|---|---:|---:|---:|")
    easy, hard = (
        [problem(n, p, *how) for n, p in [(10_000, 50), (100_000, 20), (2_000, 200)]] for how in [(3,), (12, 1)]
    )
    for name in ["cholesky", "sweep", "householder", "mgs", "givens", "refined"]:
        ratios = [against_dgels(kappa2.get_solver(name), X, y) for X, y in (hard if name == "refined" else easy)]
        print(f"| `{name}` | {' | '.join(f'{ratio:.2f}' for ratio in ratios)} |")


def against_dgels(solver, X, y):
    work = int(lapack.dgels_lwork(*X.shape, 1)[0])
    ours, theirs = side_by_side(lambda: solver(X, y), lambda: lapack.dgels(X, y, lwork=work))
    return ours / theirs


def columns():
    print("| Shape | Reference at κ = 1e12 | arb_mat ÷ reference at κ = 1e2 | 1e8 | 1e12 |\n|---|--:|--:|--:|--:|")
    for n, p in [(100, 50), (1_000, 50), (100, 75), (150, 70), (200, 200), (2_000, 200), (1_000, 500)]:
        times = [against_arb(*problem(n, p, log10_kappa)) for log10_kappa in (2, 8, 12)]
        ratios = " | ".join(f"{theirs / ours:.1f}" for ours, theirs in times)
        print(f"| {n:,}×{p} | {times[-1][0] * 1e3:,.1f} ms | {ratios} |")


def against_arb(X, y):
    def proves(bits):
        return min(ball.rel_accuracy_bits() for ball in arb_normal_equations(X, y, bits).entries()) >= 112

    bits = next(filter(proves, count(128, 32)))
    return side_by_side(partial(coefficients, X, y), partial(arb_normal_equations, X, y, bits))


def coefficients(*data):
    return kappa2.reference(*data).coef


def variants(n, p):
    X, y = problem(n, p, 12)
    rng = np.random.default_rng(0)
    nearly = np.vectorize(Fraction)(X[: 50 * p].round(6))
    nearly[:, -1] = nearly[:, 0] + nearly[:, -1] / 10**30
    levels = np.eye(p - 1)[rng.integers(0, p - 1, n)]
    return {
        "plain": (X, y),
        "weighted": (X, y, rng.uniform(0.1, 10, n)),
        "a duplicate column": (np.column_stack([X[:, :-1], X[:, 0]]), y),
        "a factor's dummy trap": (np.column_stack([np.ones(n), levels]), y),
        "float32": (np.float32(X), np.float32(y)),
        "columns from 1e-150 to 1e150": (X * np.logspace(-150, 150, p), y),
        "weights from 1e-20 to 1e20": (X, y, 10 ** rng.uniform(-20, 20, n)),
        "square": (X[:p], y[:p]),
        "wide, with p/2 rows": (X[: p // 2], y[: p // 2]),
        "fractions with κ above 1e30, at most 50p rows": (nearly, y[: 50 * p]),
    }


def kinds():
    shapes = [(300, 12), (20_000, 30), (600, 120)]
    print(f"| Data | {' | '.join(f'{n:,}×{p}' for n, p in shapes)} |\n|---|--:|--:|--:|")
    data = [variants(*shape) for shape in shapes]
    for name in list(data[0])[1:]:
        times = [
            side_by_side(*(partial(coefficients, *each[k]) for k in (name, "plain")), seconds=0.2) for each in data
        ]
        print(f"| {name} | {' | '.join(f'{ours / plain:.1f}' for ours, plain in times)} |")


def command(*arguments):
    compiled = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # as an installed package is
    with TemporaryDirectory() as folder:
        subprocess.run([sys.executable, *arguments], cwd=folder, env=compiled, check=True, capture_output=True)


def commands():
    print("| Work | Time | Against | Ratio |\n|---|--:|---|--:|")
    for name, arguments in [("import kappa2", ["-c", "import kappa2"]), ("kappa2 --help", ["-m", "kappa2", "--help"])]:
        ours, theirs = side_by_side(partial(command, *arguments), partial(command, "-c", "import numpy"))
        print(f"| `{name}` | {ours * 1e3:.0f} ms | `import numpy` | {ours / theirs:.2f}× its time |")
    run = ["-m", "kappa2", "run", "--suite", "kappa", "--shape", "200x10", "--solver", "householder"]
    X, y = problem(200, 10, 8)
    for replicates in (10, 200):
        more = ["--replicates", str(replicates), "--jobs"]
        two, one, theirs = side_by_side(*(partial(command, *run, *more, k) for k in "21"), partial(qr_solve, X, y))
        cases = len(load_suite("kappa", replicates=replicates))
        print(f"| {cases:,} problems | {two:.2f} s | `qr_solve` for each | {theirs * cases / two:.1f}× as fast |")
        print(f"| The same | {two:.2f} s | `--jobs 1` | {one / two:.2f}× as fast |")


TABLES = {table.__name__: table for table in (reference, columns, kinds, algorithms, commands)}

if __name__ == "__main__":
    kappa2.get_solver("householder")  # loads SciPy's BLAS, so that the limit reaches it
    threadpool_limits(1)
    for table in sys.argv[1:] or TABLES:
        TABLES[table]()
        print()
