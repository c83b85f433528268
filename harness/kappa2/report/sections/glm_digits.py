"""Digits of GLM solvers against κ and against the margin of separation."""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle
from statistics import median

from kappa2.report.blocks import MOST_DIGITS, Block, Figures, Key, Panel, digits, section
from kappa2.report.figures import COLOURS, MARKERS
from kappa2.report.joins import SCORES
from kappa2.report.plots import GREY, Band, Line, Mark, Plot, axis
from kappa2.store import Run

ATTAINABLE = Key("attainable", GREY, line="--")
ROWS = f"""
SELECT solver, dtype, parameters, error, bound FROM {SCORES}
WHERE family = ? AND quantity = 'coef' AND verdict != 'unsupported'
"""

Curve = dict[float, list[tuple[float, float]]]  # at each grade, the digits achieved and attainable


def _curves(run: Run, family: str, grade: str, series: str, only: dict[str, str]) -> dict[str, dict[str, Curve]]:
    """By solver, then by series."""
    curves: dict[str, dict[str, Curve]] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for solver, dtype, text, error, bound in run.query(ROWS, family):
        parameters = json.loads(text)
        if only.items() <= parameters.items():
            name = parameters[series] + ("" if dtype == "float64" else f", {dtype}")
            curves[solver][name][parameters[grade]].append((digits(error), digits(bound)))
    graded = {solver: {k: c for k, c in curves[solver].items() if len(c) > 1} for solver in run.solvers}
    return {solver: found for solver, found in graded.items() if found}


def _figures(caption: str, label: str, curves: dict[str, dict[str, Curve]]) -> Iterator[Block]:
    names = sorted({name for found in curves.values() for name in found})
    keys = {name: Key(name, colour, marker) for name, colour, marker in zip(names, cycle(COLOURS), cycle(MARKERS))}
    grades = [grade for found in curves.values() for curve in found.values() for grade in curve]
    frame = axis(label, grades, whole=True), axis("correct digits", [0, MOST_DIGITS], whole=True)

    def marks(key: Key, curve: Curve) -> list[Mark]:
        x = sorted(curve)
        achieved, attainable = ([[point[k] for point in curve[grade]] for grade in x] for k in (0, 1))
        return [
            Band(x, list(map(min, achieved)), list(map(max, achieved)), key.colour),
            Line(x, list(map(median, attainable)), Key(ATTAINABLE.label, key.colour, line="--"), width=0.9),
            Line(x, list(map(median, achieved)), key),
        ]

    panels = [
        Panel(solver, Plot(*frame, [mark for name, curve in found.items() for mark in marks(keys[name], curve)]))
        for solver, found in curves.items()
    ]
    if panels:
        yield Figures(caption, panels, [*keys.values(), ATTAINABLE])


@section(63, "GLM digits against κ")
def against_kappa(run: Run) -> Iterator[Block]:
    yield from _figures(
        "Correct digits of the coefficients as the design's κ grows. Lines are medians, bands span the replicates, "
        "and no answer counts as no digit. A level line below the dashed one is the stopping rule at work.",
        "log₁₀ κ",
        _curves(run, "glm-graded", "log10_kappa", "model", {}),
    )


@section(64, "GLM digits against the margin")
def against_margin(run: Run) -> Iterator[Block]:
    yield from _figures(
        "Correct digits of the coefficients when the outcomes overlap by a small margin, so that the estimate is "
        "finite but large. Below 1e-8 a claim of separation is accepted, and shows as no digit.",
        "log₁₀ margin",
        _curves(run, "glm-margin", "log10_margin", "link", {"separation": "overlap"}),
    )
