"""The coefficients' digits along one parameter of a family, and along the checkpoints of a script."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from math import log10
from typing import Any, TypeAlias

from kappa2.report.blocks import Figures, Key, Panel, Table, digits
from kappa2.report.figures import COLOURS, MARKERS
from kappa2.report.joins import SCORES
from kappa2.report.plots import GREY, Line, Plot, axis
from kappa2.report.spread import Spread
from kappa2.report.sweep import LEAST_LEVELS
from kappa2.store import Run

ATTAINABLE = Key("attainable", GREY, line="--")
UNSTABLE = 2  # digits short of the attainable; the margin of a promise takes 1.5 of them
MOST_PANELS = 6
COEF = "quantity = 'coef' AND verdict != 'unsupported'"


@dataclass
class Point:
    """Correct digits over the replicates. A solve with no answer has none."""

    achieved: Spread = field(default_factory=Spread)
    attainable: Spread = field(default_factory=Spread)

    def add(self, error: float | None, bound: float | None) -> None:
        self.achieved.add(digits(error))
        self.attainable.add(digits(bound))


Curves: TypeAlias = dict[str, dict[float, Point]]  # by solver, then by position


def _curves() -> Curves:
    return defaultdict(lambda: defaultdict(Point))


def _records(run: Run, family: str) -> Iterator[tuple[dict[str, Any], Any]]:
    sql = f"SELECT solver, n, p, dtype, parameters, error, bound, detail FROM {SCORES} WHERE family = ? AND {COEF}"
    for row in run.query(sql, family):
        yield {"shape": f"{row['n']}×{row['p']}", "dtype": row["dtype"], **json.loads(row["parameters"])}, row


def _results(row: Any) -> list[tuple[float | None, float | None]]:
    """The error and the bound at each checkpoint; a fit that follows no script has one."""
    detail = json.loads(row["detail"] or "null")
    return list(zip(detail["errors"], detail["bounds"], strict=True)) if detail else [(row["error"], row["bound"])]


def along(run: Run, family: str, parameter: str, label: str, caption: str) -> Iterator[Figures]:
    """A panel for each setting of the other parameters. A script counts by its last checkpoint."""
    settings: dict[Any, Curves] = defaultdict(_curves)
    for values, row in _records(run, family):
        position = values.pop(parameter)
        settings[tuple(values.items())][row["solver"]][position].add(*_results(row)[-1])
    return _figures(run, family, settings, label, caption)


def over_updates(run: Run, family: str, caption: str) -> Iterator[Figures]:
    settings: dict[Any, Curves] = defaultdict(_curves)
    for values, row in _records(run, family):
        if detail := json.loads(row["detail"] or "null"):
            for updates, error, bound in zip(detail["updates"], detail["errors"], detail["bounds"], strict=True):
                settings[tuple(values.items())][row["solver"]][log10(updates)].add(error, bound)
    return _figures(run, family, settings, "log₁₀ updates", caption)


def _figures(run: Run, family: str, settings: Mapping[Any, Curves], label: str, caption: str) -> Iterator[Figures]:
    graded = [each for each in settings.items() if max(map(len, each[1].values())) >= LEAST_LEVELS]
    shown = sorted(graded, key=lambda each: each[0])[:MOST_PANELS]
    names = [name for name in run.solvers if any(name in curves for _, curves in shown)]
    styles = zip(enumerate(names), cycle(zip(COLOURS, MARKERS, strict=False)))
    keys = {name: Key(name, *style, hollow=at >= len(COLOURS)) for (at, name), style in styles}
    varied = {name for setting, _ in shown for name, value in setting if value != dict(shown[0][0])[name]}
    panels = [
        Panel(", ".join([family, *_described(setting, varied)]), _plot(curves, keys, label))
        for setting, curves in shown
    ]
    if panels:
        yield Figures(
            f"{caption} Lines are medians; no answer counts as no digit.", panels, [*keys.values(), ATTAINABLE]
        )


def _described(setting: Iterable[tuple[str, Any]], varied: set[str]) -> Iterator[str]:
    for name, value in setting:
        if name == "shape" or name in varied:
            yield value if isinstance(value, str) else f"{name} {value:g}"


def _plot(curves: Curves, keys: Mapping[str, Key], label: str) -> Plot:
    x = sorted({at for points in curves.values() for at in points})
    # A solver that gave no answer carries the bound of a script's worst checkpoint, not of its last.
    best = [max(points[at].attainable.median for points in curves.values() if at in points) for at in x]
    lines = [Line(x, best, ATTAINABLE)]
    for name, points in curves.items():
        lines.append(Line(sorted(points), [points[at].achieved.median for at in sorted(points)], keys[name], tip=name))
    return Plot(axis(label, x, whole=True), axis("correct digits", [0, 17]), lines)


def losses(run: Run, families: Sequence[str]) -> Iterator[Table]:
    """Each solver's worst shortfall on each family, and what it says of the method."""
    worst: dict[str, dict[str, float]] = defaultdict(dict)
    for family in families:
        cells: dict[tuple[str, Any], Spread] = defaultdict(Spread)
        for values, row in _records(run, family):
            cells[row["solver"], tuple(values.items())].add(max(digits(b) - digits(e) for e, b in _results(row)))
        for (name, _), lost in cells.items():
            worst[name][family] = max(worst[name].get(family, 0.0), lost.median)
    shown = [family for family in families if any(family in found for found in worst.values())]
    rows = [
        [
            name,
            *(f"{worst[name][family]:.1f}" if family in worst[name] else "·" for family in shown),
            _reading(worst[name], declared["promise"]),
        ]
        for name, declared in run.solvers.items()
        if name in worst
    ]
    if rows:
        caption = (
            "Digits of the coefficients lost beyond what the problem forces: the median over the replicates, at "
            f"the worst setting of each family. A method that never loses more than {UNSTABLE} is stable here."
        )
        yield Table(caption, ["Solver", *shown, "Reading"], rows, numeric=range(1, len(shown) + 1))


def _reading(losses: Mapping[str, float], promise: str | float) -> str:
    weak = [family for family, lost in losses.items() if lost > UNSTABLE]
    if not weak:
        return "stable"
    if not isinstance(promise, str):
        return "limited by its stopping rule"
    return "unstable" if len(weak) == len(losses) else f"unstable on {', '.join(weak)}"
