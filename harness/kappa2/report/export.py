"""A report's figures and tables as files of their own."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from kappa2.report.blocks import Block, Cell, Figures, Report, Table, printable
from kappa2.report.figures import save_figure

PANELS_TO_A_FILE = 12
NUMBER = re.compile(r"[+-]?(\d{1,3}(,\d{3})+|\d+)(\.\d+)?(e[+-]?\d+)?", re.ASCII)


def _named(report: Report, kind: type) -> Iterator[tuple[str, Block]]:
    """Names for files, from titles and never from users' text."""
    seen: Counter[str] = Counter()
    for section, blocks in report.sections:
        for block in blocks:
            if isinstance(block, kind):
                title = (isinstance(block, Figures) and block.name) or section.title
                name = "-".join(re.findall("[a-z0-9]+", title.lower().replace("κ", "kappa")))
                seen[name] += 1
                yield name if seen[name] == 1 else f"{name}-{seen[name]}", block


def save_figures(report: Report, folder: Path, formats: Sequence[str]) -> None:
    """Each figure in each format, beside its caption."""
    folder.mkdir(exist_ok=True)
    for name, block in _named(report, Figures):
        assert isinstance(block, Figures)
        (folder / f"{name}.txt").write_text(f"{printable(block.caption)}\n", encoding="utf-8")
        for page, start in enumerate(range(0, len(block.panels), PANELS_TO_A_FILE), 1):
            stem = name if page == 1 else f"{name}-page-{page}"
            paths = [folder / f"{stem}.{suffix}" for suffix in formats]
            save_figure(block.panels[start : start + PANELS_TO_A_FILE], block.legend, paths)


def save_tables(report: Report, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name, block in _named(report, Table):
        assert isinstance(block, Table)
        _write(folder / f"{name}.csv", [block.headers, *block.rows])
        details = [
            [row[0], header, cell, *cell.detail[1:]]
            for row in block.rows
            for header, cell in zip(block.headers, row, strict=False)
            if isinstance(cell, Cell) and cell.detail
        ]
        if details:
            width = max(map(len, details))
            headers = [block.headers[0], "Column", "Value", *(f"Detail {k}" for k in range(1, width - 2))]
            _write(folder / f"{name}-details.csv", [headers, *(row + [""] * (width - len(row)) for row in details)])


def _write(path: Path, rows: Iterable[Sequence[str]]) -> None:
    """Excel reads κ only after a byte-order mark. Quotes keep a cell whole where the separator is a semicolon."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([spreadsheet_cell(cell) for cell in row] for row in rows)


def spreadsheet_cell(text: str) -> str:
    """A number without its separators, or text that a spreadsheet will not take for a formula."""
    text = printable(text)
    if NUMBER.fullmatch(text):
        return text.replace(",", "")
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
