"""The result of an audit. Each part is computed when it is first read, so the exact tables wait for no solver."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from kappa2.auditing import tables
from kappa2.auditing.advice import advise, trials
from kappa2.auditing.decimals import Rounding, rounding
from kappa2.auditing.plain import plain_data
from kappa2.auditing.solving import Chosen, Graded, grade_problems
from kappa2.auditing.subject import Subject
from kappa2.auditing.text import as_html, as_text
from kappa2.metrics.glm.truth import GlmTruth
from kappa2.metrics.linear.truth import LinearTruth
from kappa2.runner.pool import Settings
from kappa2_problems.exact.proof import Mpf


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """Prints as a report, and displays in a notebook. docs/audit.md describes each attribute."""

    subject: Subject
    chosen: Chosen
    settings: Settings

    @property
    def reference(self) -> Any:
        return self.subject.fit

    @property
    def terms(self) -> list[str]:
        return self.subject.design.columns

    @property
    def coef(self) -> tuple[Mpf, ...]:
        return tuple(self.reference.coef)

    @property
    def se(self) -> tuple[Mpf, ...]:
        return tuple(self.reference.se)

    @property
    def rank(self) -> int:
        return int(self.reference.rank)

    @property
    def boundary_rows(self) -> list[int]:
        """Counted from 0 among the rows of the data, those with missing values included."""
        return [] if self.subject.is_linear else self.subject.design.rows[self.reference.boundary_rows].tolist()

    @property
    def dropped_rows(self) -> int:
        return int(np.count_nonzero(~self.subject.design.kept))

    @property
    def kappa(self) -> float:
        return self.subject.conditioning.kappa

    @property
    def kappa_scaled(self) -> float:
        return self.subject.conditioning.kappa_scaled

    @cached_property
    def relations(self) -> dict[int, dict[int, Fraction]]:
        return tables.aliases(self.subject)

    @property
    def aliased(self) -> list[str]:
        return [self.terms[j] for j in self.relations]

    @cached_property
    def coefficients(self) -> list[tables.Coefficient]:
        return tables.coefficients(self.subject, self.relations)

    @cached_property
    def anova(self) -> list[tables.Source]:
        return tables.analysis(self.subject)

    @cached_property
    def attainable(self) -> float:
        """The error of the coefficients that a columnwise backward-stable method can be expected to make."""
        with np.errstate(all="ignore"):
            if not self.subject.is_linear:
                return GlmTruth(self.reference, "proven").bound
            return LinearTruth(self.subject.problem, "proven", self.reference).bound

    @cached_property
    def rounding(self) -> Rounding:
        return rounding(self.subject)

    @property
    def solvers(self) -> list[Graded]:
        return self._tried[0]

    @property
    def advice(self) -> list[str]:
        return self._tried[1]

    @cached_property
    def _tried(self) -> tuple[list[Graded], list[str]]:
        changes = trials(self.subject)
        problems = [self.subject.problem, *(trial.subject.problem for trial in changes)]
        graded, *after = grade_problems(problems, self.chosen.specs, self.settings)
        return graded, advise(self.subject, graded, list(zip(changes, after, strict=True)))

    def to_dict(self) -> dict[str, Any]:
        """What `kappa2 audit --json` prints."""
        return plain_data(self)

    def __str__(self) -> str:
        return "".join(as_text(self)).rstrip()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return as_html(self)
