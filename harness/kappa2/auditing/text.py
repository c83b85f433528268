"""An audit for people to read. Names and cells come from the user's file, so every string stays plain text."""

from collections.abc import Iterator
from fractions import Fraction
from html import escape
from io import StringIO
from shutil import get_terminal_size
from textwrap import shorten
from typing import TYPE_CHECKING

from mpmath import mp
from rich.console import Console
from rich.text import Text as RichText

from kappa2.auditing.tables import entangled, wide
from kappa2.auditing.wording import decimal, listed
from kappa2.record import VERDICTS
from kappa2.report.blocks import Table, counted, digits, printable, show_digits, show_size
from kappa2.report.render import terminal_table
from kappa2_problems.exact.proof import Mpf

if TYPE_CHECKING:
    from kappa2.auditing.result import Audit

KAPPA_WARNING = 1e6  # squared, as the normal equations do, it leaves four of float64's sixteen digits
WIDTH_WITHOUT_TERMINAL = 120
LONGEST_REASON = 60
Part = str | Table


def as_text(audit: "Audit") -> Iterator[str]:
    """Section by section, so that the tables can be read while the solvers run."""
    width = get_terminal_size((WIDTH_WITHOUT_TERMINAL, 0)).columns
    for title, parts in _sections(audit):
        console = Console(file=(text := StringIO()), width=width, force_jupyter=False, color_system=None)
        console.print(title.upper(), markup=False)
        for part in parts:
            if caption := part.caption if isinstance(part, Table) else part:
                console.print(RichText(printable(caption)))
            if isinstance(part, Table):
                console.print(terminal_table(part))
        yield "".join(f"{line.rstrip()}\n" for line in text.getvalue().splitlines()) + "\n"


def as_html(audit: "Audit") -> str:
    def tag(name: str, text: str, style: str = "") -> str:
        return f"<{name}{style}>{escape(printable(text))}</{name}>"

    def html(part: Part) -> str:
        if isinstance(part, str):
            return tag("p", part)
        style = ' style="padding:0 .5em;text-align:{}"'
        sides = [style.format("right" if at in part.numeric else "left") for at in range(len(part.headers))]
        lines = [("th", part.headers), *(("td", row) for row in part.rows)]
        rows = ("".join(tag(name, *pair) for pair in zip(row, sides, strict=True)) for name, row in lines)
        return f"{tag('p', part.caption)}<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"

    body = "".join(tag("h4", title) + "".join(map(html, parts)) for title, parts in _sections(audit))
    # The classes keep a notebook from typesetting what stands between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _sections(audit: "Audit") -> Iterator[tuple[str, list[Part]]]:
    yield "Data", list(_data(audit))
    yield "Exact coefficients", list(_coefficients(audit))
    yield f"Analysis of {'variance' if audit.subject.is_linear else 'deviance'}", list(_analysis(audit))
    yield "Conditioning", [*_conditioning(audit), *(f"Warning: {text}" for text in cautions(audit))]
    if audit.solvers:
        yield "Solvers", list(_solvers(audit))
    if audit.advice:
        yield "Advice, tried on this data", [f"- {text}" for text in audit.advice]


def _data(audit: "Audit") -> Iterator[Part]:
    subject = audit.subject
    rows, columns = subject.design.numbers.X.shape
    model = "least squares" if subject.is_linear else f"{subject.family} family, {subject.link} link"
    weighted = ", weighted" * (subject.design.numbers.weights is not None)
    yield f"{subject.design.response} on {counted(columns, 'column')}, in {counted(rows, 'row')}: {model}{weighted}."
    if idle := rows - subject.linear.rows:
        yield f"Left out of the degrees of freedom for a weight of zero: {counted(idle, 'row')}."
    yield from subject.design.notes


def _cell(value: Mpf | None, count: int) -> str:
    return "" if value is None or mp.isnan(value) else decimal(value, count)


def _coefficients(audit: "Audit") -> Iterator[Part]:
    loose = entangled(audit.relations)
    rows = [
        [
            row.term + " *" * (j in loose),
            _cell(row.coef, 16) or "undetermined",
            *map(_cell, (row.se, row.statistic, row.p, row.vif), (10, 5, 3, 3)),
        ]
        for j, row in enumerate(audit.coefficients)
    ]
    statistic = "t" if audit.subject.family in ("gaussian", "gamma") else "z"
    yield Table("", ("Term", "Estimate", "Standard error", statistic, "p", "VIF"), rows, range(1, 6))
    if loose:
        yield "* The data does not determine it." + " Shown is the solution of minimum norm." * audit.subject.is_linear


