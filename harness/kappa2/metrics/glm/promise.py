"""What one solver's declarations oblige it to do on one GLM."""

from functools import cached_property
from math import inf

from kappa2.fields.glm import DEFAULT_TOLERANCE, SEPARATION_POLICY
from kappa2.metrics import MARGIN, allowance, growth, roundoff
from kappa2.metrics.glm.answer import Answer
from kappa2.metrics.glm.margin import Margin
from kappa2.metrics.linear.promise import cutoff
from kappa2.solvers import Solver


class Promise:
    def __init__(self, answer: Answer, solver: Solver, margin: Margin) -> None:
        self.answer, self.solver, self.margin = answer, solver, margin
        u = roundoff(answer.data.X.dtype)
        self.unit = u * growth(*answer.data.X.shape)
        self.epsilon = allowance(u, *answer.data.X.shape)
        named = isinstance(solver.promise, str)
        self.kind = solver.promise if named else "columnwise"
        self.tolerance = float(solver.conventions.get("tolerance", DEFAULT_TOLERANCE) if named else solver.promise)

    @cached_property
    def amplification(self) -> float:
        """Of a relative change in the data to one in the standard errors. At 1/ε the matrix may be singular."""
        answer = self.answer
        if self.kind == "normal-equations":
            return answer.kappa * answer.kappa
        return max(answer.raw_kappa, answer.kappa) if self.kind == "normwise" else answer.kappa

    @cached_property
    def excuse(self) -> str:
        """Why the solver owes no correct digit here, if it does not."""
        answer, solver = self.answer, self.solver
        (n, p), rank = answer.data.X.shape, answer.reference.rank
        if rank < p and solver.rank_policy == "full-rank":
            return f"needs full rank, and the rank is {rank} of {p}"
        if not self.epsilon * self.amplification * answer.softness < 1:
            return "singular to working precision"
        kappa = answer.kappa if solver.scaled_cutoff else answer.raw_kappa
        if cutoff(solver, n, p, answer.data.X.dtype) * kappa >= 1:
            return "the declared cutoff reaches a singular value"
        return ""

    @cached_property
    def excess(self) -> float:
        """The excess deviance that the tolerance and rounding allow."""
        if self.excuse:
            return inf
        answer = self.answer
        epsilon = self.epsilon * (self.amplification / answer.kappa if self.kind == "normwise" else 1)
        reach = answer.reach(epsilon, squared=self.kind == "normal-equations")
        # No stopping rule sees a gain that is below the rounding error of the deviance.
        return MARGIN * self.tolerance * answer.scale + reach * reach + answer.blur(epsilon)

    @property
    def covers(self) -> bool:
        """Where no estimate exists, a warning or an error is a fair answer, unless the limit was promised."""
        reference = self.answer.reference
        undeclared = reference.rank < len(reference.limits) and self.solver.rank_policy is None
        optional = not reference.exists and SEPARATION_POLICY.of(self.solver.conventions) != "limit"
        return not (self.excuse or undeclared or optional or self.margin.thin)
