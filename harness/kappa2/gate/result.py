"""The outcome of a gate, as text, Markdown, HTML and JUnit XML."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from statistics import median
from typing import TypeAlias, get_args
from xml.etree import ElementTree

from kappa2.gate.findings import OVERALL, Finding, Status
from kappa2.gate.measurement import Measurement, Row
from kappa2.report.blocks import Table, counted, printable

Reproduce: TypeAlias = Callable[[Row], str]  # the command that shows one record again
HEADINGS: dict[Status, str] = {
    "better": "Better than the baseline",
    "known": "Known failures",
    "borderline": "New, but within what rounding can do",
    "failed": "Failures",
}


@dataclass(frozen=True)
class FamilyResult:
    name: str
    problems: int
    judged: int
    digits: float | None  # the median, of the coefficients
    attainable: float | None
    skipped: str  # why the solver takes none of its problems


def family_results(now: Measurement) -> list[FamilyResult]:
    results = []
    for name, rows in now.families.items():
        cells = now.cells.get(name, {}).values()
        coef = [row for row in rows if row.quantity == "coef" and row.measured]
        results.append(
            FamilyResult(
                name,
                sum(len(cell.solves) for cell in cells),
                sum(cell.judged for cell in cells),
                median(row.digits for row in coef) if coef else None,
                median(row.attainable for row in coef) if coef else None,
                "" if cells else rows[0].reason,
            )
        )
    return results


@dataclass(frozen=True, repr=False)
class Result:
    """True if the gate passed."""

    solver: str
    against: str
    families: Sequence[FamilyResult]
    findings: Sequence[Finding]
    reproduce: Reproduce
    notes: Sequence[str] = ()

    @property
    def failures(self) -> list[Finding]:
        return self.having("failed")

    @property
    def passed(self) -> bool:
        return not self.failures

    def __bool__(self) -> bool:
        return self.passed

    def having(self, status: Status, family: str | None = None) -> list[Finding]:
        found = [each for each in self.findings if each.status == status and family in (None, each.family)]
        return sorted(found, key=lambda each: (each.family == OVERALL, each.family))

    def status(self, family: str) -> str:
        return next((status for status in get_args(Status) if self.having(status, family)), "passed")

    def skipped(self, family: str) -> str:
        """Why the solver takes no problem of a family, unless it takes some or that is a failure."""
        why = next((each.skipped for each in self.families if each.name == family), "")
        return "" if self.having("failed", family) else why

    @property
    def headline(self) -> str:
        judged, problems = (sum(getattr(each, name) for each in self.families) for name in ("judged", "problems"))
        counts = [f"{len(self.having(status))} {status}" for status in get_args(Status) if self.having(status)]
        return (
            f"{'PASSED' if self.passed else 'FAILED'}: {self.solver} against {self.against}. "
            f"Judged on {judged:,} of {counted(problems, 'problem')}."
            + (f" Findings: {', '.join(counts)}." if counts else "")
        )

    def table(self) -> Table:
        def shown(value: float | None) -> str:
            return "–" if value is None else f"{value:.1f}"

        rows = [
            [each.name, f"{each.judged}/{each.problems}", shown(each.digits), shown(each.attainable), status]
            for each in self.families
            if not self.skipped(each.name)
            for status in [
                "unjudged" if not each.judged and self.status(each.name) == "passed" else self.status(each.name)
            ]
        ]
        caption = "Median correct digits of the coefficients."
        if left_out := len(self.families) - len(rows):
            caption += f" Not shown: {left_out} of {len(self.families)} families, which the solver does not take."
        return Table(caption, ("Family", "Judged", "Digits", "Attainable", "Status"), rows, (1, 2, 3))

    def _parts(self, finding: Finding) -> tuple[list[str], str]:
        """The lines that describe a finding, and its command."""
        first, example = f"{finding.family}: {finding.text}", finding.example
        if finding.status != "failed":
            return ["; ".join(filter(None, (first, finding.cause, finding.reason and f"reason: {finding.reason}")))], ""
        lines = [first]
        if example and example.bound == 0:
            lines.append(f"{example.quantity}: wrong on {example.case_id}")
        elif example:
            achieved = "no answer" if example.error is None else f"{example.digits:.1f} digits achieved"
            lines.append(f"{example.quantity}: {achieved}, {example.attainable:.1f} attainable, on {example.case_id}")
        if finding.cause:
            lines.append(f"likely cause: {finding.cause}")
        return lines, self.reproduce(example) if example else ""

    def describe(self, findings: Sequence[Finding]) -> str:
        return "\n".join(
            "\n    ".join(map(printable, [*lines, f"reproduce: {command}"] if command else lines))
            for lines, command in map(self._parts, findings)
        )

    def text(self, table: bool = True) -> str:
        parts = [_plain(self.table())] if table else []
        for status, heading in HEADINGS.items():
            if found := self.having(status):
                parts.append(f"{heading}\n{self.describe(found)}".replace("\n", "\n  "))
        return "\n\n".join([*parts, "\n".join(map(printable, [*self.notes, self.headline]))])

    def __repr__(self) -> str:
        return self.text()

    def markdown(self) -> str:
        from kappa2.report.render import escape_markdown, markdown_table

        parts = [f"### {escape_markdown(self.headline)}", *map(escape_markdown, self.notes)]
        for status, heading in reversed(HEADINGS.items()):
            items = []
            for (first, *rest), command in map(self._parts, self.having(status)):
                items += [f"- {escape_markdown(first)}", *(f"  - {escape_markdown(line)}" for line in rest)]
                if command:
                    fence = "`" * (command.count("`") + 1)
                    items.append(f"  - {fence} {printable(command)} {fence}")
            if items:
                body = "\n".join(items)
                parts.append(f"**{heading}**\n\n{body}" if status == "failed" else _folded(heading, body))
        table = self.table()
        parts.append(_folded("Every family", f"{escape_markdown(table.caption)}\n\n{markdown_table(table)}"))
        return "\n\n".join(parts) + "\n"

    def _repr_html_(self) -> str:
        table = self.table()
        rows = [
            f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in row)}</tr>"
            for tag, row in [("th", table.headers), *(("td", row) for row in table.rows)]
        ]
        found = [
            f"<p><b>{heading}</b></p><pre>{escape(self.describe(self.having(status)))}</pre>"
            for status, heading in reversed(HEADINGS.items())
            if self.having(status)
        ]
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return (
            f"<div><p><b>{escape(self.headline)}</b></p>{notes}{''.join(found)}"
            f"<table>{''.join(rows)}</table><p>{escape(table.caption)}</p></div>"
        )

    def junit(self) -> str:
        return junit([self])


def junit(results: Sequence[Result]) -> str:
    """A test suite for each solver, with a test case for each family."""
    root = ElementTree.Element("testsuites", name="kappa2")
    for result in results:
        name = printable(result.solver)
        suite = ElementTree.SubElement(root, "testsuite", name=name, errors="0")
        for family in (*(each.name for each in result.families), OVERALL):
            case = ElementTree.SubElement(suite, "testcase", classname=f"kappa2.{name}", name=printable(family))
            if failures := result.having("failed", family):
                element = ElementTree.SubElement(case, "failure", message=printable(failures[0].text))
                element.text = result.describe(failures)
            elif why := result.skipped(family):
                ElementTree.SubElement(case, "skipped", message=printable(why))
            if rest := [each for each in result.findings if each.family == family and each.status != "failed"]:
                ElementTree.SubElement(case, "system-out").text = result.describe(rest)
        for attribute, tag in (("tests", "testcase"), ("failures", "*/failure"), ("skipped", "*/skipped")):
            suite.set(attribute, str(len(suite.findall(tag))))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def _plain(table: Table) -> str:
    rows = [list(map(printable, row)) for row in (table.headers, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(
            cell.rjust(widths[at]) if at in table.numeric else cell.ljust(widths[at]) for at, cell in enumerate(row)
        )
        for row in rows
    )
    return "\n".join([*(line.rstrip() for line in lines), table.caption])
