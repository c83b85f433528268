"""Every built-in algorithm against its committed baseline.

To accept a change, or a new algorithm: python tests/gate/test_baselines.py
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from kappa2 import InputError
from kappa2.gate import gate_run
from kappa2.registry import built_in_solvers
from kappa2.runner.pool import Settings
from kappa2.store import open_run
from kappa2.study import run_into, select

FOLDER = Path(__file__).with_name("baselines")
BASELINES = {name: FOLDER / f"{name}.json" for name in built_in_solvers()}


def run_all(folder):
    """In one pass, so that each reference is computed once."""
    return open_run(run_into(folder, select(FOLDER / "suite.toml", "quick"), list(BASELINES), Settings()))


def test_no_algorithm_has_lost_accuracy(tmp_path):
    assert set(FOLDER.glob("*.json")) == set(BASELINES.values())
    with run_all(tmp_path) as run:
        results = [gate_run(run, name, path) for name, path in BASELINES.items()]
    assert all(results), "\n\n".join(result.text(table=False) for result in results if not result)


def regenerate():
    for stale in set(FOLDER.glob("*.json")) - set(BASELINES.values()):
        stale.unlink()
    with TemporaryDirectory() as folder, run_all(Path(folder)) as run:
        for name, path in BASELINES.items():
            try:
                result = gate_run(run, name, path, update=True)
            except InputError:  # the suite or a definition has changed, and git has the old file
                path.unlink()
                result = gate_run(run, name, path, update=True)
            print(*(note for note in result.notes if note.startswith("Accepted")), result.headline, sep="\n")


if __name__ == "__main__":
    regenerate()
