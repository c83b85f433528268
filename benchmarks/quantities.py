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
    print("| Shape | κ | Coefficients | With inference and ANOVA | With the quantities of each row too | A row |")
    print("|---|--:|--:|--:|--:|--:|")
    for n, log10_kappa in [(1000, 2), (1000, 8), (1000, 14), (10_000, 8), (100_000, 8)]:
        case = kappa2.case_from_id(f"graded/{n}x20/float64/log10_kappa:{log10_kappa}/residual:1/seed:0/draw:0")
        problem = case.build()
        rounds = [[seconds(problem, names) for names in ([], TABLE, TABLE + ROWS)] for _ in range(300_000 // n)]
        coef, table, every = map(min, zip(*rounds, strict=True))
        ratios = f"{table / coef:.1f}× | {every / coef:.2f}× | {every / n * 1e6:.1f} µs"
        print(f"| {n:,}×20 | 1e{log10_kappa} | {coef * 1e3:.2f} ms | {ratios} |")


if __name__ == "__main__":
    kappa2.reference([[1]], [1])  # loads BLAS, whose threads can then be limited
    with threadpool_limits(1):
        main()
