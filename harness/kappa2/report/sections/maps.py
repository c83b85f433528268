"""Digits lost, over κ and the residual."""

from collections import defaultdict
from collections.abc import Iterator
from math import ceil, log10

from kappa2.report.blocks import Block, Figures, Key, Panel, section, show_size
from kappa2.report.featured import featured_first
from kappa2.report.plots import Axis, Line, Mark, Plot, Tiles
from kappa2.report.regimes import NEAR
from kappa2.report.sweep import FULL_DIGITS, Curve, sweeps
from kappa2.store import Run

# Steadily darker, so that the order survives grey print and any colour blindness.
SCALE = ("#f7fbd9", "#dcf1b2", "#a9ddb7", "#6bc6be", "#35a7c2", "#2180b8", "#2453a3", "#14256b")
SHORT = Key(f"error over {NEAR} times the attainable", "#D55E00", "o", "")
NO_ANSWER = Key("no answer on most", "#D55E00", "x", "")
MOST_TICKS = 9


@section(35, "κ and the residual")
def maps(run: Run) -> Iterator[Block]:
    for sweep in sweeps(run):
        levels = sweep.levels()
        if len(levels) < 3:
            continue
        shared = set.intersection(*levels.values())
        grades = sorted(shared if len(shared) >= 3 else set.union(*levels.values()))
        step = round(FULL_DIGITS[sweep.dtype] / len(SCALE))
        widest = max(sweep.curves.values(), key=len)
        shown = [
            ("attainable", widest, True),
            *((n, sweep.curves[n], False) for n in featured_first(run, sweep.curves)),
        ]
        yield Figures(
            f"Median digits of the coefficients lost, out of the {FULL_DIGITS[sweep.dtype]:.0f} of {sweep.dtype} "
            f"({sweep.setting}). The first panel is the problem's share; a dot marks where a solver loses more.",
            [Panel(name, _map(each, list(levels), grades, sweep.dtype, step, ideal)) for name, each, ideal in shown],
            [
                *(Key(f"{at * step}–{(at + 1) * step}", shade, "s", "") for at, shade in enumerate(SCALE)),
                SHORT,
                NO_ANSWER,
            ],
            f"kappa residual map {sweep.dtype}",
        )


def _map(
    curves: dict[float, Curve], residuals: list[float], grades: list[float], dtype: str, step: int, ideal: bool
) -> Plot:
    tiles, signs = defaultdict(list), defaultdict(list)
    for y, residual in enumerate(residuals):
        for x, grade in enumerate(grades):
            if level := curves.get(residual, {}).get(grade):
                failed = not ideal and level.unanswered >= level.achieved.count
                left = 0 if failed else (level.attainable if ideal else level.achieved).median
                tiles[SCALE[min(int(max(FULL_DIGITS[dtype] - left, 0) / step), len(SCALE) - 1)]].append((x, y))
                if failed or left < level.attainable.median - log10(NEAR):
                    signs[NO_ANSWER if failed else SHORT].append((x, y))
    marks: list[Mark] = [Tiles([x for x, _ in at], [y for _, y in at], colour) for colour, at in tiles.items()]
    marks += [Line([x for x, _ in at], [y for _, y in at], key, size=4) for key, at in signs.items()]
    across, up = [f"{grade:g}" for grade in grades], list(map(show_size, residuals))
    return Plot(_steps("log₁₀ κ", across), _steps("‖r‖/‖Xβ‖", up), marks)


def _steps(label: str, names: list[str]) -> Axis:
    every = ceil(len(names) / MOST_TICKS)
    return Axis(label, -0.5, len(names) - 0.5, {at: names[at] for at in range(0, len(names), every)})
