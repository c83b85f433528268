"""Speed against peers, side by side on one thread: python benchmarks/speed.py [reference|algorithms]."""

import sys
import tracemalloc
from time import perf_counter

import flint
import mpmath
import numpy as np
from scipy.linalg import lapack
from threadpoolctl import threadpool_limits

import kappa2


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


def arb_normal_equations(X, y):
    with flint.ctx.workprec(320):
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
        ours, theirs = side_by_side(lambda X=X, y=y: kappa2.reference(X, y).coef, lambda X=X, y=y, f=peer: f(X, y))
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


if __name__ == "__main__":
    kappa2.get_solver("householder")  # loads SciPy's BLAS, so that the limit reaches it
    threadpool_limits(1)
    for table in sys.argv[1:] or ["reference", "algorithms"]:
        {"reference": reference, "algorithms": algorithms}[table]()
        print()
