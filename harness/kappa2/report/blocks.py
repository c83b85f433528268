"""What a report is made of. Every string is plain text; each renderer escapes it for its medium."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from math import isfinite, log10
from typing import TYPE_CHECKING, TypeAlias

from kappa2.store import Run
from kappa2_problems.discovery import discover

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_DIGITS = 17  # shown for an error of zero
LONG_TABLE = 14  # rows
FEW_SOLVERS = 10  # with more on least squares, the terminal gets only the first section


@dataclass(frozen=True)
class Text:
    text: str


class Cell(str):
    """A table's cell that a page shades, and that opens its detail when clicked. Elsewhere it is its text."""

    shade: int
    detail: Sequence[str]

    def __new__(cls, text: str, shade: int = 0, detail: Sequence[str] = ()) -> "Cell":
        """`shade` runs from 0, for none, to 4. The text must say the same, for those who cannot see it."""
        cell = super().__new__(cls, text)
        cell.shade, cell.detail = shade, detail
        return cell


@dataclass(frozen=True)
class Table:
    caption: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int] = ()  # the columns to align on the right
    secondary: bool = False  # if long, a page folds it away and the Markdown summary leaves it out
    matrix: bool = False  # many narrow columns, whose headers a page turns upright

    @property
    def long(self) -> bool:
        return len(self.rows) > LONG_TABLE


@dataclass(frozen=True)
class Panel:
    title: str
    draw: Callable[["Axes"], None]  # a `plots.Plot` here spares a page the cost of matplotlib


@dataclass(frozen=True)
class Key:
    """An entry of a legend, in matplotlib's terms."""

    label: str
    colour: str
    marker: str = ""
    line: str = "-"
    hollow: bool = False


@dataclass(frozen=True)
class Figures:
    """Small plots on the same axes, under one caption and legend."""

    caption: str
    panels: Sequence[Panel]
    legend: Sequence[Key] = ()
    name: str = ""  # of the saved file, if not the section's title


Block: TypeAlias = Text | Table | Figures


@dataclass(frozen=True)
class Section:
    """Any of these in a module of `sections` joins the report, unless it yields nothing for the run."""

    order: int
    title: str
    blocks: Callable[[Run], Iterable[Block]]
    in_terminal: bool = False  # unless the run has many solvers, or one of the tables is long


def section(order: int, title: str, in_terminal: bool = False) -> Callable[[Callable[[Run], Iterable[Block]]], Section]:
    return lambda blocks: Section(order, title, blocks, in_terminal)


@dataclass(frozen=True)
class Report:
    title: str
    lead: str
    sections: Sequence[tuple[Section, Sequence[Block]]]


def build_report(run: Run) -> Report:
    meta, (cases,) = run.meta, run.query("SELECT count(*) FROM cases").fetchone()
    route = "proven" if meta["reference"] == "proven" else "plain mpmath"
    lead = f"{counted(len(run.solvers), 'solver')} on {counted(cases, 'problem')}, against {route} references."
    if not meta["complete"]:
        lead += " The run was stopped before its end."
    sections = sorted(discover("kappa2.report.sections", Section), key=lambda each: each.order)
    linear = run.query("SELECT 1 FROM cases WHERE model = 'gaussian' LIMIT 1").fetchone()
    crowded = linear and len(run.solvers) > FEW_SOLVERS
    filled: list[tuple[Section, Sequence[Block]]] = []
    for each in sections:
        if blocks := list(each.blocks(run)):
            long = any(isinstance(block, Table) and block.long for block in blocks)
            short = not filled or not (crowded or long)
            filled.append((replace(each, in_terminal=each.in_terminal and short), blocks))
    return Report(f"kappa2 report: {meta['suite']['name']}", lead, filled)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def digits(error: float | None) -> float:
    """Correct digits, from 0 to MOST_DIGITS. No answer has none."""
    if error is None or not error < 1:
        return 0.0
    return min(-log10(error), MOST_DIGITS) if error else MOST_DIGITS


def show_digits(error: float | None) -> str:
    return "–" if error is None else f"{digits(error):.1f}"


def show_size(value: float) -> str:
    """Two significant figures, as in 25 or 3.2e14."""
    if not isfinite(value):
        return "∞"
    mantissa, _, exponent = f"{value:.1e}".partition("e")
    return f"{float(f'{value:.2g}'):g}" if -3 < int(exponent) < 3 else f"{float(mantissa):g}e{int(exponent)}"


def show_seconds(seconds: float) -> str:
    unit, factor = ("s", 1.0) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{seconds * factor:.3g}'):g} {unit}"


def show_bytes(size: float) -> str:
    unit, factor = ("GB", 1e9) if size >= 1e9 else ("MB", 1e6) if size >= 1e6 else ("kB", 1e3)
    return f"{float(f'{size / factor:.3g}'):g} {unit}"


def printable(text: str) -> str:
    """Control characters could move a terminal's cursor or end a table's row."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else " " if char.isspace() else "\ufffd" for char in text)
