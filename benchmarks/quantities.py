"""What the reference's other quantities cost, as a multiple of its coefficients: python benchmarks/quantities.py"""

from time import process_time

from threadpoolctl import threadpool_limits

import kappa2

TABLE = ["rss", "rank", "sigma", "cov", "se", "t", "p", "sst", "ssr", "mse", "msr", "f", "f_p", "r2", "adj_r2"]
TABLE += ["sequential_ss", "vif"]
ROWS = ["fitted", "residuals", "leverage", "studentized", "studentized_external", "cooks", "dffits"]


def seconds(problem, names):
    start = process_time()
    reference = kappa2.reference(problem.X, problem.y)
    for name in ["coef", *names]:
        getattr(reference, name)
    return process_time() - start  # before the reference is freed


def main():
    print("shape        coef (ms)   with inference and ANOVA   with every quantity   µs a row")
    for n, repeats in [(1000, 30), (10_000, 5), (100_000, 2)]:
        problem = kappa2.case_from_id(f"graded/{n}x20/float64/log10_kappa:8/residual:1/seed:0/draw:0").build()
        rounds = [[seconds(problem, names) for names in ([], TABLE, TABLE + ROWS)] for _ in range(repeats)]
        coef, table, every = map(min, zip(*rounds, strict=True))
        print(f"{n:>7,}×20 {coef * 1e3:11.2f} {table / coef:25.1f}× {every / coef:20.1f}× {every / n * 1e6:10.1f}")


if __name__ == "__main__":
    kappa2.reference([[1]], [1])  # loads BLAS, whose threads can then be limited
    with threadpool_limits(1):
        main()
