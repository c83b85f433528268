"""A report as HTML, as Markdown and in the terminal."""

import re
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text as RichText

from kappa2.report.blocks import Report, Table, Text, printable
from kappa2.report.figures import key_images, panel_image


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
    )
    templates.filters |= {"panel_image": panel_image, "key_images": key_images, "kind": lambda b: type(b).__name__}
    return templates.get_template("report.html").render(report=report)


def markdown(report: Report) -> str:
    parts = [f"# {escape_markdown(report.title)}", escape_markdown(report.lead)]
    for section, blocks in report.sections:
        parts.append(f"## {escape_markdown(section.title)}")
        for block in blocks:
            if isinstance(block, Text):
                parts.append(escape_markdown(block.text))
            elif isinstance(block, Table):
                parts += [escape_markdown(block.caption), markdown_table(block)]
            else:
                parts.append("The figures are in [report.html](report.html).")
    return "\n\n".join(dict.fromkeys(filter(None, parts))) + "\n"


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
