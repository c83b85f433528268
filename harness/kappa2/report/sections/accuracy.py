"""Digits against κ, and the slopes."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle
from statistics import median
from typing import TYPE_CHECKING, Any

import numpy as np

from kappa2.report.blocks import MOST_DIGITS, Block, Figures, Key, Panel, Table, digits, section, show_size
from kappa2.report.figures import COLOURS, MARKERS
from kappa2.report.sweep import LARGEST_ERROR, Level, slope, sweeps
from kappa2.store import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GREY = "#555555"
NO_ANSWER = Key("some replicate gave no answer", GREY, "x", "")
WIDEST = 20  # log₁₀ κ at which the axis ends; larger values are drawn there


@section(30, "Digits against κ")
def digits_against_kappa(run: Run) -> Iterator[Block]:
    for sweep in sweeps(run):
        residuals = sorted({residual for curve in sweep.curves.values() for residual in curve})
        styles = zip(residuals, cycle(COLOURS), cycle(MARKERS))
        keys = {r: Key(f"‖r‖/‖Xβ‖ = {show_size(r)}", colour, marker) for r, colour, marker in styles}
        top = MOST_DIGITS if sweep.dtype == "float64" else 9
        yield Figures(
            f"Correct digits of the coefficients on graded problems ({sweep.dtype}, {sweep.setting}). Lines are "
            "medians, and bands span the replicates. A solver on or above the dashed line of its colour "
            "loses only what the problem forces it to.",
            [Panel(name, partial(_draw_curves, curve, keys, top)) for name, curve in sweep.curves.items()],
            [*keys.values(), Key("attainable", GREY, line="--"), NO_ANSWER],
        )
    if not sweeps(run):
        yield from _scatter(run)


def _draw_curves(curve: dict[float, list[Level]], keys: dict[float, Key], top: int, axes: "Axes") -> None:
    widest = 0.0
    for residual, levels in curve.items():
        key, x = keys[residual], _position([median(level.kappas) for level in levels])
        found = [[digits(error) for error in level.errors if error < np.inf] or [np.nan] for level in levels]
        axes.fill_between(x, list(map(min, found)), list(map(max, found)), color=key.colour, alpha=0.18, linewidth=0)
        axes.plot(x, [digits(median(level.bounds)) for level in levels], "--", color=key.colour, linewidth=0.9)
        axes.plot(x, list(map(median, found)), color=key.colour, marker=key.marker)
        missing = x[[np.inf in level.errors for level in levels]]
        axes.plot(missing, np.zeros_like(missing), "x", color=GREY, markersize=5)
        widest = max(widest, x.max())
    _frame(axes, widest, top)


def _scatter(run: Run) -> Iterator[Block]:
    """For a run without a sweep: a point for each problem."""
    points: dict[str, list[Any]] = {name: [] for name in run.solvers}
    rows = run.query(
        "SELECT solver, kappa_scaled, error, bound FROM records WHERE quantity = 'coef' AND verdict != 'unsupported'"
    )
    for solver, *point in rows:
        points[solver].append(point)
    if panels := [Panel(name, partial(_draw_points, found)) for name, found in points.items() if found]:
        legend = [
            Key("achieved", COLOURS[0], "o", ""),
            Key("attainable", GREY, "_", ""),
            Key("no answer", GREY, "x", ""),
        ]
        yield Figures("Correct digits of the coefficients on each problem; κ is with columns scaled.", panels, legend)


def _draw_points(points: list[Any], axes: "Axes") -> None:
    kappas, errors, bounds = zip(*points, strict=True)
    x, answered = _position(kappas), np.array([error is not None and error < np.inf for error in errors])
    achieved = np.array(list(map(digits, errors)))
    axes.plot(x, list(map(digits, bounds)), "_", color=GREY, markersize=8)
    axes.plot(x[answered], achieved[answered], "o", color=COLOURS[0])
    axes.plot(x[~answered], achieved[~answered], "x", color=GREY, markersize=5)
    _frame(axes, x.max(), MOST_DIGITS)


def _position(kappas: Any) -> Any:
    return np.minimum(np.log10(kappas), WIDEST)


def _frame(axes: "Axes", widest: float, top: int) -> None:
    axes.set(xlabel="log₁₀ κ", ylabel="correct digits", xlim=(-0.4, max(widest, 2) + 0.4), ylim=(-0.6, top + 0.5))
    axes.set_xticks(range(0, int(max(widest, 2) + 1.3), 4 if widest > 9 else 2))
    axes.set_yticks(range(0, top + 1, 4 if top > 9 else 2))


@section(40, "Slopes", in_terminal=True)
def slopes(run: Run) -> Iterator[Block]:
    for sweep in sweeps(run):
        residuals = sorted({residual for curve in sweep.curves.values() for residual in curve})
        fitted = {name: [slope(curve.get(r, [])) for r in residuals] for name, curve in sweep.curves.items()}
        yield Table(
            f"Digits lost for each tenfold κ in {sweep.dtype}, by ‖r‖/‖Xβ‖: 1 is κ, and 2 is κ². Fitted from κ = 10 "
            f"until the median error passes {show_size(LARGEST_ERROR)}.",
            ["Solver", *(f"residual {show_size(r)}" for r in residuals)],
            [[name, *("–" if s is None else f"{round(s, 2) + 0:.2f}" for s in row)] for name, row in fitted.items()],
            numeric=range(1, len(residuals) + 1),
        )
