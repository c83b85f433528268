"""An answer block as a fit, with its warnings or its error."""

import re
import warnings
from dataclasses import dataclass
from functools import partial
from math import inf, isqrt
from typing import Any

import numpy as np

from kappa2.external.blocks import Block
from kappa2.fields import known_fields
from kappa2.fit import Fit
from kappa2_problems.errors import InputError, unknown

WORDS = {"na": np.nan, "true": 1.0, "false": 0.0}
DECIMAL = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?|nan)", re.ASCII)
HEXADECIMAL = re.compile(r"[+-]?0x([\da-f]+\.?[\da-f]*|\.[\da-f]+)(p[+-]?\d+)?", re.ASCII)


class ProgramError(RuntimeError):
    """The program declined the problem."""


class ProgramWarning(UserWarning):
    """The program warned."""


@dataclass(frozen=True)
class Answer:
    values: dict[str, Any]
    warnings: tuple[str, ...]
    error: str | None
    late: dict[str, str]  # by field: a warning that came before it, but says nothing of the coefficients

    def deliver(self) -> Fit:
        """Warn, raise or return as a Python solver would have."""
        for message in self.warnings:
            warnings.warn(message, ProgramWarning, stacklevel=2)
        if self.error is not None:
            raise ProgramError(self.error)
        return Fit(**self.values | {name: partial(self._warned, name) for name in self.late})

    def _warned(self, name: str) -> Any:
        warnings.warn(self.late[name], ProgramWarning, stacklevel=2)
        return self.values[name]


def read_answer(block: Block, columns: int) -> Answer:
    """`columns` is that of X. An answer to a script holds so many coefficients for each checkpoint in turn."""
    if not block.ended:
        raise InputError("it has no line 'end'.")
    values: dict[str, Any] = {}
    said: dict[str, list[str]] = {"warning": [], "error": [], "late_warning": []}
    late = {}
    for key, text in block.entries:
        if key in said:
            said[key].append(text)
        elif key in values:
            raise InputError(f"it gives {key} twice.")
        else:
            values[key] = _value(key, text)
            if said["late_warning"] and key not in ("coef", "seconds"):
                late[key] = said["late_warning"][-1]
    if "coef" not in values and not said["error"]:
        raise InputError("it has neither coef nor error.")
    if (count := len(values.get("coef", ()))) > columns and count % columns == 0:
        values["coef"] = values["coef"].reshape(-1, columns)
    if not 0 <= values.get("seconds", 0) < inf:
        raise InputError(f"seconds is {values['seconds']}.")
    return Answer(values, tuple(said["warning"]), next(iter(said["error"]), None), late)


def _value(key: str, text: str) -> Any:
    axes = {"coef": ("p",)} | {name: each.axes for name, each in known_fields().items()}
    if key not in axes:
        raise unknown("key", key, [*axes, "warning", "late_warning", "error"])
    numbers = np.array([number(key, word) for word in text.split()])
    if axes[key] is None:
        raise InputError(f"{key} cannot be given as text.")
    if axes[key] == ():
        if len(numbers) != 1:
            raise InputError(f"{key} must be one number, not {len(numbers)}.")
        return float(numbers[0])
    if axes[key] == ("p", "p") and (p := isqrt(len(numbers))) ** 2 == len(numbers):
        return numbers.reshape((p, p), order="F")
    return numbers


def number(key: str, word: str) -> float:
    """A number as C, R, Julia or Rust prints it."""
    text = word.lower()
    if text in WORDS:
        return WORDS[text]
    if DECIMAL.fullmatch(text):
        return float(text)
    if HEXADECIMAL.fullmatch(text):
        try:
            return float.fromhex(text)
        except OverflowError:
            return -inf if text[0] == "-" else inf
    hint = " Use a decimal point, and spaces between numbers." if re.search("[,;]", word) else ""
    raise InputError(f"{key} has {word[:40]!r}, which is not a number.{hint}")
