"""A baseline and its file. docs/gate.md describes the format."""

import json
import os
from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

from kappa2.record import VERDICTS
from kappa2_problems.errors import InputError

FORMAT_VERSION = 1
MARK = "kappa2_baseline"
COUNTS = ("problems", "covered", "judged")
T = TypeVar("T")


@dataclass(frozen=True)
class Cell:
    """The draws of one kind of problem."""

    problems: int  # that the solver takes
    covered: int  # that its promise obliges it to answer
    judged: int  # that it passed or failed
    digits: dict[str, float]  # the mean over all the draws, by quantity


@dataclass(frozen=True)
class Known:
    """The failures of one verdict in one family."""

    family: str
    verdict: str
    reason: str  # the user's own words
    causes: list[str]
    quantities: dict[str, int]  # how many problems fail in each


@dataclass(frozen=True)
class Yardstick:
    """What two measurements must share to be compared."""

    suite: str
    digest: str  # of the ids of all its problems
    generators: int
    metrics: int

    @classmethod
    def of(cls, suite: dict[str, Any], definitions: dict[str, int] | None = None) -> "Yardstick":
        """From a stored run's meta. The definitions default to those of the installed kappa2."""
        from kappa2 import metrics
        from kappa2_problems import families

        ids = json.dumps([suite.get("seed"), suite.get("cells"), sorted(suite.get("files", ()))], sort_keys=True)
        versions = definitions or {"generators": families.VERSION, "metrics": metrics.VERSION}
        return cls(suite["name"], sha256(ids.encode()).hexdigest()[:16], versions["generators"], versions["metrics"])

    def mismatch(self, other: "Yardstick") -> str:
        """Why what was measured by this cannot be compared with what is measured by the other, if it cannot."""
        for name in ("generators", "metrics"):
            if getattr(self, name) != getattr(other, name):
                return f"was made with version {getattr(self, name)} of kappa2's {name}, not {getattr(other, name)}"
        if self.digest == other.digest:
            return ""
        if self.suite != other.suite:
            return f"was made on the suite {self.suite}, not {other.suite}"
        return (
            f"was made on other problems of the suite {self.suite}: "
            "the suite has changed, or the shape, dtype, replicates or seed differ"
        )


@dataclass(frozen=True)
class Baseline:
    solver: str
    made_with: str
    yardstick: Yardstick
    known: list[Known]
    cells: dict[str, dict[str, Cell]]  # by family, and by the rest of the case id

    @property
    def judged(self) -> int:
        return sum(cell.judged for cells in self.cells.values() for cell in cells.values())

    def with_reasons_of(self, old: "Baseline") -> "Baseline":
        """A reason stays with its family when the verdict changes."""
        exact = {(each.family, each.verdict): each.reason for each in old.known if each.reason}
        now = {(each.family, each.verdict) for each in self.known}
        moved = {family: reason for (family, verdict), reason in exact.items() if (family, verdict) not in now}
        reasons = (exact.get((each.family, each.verdict), moved.get(each.family, "")) for each in self.known)
        return replace(self, known=[replace(each, reason=r) for each, r in zip(self.known, reasons, strict=True)])


def read_baseline(path: Path, yardstick: Yardstick) -> Baseline:
    untouched = "It was left as it is."
    try:
        document = json.loads(path.read_bytes())
        version = _field(document, MARK, int)
        baseline = _parse(document) if version == FORMAT_VERSION else None
    except FileNotFoundError:
        raise InputError(f"There is no baseline at {path}. Write it with --update.") from None
    except OSError as error:
        raise InputError(f"Cannot read the baseline {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"The baseline {path} is damaged: {error}. {untouched} Repair it, or move it away and use --update."
        ) from None
    if baseline is None:
        raise InputError(f"The baseline {path} has format {version}; this kappa2 reads {FORMAT_VERSION}. {untouched}")
    if mismatch := baseline.yardstick.mismatch(yardstick):
        raise InputError(
            f"The baseline {path} {mismatch}. {untouched} "
            "Use the options and the kappa2 that made it, or move it away and use --update."
        )
    return baseline


