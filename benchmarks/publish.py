"""Rebuild the published report and its headline figure in reports/.

python benchmarks/publish.py [OPTIONS OF kappa2 run]
"""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from kappa2.report.figures import save_figure
from kappa2.report.sections.accuracy import headline
from kappa2.store import open_run

REPORTS = Path(__file__).resolve().parent.parent / "reports"


def publish(folder):
    with open_run(folder) as run:
        (figure,) = headline.blocks(run)
    REPORTS.mkdir(exist_ok=True)
    save_figure(figure.panels, figure.legend, [REPORTS / "headline.svg"])
    for name in ("report.html", "report.md"):
        shutil.copyfile(folder / name, REPORTS / name)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        subprocess.run([sys.executable, "-m", "kappa2", "run", *sys.argv[1:], "--out", scratch], check=True)
        publish(Path(scratch))
