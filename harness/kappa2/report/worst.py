"""For each solver, what happened on each family and to each quantity, with the worst case."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from kappa2.report.blocks import digits, show_digits
from kappa2.report.joins import SCORES
from kappa2.store import Run

FAULTS = ("silent", "crashed", "timeout")
# The error as a multiple of the bound, where there is an answer. A quantity with no bound is a count or a flag.
EXCESS = """CASE WHEN error IS NULL OR (error = 9e999 AND verdict != 'silent') OR bound >= 1 THEN 0
                 WHEN bound > 0 THEN min(error, 1) / max(bound, 1e-17) ELSE error > 0 END"""


class Instance(NamedTuple):
    excess: float
    solve: int
    quantity: str


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)  # by verdict
    excess: float = 0  # the largest
    instances: dict[str, Instance] = field(default_factory=dict)  # the worst of each verdict

    def add(self, verdict: str, count: int, instance: Instance) -> None:
        self.counts[verdict] += count
        self.excess = max(self.excess, instance.excess)
        self.instances[verdict] = max(instance, self.instances.get(verdict, instance))

    @property
    def worst(self) -> Instance:
        """A fault if there is one, or else the largest loss."""
        return next((self.instances[v] for v in FAULTS if v in self.instances), max(self.instances.values()))


Tallies: TypeAlias = dict[str, dict[tuple[str, str], Tally]]  # by group of models, then by solver and column


@lru_cache(maxsize=1)
def model_groups(run: Run) -> dict[str, str]:
    """Each model's group, by name. Models that share a family share a table."""
    groups: list[set[str]] = []
    for (listed,) in run.query("SELECT group_concat(DISTINCT model) FROM cases GROUP BY family"):
        models = set(listed.split(","))
        groups = [*(g for g in groups if not g & models), models.union(*(g for g in groups if g & models))]
    groups.sort(key=lambda group: ("gaussian" not in group, -len(group), min(group)))
    return {model: ", ".join(sorted(g)).replace("gaussian", "least squares") for g in groups for model in sorted(g)}


def _tallies(run: Run, sql: str) -> Tallies:
    """SQLite takes a query's other columns from the row that holds its maximum."""
    groups = model_groups(run)
    found: Tallies = {group: defaultdict(Tally) for group in groups.values()}
    for model, solver, column, verdict, count, *instance in run.query(sql):
        found[groups[model]][solver, column].add(verdict, count, Instance(*instance))
    return {group: dict(tallies) for group, tallies in found.items() if tallies}


def by_family(run: Run) -> Tallies:
    """Solves by outcome, with the coefficients' losses. A fault's instance is the quantity at fault."""
    found = _tallies(
        run,
        f"""SELECT model, solver, family, outcome, count(*), max({EXCESS}), solve, quantity
            FROM {SCORES} AND quantity = coalesce(
                (SELECT quantity FROM scores WHERE solve = solves.id AND quantity = 'coef'),
                (SELECT min(quantity) FROM scores WHERE solve = solves.id))
            WHERE outcome != 'unsupported' GROUP BY 1, 2, 3, 4""",
    )
    for group, tallies in faults(run).items():
        for key, tally in tallies.items():
            found[group][key].instances |= tally.instances
    return found


@lru_cache(maxsize=1)
def faults(run: Run) -> Tallies:
    """The records that are silent, crashed or timed out, by solver and family.

    Wrong coefficients make the plainest example, so their excess is weighted to exceed any other.
    """
    return _tallies(
        run,
        f"""SELECT model, solver, family, verdict, count(*), max(iif(quantity = 'coef', 1e20, 1) * {EXCESS}), solve,
                   quantity
            FROM {SCORES} WHERE outcome IN {FAULTS} AND verdict = outcome GROUP BY 1, 2, 3, 4""",
    )


def by_quantity(run: Run) -> Tallies:
    """Only judged results count as losses: one hopeless problem would otherwise fill a solver's whole row."""
    return _tallies(
        run,
        f"""SELECT model, solver, quantity, verdict, count(*), max(iif(verdict = 'unjudged', 0, {EXCESS})), solve,
                   quantity
            FROM {SCORES} WHERE outcome != 'unsupported' GROUP BY 1, 2, 3, 4""",
    )


def describe(run: Run, instance: Instance) -> tuple[str, str]:
    """What happened, and the id of the case."""
    error, bound, verdict, reason, case_id = run.query(
        f"SELECT error, bound, verdict, reason, case_id FROM {SCORES} WHERE solves.id = ? AND quantity = ?",
        *instance[1:],
    ).fetchone()
    if error is None:
        return f"{verdict}: {reason}", case_id
    size = f"{digits(error):.1f} digits of {show_digits(bound)} attainable" if bound else f"off by {error:.3g}"
    why = "" if not reason or reason.endswith(("short of the attainable", "no correct digit")) else f"; {reason}"
    return f"{instance.quantity}: {size}{why}", case_id
