"""What a solver returns."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kappa2.fields import known_fields
from kappa2_problems.errors import unknown
from kappa2_problems.model import Array


class Fit:
    """Coefficients, and whatever else of `kappa2.fields` the solver reports. The rest reads as None.

    A field may be a function of no arguments. It is called when the field is first read, which is
    after the solve has been timed.
    """

    def __init__(self, coef: Any, **fields: Any) -> None:
        for name in fields.keys() - known_fields().keys():
            raise unknown("field of Fit", name, known_fields())
        self.coef = coef
        self.fields: dict[str, Any] = {name: value for name, value in fields.items() if value is not None}

    @classmethod
    def deferred(cls, coef: Any, fields: Callable[[], dict[str, Any]]) -> "Fit":
        """A fit that does not even list its fields until one is read, so that a solve is charged nothing for them."""
        fit = cls.__new__(cls)
        vars(fit).update(coef=coef, _list=fields)
        return fit

    def __getattr__(self, name: str) -> Any:
        if name == "fields" and "_list" in vars(self):
            self.fields = Fit(self.coef, **vars(self)["_list"]()).fields
            return self.fields
        if name not in known_fields():
            raise AttributeError(f"a Fit has no {name!r}; it has coef, {', '.join(known_fields())}")
        if callable(value := self.fields.get(name)):
            value = self.fields[name] = value()
        return value

    def evaluated(self) -> "Fit":
        """With every field computed."""
        self.fields.update({name: value() for name, value in self.fields.items() if callable(value)})
        return Fit(self.coef, **self.fields)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.coef, dtype=dtype)

    def __getstate__(self) -> dict[str, Any]:
        return {"coef": self.coef, "fields": self.evaluated().fields}

    def __repr__(self) -> str:
        return f"Fit(coef={self.coef!r}{''.join(f', {name}=…' for name in self.fields)})"
