"""A plot as plain data.

`svg.py` writes one into a page in under a millisecond. Called with an Axes, it draws itself with
matplotlib, which takes a hundred times as long and serves the figures that are saved as files.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor, isfinite, log10
from typing import TYPE_CHECKING, Literal, TypeAlias

from kappa2.report.blocks import Key, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GREY = "#555555"
BAND_OPACITY = 0.18
LABEL_SIZE = 7.5  # in points, like every length here
MOST_TICKS = 6


@dataclass(frozen=True)
class Axis:
    """Always linear: for a logarithmic one, plot log₁₀ of the values and name the ticks."""

    label: str
    low: float
    high: float
    ticks: Mapping[float, str]


def axis(label: str, values: Iterable[float], whole: bool = False) -> Axis:
    """An axis with round ticks that spans the finite values; with `whole`, the ticks are whole numbers."""
    finite = [value for value in values if isfinite(value)] or [0.0]
    low, high = min(finite), max(finite)
    if high - low <= (1 if whole else 1e-9 * abs(high)):
        spare = 0.5 if whole else abs(high) / 10 or 1
        low, high = low - spare, high + spare
    least = max((high - low) / MOST_TICKS, whole)
    power = 10.0 ** floor(log10(least))
    step = next(factor * power for factor in (1, 2, 4, 5, 10) if factor * power >= least)
    low, high = low - (high - low) / 30, high + (high - low) / 30
    ticks = (k * step for k in range(ceil(low / step), floor(high / step) + 1))
    return Axis(label, low, high, {tick: f"{tick:g}".replace("-", "−") for tick in ticks})


@dataclass(frozen=True)
class Line:
    """A line, markers or both, as its key says. A point that is not finite is left out and breaks the line."""

    x: Sequence[float]
    y: Sequence[float]
    key: Key
    width: float = 1.3
    size: float = 3.4  # of a marker
    tip: str = ""  # shown under the pointer in a browser


@dataclass(frozen=True)
class Band:
    x: Sequence[float]
    low: Sequence[float]
    high: Sequence[float]
    colour: str


@dataclass(frozen=True)
class Tiles:
    """Squares of side 1 and one colour, by their centres."""

    x: Sequence[float]
    y: Sequence[float]
    colour: str


@dataclass(frozen=True)
class Label:
    x: float
    y: float
    text: str
    colour: str = GREY
    align: Literal["left", "center", "right"] = "left"


Mark: TypeAlias = Line | Band | Tiles | Label


@dataclass(frozen=True)
class Plot:
    """Stands wherever a `Panel` takes a function that draws."""

    x: Axis
    y: Axis
    marks: Sequence[Mark]

    def __call__(self, axes: "Axes") -> None:
        for order, mark in enumerate(self.marks):
            _draw(mark, axes, 1 + order / len(self.marks))
        axes.set_xticks(list(self.x.ticks), list(self.x.ticks.values()))
        axes.set_yticks(list(self.y.ticks), list(self.y.ticks.values()))
        axes.set(xlabel=self.x.label, xlim=(self.x.low, self.x.high))
        axes.set(ylabel=self.y.label, ylim=(self.y.low, self.y.high))


def _draw(mark: Mark, axes: "Axes", zorder: float) -> None:
    if isinstance(mark, Line):
        key = mark.key
        (line,) = axes.plot(mark.x, mark.y, color=key.colour, marker=key.marker, linestyle=key.line, zorder=zorder)
        line.set(linewidth=mark.width, markersize=mark.size, markerfacecolor="none" if key.hollow else key.colour)
    elif isinstance(mark, Band):
        axes.fill_between(mark.x, mark.low, mark.high, color=mark.colour, alpha=BAND_OPACITY, lw=0, zorder=zorder)
    elif isinstance(mark, Tiles):
        from matplotlib.collections import PolyCollection

        corners = ((-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5))
        squares = [[(x + dx, y + dy) for dx, dy in corners] for x, y in zip(mark.x, mark.y, strict=True)]
        axes.add_collection(PolyCollection(squares, color=mark.colour, linewidth=0.2, zorder=zorder))
    else:
        axes.text(mark.x, mark.y, printable(mark.text), color=mark.colour, ha=mark.align, va="center", size=LABEL_SIZE)
