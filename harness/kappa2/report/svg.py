"""A `Plot` as SVG to stand inside a page, whose style sheet gives the fonts and the axes' colours."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import groupby
from math import isfinite
from typing import TypeAlias

from kappa2.report.blocks import Key, printable
from kappa2.report.plots import BAND_OPACITY, Axis, Band, Label, Line, Mark, Plot, Tiles

Point: TypeAlias = tuple[int, int]

UNIT = 5  # to a point, which is fine enough for whole coordinates
WIDTH, HEIGHT = 245 * UNIT, 180 * UNIT
LEFT, TOP = 42 * UNIT, 5 * UNIT
ACROSS, DOWN = 195 * UNIT, 145 * UNIT  # the area inside the axes
FAR = 1000  # axis lengths, beyond which a value is as good as infinite
DASHES = {"--": (3.7, 1.6), ":": (1, 1.65), "-.": (6.4, 1.6, 1, 1.6)}  # matplotlib's, in line widths
# Each marker as a path from its centre, where h is half of its size d. Any other is drawn as a circle.
SHAPES = {
    "o": "m-{h} 0a{h} {h} 0 1 0 {d} 0a{h} {h} 0 1 0-{d} 0",
    "s": "m-{h}-{h}h{d}v{d}h-{d}z",
    "^": "m0-{h}l{h} {d}h-{d}z",
    "v": "m0 {h}l{h}-{d}h-{d}z",
    "D": "m0-{h}l{h} {h}-{h} {h}-{h}-{h}z",
    "x": "m-{h}-{h}l{d} {d}m0-{d}l-{d} {d}",
    "+": "m-{h} 0h{d}m-{h}-{h}v{d}",
    "P": "m-{h} 0h{d}m-{h}-{h}v{d}",
    "_": "m-{h} 0h{d}",
    "|": "m0-{h}v{d}",
}
ANCHORS = {"left": "start", "center": "middle", "right": "end"}


def plot_svg(plot: Plot, description: str) -> str:
    xs = {_across(plot.x, at): text for at, text in plot.x.ticks.items()}
    ys = {_down(plot.y, at): text for at, text in plot.y.ticks.items()}
    grid = "".join(f"M{x} 0V{DOWN}" for x in xs) + "".join(f"M0 {y}H{ACROSS}" for y in ys)
    parts = [
        f'<svg class="plot" role="img" aria-label="{_text(description)}" viewBox="{-LEFT} {-TOP} {WIDTH} {HEIGHT}">',
        f'<path class="grid" d="{grid}"/>',
        f'<svg width="{ACROSS}" height="{DOWN}">',  # which clips what it holds
        *(_mark(mark, plot) for mark in plot.marks if not isinstance(mark, Label)),
        f'</svg><path class="axes" d="M0 0V{DOWN}H{ACROSS}"/>',
        *(_mark(mark, plot) for mark in plot.marks if isinstance(mark, Label)),
        '<g text-anchor="end">',
        *(f'<text x="{-3 * UNIT}" y="{y}">{_text(text)}</text>' for y, text in ys.items()),
        '</g><g text-anchor="middle">',
        *(f'<text x="{x}" y="{DOWN + 9 * UNIT}">{_text(text)}</text>' for x, text in xs.items()),
        f'<text x="{ACROSS // 2}" y="{DOWN + 22 * UNIT}">{_text(plot.x.label)}</text>',
        f'<text transform="rotate(-90)" x="{-DOWN // 2}" y="{_label_position(ys.values())}">',
        f"{_text(plot.y.label)}</text></g></svg>",
    ]
    return "".join(parts)


def key_svg(key: Key) -> str:
    width, height = 24 * UNIT, 10 * UNIT
    line = _stroke([[(0, height // 2), (width, height // 2)]], key, 1.3)
    marker = _markers([(width // 2, height // 2)], key, 5 if key.line else 7)
    return f'<svg class="key" aria-hidden="true" viewBox="0 0 {width} {height}">{line}{marker}</svg>'


def _label_position(ticks: Iterable[str]) -> int:
    return max(-LEFT + 5 * UNIT, -(12 + 5 * max(map(len, ticks), default=0)) * UNIT)


def _text(text: str) -> str:
    return escape(printable(text))


def _share(axis: Axis, value: float) -> float:
    return max(-FAR, min((float(value) - axis.low) / (axis.high - axis.low), FAR))


def _across(axis: Axis, value: float) -> int:
    return round(_share(axis, value) * ACROSS)


def _down(axis: Axis, value: float) -> int:
    return round((1 - _share(axis, value)) * DOWN)


def _stretches(*columns: Sequence[float]) -> Iterator[list[tuple[float, ...]]]:
    """The runs of rows in which every value is finite."""
    rows = groupby(zip(*columns, strict=True), lambda row: all(map(isfinite, row)))
    return (list(stretch) for finite, stretch in rows if finite)


def _path(stretches: Iterable[Iterable[Point]]) -> str:
    return "".join("M" + " ".join(f"{x} {y}" for x, y in points) for points in stretches)


def _mark(mark: Mark, plot: Plot) -> str:
    def at(x: float, y: float) -> Point:
        return _across(plot.x, x), _down(plot.y, y)

    if isinstance(mark, Line):
        stretches = [[at(*point) for point in stretch] for stretch in _stretches(mark.x, mark.y)]
        points = [point for stretch in stretches for point in stretch]
        drawn = _stroke(stretches, mark.key, mark.width) + _markers(points, mark.key, mark.size)
        return f"<g><title>{_text(mark.tip)}</title>{drawn}</g>" if mark.tip else drawn
    if isinstance(mark, Band):
        outlines = (
            [at(x, low) for x, low, _ in stretch] + [at(x, high) for x, _, high in reversed(stretch)]
            for stretch in _stretches(mark.x, mark.low, mark.high)
        )
        return f'<path fill="{_text(mark.colour)}" opacity="{BAND_OPACITY}" d="{_path(outlines)}"/>'
    if isinstance(mark, Tiles):
        corners = (at(x - 0.5, y - 0.5) + at(x + 0.5, y + 0.5) for x, y in zip(mark.x, mark.y, strict=True))
        squares = "".join(f"M{x0} {y0}H{x1}V{y1}H{x0}" for x0, y0, x1, y1 in corners)
        return f'<path fill="{_text(mark.colour)}" shape-rendering="crispEdges" d="{squares}"/>'
    x, y = at(mark.x, mark.y)
    style = f'class="label" fill="{_text(mark.colour)}" text-anchor="{ANCHORS[mark.align]}"'
    return f'<text {style} x="{x}" y="{y}">{_text(mark.text)}</text>'


def _stroke(stretches: Sequence[Sequence[Point]], key: Key, width: float) -> str:
    if not (key.line and stretches):
        return ""
    lengths = " ".join(f"{length * width * UNIT:.0f}" for length in DASHES.get(key.line, ()))
    dashes = f' stroke-dasharray="{lengths}"' if lengths else ""
    return f'<path fill="none" {_pen(key, width)}{dashes} d="{_path(stretches)}"/>'


def _markers(points: Sequence[Point], key: Key, size: float) -> str:
    if not (key.marker and points):
        return ""
    half = round(size * UNIT * (0.7 if key.marker in "DP" else 0.5))
    shape = SHAPES.get(key.marker, SHAPES["o"]).format(h=half, d=2 * half)
    path = "".join(f"M{x} {y}{shape}" for x, y in dict.fromkeys(points))
    fill = "none" if key.hollow else _text(key.colour)
    return f'<path fill="{fill}" {_pen(key, 1.8 if key.marker == "P" else 1)} d="{path}"/>'


def _pen(key: Key, width: float) -> str:
    return f'stroke="{_text(key.colour)}" stroke-width="{width * UNIT:g}"'
