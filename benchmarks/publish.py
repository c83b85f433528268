"""Rebuild the published report and its headline figure in reports/.

python benchmarks/publish.py [FURTHER OPTIONS OF kappa2 run]

Run it on an idle machine, since the report holds timings. It needs R.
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
# The classic methods and the most used libraries. With every solver, the page would take megabytes of the repository.
SOLVERS = (
    *("normal", "cholesky", "sweep", "householder", "givens", "cgs", "mgs", "svd", "scaled-svd", "refined"),
    *("numpy", "scipy", "statsmodels", "sklearn", "r-lm"),
    *("irls-plain", "irls-qr", "irls-limit", "statsmodels-glm", "sklearn-glm", "r-glm"),
)


def publish(folder):
    with open_run(folder) as run:
        (figure,) = headline.blocks(run)
    REPORTS.mkdir(exist_ok=True)
    save_figure(figure.panels, figure.legend, [REPORTS / "headline.svg"])
    for name in ("report.html", "report.md"):
        shutil.copyfile(folder / name, REPORTS / name)


if __name__ == "__main__":
    options = [*(f"--solver={name}" for name in SOLVERS), *sys.argv[1:]]
    with TemporaryDirectory() as scratch:
        subprocess.run([sys.executable, "-m", "kappa2", "run", *options, "--out", scratch], check=True)
        publish(Path(scratch))
