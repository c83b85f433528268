"""The rule for digits: means over pools of problems, with a wider margin for a narrower pool.

On identical input, one problem's error moves by up to 3.7 digits between BLAS kernels, the mean
of 30 by 0.7, and the mean of hundreds by 0.3. benchmarks/gate.py measures what is left of the margins.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf, log10, sqrt
from statistics import StatisticsError, fmean, linear_regression

from kappa2.gate.baseline import Baseline
from kappa2.gate.findings import OVERALL, SYMPTOM, Finding, Status, cause_of, listed, telling
from kappa2.gate.measurement import Draws, Measurement, grouped
from kappa2.report.blocks import counted

SHARED_DRIFT = 0.45  # digits by which a kernel can move all problems the same way
OWN_DRIFT = 3.2  # digits over √n: five standard deviations of the difference between two means
USUAL_SPREAD = 0.6  # the standard deviation of the draws of a cell, in digits, up to which OWN_DRIFT holds
MOST_WIDENING = 2  # a squared quantity, such as the RSS, spreads twice as far
MOST_PER_CELL = 3  # digits, so that one cell that flips across a cutoff cannot carry a pool
FEWEST_PROBLEMS = 6  # fewer may all be one matrix, whose errors move together
LUCK = 3  # digits above the attainable; on random data a stable solver is 1 or 2 above it
# The coefficients over all families are one comparison among thousands, and need less room than the rest.
BROAD_MARGIN = 0.7
BROAD_PROBLEMS = 24
STEEP = 0.25  # digits lost for each tenfold κ, from which a loss is said to grow with it


@dataclass(frozen=True)
class Change:
    """Of one quantity in one cell."""

    draws: Draws
    quantity: str
    before: float
    now: float
    attainable: float
    variance: float | None  # of its draws, if it has several

    @property
    def loss(self) -> float:
        return max(-MOST_PER_CELL, min(self.before - self.now, MOST_PER_CELL))

    @property
    def lucky(self) -> bool:
        """On structured data, a sum can be exact under one kernel and rounded under the next, in every draw."""
        return max(self.before, self.now) > self.attainable + LUCK


@dataclass(frozen=True)
class Pool:
    family: str
    where: str
    quantity: str
    changes: Sequence[Change]
    problems: int
    loss: float
    margin: float


def _changes(before: Baseline, now: Measurement) -> Iterator[Change]:
    for family, cells in now.cells.items():
        for name, draws in cells.items():
            if (old := before.cells.get(family, {}).get(name)) is None:
                continue
            for quantity in sorted(old.digits.keys() & draws.digits.keys()):
                values = draws.digits[quantity]
                mean, attainable = fmean(values), fmean([row.attainable for row in draws.measured[quantity]])
                variance = sum((each - mean) ** 2 for each in values) / (len(values) - 1) if values[1:] else None
                if max(mean, old.digits[quantity]) >= 1:  # with no digit to lose, it would only dilute a pool
                    yield Change(draws, quantity, old.digits[quantity], mean, attainable, variance)


def _by_design(changes: Sequence[Change]) -> bool:
    """Whether the solver beats the attainable accuracy as a rule, as one does that refines in extra precision."""
    hard = [c for c in changes if c.quantity == "coef" and (c.draws.rows[0].kappa_scaled or 0) > 10 ** (LUCK + 1)]
    return 2 * sum(change.lucky for change in hard) > len(hard)


def pools(before: Baseline, now: Measurement) -> Iterator[Pool]:
    """For each quantity: everything, each dtype, each family, each value of a family's parameter, each cell."""
    everything = list(_changes(before, now))
    by_design = _by_design(everything)
    for quantity, changes in grouped(everything, lambda change: change.quantity).items():
        members: dict[tuple[str, str], list[Change]] = {}
        for change in changes:
            row = change.draws.rows[0]
            places = [(OVERALL, ""), (OVERALL, f"in {row.dtype}")]
            if by_design or not change.lucky:
                settings = (f"at {key} {value} in {row.dtype}" for key, value in change.draws.parameters.items())
                places += [(row.family, where) for where in ("", f"in {row.dtype}", *settings, f"at {row.cell}")]
            for place in places:
                members.setdefault(place, []).append(change)
        usual = fmean([change.variance for change in changes if change.variance is not None] or [inf])
        for (family, where), pooled in members.items():
            sizes = [len(change.draws.solves) for change in pooled]
            if (problems := sum(sizes)) < FEWEST_PROBLEMS:
                continue
            spread = sqrt(fmean([usual if change.variance is None else change.variance for change in pooled], sizes))
            margin = SHARED_DRIFT + min(max(1, spread / USUAL_SPREAD), MOST_WIDENING) * OWN_DRIFT / sqrt(problems)
            if (family, quantity) == (OVERALL, "coef") and problems >= BROAD_PROBLEMS:
                margin = min(margin, BROAD_MARGIN)
            yield Pool(family, where, quantity, pooled, problems, fmean([c.loss for c in pooled], sizes), margin)


def digit_changes(before: Baseline, now: Measurement) -> Iterator[Finding]:
    moved = (pool for pool in pools(before, now) if abs(pool.loss) > pool.margin)
    for (_, lost), found in grouped(moved, lambda pool: (pool.family, pool.loss > 0)).items():
        clearest = max(found, key=lambda pool: (pool.quantity == "coef", abs(pool.loss) / pool.margin))
        yield _finding("failed" if lost else "better", clearest, [pool.quantity for pool in found])


def _finding(status: Status, pool: Pool, quantities: list[str]) -> Finding:
    sizes = [len(change.draws.solves) for change in pool.changes]
    was, now = fmean([c.before for c in pool.changes], sizes), fmean([c.now for c in pool.changes], sizes)
    where = f" {pool.where}" if pool.where else ""
    text = (
        f"{pool.quantity} {'lost' if status == 'failed' else 'gained'} {abs(was - now):.1f} digits{where}: "
        f"from {was:.1f} to {now:.1f}, as the mean of {counted(pool.problems, 'problem')}"
    )
    if others := [quantity for quantity in quantities if quantity != pool.quantity]:
        text += f"; likewise {listed(others)}"
    if status != "failed":
        return Finding(status, pool.family, text)
    rows = [row for c in pool.changes if c.loss >= pool.loss - 1e-9 for row in c.draws.measured[c.quantity]]
    example = telling([row for row in rows if row.measured] or rows)
    named = example.fails and not SYMPTOM.search(example.reason)  # the reason of an unjudged record is an excuse
    cause = cause_of(example.reason) if named else _pattern(pool.changes)
    return Finding(status, pool.family, text, example, cause)


def _pattern(changes: Sequence[Change]) -> str:
    """What the loss goes with. The judge names no cause for an error that is within the promise."""
    facts = [(c.draws.rows[0].kappa or inf, c.draws.rows[0].kappa_scaled or inf, c.before - c.now) for c in changes]
    points = [(log10(raw / scaled), log10(scaled), loss) for raw, scaled, loss in facts if max(raw, scaled) < inf]
    for axis, cause in enumerate(("depends on the scale of the columns", "grows with κ, as when a step loses κ²")):
        xs = [point[axis] for point in points]
        try:
            if linear_regression(xs, [point[2] for point in points]).slope > STEEP and max(xs) - min(xs) > 2:
                return cause
        except StatisticsError:
            continue
    return "larger rounding errors or an earlier stop, with no trend in κ or scale"
