"""CSV and TSV files, as grids of text.

pandas fills a short row with empty cells and cuts a long one, both in silence. So it is given each line
with one more field, `END`, whose column tells how many fields the row had.
"""

import io
import re
from collections.abc import Iterator
from itertools import chain, islice, product
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from kappa2_problems.errors import InputError
from kappa2_problems.tables.grid import TEXT, TOP_ROWS, Grid, flattened
from kappa2_problems.tables.spelling import MISSING, NUMBER_LIKE
from kappa2_problems.tables.table import Wanted

DELIMITERS, QUOTES = "\t;|,", "\"'"
END = "\x03\x04"  # "end of text", "end of transmission": no cell holds them
SPARE_FIELDS = 5  # past the widest of the top lines: for `END`, and for a row with a few too many
TOP_CHARACTERS = 2**20
BLOCK = 2**16  # characters
CHUNK_CELLS = 2_000_000


def read_delimited(stream: TextIO, wanted: Wanted, delimiter: str | None) -> tuple[str, Iterator[Grid]]:
    """The delimiter, which is the one that sets the model's names apart, and a grid for each chunk of rows."""
    top = list(islice(filter(str.strip, stream.readlines(TOP_CHARACTERS)), TOP_ROWS))
    stream.seek(0)

    def score(marks: tuple[str, str]) -> tuple[int, int]:
        """The most names on a line; and, for when they are misspelt, the lines that are split at all."""
        rows = [[cell.strip().strip(marks[1]) for cell in line.split(marks[0])] for line in top]
        return max(map(wanted.found, rows), default=0), sum(len(cells) > 1 for cells in rows)

    delimiter, quote = max(product(delimiter or DELIMITERS, QUOTES), key=score)
    mark = re.escape(delimiter)
    unquoted = (re.sub(f"(?<![^{mark} ]){quote}[^{quote}]*{quote}", "_", line) for line in top)
    width = max((line.count(delimiter) for line in unquoted), default=0) + 1 + SPARE_FIELDS
    # As R and Spark write a quote inside a field. Where quotes are doubled instead, this cannot occur.
    escape = "\\" if re.search(rf"\\{quote} *[^{mark}{quote}\s]", "".join(top)) else None
    # pandas' fast parser splits at one byte, and in version 2 it ends a cell at a NUL.
    byte = delimiter if delimiter.isascii() else "\x1f"
    blocks = iter(lambda: (stream.read(BLOCK) + stream.readline()).replace(delimiter, byte).replace("\0", " "), "")
    return delimiter, _chunks(blocks, byte, quote, escape, width)


class _Ended(io.TextIOBase):
    """Numbers for names, the file's lines with `END`, and a blank row that closes any quote left open."""

    def __init__(self, blocks: Iterator[str], delimiter: str, quote: str, width: int) -> None:
        ended = ((block.removesuffix("\n") + "\n").replace("\n", f"{delimiter}{END}\n") for block in blocks)
        self.blocks = chain([delimiter.join(map(str, range(width))) + "\n"], ended, [f"{END}{delimiter}{END}{quote}\n"])

    def read(self, size: int | None = -1) -> str:
        return next(self.blocks, "")


def _chunks(blocks: Iterator[str], delimiter: str, quote: str, escape: str | None, width: int) -> Iterator[Grid]:
    line = 1
    for chunk in pd.read_csv(
        _Ended(blocks, delimiter, quote, width),
        sep=delimiter,
        quotechar=quote,
        escapechar=escape,
        skipinitialspace=True,
        usecols=range(width),
        index_col=False,
        dtype=TEXT,
        na_filter=False,
        chunksize=max(CHUNK_CELLS // width, 2 * TOP_ROWS),
        low_memory=False,
    ):
        cells = flattened(chunk)
        ends = pc.equal(cells, END).to_numpy(zero_copy_only=False).reshape(width, -1)
        spans = 1 + pc.count_substring(cells, "\n").to_numpy().reshape(width, -1).sum(axis=0)
        if (spans > 1).any():
            cells = pc.replace_substring(cells, f"{delimiter}{END}\n", "\n")
        grid = Grid(cells, line + spans.cumsum() - spans, np.where(ends.any(axis=0), ends.argmax(axis=0), width))
        line += spans.sum()
        for start, row in grid.rows(np.flatnonzero(spans > 1)):
            _check_quotes(row, delimiter, start)
        if (long := grid.numbers[grid.lengths == width]).size:
            raise InputError(f"line {long[0]} has {width} fields or more. Does a value hold the separator, unquoted?")
        yield grid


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
