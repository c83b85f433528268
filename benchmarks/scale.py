"""Time and peak memory of `kappa2 run`, report included, at two sizes: python benchmarks/scale.py [REPLICATES]."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import psutil

from kappa2_problems.suite import load_suite


def measure(replicates):
    command = [sys.executable, "-m", "kappa2", "run", "--suite", "full", "--solver", "householder"]
    with TemporaryDirectory() as folder:
        start, peak = perf_counter(), 0
        run = psutil.Popen([*command, "--replicates", str(replicates)], cwd=folder, stdout=subprocess.DEVNULL)
        while run.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [run, *run.children(recursive=True)]))
            sleep(0.25)
        assert run.returncode == 0
        return perf_counter() - start, peak, sum(file.stat().st_size for file in Path(folder).rglob("run.sqlite"))


if __name__ == "__main__":
    least = int(sys.argv[1]) if sys.argv[1:] else 8
    print("| Problems | Time | Peak memory of all processes | run.sqlite |\n|--:|--:|--:|--:|")
    for replicates in (least, 10 * least):
        seconds, peak, size = measure(replicates)
        cases = len(load_suite("full", replicates=replicates))
        print(f"| {cases:,} | {seconds:,.0f} s | {peak / 1e6:.0f} MB | {size / 1e6:,.0f} MB |", flush=True)
