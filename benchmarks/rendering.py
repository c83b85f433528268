"""The time and memory that a report takes, on a stored run and on copies of its cases.

python benchmarks/rendering.py RUN_FOLDER [CASES ...]
"""

import resource
import shutil
import sqlite3
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time


def grow(path, cases):
    """Double the run until it holds at least so many cases."""
    with closing(sqlite3.connect(path)) as db, db:
        while (last := db.execute("SELECT max(id) FROM cases").fetchone()[0]) < cases:
            (solves,) = db.execute("SELECT max(id) FROM solves").fetchone()
            shifts = {
                "cases": {"id": f"id + {last}", "case_id": f"case_id || '+{last}'"},
                "solves": {"id": f"id + {solves}", "case": f'"case" + {last}'},
                "scores": {"solve": f"solve + {solves}"},
            }
            for table, shifted in shifts.items():
                columns = [shifted.get(row[1], f'"{row[1]}"') for row in db.execute(f"PRAGMA table_info({table})")]
                db.execute(f"INSERT INTO {table} SELECT {', '.join(columns)} FROM {table}")
    return last


def render(folder):
    from kappa2.store import open_run

    start = process_time()
    from kappa2.report.blocks import build_report
    from kappa2.report.render import write_report

    with open_run(folder) as run:
        write_report(build_report(run), folder)
    return process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        copy = shutil.copy(Path(sys.argv[1], "run.sqlite"), scratch)
        for wanted in [0, *map(int, sys.argv[2:])]:
            cases = grow(copy, wanted)
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:  # a fresh process, for its peak memory
                seconds, megabytes = pool.submit(render, Path(scratch)).result()
            print(f"{cases:>10,} cases  {seconds:8.2f} s of CPU  {megabytes:6.0f} MB", flush=True)