def _analysis(audit: "Audit") -> Iterator[Part]:
    fit, linear = audit.reference, audit.subject.is_linear
    rows = [[row.name, f"{row.df:,}", *map(_cell, row[2:], (12, 6, 3))] for row in audit.anova]
    headers = ["Term", "df", "Sum of squares" if linear else "Deviance", "F", "p"]
    if audit.subject.family not in ("gaussian", "gamma"):
        for row in (headers, *rows):
            del row[3]
    yield Table("Each term after those above it.", headers, rows, range(1, len(headers)))
    if linear:
        values = {"σ": (fit.sigma, 10), "R²": (fit.r2, 10), "adjusted R²": (fit.adj_r2, 10), "F": (fit.f, 6)}
        cells = {name: _cell(*value) for name, value in (values | {"p": (fit.f_p, 3)}).items()}
        if line := ", ".join(f"{name} = {cell}" for name, cell in cells.items() if cell):
            yield line
    elif audit.subject.family == "gamma":
        yield f"Pearson's dispersion = {decimal(fit.dispersion, 10)}"


def _conditioning(audit: "Audit") -> Iterator[str]:
    yield (
        f"Rank {audit.rank} of {len(audit.terms)}. κ = {show_size(audit.kappa)}, "
        f"and {show_size(audit.kappa_scaled)} with the columns scaled to one length."
    )
    if not audit.subject.is_linear and not audit.boundary_rows:
        yield "A finite estimate exists."
    which = "finite coefficients" if audit.boundary_rows else "coefficients"
    if any(map(mp.isfinite, audit.coef)):
        yield f"A stable solver can attain about {digits(audit.attainable):.1f} digits of the {which} in float64."
    rounding = audit.rounding
    if rounding.status == "exact":
        yield "Every number of the data is a float, so rounding lost nothing."
    elif rounding.status == "measured" and rounding.error is not None:
        yield (
            f"Rounding the file's decimals to floats has left {show_digits(rounding.error)} digits of the {which}, "
            f"and {show_digits(rounding.worst_error)} of the worst one."
        )


def cautions(audit: "Audit") -> Iterator[str]:
    """What should stop a reader."""
    if audit.relations:
        relations = [_relation(audit.terms, j, combination) for j, combination in audit.relations.items()]
        yield f"Aliased columns: {listed(relations)}."
    if audit.kappa_scaled > KAPPA_WARNING:
        yield "κ is above 1e6 even when scaled: the columns are nearly dependent. Methods that square κ may fail."
    elif audit.kappa > KAPPA_WARNING:
        yield "κ is above 1e6 through the columns' units. A solver that cuts small singular values may lose a column."
    if audit.boundary_rows:
        limits = {
            name: "undetermined" if mp.isnan(c) else f"{float(c):+}"
            for name, c in zip(audit.terms, audit.coef, strict=True)
            if not mp.isfinite(c)
        }
        places = [audit.subject.design.place(row).split() for row in audit.reference.boundary_rows[:20]]
        more = len(audit.boundary_rows) - len(places)
        yield (
            f"No finite estimate exists: {listed([f'{name} is {limit}' for name, limit in limits.items()])}. "
            f"The fit is exactly {'0' if audit.subject.family == 'poisson' else '0 or 1'} in "
            f"{counted(len(audit.boundary_rows), 'row')}: {places[0][0]}{'s' * (len(places) > 1)} "
            f"{', '.join(number for _, number in places)}{f' and {more:,} more' * bool(more)}."
        )
    if not audit.subject.linear.df_resid:
        yield "The model has as many free coefficients as rows, so it fits any response."
    rounding = audit.rounding
    if rounding.rank not in (None, audit.rank):
        yield f"The file's decimals have rank {rounding.rank}. The rank of {audit.rank} is an effect of rounding them."
    elif rounding.boundary_rows not in (None, len(audit.boundary_rows)):
        yield f"For the file's decimals, before rounding, {rounding.boundary_rows} rows are on the boundary."
    elif rounding.status not in ("measured", "exact", "floats"):
        yield f"The file's decimals, before rounding, have no proven fit: {rounding.status}"


def _relation(names: list[str], j: int, combination: dict[int, Fraction]) -> str:
    text = ""
    for k, factor in combination.items():
        size = "" if abs(factor) == 1 else decimal(wide.mpf(abs(factor.numerator)) / factor.denominator, 6) + " × "
        text += f" {'-' if factor < 0 else '+'} {size}{names[k]}"
    return f"{names[j]} ={text.removeprefix(' +') or ' 0'}"


def _solvers(audit: "Audit") -> Iterator[Part]:
    ordered = sorted(
        audit.solvers, key=lambda each: (each.verdict == "pass", VERDICTS.index(each.verdict), digits(each.error))
    )
    rows = [
        [
            each.name,
            *map(show_digits, (each.error, each.worst_error, each.se_error)),
            each.verdict,
            "yes" * bool(each.signal),
            shorten(each.reason or each.signal, LONGEST_REASON, placeholder=" …"),
        ]
        for each in ordered
    ]
    caption = (
        "Correct digits of the coefficients together, of the worst one, and of the standard errors. "
        "A verdict is against the solver's own promise: silent breaks it with no warning; unjudged, it allows anything."
    )
    yield Table(caption, ("Solver", "Digits", "Worst", "SE", "Verdict", "Warned", "Why"), rows, (1, 2, 3))
    if audit.chosen.left_out:
        yield f"Left out because the data is large: {counted(audit.chosen.left_out, 'solver')}. --solver all runs them."
