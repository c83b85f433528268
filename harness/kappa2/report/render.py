"""A report as HTML, as Markdown and in the terminal."""

import re
from collections.abc import Sequence
from html import escape
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text as RichText

from kappa2.report.blocks import Cell, Panel, Report, Table, Text, printable
from kappa2.report.figures import panel_image
from kappa2.report.plots import Plot
from kappa2.report.svg import key_svg, plot_svg


def write_report(report: Report, folder: Path) -> None:
    (folder / "report.md").write_text(markdown(report), encoding="utf-8")
    (folder / "report.html").write_text(html(report), encoding="utf-8")


def html(report: Report) -> str:
    templates = Environment(
        loader=PackageLoader("kappa2.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    )
    templates.filters |= {"picture": _picture, "key": lambda key: Markup(key_svg(key)), "body": _body}
    templates.filters["kind"] = lambda block: type(block).__name__
    return templates.get_template("report.html").render(report=report)


def _picture(panel: Panel, topic: str) -> Markup:
    description = f"{topic}: {panel.title}"
    if isinstance(panel.draw, Plot):
        return Markup(plot_svg(panel.draw, description))
    return Markup('<img alt="{}" src="{}">').format(printable(description), panel_image(panel))


def _body(table: Table, name: str) -> Markup:
    """A table's rows. A cell's detail lies hidden in it until the address names it, so the page needs no script."""

    def cell(text: str, column: int, key: str) -> str:
        shown, classes = escape(printable(text)), ["n"] * (column in table.numeric)
        if isinstance(text, Cell):
            classes += [f"s{text.shade}"] * bool(text.shade)
            if text.detail:
                lines = "".join(f"<p>{escape(printable(line))}" for line in text.detail)
                shown = f'<a href="#{key}">{shown}</a><aside id="{key}">{lines}<p><a href="#-">Close</a></aside>'
        return f'<td class="{" ".join(classes)}">{shown}' if classes else f"<td>{shown}"

    rows = (
        "<tr>" + "".join(cell(text, column, f"{name}-{at}-{column}") for column, text in enumerate(row))
        for at, row in enumerate(table.rows)
    )
    return Markup("\n".join(rows))


def markdown(report: Report) -> str:
    """The summary: without figures, long matrices and long secondary tables."""
    parts, left_out = [f"# {escape_markdown(report.title)}", escape_markdown(report.lead)], []
    for section, blocks in report.sections:
        shown = []
        for block in blocks:
            if isinstance(block, Text):
                shown.append(escape_markdown(block.text))
            elif isinstance(block, Table) and not (block.long and (block.secondary or block.matrix)):
                shown += [escape_markdown(block.caption), markdown_table(block)]
            else:
                left_out.append(section.title)
        if shown:
            parts += [f"## {escape_markdown(section.title)}", *shown]
    if left_out:
        titles = escape_markdown("; ".join(dict.fromkeys(left_out)))
        parts.append(f"[report.html](report.html) has the figures and the long tables: {titles}.")
    return "\n\n".join(filter(None, parts)) + "\n"


def escape_markdown(text: str) -> str:
    escaped = re.sub(
        r"[\\`*\[\]|#~$@!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", printable(text).replace("&", "&amp;")
    )
    return escaped.replace("<", "&lt;").replace(">", "&gt;")


def markdown_table(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(escape_markdown, cells))} |"

    rule = ["---:" if at in table.numeric else "---" for at in range(len(table.headers))]
    return "\n".join(map(line, [table.headers, rule, *table.rows]))


def terminal_table(table: Table) -> RichTable:
    shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for at, header in enumerate(table.headers):
        shown.add_column(
            RichText(printable(header)), justify="right" if at in table.numeric else "left", overflow="fold"
        )
    for row in table.rows:
        shown.add_row(*(RichText(printable(cell)) for cell in row))
    return shown


def print_summary(report: Report, console: Console) -> None:
    console.print(RichText(printable(report.lead)))
    for section, blocks in report.sections:
        if section.in_terminal:
            console.print(RichText(f"\n{section.title}", style="bold"))
            for block in blocks:
                if isinstance(block, Text):
                    console.print(RichText(printable(block.text)))
                elif isinstance(block, Table):
                    console.print(RichText(printable(block.caption)), terminal_table(block))
