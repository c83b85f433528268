"""The model under audit, and its exact fit."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from kappa2_problems.errors import InputError, lookup, unknown
from kappa2_problems.exact.glm_data import glm_problem
from kappa2_problems.model import Array, Problem
from kappa2_problems.reference import FAMILIES, reference
from kappa2_problems.reference.conditioning import Conditioning, conditioning
from kappa2_problems.reference.linear import LinearReference
from kappa2_problems.tables.design import Design, Numbers


@dataclass(frozen=True, eq=False)
class Subject:
    design: Design
    family: str
    link: str

    @property
    def is_linear(self) -> bool:
        return self.family == "gaussian"

    def fit_of(self, numbers: Numbers, firth: bool = False) -> Any:
        X, y, weights, offset = numbers
        return reference(X, y, weights, self.family, self.link, offset, firth)

    def with_matrix(self, X: Array) -> "Subject":
        """The same response on other columns. The design's names no longer apply to them."""
        return replace(self, design=replace(self.design, numbers=self.design.numbers._replace(X=X)))

    @cached_property
    def fit(self) -> Any:
        return self.fit_of(self.design.numbers)

    @cached_property
    def linear(self) -> LinearReference:
        """For what depends on X and the weights alone: rank, κ and VIF."""
        X, y, weights, _ = self.design.numbers
        return self.fit if self.is_linear else LinearReference.of(X, y, weights)

    @cached_property
    def conditioning(self) -> Conditioning:
        return conditioning(self.linear)

    @property
    def misfit(self) -> Any:
        return self.fit.rss if self.is_linear else self.fit.deviance

    @cached_property
    def problem(self) -> Problem:
        X, y, weights, offset = self.design.numbers
        X, y = np.ascontiguousarray(X), np.ascontiguousarray(y)
        if self.is_linear:
            return Problem(X, y, needs={} if weights is None else {"weights": weights})
        return glm_problem(X, y, self.family, self.link, weights, offset)


def subject_of(design: Design, family: str, link: str | None) -> Subject:
    """Fitted at once, so that what is wrong with the data is said now, in the user's terms."""
    links = lookup("family", family, FAMILIES)
    if link is not None and link not in links:
        raise unknown(f"link for the {family} family", link, links)
    if family == "gaussian" and design.numbers.offset is not None:
        raise InputError("An offset is for a GLM. For least squares subtract it from the response, as in I(y - o).")
    subject = Subject(design, family, link or links[0])
    try:
        _ = subject.fit
    except InputError as error:
        message = re.sub(r"at row (\d+)", lambda found: f"on {design.place(int(found[1]))}", str(error))
        raise type(error)(re.sub("^y has", lambda _: f"{design.response} has", message)) from None
    return subject
