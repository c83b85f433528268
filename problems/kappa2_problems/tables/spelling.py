"""Numbers as people write them. Arrow converts decimal text to the nearest float."""

import re
from typing import Any

import pyarrow.compute as pc

NUMBER_LIKE = re.compile(r"[-+]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?")
PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$"
MISSING = r"^(?i:|na|n/a|#n/a|<na>|[-+]?nan|null|\.)$"
OTHER_MARK = {".": ",", ",": "."}


def matches(cells: Any, pattern: str) -> Any:
    return pc.fill_null(pc.match_substring_regex(cells, pattern), False)


def could_be_thousands(cells: Any, mark: str) -> Any:
    return matches(cells, rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$")


def surely_decimal(cells: Any, mark: str) -> Any:
    """Which cells are like 1.5 and 0,125, which cannot be whole numbers grouped in thousands."""
    return pc.and_not(matches(cells, rf"^[-+]?\d*[{mark}]\d+([eE][-+]?\d+)?$"), could_be_thousands(cells, mark))


def sure_marks(cells: Any) -> set[str]:
    return {mark for mark in OTHER_MARK if pc.any(surely_decimal(cells, mark)).as_py()}


def grouped(cells: Any, mark: str) -> Any:
    """Which cells are numbers with their thousands set apart, when `mark` is the decimal mark."""
    return matches(cells, rf"^[-+]?[1-9]\d{{0,2}}([{OTHER_MARK[mark]} '’]\d{{3}})+([{mark}]\d+)?$")


def respelled(cells: Any, mark: str, groups: bool) -> Any:
    """With a decimal point, and with no marks between thousands if `groups` allows those."""
    if groups:
        bare = pc.replace_substring_regex(cells, rf"[{OTHER_MARK[mark]} '’]", "")
        cells = pc.if_else(grouped(cells, mark), bare, cells)
    if mark == ".":
        return cells
    # The marks change places, so that a point among decimal commas is no number.
    return pc.if_else(
        matches(cells, r"\."), pc.replace_substring(cells, ".", ","), pc.replace_substring(cells, ",", ".")
    )
