"""Advice, each piece of which has been tried on the data."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import floor, log10
from typing import NamedTuple

import numpy as np
from mpmath import mp

from kappa2.auditing.solving import Graded
from kappa2.auditing.subject import Subject
from kappa2.auditing.wording import listed
from kappa2.report.blocks import digits, show_size
from kappa2_problems.errors import InputError
from kappa2_problems.model import Array
from kappa2_problems.tables.design import Change

TRIED_FROM_KAPPA = 1e3  # below it, a change of variables has less than three digits to win
FAR_FROM_ZERO = 3  # standard deviations of a column's mean
ODD_UNITS = 100  # a spread above this, or below its inverse
SAME_FIT = 1e-6  # relative, in the residual sum of squares or the deviance: the columns round differently
GAIN = 2  # digits, to be worth a mention; one solver's error moves about this much with the order of the rows
FEW_DIGITS = 3  # fewer than a printed table shows
MAX_FIRTH_WORK = 100_000  # rows × columns²: some seconds
MEASURES = {"kappa": "κ", "kappa_scaled": "Scaled κ"}


class Trial(NamedTuple):
    """The same model on other columns."""

    advice: str
    subject: Subject
    remedy_for: str  # what it must lower tenfold, unless solvers gain: "kappa" or "kappa_scaled"; "" if nothing


def trials(subject: Subject) -> list[Trial]:
    found = []
    basis, names = subject.linear.basis, subject.design.columns
    if 0 < len(basis) < len(names):
        dropped = listed([name for j, name in enumerate(names) if j not in basis])
        reduced = subject.with_matrix(subject.design.numbers.X[:, basis])
        found.append(Trial(f"Drop {dropped}: the other columns give the same fit, at full rank.", reduced, ""))
    if subject.conditioning.kappa < TRIED_FROM_KAPPA:
        return found
    with np.errstate(all="ignore"):
        wishes = {name: _change(values) for name, values in subject.design.variables.items()}
    centred = {name: Change(wish.shift) for name, wish in wishes.items() if wish.shift}
    if centred and (tried := _same_model(subject, centred)):
        found.append(Trial(f"Centre: use {_spelled(centred)}.", tried, "kappa_scaled"))
    else:
        centred = {}
    rescaled = {name: centred.get(name, Change())._replace(unit=w.unit) for name, w in wishes.items() if w.unit != 1}
    if rescaled and (tried := _same_model(subject, centred | rescaled)):
        verb = "Centre and rescale" if centred else "Rescale"
        found.append(Trial(f"{verb}: use {_spelled(centred | rescaled)}.", tried, "kappa"))
    return found


def _change(values: Array) -> Change:
    """In round numbers, which are easy to type and mostly subtract exactly."""
    mean, spread = float(values.mean()), float(values.std())
    if not 0 < spread < np.inf or values.min() == values.max():
        return Change()
    power = floor(log10(spread))
    shift = round(mean, -power) if abs(mean) > FAR_FROM_ZERO * spread else 0.0
    return Change(shift, 1.0 if 1 / ODD_UNITS <= spread <= ODD_UNITS else float(f"1e{power}"))


def _same_model(subject: Subject, changes: dict[str, Change]) -> Subject | None:
    """A shift gives another model if there is no intercept, or a power stands without the lower ones."""
    with suppress(InputError):
        tried = subject.with_matrix(subject.design.changed(changes))
        if tried.fit.rank == subject.fit.rank and abs(tried.misfit - subject.misfit) <= SAME_FIT * subject.misfit:
            return tried
    return None


def _spelled(changes: dict[str, Change]) -> str:
    def one(name: str, shift: float, unit: float) -> str:
        text = f"{name} {'-' if shift > 0 else '+'} {abs(shift):.15g}" if shift else name
        return (
            f"{text if unit == 1 else f'({text})' if shift else text}{'' if unit == 1 else f' / {unit:g}'} for {name}"
        )

    return listed([one(name, *change) for name, change in changes.items()])


def advise(subject: Subject, graded: Sequence[Graded], tried: Sequence[tuple[Trial, Sequence[Graded]]]) -> list[str]:
    advice = [*_on_separation(subject), *_on_solvers(graded, subject.is_linear or subject.fit.exists)]
    best = [digits(each.error) for each in graded]
    for trial, after in tried:
        # A solver's gain goes to the first, and so the simplest, change that brings it.
        gains = [
            f"{new.name} {digits(old.error):.1f} → {digits(new.error):.1f}"
            for old, new, so_far in sorted(zip(graded, after, best, strict=True), key=lambda row: not row[0].library)
            if digits(new.error) >= so_far + GAIN and _sound(new)
        ]
        effect = ""
        if trial.remedy_for:
            before, now = (getattr(each.conditioning, trial.remedy_for) for each in (subject, trial.subject))
            if not gains and (now > before / 10 or (trial.remedy_for == "kappa" and graded)):
                continue
            effect = f" {MEASURES[trial.remedy_for]} goes from {show_size(before)} to {show_size(now)}."
        best = [max(so_far, digits(new.error)) for so_far, new in zip(best, after, strict=True)]
        advice.append(trial.advice + effect + (f" Correct digits: {listed(gains)}." if gains else ""))
    return advice


def _sound(each: Graded) -> bool:
    return each.verdict in ("pass", "unjudged")


def _on_solvers(graded: Sequence[Graded], exists: bool) -> Iterator[str]:
    passed = [each for each in graded if each.verdict == "pass" and each.error is not None]
    passed.sort(key=lambda each: -digits(each.error))
    most = digits(passed[0].error) if passed else 0
    answered = sorted((each for each in graded if each.error is not None), key=lambda each: not each.library)
    # A promise that allows anything excuses the solver, but does not help its user.
    poor = [each for each in answered if digits(each.error) < min(FEW_DIGITS, most - GAIN)]
    if misleading := [each.name for each in answered if each.verdict == "silent" or (each in poor and not each.signal)]:
        fault = "too few digits in the coefficients or standard errors" if exists else "a finite or inaccurate estimate"
        yield f"Do not rely on {listed(misleading, 12)} here: {fault}, with no warning."
    if most >= FEW_DIGITS and (poor or any(not _sound(each) for each in graded)):
        library = next((each for each in passed if each.library and each not in poor), passed[0])
        best = (f"{each.name} ({digits(each.error):.1f} digits)" for each in dict.fromkeys((library, passed[0])))
        yield f"Use {' or '.join(best)}."


def _on_separation(subject: Subject) -> Iterator[str]:
    design = subject.design
    if subject.is_linear or subject.fit.exists or design.numbers.X.size * len(design.columns) > MAX_FIRTH_WORK:
        return
    with suppress(InputError):  # not every link has one
        firth = subject.fit_of(design.numbers, firth=True)
        rows = zip(design.columns, subject.fit.coef, firth.coef, strict=True)
        finite = [f"{name} = {mp.nstr(new, 6)}" for name, old, new in rows if mp.isfinite(new) and not mp.isfinite(old)]
        if finite:
            yield f"For finite numbers, use Firth's estimate (the solver irls-firth). It gives {listed(finite)}."
