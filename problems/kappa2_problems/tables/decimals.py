"""A model's numbers as the file spells them, before any rounding to floats."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from functools import cache, reduce
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from flint import fmpq

from kappa2_problems.errors import InputError
from kappa2_problems.exact.integers import Exact
from kappa2_problems.exact.rationals import rational
from kappa2_problems.model import Array
from kappa2_problems.tables.columns import Column
from kappa2_problems.tables.design import Numbers
from kappa2_problems.tables.expressions import Expression
from kappa2_problems.tables.factors import is_factor, is_number
from kappa2_problems.tables.matrix import model_matrix, proportions
from kappa2_problems.tables.pieces import Block, Pieces, over_one_unit
from kappa2_problems.tables.terms import Model

BLOCK_ROWS = 65_536
ARROW_DIGITS = 76  # of its widest decimal type


def decimal_blocks(
    model: Model,
    columns: Mapping[str, Column],
    values: Mapping[str, Any],
    kept: Array,
    stored: Numbers,
    given: Mapping[str, Array],
) -> Iterator[Block]:
    """Each column of X is its coding, which formulaic gives when the numeric factors are 1, times those factors."""
    numeric = {text: value for text, value in values.items() if is_number(value)}
    ones = dict.fromkeys(numeric, np.ones(len(stored.y)))
    codings, _, indices = model_matrix(model.terms, {**values, **ones}, len(stored.y))
    products: dict[int, tuple[str, ...]] = {}
    for texts in ([factor.expr for factor in term.factors] for term in model.terms):
        products |= dict.fromkeys(indices.get(":".join(texts), ()), tuple(text for text in texts if text in numeric))
    numbered = np.flatnonzero(kept)

    def block(rows: slice) -> Block:
        @cache
        def column(name: str) -> Pieces:
            return _spelled(columns[name], numbered[rows])

        @cache
        def factor(text: str) -> Pieces:
            expression = model.expressions[text]
            if not any(is_factor(columns[name].values) for name in expression.names.values()):
                with suppress(InputError):
                    return _computed(expression, column)
            return Pieces(numeric[text][None, rows])

        @cache
        def product(texts: tuple[str, ...]) -> Pieces:
            return _product(*map(factor, texts))

        X = [_coded(coding, products.get(j), product) for j, coding in enumerate(codings[rows].T)]
        beside = {name: Pieces(array[None, rows]) for name, array in given.items()}
        beside |= {name: factor(text) for name, text in model.beside.items()}
        if len(model.responses) == 1:
            (y,) = model.responses
            return Block(X, factor(y) if y in numeric else Pieces(stored.y[None, rows]), **beside)
        shares, trials = map(over_one_unit, proportions(*(_rationals(factor(text)) for text in model.responses)))
        return Block(X, shares, _product(trials, *filter(None, [beside.get("weights")])), beside.get("offset"))

    return (block(slice(start, start + BLOCK_ROWS)) for start in range(0, len(numbered), BLOCK_ROWS))


def _spelled(column: Column, rows: Array) -> Pieces:
    floats = column.values.to_numpy()[rows]
    if column.text is None or not (nonzero := floats != 0).any():
        return Pieces(floats[None])
    text = column.text[rows[0] : rows[-1] + 1].take(rows - rows[0])
    # What underflows stays zero: 1e-999999999 has too long a denominator.
    text = pc.if_else(nonzero, text, "0")
    text = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    powers = np.floor(np.log10(np.abs(floats[nonzero])))
    # A number has no more significant digits than characters, less one for its point or exponent.
    places = max(int((pc.binary_length(text).to_numpy()[nonzero] - 1 - powers).max()), 0)
    if places + max(powers.max() + 2, 0) > ARROW_DIGITS:
        return over_one_unit(np.array([fmpq(*Decimal(cell).as_integer_ratio()) for cell in text.to_pylist()]))
    sizes = pc.abs(text.cast(pa.decimal256(ARROW_DIGITS, places)))  # 256-bit integers, in units of the last place
    words = np.frombuffer(sizes.buffers()[1], "<u2", 16 * len(rows)).reshape(-1, 16)
    return Pieces.of_words(words, np.sign(floats), Fraction(1, 10**places))


def _computed(expression: Expression, column: Callable[[str], Pieces]) -> Pieces:
    """Raises `InputError` if the expression needs more than arithmetic."""
    if expression.code in expression.names:
        return column(expression.names[expression.code])
    results = np.asarray(expression.evaluate(lambda name: pd.Series(_rationals(column(name))), exactly=True))
    if not all(isinstance(value, fmpq) for value in results):
        raise InputError(f"{expression.text} is not rational.")
    return over_one_unit(results)


def _rationals(column: Pieces) -> Array:
    exact = column.exact()
    return np.asarray(exact.ints * rational(exact.unit))


def _product(*factors: Pieces) -> Pieces:
    if len(factors) == 1:
        return factors[0]
    return Pieces.of(reduce(lambda a, b: Exact(a.ints * b.ints, a.unit * b.unit), map(Pieces.exact, factors)))


def _coded(coding: Array, texts: tuple[str, ...] | None, product: Callable[[tuple[str, ...]], Pieces]) -> Pieces:
    if not texts:
        return Pieces(coding[None])
    if (coding == np.sign(coding)).all():  # dummies and most contrasts, whose products are exact in floats
        return Pieces(product(texts).floats * coding, product(texts).units)
    return _product(Pieces(coding[None]), product(texts))
