"""Accuracy against time, and how time and memory grow with the problem."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from math import ceil, floor, log10
from statistics import linear_regression

from kappa2.report.blocks import Block, Figures, Key, Panel, Table, section, show_bytes, show_seconds
from kappa2.report.featured import featured_keys
from kappa2.report.figures import COLOURS
from kappa2.report.joins import SOLVES
from kappa2.report.plots import Axis, Label, Line, Mark, Plot, axis
from kappa2.report.regimes import Regime, regimes
from kappa2.report.spread import Spread
from kappa2.store import Run

KEEPS = Key("always keeps the attainable accuracy", COLOURS[0], "o", "")
LOSES = Key("does not", COLOURS[2], "^", "", hollow=True)
ATTAINABLE = Key("attainable", "#000000", line="--")
OTHERS = Key("other solvers", "#c8c8c8")
LEAST_ENTRIES = 10_000  # below this, time is the cost of Python's calls and has no exponent
FITTED_SIZES = 3  # the largest ones
MEASURES: dict[str, Callable[[float], str]] = {"time": show_seconds, "peak memory": show_bytes}


def _decades(label: str, logs: list[float], show: Callable[[float], str]) -> Axis:
    low, high = min(logs) - 0.15, max(logs) + 0.15
    factors = (1, 2, 5) if high - low < 1.4 else (1, 3) if high - low < 2.1 else (1,)
    if high - low < 0.8:
        low, high = low - 0.25, high + 0.25
    powers = range(floor(low), ceil(high) + 1, ceil((high - low) / 4.5))
    values = (factor * 10.0**power for power in powers for factor in factors)
    return Axis(label, low, high, {log10(value): show(value) for value in values if low <= log10(value) <= high})


@section(45, "Accuracy against time")
def trade(run: Run) -> Iterator[Block]:
    found = [regime for regime in regimes(run) if any(each.seconds for each in regime.standings)]
    if panels := [Panel(regime.title, _trade(regime)) for regime in found if len(regime.standings) > 1]:
        yield Figures(
            "Mean digits above or below the attainable over a regime's problems, against the median time at its "
            "largest shape. Named are the fastest accurate solver, and those that no other beats in both; point at "
            "a mark for its name. On small problems, time is mostly the cost of Python's calls.",
            panels,
            [KEEPS, LOSES, ATTAINABLE],
        )
    rows = [
        [
            regime.title,
            each.solver,
            f"{each.taken:,}",
            f"{each.kept:,}",
            f"{each.surplus:.1f}",
            f"{each.seconds * 1e3:.3g}",
            "{}×{}".format(*regime.shape),
        ]
        for regime in found
        for each in regime.standings
        if each.seconds
    ]
    if rows:
        headers = ["Regime", "Solver", "Problems", "Accuracy kept on", "Digits over the attainable", "Time, ms", "At"]
        yield Table("Timed with one BLAS thread, while other workers run.", headers, rows, range(2, 7), secondary=True)


def _trade(regime: Regime) -> Plot:
    points = {each: (log10(each.seconds), each.surplus) for each in regime.standings if each.seconds}
    x = _decades("time at {:,}×{}".format(*regime.shape), [at for at, _ in points.values()], show_seconds)
    y = axis(
        "digits over the attainable",
        [-1, 1, *(surplus + 0.3 for _, surplus in points.values()), *(surplus for _, surplus in points.values())],
        whole=True,
    )
    marks: list[Mark] = [Line([x.low, x.high], [0, 0], ATTAINABLE, 0.9)]
    for each, (at, surplus) in points.items():
        marks.append(Line([at], [surplus], KEEPS if each.kept == each.taken else LOSES, size=4, tip=each.solver))
    unbeaten = [each for each, (a, b) in points.items() if not any(c < a and d >= b for c, d in points.values())]
    line, heights = (y.high - y.low) / 16, list[float]()
    for each in dict.fromkeys([next(iter(points)), *unbeaten]):
        at, surplus = points[each]
        height = surplus + 0.7 * line
        if all(abs(height - other) >= line for other in heights):  # names must not cover one another
            heights.append(height)
            marks.append(Label(at, height, each.solver, "#000000", "right" if 2 * at > x.low + x.high else "left"))
    return Plot(x, y, marks)


def _growth(run: Run, varied: str, fixed: str) -> tuple[str, dict[str, dict[str, dict[int, float]]]]:
    """The best series of problems that differ only in one size: its name, and log₁₀ of each measure by solver."""
    series = run.query(
        f"""SELECT family, dtype, parameters, {fixed} FROM cases WHERE kappa IS NOT NULL GROUP BY 1, 2, 3, 4
            HAVING count(DISTINCT {varied}) > 1 AND max(n * p) >= ?
            ORDER BY min(count(DISTINCT {varied}), ?) DESC, max(n * p) DESC LIMIT 1""",
        *(LEAST_ENTRIES, FITTED_SIZES),
    ).fetchone()
    if not series:
        return "", {}
    rows = run.query(
        f"""SELECT solver, {varied}, seconds, peak_bytes FROM {SOLVES}
            WHERE seconds IS NOT NULL AND (family, dtype, parameters, {fixed}) = (?, ?, ?, ?)""",
        *series,
    )
    spreads: dict[tuple[str, str, int], Spread] = defaultdict(Spread)
    for solver, size, *values in rows:
        for measure, value in zip(MEASURES, values, strict=True):
            if value:
                spreads[measure, solver, size].add(log10(value))
    found: dict[str, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    for (measure, solver, size), spread in sorted(spreads.items()):
        found[measure][solver][size] = spread.low  # other work on the machine can only add time
    lines = {measure for measure, by_solver in found.items() if max(map(len, by_solver.values())) > 1}
    return f"{fixed} = {series[fixed]:,}", {measure: found[measure] for measure in MEASURES if measure in lines}


def exponent(logs: dict[int, float]) -> float | None:
    sizes = sorted(logs)[-FITTED_SIZES:]
    return linear_regression(list(map(log10, sizes)), [logs[size] for size in sizes]).slope if sizes[1:] else None


@section(50, "Time and memory")
def scaling(run: Run) -> Iterator[Block]:
    curves: dict[tuple[str, str, str], dict[str, dict[int, float]]] = {}
    for varied, fixed in ("np", "pn"):
        setting, found = _growth(run, varied, fixed)
        curves |= {(measure, varied, setting): by_solver for measure, by_solver in found.items()}
    if not curves:
        return
    names = [name for name in run.solvers if any(name in by_solver for by_solver in curves.values())]
    keys = featured_keys(run, names)
    yield Figures(
        "The best time of the replicates, and the most memory that a solve has allocated at once. Memory that a "
        "compiled library takes for itself is not seen.",
        [Panel(f"{m.capitalize()} at {setting}", _lines(m, v, each, keys)) for (m, v, setting), each in curves.items()],
        [*keys.values(), *[OTHERS] * (len(names) > len(keys))],
    )
    fitted = {name: [exponent(by_solver.get(name, {})) for by_solver in curves.values()] for name in names}
    yield Table(
        f"Exponents, fitted on the {FITTED_SIZES} largest sizes at most. Dense time tends to n¹p², memory to n¹p¹.",
        ["Solver", *(f"{measure.capitalize()} in {varied}" for measure, varied, _ in curves)],
        [[name, *("–" if value is None else f"{value:.2f}" for value in row)] for name, row in fitted.items()],
        numeric=range(1, len(curves) + 1),
        secondary=True,
    )


def _lines(measure: str, varied: str, by_solver: dict[str, dict[int, float]], keys: dict[str, Key]) -> Plot:
    ticks = {log10(size): f"{size:,}" for logs in by_solver.values() for size in logs}
    x = axis(varied, ticks)
    x = replace(x, high=x.high + (x.high - x.low) / 20, ticks=dict(sorted(ticks.items())[:: ceil(len(ticks) / 5)]))
    y = _decades("", [value for logs in by_solver.values() for value in logs.values()], MEASURES[measure])
    lines = [
        Line(
            list(map(log10, logs)), list(logs.values()), keys.get(name, OTHERS), 1.3 if name in keys else 0.6, tip=name
        )
        for name, logs in sorted(by_solver.items(), key=lambda item: item[0] in keys)
    ]
    return Plot(x, y, lines)
