"""An experiment's figure, as a block of a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle
from math import ceil, floor
from typing import Any

import numpy as np

from kappa2.claims.curves import Curve
from kappa2.report.blocks import Figures, Key, Panel
from kappa2.report.figures import COLOURS, MARKERS
from kappa2.report.plots import GREY, Axis, Band, Line, Mark, Plot, axis

MOST_MARKERS = 20
GUIDE_LINES = ("--", ":", "-.")
HOPELESS = 100  # an error above this is drawn here
OFF_SCALE = Key("median off the scale, or no answer", GREY, "x", "")


@dataclass(frozen=True)
class Chart:
    title: str
    x: str
    y: str
    curves: Mapping[str, Curve]
    guides: Mapping[str, Curve] = field(default_factory=dict)
    log_x: bool = True
    log_y: bool = True
    top: float = HOPELESS


def figures(charts: Sequence[Chart]) -> Figures:
    """Curves of one name share their style across the panels."""
    names = dict.fromkeys(name for chart in charts for name in chart.curves)
    keys = {name: Key(name, colour, marker) for name, colour, marker in zip(names, cycle(COLOURS), cycle(MARKERS))}
    guides = dict.fromkeys(name for chart in charts for name in chart.guides)
    keys |= {name: Key(name, GREY, line=line) for name, line in zip(guides, cycle(GUIDE_LINES))}
    curves = [(chart, curve) for chart in charts for curve in chart.curves.values()]
    off_scale = any(max(curve.medians.values()) > chart.top for chart, curve in curves)
    replicated = any(len(values) > 1 for _, curve in curves for values in curve.points.values())
    return Figures(
        "Lines are medians, and bands span the replicates." if replicated else "",
        [Panel(chart.title, _plot(chart, keys)) for chart in charts],
        [*keys.values(), *[OFF_SCALE] * off_scale],
    )


def _plot(chart: Chart, keys: Mapping[str, Key]) -> Plot:
    values = np.minimum([value for curve in chart.curves.values() for value in curve.values], chart.top)
    zero = None
    if chart.log_y and not values.all():  # exact zeros get a place of their own, below everything else
        low, high = np.log10([values[values > 0].min(initial=chart.top), values.max() or chart.top])
        zero = floor(low) - max(1, (high - low) / 6)

    def height(y: Any) -> list[float]:
        y = np.minimum(y, chart.top)
        with np.errstate(divide="ignore"):
            return list(np.where(y == 0, zero or 0, np.log10(y)) if chart.log_y else y)

    def across(curve: Curve) -> list[float]:
        return list(np.log10(list(curve.points)) if chart.log_x else curve.points)

    marks: list[Mark] = []
    x_axis = _axis(chart.x, [x for curve in chart.curves.values() for x in across(curve)], chart.log_x)
    y_axis = _axis(chart.y, height(values), chart.log_y, zero)
    for name, curve in chart.guides.items():
        x = np.linspace(min(across(curve)), max(across(curve)), 100)  # finely, so that it ends at the frame
        guide = list(curve.medians.values())
        y = np.interp(x, across(curve), np.log10(guide) if chart.log_y else guide)
        inside = (y_axis.low <= y) & (y <= y_axis.high)
        marks.append(Line(list(x), list(np.where(inside, y, np.nan)), keys[name], width=0.9))
    for at, (name, curve) in enumerate(chart.curves.items()):
        key, medians, places = keys[name], np.array(list(curve.medians.values())), across(curve)
        lows, highs = (height([extreme(level) for level in curve.points.values()]) for extreme in (min, max))
        size = 2.0 + 1.2 * (len(chart.curves) - at)  # earlier curves are bolder, in case they coincide
        line = Line(places, height(medians), replace(key, marker=""), width=size / 3.2)
        marks += [Band(places, lows, highs, key.colour), line]
        marked = np.arange(len(places)) % -(-len(places) // MOST_MARKERS) == 0
        for marker, chosen in ((key.marker, marked & (medians <= chart.top)), (OFF_SCALE.marker, medians > chart.top)):
            heights = list(np.where(chosen, height(medians), np.nan))
            marks.append(Line(places, heights, replace(key, marker=marker, line=""), size=size))
    return Plot(x_axis, y_axis, marks)


def _axis(label: str, values: Sequence[float], logarithmic: bool, zero: float | None = None) -> Axis:
    if logarithmic and max(values) - min(values) < 2:  # so that two whole decades are marked
        values = [floor(min(values)), ceil(max(values))]
    plain = axis(f"log₁₀ {label}" if logarithmic else label, values, logarithmic or all(v % 1 == 0 for v in values))
    if zero is None:
        return plain
    lowest = zero + (plain.high - plain.low) / 10
    return replace(plain, ticks={zero: "−∞"} | {tick: text for tick, text in plain.ticks.items() if tick >= lowest})
