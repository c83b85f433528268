"""asv benchmarks of accuracy, time and memory, for any solvers.

asv forks a process for each number. So all the numbers of a pass are measured at once, in kappa2's own
workers, where a solver may crash or hang, and the benchmarks look them up. This module imports nothing
heavy, since a small process forks several times faster.
"""

import json
import sys
from collections.abc import Callable, Sequence
from hashlib import sha256
from math import nan
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kappa2.history.series import MEASURES, Measure, Series, label

if TYPE_CHECKING:
    from kappa2.registry import SolverSpec


def asv_benchmarks(*solvers: "SolverSpec", suite: str | Path = "default", timeout: float = 20) -> dict[str, type]:
    """A class of benchmarks for each family, for `globals().update` in a file of asv's benchmark folder.

    With no solver given, all that are installed. `timeout` is in seconds, for one solve.
    """
    key = sha256(repr(([label(each) for each in solvers], str(suite))).encode()).hexdigest()[:16]
    layout = _layout(key, solvers, suite)

    def look_up(series: Series, measure: Measure, solver: str, grade: Any) -> Any:
        folder = Path(f"{key}-{series.stage(measure)}")  # in the folder that asv made for `setup_cache`
        if not folder.exists():
            from kappa2.history.measuring import measure_stage

            folder.mkdir()  # first, so that a pass that fails is not tried again for every number
            measure_stage(layout, series.stage(measure), solvers, timeout, folder)
        if not (file := folder / series.file(measure, solver)).exists():
            sys.exit("The pass failed: see the error of its first benchmark.")
        return json.loads(file.read_text(encoding="utf-8")).get(str(grade), nan)

    return {series.name: _benchmarks(series, look_up) for series in layout}


def _layout(key: str, solvers: Sequence["SolverSpec"], suite: str | Path) -> list[Series]:
    """asv lists the benchmarks once, and asks every commit and environment for them by position.

    So the list is kept, lest a commit with other solvers or cases file its numbers under the wrong names.
    """
    under_asv = Path(sys.argv[0]).parts[-2:] == ("asv", "benchmark.py")  # whose arguments are a mode and a folder
    kept = Path(sys.argv[2], "__pycache__", f"kappa2-{key}.json") if under_asv else None
    if kept and kept.exists() and sys.argv[1] != "discover":
        return [Series(**each) for each in json.loads(kept.read_text(encoding="utf-8"))]
    from kappa2.history.layout import lay_out

    layout = lay_out(solvers, suite)
    if kept:
        kept.parent.mkdir(exist_ok=True)
        kept.write_text(json.dumps([each._asdict() for each in layout]), encoding="utf-8")
    return layout


def _share_a_folder(self: object) -> None:
    """asv runs the benchmarks that have the same `setup_cache` in one fresh folder."""


def _benchmarks(series: Series, look_up: Callable[[Series, Measure, str, Any], Any]) -> type:
    def method(measure: Measure) -> Callable[..., Any]:
        def track(self: object, solver: str, grade: Any) -> Any:
            return look_up(series, measure, solver, grade)

        shown = {"pretty_name": f"{series.name}: {measure.title}", "pretty_source": measure.meaning}
        vars(track).update(shown, unit=measure.unit, type=measure.kind)
        return track

    methods = {f"track_{name}": method(MEASURES[name]) for name in series.measures}
    settings = {
        "param_names": ["solver", series.parameter],
        "params": [series.solvers, series.grades],
        "version": series.version,
        "timeout": 24 * 3600,  # the first benchmark carries a whole pass, in which each solve has its own limit
        "setup_cache": _share_a_folder,
    }
    return type(series.name, (), methods | settings)
