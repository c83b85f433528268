"""Time and peak memory of `kappa2 run`, report included, at two sizes: python benchmarks/scale.py [REPLICATES]."""

import subprocess
import sys
from contextlib import suppress
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import psutil

from kappa2_problems.suite import load_suite


def measure(replicates):
    command = [sys.executable, "-m", "kappa2", "run", "--suite", "kappa", "--solver", "householder"]
    with TemporaryDirectory() as folder:
        start, peak = perf_counter(), 0
        run = psutil.Popen([*command, "--replicates", str(replicates)], cwd=folder, stdout=subprocess.DEVNULL)
        while run.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [run, *run.children(recursive=True)]))
            sleep(0.1)
        assert run.returncode == 0
        return perf_counter() - start, peak


if __name__ == "__main__":
    least = int(sys.argv[1]) if sys.argv[1:] else 200
    print("| Problems | Time | Peak memory of all processes |\n|--:|--:|--:|")
    for replicates in (least, 10 * least):
        seconds, peak = measure(replicates)
        print(f"| {len(load_suite('kappa', replicates=replicates)):,} | {seconds:.0f} s | {peak / 1e6:.0f} MB |")
