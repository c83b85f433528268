"""What the gate has to say about one family."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from kappa2.gate.measurement import Row, grouped, kind_of
from kappa2.report.blocks import counted

OVERALL = "overall"  # in the place of a family, for what shows only in all of them together
# Only the first fails the gate. `borderline` is a change that another machine's rounding could have made.
Status: TypeAlias = Literal["failed", "known", "borderline", "better"]
SYMPTOM = re.compile("digits short|no correct digit|outside its promise|^$")  # reasons that name no cause


@dataclass(frozen=True)
class Finding:
    status: Status
    family: str
    text: str
    example: Row | None = None
    cause: str = ""
    reason: str = ""  # the user's, from the baseline


def telling(rows: Sequence[Row]) -> Row:
    """The record that shows most: of the commonest named cause, in the coefficients if they have it, the worst."""
    causes = grouped(rows, lambda row: kind_of(row.reason))
    chosen = max(causes, key=lambda cause: (not SYMPTOM.search(cause), len(causes[cause])))
    counts = Counter(row.quantity for row in causes[chosen])
    return max(causes[chosen], key=lambda r: (r.quantity == "coef", counts[r.quantity], r.attainable - r.digits))


def cause_of(reason: str) -> str:
    if SYMPTOM.search(reason):
        return f"not recognised ({reason})" if reason else ""
    return f"a rank cutoff ({reason})" if reason.startswith("cut to rank") else reason


def listed(names: Sequence[str], most: int = 4) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def failure(status: Status, rows: Sequence[Row], before: int | None = None, reason: str = "") -> Finding:
    """Of failing records that share a family and a verdict. `before` is their number in the baseline."""
    example = telling(rows)
    text = f"{example.verdict} on {counted(len({row.case_id for row in rows}), 'problem')}"
    if before is not None:
        text = f"{text}, up from {before}" if before else f"new: {text}"
    if example.error is not None:
        text += f", in {listed([example.quantity, *(row.quantity for row in rows)])}"
    return Finding(status, example.family, text, example, cause_of(example.reason), reason)
