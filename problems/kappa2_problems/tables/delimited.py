"""CSV and TSV files, as a grid of text.

pandas fills a short row with empty cells and cuts a long one, both in silence. So it is given each line
with one more field, `END`, whose column tells how many fields the row had.
"""

import io
import re
from collections.abc import Iterator
from itertools import chain, islice, product
from typing import Any, TextIO

import numpy as np
import pandas as pd

from kappa2_problems.errors import InputError
from kappa2_problems.tables.grid import TEXT, TOP_ROWS, listed_rows
from kappa2_problems.tables.spelling import MISSING, NUMBER_LIKE
from kappa2_problems.tables.table import Wanted

DELIMITERS, QUOTES = ",;\t|", "\"'"
END = "\x03\x04"  # "end of text", "end of transmission": no cell holds them
SPARE_FIELDS = 5  # past the widest of the top lines: for `END`, and for a row with a few too many
BLOCK = 2**16  # characters
CHUNK_CELLS = 2_000_000


def read_delimited(stream: TextIO, wanted: Wanted, delimiter: str | None) -> tuple[str, Iterator[Any]]:
    """The delimiter, which is the one that sets the model's names apart, and the grid in chunks."""
    top = list(islice(filter(str.strip, stream), TOP_ROWS))
    stream.seek(0)

    def header_score(marks: tuple[str, str]) -> tuple[int, int]:
        rows = ([cell.strip().strip(marks[1]) for cell in line.split(marks[0])] for line in top)
        return max(((wanted.found(cells), len(cells)) for cells in rows), default=(0, 0))

    delimiter, quote = max(product(delimiter or DELIMITERS, QUOTES), key=header_score)
    width = max((line.count(delimiter) for line in top), default=0) + 1 + SPARE_FIELDS
    # pandas' fast parser splits at one byte, and in version 2 it ends a cell at a NUL.
    byte = delimiter if delimiter.isascii() else "\x1f"
    blocks = iter(lambda: (stream.read(BLOCK) + stream.readline()).replace(delimiter, byte).replace("\0", " "), "")
    return delimiter, _chunks(blocks, byte, quote, width)


class _Ended(io.TextIOBase):
    """Numbers for names, the file's lines with `END`, and a blank row that closes any quote left open."""

    def __init__(self, blocks: Iterator[str], delimiter: str, quote: str, width: int) -> None:
        ended = ((block.removesuffix("\n") + "\n").replace("\n", f"{delimiter}{END}\n") for block in blocks)
        self.blocks = chain([delimiter.join(map(str, range(width))) + "\n"], ended, [f"{END}{delimiter}{END}{quote}\n"])

    def read(self, size: int | None = -1) -> str:
        return next(self.blocks, "")


def _chunks(blocks: Iterator[str], delimiter: str, quote: str, width: int) -> Iterator[Any]:
    line = 1
    for chunk in pd.read_csv(
        _Ended(blocks, delimiter, quote, width),
        sep=delimiter,
        quotechar=quote,
        skipinitialspace=True,
        usecols=range(width),
        index_col=False,
        dtype=TEXT,
        na_filter=False,
        chunksize=max(CHUNK_CELLS // width, 2 * TOP_ROWS),
        low_memory=False,
    ):
        spans = np.ones(len(chunk), dtype=int)
        for at in [at for at in chunk if chunk[at].str.contains("\n", regex=False).any()]:
            spans += chunk[at].str.count("\n").to_numpy(int)
            chunk[at] = chunk[at].str.replace(f"{delimiter}{END}\n", "\n", regex=False)
        chunk.index, line = line + spans.cumsum() - spans, line + spans.sum()
        absent = np.logical_or.accumulate((chunk == END).to_numpy(bool), axis=1)
        chunk = chunk.mask(absent)
        for start, cells in listed_rows(chunk[spans > 1]):
            _check_quotes(cells, delimiter, start)
        if (long := chunk.index[~absent[:, -1]]).size:
            raise InputError(f"line {long[0]} has {width} fields or more. Does a value hold the separator, unquoted?")
        yield chunk


def _check_quotes(cells: list[str], delimiter: str, start: int) -> None:
    """A row of several lines is refused if each is a whole row with numbers of its own, as between two ditto marks."""
    lines = delimiter.join(cells).split("\n")
    if END in lines[-1]:
        raise InputError(f"a quote on line {start} is never closed.")
    numeric = [at for at, cell in enumerate(cells) if NUMBER_LIKE.fullmatch(cell.strip())]
    rows = [line.split(delimiter) for line in lines if line.strip()]
    if not numeric or len(rows) < 2 or any(len(row) != len(cells) for row in rows):
        return
    values = (row[at].strip() for row in rows for at in numeric)
    if all(NUMBER_LIKE.fullmatch(value) or re.match(MISSING, value) for value in values):
        raise InputError(
            f"a quote on line {start} is closed only on line {start + len(lines) - 1}, but each of those lines looks "
            "like a row of data. Remove the quotes, or put the field in quotes and double those inside it."
        )
