"""Digits against κ: the headline, a panel for each solver, and the slopes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from kappa2.report.blocks import Block, Figures, Key, Panel, Table, section, show_size
from kappa2.report.featured import featured_first, featured_keys
from kappa2.report.figures import COLOURS, MARKERS
from kappa2.report.joins import SCORES
from kappa2.report.plots import GREY, Axis, Band, Label, Line, Mark, Plot, axis
from kappa2.report.sweep import FIRST_FITTED, FULL_DIGITS, LEAST_DIGITS, Curve, Level, Sweep, slope, sweeps
from kappa2.store import Run

HEADLINE = "headline"
ATTAINABLE = Key("attainable", "#000000", line="--")
GUIDE = Key("uκ and uκ²", "#999999", line=":")
WARNED = Key("warned", GREY, "o", "", hollow=True)
NO_ANSWER = Key("refused, or gave no answer", GREY, "x", "")
ROW = 0.05  # the height of a row of marks below zero, as a share of the axis


def _residual(value: float) -> str:
    return f"‖r‖/‖Xβ‖ = {show_size(value)}"


def _frame(dtype: str, curves: list[Curve], rows: int, marks: list[Mark]) -> Plot:
    """With the guides, and room below zero for rows of marks."""
    full = FULL_DIGITS[dtype]
    widest = max(2, *(level.log_kappa.high for curve in curves for level in curve.values()))
    guides: list[Mark] = []
    for power, name in ((1, "κ"), (2, "κ²")):
        at = min(0.7 * full / power, 0.8 * widest)
        guides.append(Line([0, full / power], [full, 0], GUIDE, width=1))
        guides.append(Label(at, 0.92 * full - power * at, name, align="right"))
    ticks = {float(tick): str(tick) for tick in range(0, round(full) + 2, 4 if full > 9 else 2)}
    y = Axis("correct digits", -(rows + 0.7) * ROW * full, full + 1.5, ticks)
    return Plot(axis("log₁₀ κ", [0, widest], whole=True), y, guides + marks)


def _median(curve: Curve, key: Key, below: float) -> list[Mark]:
    """The median, a ring where the solver warned, and a cross at `below` where it gave no answer."""
    x, y = [level.log_kappa.median for level in curve.values()], [level.achieved.median for level in curve.values()]
    warned = [at for at, level in enumerate(curve.values()) if level.warned]
    missing = [x[at] for at, level in enumerate(curve.values()) if level.unanswered]
    return [
        Line(x, y, key, size=2.8),
        Line([x[at] for at in warned], [y[at] for at in warned], replace(WARNED, colour=key.colour), size=7),
        Line(missing, [below] * len(missing), replace(NO_ANSWER, colour=key.colour), size=4),
    ]


def _attainable(curve: Curve, colour: str) -> Line:
    x = [level.log_kappa.median for level in curve.values()]
    return Line(x, [level.attainable.median for level in curve.values()], replace(ATTAINABLE, colour=colour), 0.9)


def _panel(dtype: str, curves: list[tuple[Curve, Key]]) -> Plot:
    marks: list[Mark] = []
    for row, (curve, key) in enumerate(curves, 1):
        x, spreads = [each.log_kappa.median for each in curve.values()], [each.achieved for each in curve.values()]
        marks.append(Band(x, [each.low for each in spreads], [each.high for each in spreads], key.colour))
        marks += [_attainable(curve, key.colour), *_median(curve, key, -row * ROW * FULL_DIGITS[dtype])]
    return _frame(dtype, [curve for curve, _ in curves], len(curves), marks)


@section(15, "The κ² effect")
def headline(run: Run) -> Iterator[Block]:
    for sweep in sweeps(run)[:1]:
        if len(sweep.curves) > 1:
            keys = featured_keys(run, sweep.curves)
            residuals = [r for r in sweep.main_residuals() if any(r in sweep.curves[name] for name in keys)]
            yield Figures(
                f"Median correct digits of the coefficients ({sweep.dtype}, {sweep.setting}). The dashed line is "
                "what a backward-stable method can attain: it follows κ at zero residual, and κ² at a large one.",
                [Panel(_residual(residual), _comparison(sweep, residual, keys)) for residual in residuals],
                [*keys.values(), ATTAINABLE, GUIDE, WARNED, NO_ANSWER],
                HEADLINE,
            )


def _comparison(sweep: Sweep, residual: float, keys: dict[str, Key]) -> Plot:
    curves = {name: sweep.curves[name][residual] for name in keys if residual in sweep.curves[name]}
    failing = [name for name, curve in curves.items() if any(level.unanswered for level in curve.values())]
    marks: list[Mark] = [_attainable(next(iter(curves.values())), ATTAINABLE.colour)]
    for name, curve in curves.items():
        row = 1 + (failing.index(name) if name in failing else 0)
        marks += _median(curve, keys[name], -row * ROW * FULL_DIGITS[sweep.dtype])
    return _frame(sweep.dtype, list(curves.values()), max(len(failing), 1), marks)


@section(30, "Digits against κ")
def digits_against_kappa(run: Run) -> Iterator[Block]:
    for sweep in sweeps(run):
        styles = zip(sweep.main_residuals(), COLOURS, MARKERS, strict=False)
        keys = {residual: Key(_residual(residual), colour, marker) for residual, colour, marker in styles}
        drawn = {name: [(each[r], keys[r]) for r in keys if r in each] for name, each in sweep.curves.items()}
        yield Figures(
            f"Correct digits of the coefficients on graded problems ({sweep.dtype}, {sweep.setting}). Lines are "
            "medians, and bands span the replicates. A solver on or above the dashed line of its colour "
            "loses only what the problem forces it to.",
            [Panel(name, _panel(sweep.dtype, drawn[name])) for name in featured_first(run, drawn) if drawn[name]],
            [*keys.values(), ATTAINABLE, GUIDE, WARNED, NO_ANSWER],
            f"digits against kappa {sweep.dtype}",
        )
    if not sweeps(run):
        yield from _pooled(run)


def _pooled(run: Run) -> Iterator[Block]:
    """For a run without a sweep: its least-squares problems, by the decade of κ."""
    found: dict[str, dict[str, Curve]] = defaultdict(lambda: defaultdict(lambda: defaultdict(Level)))
    rows = run.query(
        f"""SELECT dtype, solver, kappa_scaled, error, bound, signal FROM {SCORES} WHERE quantity = 'coef'
           AND verdict != 'unsupported' AND model = 'gaussian' AND kappa_scaled IS NOT NULL"""
    )
    for dtype, solver, kappa, error, bound, signal in rows:
        found[dtype][solver][int(f"{min(max(kappa, 1), 1e20):e}".partition("e")[2])].add(kappa, error, bound, signal)
    key = Key("median", COLOURS[0], "o")
    for dtype, curves in sorted(found.items(), reverse=True):
        yield Figures(
            f"Correct digits of the coefficients ({dtype}), over the problems in each decade of κ with columns scaled.",
            [
                Panel(name, _panel(dtype, [(dict(sorted(curves[name].items())), key)]))
                for name in featured_first(run, curves)
            ],
            [key, ATTAINABLE, GUIDE, WARNED, NO_ANSWER],
            f"digits against kappa {dtype}",
        )


@section(40, "Slopes", in_terminal=True)
def slopes(run: Run) -> Iterator[Block]:
    for sweep in sweeps(run):
        residuals = sweep.main_residuals()
        fitted = {
            name: [slope(curves.get(r, {}), sweep.dtype) for r in residuals] for name, curves in sweep.curves.items()
        }
        yield Table(
            f"Digits lost for each tenfold κ in {sweep.dtype}, by ‖r‖/‖Xβ‖: 1 is κ, and 2 is κ². Fitted from κ = "
            f"{10 ** FIRST_FITTED[sweep.dtype]} until fewer than {LEAST_DIGITS} digits are left, or a cutoff acts.",
            ["Solver", *(f"residual {show_size(r)}" for r in residuals)],
            [[name, *("–" if s is None else f"{round(s, 2) + 0:.2f}" for s in row)] for name, row in fitted.items()],
            numeric=range(1, len(residuals) + 1),
            secondary=True,
        )
