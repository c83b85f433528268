"""The rules that count problems: new failures, and lost coverage.

Near a solver's breakdown point, on its cutoff and at short rank, rounding decides between success
and failure, and rounds otherwise on the next machine. Such flips fail the gate only in numbers.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import sqrt

from kappa2.gate.baseline import Baseline, Known
from kappa2.gate.findings import OVERALL, Finding, failure, listed
from kappa2.gate.measurement import Measurement, Row, kind_of
from kappa2.report.blocks import counted

# If each problem flips like a coin, two counts a and b differ by about √(a + b). These are multiples of that.
FAMILY_FLIPS = 2
OVERALL_FLIPS = 3
# One problem's error moves this far between BLAS kernels: past the line it is allowed, and from its cell's mean.
EDGE_FACTOR = 30
EDGE_DIGITS = 3
CUTOFF_WIDTH = 100  # the range of κ over which rounding can move a problem across a cutoff
NEVER_BY_CHANCE = ("crashed", "timeout")


def beyond_chance(low: int, high: int, multiple: float = FAMILY_FLIPS) -> bool:
    return high - low > multiple * sqrt(low + high)


def _as_bad(verdict: str) -> tuple[str, ...]:
    """A silent failure that gains a warning or an error is no new failure. The reverse is."""
    return ("silent", "flagged", "refused") if verdict in ("flagged", "refused") else (verdict,)


def _known_counts(known: Sequence[Known], family: str, verdicts: Sequence[str]) -> Counter[str]:
    return sum((Counter(k.quantities) for k in known if k.family == family and k.verdict in verdicts), Counter())


def _on_the_edge(row: Row, before: Baseline) -> bool:
    """Just outside the promise, and near what the baseline got: the rule for digits decides."""
    if row.error is None or not row.allowed or not row.error <= EDGE_FACTOR * row.allowed:
        return False
    cell = before.cells.get(row.family, {}).get(row.cell)
    return cell is not None and cell.digits.get(row.quantity, 0) - row.digits < EDGE_DIGITS


def _fallen(rows: Sequence[Row], before: Baseline) -> list[Row]:
    """Those that had many more digits, if no cutoff could have flipped them all: a cutoff sits at one large κ."""
    cells = before.cells.get(rows[0].family, {}) if rows else {}
    had = ((row, cells[row.cell].digits.get(row.quantity, 0)) for row in rows if row.cell in cells)
    fallen = [row for row, old in had if old - row.digits > EDGE_DIGITS and row.covered and not row.short_rank]
    kappas = [row.kappa for row in fallen if row.kappa]
    return fallen if kappas and (min(kappas) < CUTOFF_WIDTH or max(kappas) > CUTOFF_WIDTH * min(kappas)) else []


def _could_be_chance(row: Row, before: Baseline) -> bool:
    if row.verdict in NEVER_BY_CHANCE:
        return any((known.family, known.verdict) == (row.family, row.verdict) for known in before.known)
    if row.short_rank or not row.covered:
        return True
    cause = kind_of(row.reason)
    return any(known.family == row.family or cause in known.causes for known in before.known)


def failures(before: Baseline, now: Measurement) -> Iterator[Finding]:
    reasons = {(known.family, known.verdict): known.reason for known in before.known}
    doubtful: list[tuple[int, list[Row]]] = []
    for (family, verdict), rows in now.failures.items():
        was = _known_counts(before.known, family, _as_bad(verdict))
        count = _known_counts(now.baseline.known, family, _as_bad(verdict))
        clear = [row for row in rows if count[row.quantity] > was[row.quantity] and not _on_the_edge(row, before)]
        new = _fallen(clear, before) + [
            row
            for row in clear
            if beyond_chance(was[row.quantity], count[row.quantity]) or not _could_be_chance(row, before)
        ]
        if new:
            quantities = {row.quantity for row in new}
            own = _known_counts(before.known, family, [verdict])
            yield failure("failed", [r for r in rows if r.quantity in quantities], max(own[q] for q in quantities))
        elif (family, verdict) in reasons:
            yield failure("known", rows, reason=reasons[family, verdict])
        else:
            yield failure("borderline", rows, 0)
            if clear:
                doubtful.append((max(count[row.quantity] - was[row.quantity] for row in clear), clear))
    gone = 0
    for known in before.known:
        was, count = Counter(known.quantities), _known_counts(now.baseline.known, known.family, [known.verdict])
        most, left = max(was.values(), default=0), max(count.values(), default=0)
        gone += most * (not left)
        if known.family in now.cells and (not left or beyond_chance(left, most)):
            yield Finding("better", known.family, f"{known.verdict} on {counted(left, 'problem')}, down from {most}")
    if beyond_chance(gone, total := sum(number for number, _ in doubtful), OVERALL_FLIPS):
        rows = [row for _, each in doubtful for row in each]
        text = f"new failures on {counted(total, 'problem')}, in {listed([row.family for row in rows])}"
        yield replace(failure("failed", rows), family=OVERALL, text=text)


def coverage(before: Baseline, now: Measurement) -> Iterator[Finding]:
    changes = []
    for family, rows in now.families.items():
        old, new = (each.cells.get(family, {}).values() for each in (before, now.baseline))
        for count, verb in (("problems", "takes"), ("covered", "its promise covers"), ("judged", "judged on")):
            was, is_now = (sum(getattr(cell, count) for cell in cells) for cells in (old, new))
            # What a solver takes and what it promises do not depend on rounding.
            if was == is_now or (count == "judged" and not beyond_chance(min(was, is_now), max(was, is_now))):
                changes += [is_now - was]
                continue
            text = f"{verb} {counted(is_now, 'problem')}, {'down' if is_now < was else 'up'} from {was}"
            yield _lost(text, rows, before, count) if is_now < was else Finding("better", family, text)
            break
        else:
            yield from _lost_quantities(family, rows, before)
    lost, gained = sum(-change for change in changes if change < 0), sum(change for change in changes if change > 0)
    if beyond_chance(gained, lost, OVERALL_FLIPS):
        yield Finding("failed", OVERALL, f"lost coverage: judged on {counted(lost - gained, 'problem')} fewer")


def _lost(text: str, rows: Sequence[Row], before: Baseline, count: str) -> Finding:
    cells = before.cells[rows[0].family]
    had = (row for row in rows if row.cell in cells and getattr(cells[row.cell], count))
    reasons = Counter(row.reason for row in had if row.verdict != "pass" and not row.fails)
    cause = next((reason for reason, _ in reasons.most_common(1)), "its declarations have changed")
    return Finding("failed", rows[0].family, f"lost coverage: {text}", cause=cause)


def _lost_quantities(family: str, rows: Sequence[Row], before: Baseline) -> Iterator[Finding]:
    """Those that a solver has stopped reporting, on cells where it still answers."""
    old = before.cells.get(family, {})
    answered = {row.cell for row in rows if row.outcome == "pass"} & old.keys()
    lost = sorted({quantity for cell in answered for quantity in old[cell].digits} - {row.quantity for row in rows})
    if lost:
        yield Finding("failed", family, f"lost coverage: {listed(lost)} no longer judged", cause="not in the fit")
