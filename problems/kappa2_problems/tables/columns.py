"""What a column holds: numbers or categories. Where that is in doubt, the user is asked."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kappa2_problems.errors import InputError
from kappa2_problems.exact.data import EXACT_INTEGERS
from kappa2_problems.tables.spelling import (
    MISSING,
    OTHER_MARK,
    PLAIN,
    could_be_thousands,
    grouped,
    matches,
    respelled,
    sure_marks,
    surely_decimal,
)
from kappa2_problems.tables.table import Table

INFINITE = r"^(?i:[-+]?(inf|infinity|∞))$"
DRESSED = r"^[^\pL<>≤≥]*\d"  # dates, and amounts with a sign of currency, brackets or a unit


@dataclass(frozen=True, eq=False)
class Column:
    values: Any  # a pandas Series of float64 or of categories; NaN where a value is missing
    text: Any = None  # the numbers in plain decimals, if they did not come as floats
    notes: tuple[str, ...] = ()


def read_column(table: Table, at: int, categories_wanted: bool) -> Column:
    cells = table.columns[at]
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return Column(cells.to_pandas())
    if pa.types.is_floating(kind) or pa.types.is_boolean(kind) or pa.types.is_null(kind):
        return Column(_series(cells))
    if pa.types.is_duration(kind) and not categories_wanted:  # its text would be a count of the storage unit
        raise InputError(f"The column {table.header[at]!r} holds durations. Convert it to a number of days or seconds.")
    try:
        text = cells.cast(pa.large_string())
    except pa.ArrowException:
        raise InputError(f"The column {table.header[at]!r} holds {kind}, not numbers or text.") from None
    column = _clean_numbers(text) if table.decimal == "." else None
    column = column or _from_text(table, table.header[at], text, categories_wanted)
    return _labels(table.header[at], column) if categories_wanted and column.text is not None else column


def _labels(name: str, column: Column) -> Column:
    """Numbers as levels. They stay text where floats would merge two of them, as 1.1 and 1.10; 1.0 is just 1."""
    if column.values.abs().max() >= EXACT_INTEGERS:  # long identifiers
        return _categories(column.text)
    labels = pc.unique(column.text).drop_null()
    values = _series(labels)
    if not (twice := values[values.duplicated() & (values % 1 != 0)]).size:
        return column
    first, second = labels.filter((values == twice.iloc[0]).to_numpy()).to_pylist()[:2]
    warning = (
        f"Warning: in {name!r}, {first!r} and {second!r} are two levels. "
        f"If they are one number, write C(+{_quoted(name)})."
    )
    return replace(_categories(column.text), notes=(warning,))


def _categories(text: Any) -> Column:
    return Column(text.to_pandas().astype("category"))


def _series(cells: Any) -> Any:
    return pd.Series(cells.cast(pa.float64()).to_numpy(zero_copy_only=False))


def _clean_numbers(text: Any) -> Column | None:
    try:
        values = _series(text)
    except pa.ArrowInvalid:
        return None
    return Column(values, text) if np.isfinite(values).sum() == len(text) - text.null_count else None


def _from_text(table: Table, name: str, text: Any, categories_wanted: bool) -> Column:
    def fault(where: Any, what: str) -> InputError:
        row = pc.index(where, True).as_py()
        return InputError(f"The column {name!r} has {text[row].as_py()[:60]!r} on {table.place(row)}, {what}")

    text = pc.utf8_trim(pc.utf8_trim_whitespace(text), "\0")
    text = pc.if_else(matches(text, MISSING), None, text)
    present = text.is_valid()
    if _all(matches(text, "^(?i:true|false)$"), present):
        return Column(_series(pc.equal(pc.utf8_lower(text), "true")))
    plain = text
    if pc.any(pc.invert(pc.string_is_ascii(text))).as_py():  # a typographic minus, full-width digits, no-break spaces
        text = pc.utf8_normalize(text, "NFC")
        plain = pc.replace_substring(
            pc.if_else(matches(text, r"\p{No}"), text, pc.utf8_normalize(text, "NFKC")), "−", "-"
        )
    own = sure_marks(plain)
    if len(own) > 1 and not categories_wanted:
        rarer = min(sorted(own), key=lambda each: pc.sum(surely_decimal(plain, each)).as_py())
        raise fault(surely_decimal(plain, rarer), f"but others of its numbers have the mark {OTHER_MARK[rarer]!r}.")
    mark = next(iter(own)) if len(own) == 1 and not table.decimal_given else table.decimal
    digits = respelled(plain, mark or ".", table.decimal_given)
    numeric = matches(digits, PLAIN)
    doubtful = pc.or_(*(could_be_thousands(plain, each) for each in OTHER_MARK))
    if mark is None and not own and _any(doubtful) and not categories_wanted:
        raise fault(doubtful, "where the mark could be decimal or set off thousands. Pass --decimal . or --decimal ,")
    if _all(numeric, present):
        values = _series(digits)
        if (overflow := np.isinf(values.to_numpy())).any():
            raise fault(pa.array(overflow), "which is too large for float64.")
        return Column(values, digits)
    if not categories_wanted:
        odd = pc.and_not(present, numeric)
        thousands = pc.and_(odd, pc.or_(*(grouped(plain, each) for each in OTHER_MARK)))
        if _any(thousands) and not table.decimal_given:
            raise fault(thousands, "with a mark that may set off thousands. Name the decimal mark: --decimal . or ,")
        if _any(infinite := matches(plain, INFINITE)):
            raise fault(infinite, "but every value must be finite.")
        if _any(numeric) or _like_numbers(plain):
            raise fault(
                odd, f"which is not a number. Correct it or, if the column holds categories, write C({_quoted(name)})."
            )
    return _categories(text)


def _like_numbers(text: Any) -> bool:
    """Whether most cells start like numbers, or hold digits and hardly repeat, as `USD 12.50` would."""
    half = (len(text) - text.null_count) / 2
    with_digits = pc.sum(matches(text, r"\d")).as_py() > half
    return bool(
        pc.sum(matches(text, DRESSED)).as_py() > half or (with_digits and pc.count_distinct(text).as_py() > half)
    )


def _quoted(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


def _any(mask: Any) -> bool:
    return bool(pc.any(mask).as_py())


def _all(mask: Any, among: Any) -> bool:
    return not _any(pc.and_not(among, mask))
