"""The deviance, a coefficient and the smallest pivot by iteration, on the two problems that explain IRLS."""

import json
from collections.abc import Callable, Iterator
from itertools import cycle
from math import log10, nan
from typing import Any

from kappa2.report.blocks import Block, Figures, Key, Panel, section
from kappa2.report.figures import COLOURS
from kappa2.report.joins import SCORES
from kappa2.report.plots import Line, Plot, axis
from kappa2.store import Run

LONGEST = 45  # iterations shown
# The family, the variants that tell its story, and the story. A user's solvers are shown beside them.
STORIES = (
    (
        "glm-pseudo-aliasing",
        ("irls-sweep-plain", "irls-qr", "irls-plain"),
        "Pseudo-aliasing. The zero count's weight falls by a factor of e at each step, and the smallest pivot with "
        "it. A solver that takes that pivot for aliasing drops the column, and its deviance jumps. One that stops on "
        "the deviance ends earlier, at coefficients that mean nothing.",
    ),
    (
        "glm-divergence",
        ("irls-plain", "irls-qr", "irls-limit"),
        "Divergence under the identity link. Where the observed information is over twice the expected, full "
        "scoring steps oscillate outward. Step-halving converges, and Newton's steps do so faster.",
    ),
)
TRACES = f"""
SELECT case_id, solver, detail FROM {SCORES} WHERE family = ? AND quantity = 'iterations' AND dtype = 'float64'
ORDER BY length(case_id), case_id
"""


def _log(value: Any) -> float:
    return log10(value) if isinstance(value, int | float) and value > 0 else nan


def _value(value: Any) -> float:
    return value if isinstance(value, int | float) else nan


def _coefficient(j: int) -> Callable[[dict[str, Any]], float]:
    return lambda step: _value(coef[j]) if isinstance(coef := step.get("coef"), list) and j < len(coef) else nan


VIEWS: dict[str, Callable[[dict[str, Any]], float]] = {
    "deviance": lambda step: _value(step.get("deviance")),
    "intercept": _coefficient(0),
    "slope": _coefficient(1),
    "log₁₀ smallest pivot": lambda step: _log(step.get("pivot")),
}


def _panel(label: str, traces: dict[Key, list[dict[str, Any]]]) -> Panel:
    lines = [
        Line(range(1, len(trace) + 1), [VIEWS[label](step) for step in trace], key, size=2.4)
        for key, trace in traces.items()
    ]
    x, y = (value for line in lines for value in line.x), (value for line in lines for value in line.y)
    return Panel(label, Plot(axis("iteration", x, whole=True), axis(label, y), lines))


@section(65, "IRLS by iteration")
def by_iteration(run: Run) -> Iterator[Block]:
    others = [name for name, declared in run.solvers.items() if declared["group"] != "IRLS"]
    for family, telling, story in STORIES:
        rows = run.query(TRACES, family).fetchall()
        # The shortest id is that of the family's defaults.
        found = {solver: json.loads(detail).get("trace") for case, solver, detail in rows if case == rows[0][0]}
        shown = [name for name in (*telling, *others) if found.get(name)] or [name for name in found if found[name]]
        keys = (Key(name, colour, marker) for name, colour, marker in zip(shown, COLOURS, cycle(("", "", "o"))))
        if traces := {key: found[key.label][:LONGEST] for key in keys}:
            panels = [_panel(label, traces) for label in VIEWS]
            yield Figures(f"{story} The problem is {rows[0][0]}.", panels, list(traces), name=family)