def _field(holder: object, name: str, kind: type[T]) -> T:
    if not isinstance(holder, dict) or name not in holder:
        raise ValueError(f'"{name}" is missing')
    if type(holder[name]) is not kind:
        raise ValueError(f'"{name}" must be of type {kind.__name__}, not {json.dumps(holder[name])[:40]}')
    return holder[name]  # type: ignore[no-any-return]


def _record(holder: object, kinds: dict[str, type]) -> dict[str, Any]:
    """Unknown keys are refused, since an update would drop them."""
    values: dict[str, Any] = {name: _field(holder, name, kind) for name, kind in kinds.items()}
    if isinstance(holder, dict) and (extra := holder.keys() - kinds.keys()):
        raise ValueError(f'"{min(extra)}" is not one of {", ".join(kinds)}')
    return values


def _parse(document: object) -> Baseline:
    top = _record(
        document, {MARK: int, "solver": str, "made_with": str, "yardstick": dict, "known": list, "digits": dict}
    )
    yardstick = Yardstick(**_record(top["yardstick"], {"suite": str, "digest": str, "generators": int, "metrics": int}))
    if not top["digits"]:
        raise ValueError('"digits" is empty')
    cells = {family: _parse_cells(table) for family, table in top["digits"].items()}
    return Baseline(top["solver"], top["made_with"], yardstick, list(map(_parse_known, top["known"])), cells)


def _parse_known(entry: object) -> Known:
    known = Known(**_record(entry, {"family": str, "verdict": str, "reason": str, "causes": list, "quantities": dict}))
    if known.verdict not in VERDICTS or not all(isinstance(cause, str) for cause in known.causes):
        raise ValueError(f"the known failure of {known.family} has a bad verdict or cause")
    for quantity in known.quantities:
        _field(known.quantities, quantity, int)
    return known


def _parse_cells(table: Any) -> dict[str, Cell]:
    columns = _field(table, "columns", list)
    if tuple(columns[: len(COUNTS)]) != COUNTS or not all(isinstance(name, str) for name in columns):
        raise ValueError(f'"columns" must be names that start with {", ".join(COUNTS)}')
    cells = {}
    for name in [name for name in table if name != "columns"]:
        row = _field(table, name, list)
        counts = row[: len(COUNTS)]
        digits = {q: value for q, value in list(zip(columns, row, strict=False))[len(COUNTS) :] if value is not None}
        sound = all(type(count) is int and count >= 0 for count in counts) and all(
            type(value) in (int, float) and 0 <= value < 100 for value in digits.values()
        )
        if len(row) != len(columns) or not sound or not counts[0]:
            raise ValueError(f'the row "{name}" must hold a count or a number of digits for each of its columns')
        cells[name] = Cell(counts[0], counts[1], counts[2], digits)
    return cells


def _text(baseline: Baseline) -> str:
    """JSON with one fact on a line."""

    def line(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    def block(brackets: str, items: list[str]) -> str:
        inner = ",\n".join(items).replace("\n", "\n  ")
        return f"{brackets[0]}\n  {inner}\n{brackets[1]}" if items else brackets

    def members(values: dict[str, str]) -> str:
        return block("{}", [f"{line(name)}: {value}" for name, value in values.items()])

    def table(cells: dict[str, Cell]) -> str:
        quantities = sorted({quantity for cell in cells.values() for quantity in cell.digits})
        rows = {name: [c.problems, c.covered, c.judged, *map(c.digits.get, quantities)] for name, c in cells.items()}
        return members({name: line(row) for name, row in {"columns": [*COUNTS, *quantities], **rows}.items()})

    known = [members({name: line(value) for name, value in asdict(each).items()}) for each in baseline.known]
    head = {MARK: FORMAT_VERSION, "solver": baseline.solver, "made_with": baseline.made_with}
    return members(
        {name: line(value) for name, value in (head | {"yardstick": asdict(baseline.yardstick)}).items()}
        | {"known": block("[]", known), "digits": members({f: table(cells) for f, cells in baseline.cells.items()})}
    )


def write_baseline(path: Path, baseline: Baseline) -> None:
    """A reader sees the old file or the new one, whole."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
                file.write(_text(baseline) + "\n")
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write the baseline {path}: {error.strerror}.") from None
