"""The results of a run, as plain data that travels between processes and into the store."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from kappa2_problems.model import Parameter

# A solve with several quantities counts under the first of these that any of them has.
Verdict: TypeAlias = Literal["silent", "crashed", "timeout", "flagged", "refused", "pass", "unjudged", "unsupported"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


class Failure(NamedTuple):
    """Why a solve gave no fit."""

    verdict: Verdict
    reason: str


class Record(NamedTuple):
    quantity: str
    error: float | None  # None when there is no fit; inf for a value that is not finite
    bound: float | None  # the attainable error
    allowed: float | None  # the largest error that keeps the promise; inf when it allows anything
    verdict: Verdict
    reason: str
    detail: Any = None


@dataclass(frozen=True)
class Solve:
    solver: str
    seconds: float | None
    signal: str  # the warning or other sign of trouble that the caller got, if any
    covered: bool  # whether the promise obliges the solver to answer this problem
    records: tuple[Record, ...]
    peak_bytes: int | None = None

    @property
    def outcome(self) -> Verdict:
        """Any quantity can fail a solve, but only right coefficients or fitted values make it a pass."""
        counted = (r for r in self.records if r is self.records[0] or r.verdict != "pass" or r.quantity == "fitted")
        return min((record.verdict for record in counted), key=VERDICTS.index)


@dataclass(frozen=True)
class Facts:
    """What the reference says about a problem."""

    kappa: float
    kappa_scaled: float
    residual: float  # ‖r‖ / ‖y‖
    rank: int
    notes: Mapping[str, Any] = field(default_factory=dict)  # particular to the model; stored as JSON


@dataclass(frozen=True)
class CaseResult:
    case_id: str
    family: str
    model: str
    shape: tuple[int, int]
    dtype: str
    parameters: Mapping[str, Parameter]
    facts: Facts | None  # None if no solver takes the problem, so that no reference was computed
    solves: tuple[Solve, ...]
