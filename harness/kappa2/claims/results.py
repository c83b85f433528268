"""Running claims, and writing what they found."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import isfinite, isnan
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from kappa2.claims.charts import figures
from kappa2.claims.claim import Claim, Finding
from kappa2.claims.curves import CONFIDENCE, Slope
from kappa2.claims.lab import Lab
from kappa2.environment import environment
from kappa2.report.blocks import Block, Cell, Report, Section, Table, Text, counted, show_size
from kappa2.report.render import html

FORMAT_VERSION = 1
SHADES = {"holds": 0, "holds only if": 1, "false": 2}
OUTPUTS = ("claims.html", "claims.json")


@dataclass(frozen=True)
class Result:
    claim: Claim
    lab: Lab
    finding: Finding

    @property
    def command(self) -> str:
        lab = self.lab
        return f"kappa2 claims {self.claim.name} --dtype {lab.dtype} --seed {lab.seed} --replicates {lab.replicates}"


def run_claims(chosen: Sequence[Claim], lab: Lab, advance: Callable[[int], None] = lambda _: None) -> list[Result]:
    results = []
    # The number of BLAS threads changes rounding errors, and many experiments overflow on purpose.
    with threadpool_limits(1), np.errstate(all="ignore"):
        for claim in chosen:
            results.append(Result(claim, lab, claim.experiment(lab)))
            advance(1)
    return results


def write_results(results: Sequence[Result], folder: Path) -> None:
    page = html(claims_report(results))
    data = json.dumps(list(map(_entry, results)), indent=1, ensure_ascii=False, allow_nan=False) + "\n"
    for name, text in zip(OUTPUTS, (page, data), strict=True):
        (folder / name).write_text(text, encoding="utf-8")


def _entry(result: Result) -> dict[str, Any]:
    def plain(value: float | Slope) -> Any:
        if isinstance(value, Slope):
            return {name: plain(number) for name, number in value._asdict().items()}
        return value if isinstance(value, int) else float(value) if isfinite(value) else None

    finding = result.finding
    checks = {"as_stated": finding.as_stated, "under_condition": finding.under_condition}
    return {
        "format_version": FORMAT_VERSION,
        "name": result.claim.name,
        "statement": result.claim.statement,
        "verdict": finding.verdict,
        "condition": finding.condition if finding.verdict == "holds only if" else None,
        "measured": {name: plain(value) for name, value in finding.measured.items()},
        "checks": {kind: {text: bool(passed) for text, passed in each} for kind, each in checks.items()},
        "method": result.claim.method,
        "dtype": result.lab.dtype,
        "command": result.command,
    }


def claims_report(results: Sequence[Result]) -> Report:
    lab, made = results[0].lab, environment()
    blas = ", ".join(dict.fromkeys(f"{each['library']} ({each['kernel']})" for each in made["blas"]))
    lead = (
        f"{counted(len(results), 'claim')} from textbooks and tutorials, tested in {lab.dtype} against exact answers. "
        f"The unit roundoff u is {show_size(lab.u)}. Errors are relative, and slopes are of logarithms, with "
        f"{CONFIDENCE:.0%} intervals. NumPy {made['versions']['numpy']}, {blas or 'an unknown BLAS'}, {made['cpu']}."
    )
    parts: list[tuple[str, list[Block]]] = [("Verdicts", [verdicts(results)])] if len(results) > 1 else []
    parts += [(result.claim.name, list(blocks(result))) for result in results]
    sections = [(Section(at, title, lambda _: (), at == 0), found) for at, (title, found) in enumerate(parts)]
    return Report("The κ² laboratory", lead, sections)


def verdicts(results: Sequence[Result]) -> Table:
    rows = [(result.claim.name, result.claim.statement, _verdict(result.finding)) for result in results]
    return Table("", ["Name", "Claim", "Verdict"], rows)


def _verdict(finding: Finding) -> Cell:
    return Cell(finding.sentence, SHADES[finding.verdict])


def blocks(result: Result) -> Iterator[Block]:
    finding = result.finding
    yield Table("", ["Claim", "Verdict"], [(result.claim.statement, _verdict(finding))])
    yield Text(result.claim.method)
    yield figures(finding.charts)
    yield Table("", ["Value", "Measured"], [(_shown(value), name) for name, value in finding.measured.items()], [0])
    checks = [("As stated", check) for check in finding.as_stated]
    checks += [("Under the condition", check) for check in finding.under_condition]
    yield Table("", ["Met", "Test"], [("yes" if met else "no", f"{kind}: {text}") for kind, (text, met) in checks])
    yield Text(f"Repeat it: {result.command}")


def _shown(value: float | Slope) -> str:
    if isinstance(value, Slope):
        return "{:.2f} [{:.2f}, {:.2f}]".format(*value) if isfinite(value.slope) else "–"
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.4g}" if 0.1 <= abs(value) < 1000 else "–" if isnan(value) else show_size(value)
