"""CSV, TSV, Excel and Parquet files, and data frames."""

import csv
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa

from kappa2_problems.errors import InputError, lookup
from kappa2_problems.tables.design import FileOptions, check_size
from kappa2_problems.tables.grid import Row, from_grid, names_found
from kappa2_problems.tables.spelling import MISSING, NUMBER_LIKE
from kappa2_problems.tables.table import Table, Wanted

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
# What spreadsheets save as. Among all the legacy encodings, a few accents cannot tell which is meant.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
DELIMITERS = (",", ";", "\t", "|")
SAMPLE = 100_000  # characters, to detect the dialect in
MAX_TEXT_BYTES = 8 * 2**30
MAX_WORKBOOK_BYTES = 2 * 2**30  # unpacked
MAX_SHEET_CELLS = 50_000_000  # empty ones too: a sheet is held as a full rectangle


def read_table(path: Path, wanted: Wanted, options: FileOptions) -> Table:
    if not path.is_file():
        raise InputError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
    try:
        if path.suffix.lower() in WORKBOOKS:
            return _workbook(path, wanted, options)
        if options.sheet is not None:
            raise InputError("only a workbook has sheets.")
        return _parquet(path, wanted) if path.suffix.lower() in PARQUET else _text(path, wanted, options)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path}: cannot be read: {error}") from None


def from_frame(data: Any, wanted: Wanted) -> Table:
    """From a pandas or polars frame, an Arrow table, a record array or a mapping of columns."""
    try:
        frame = data.to_pandas() if hasattr(data, "to_pandas") else pd.DataFrame(data)
    except (TypeError, ValueError) as error:
        raise InputError(f"The data must be a file, a data frame or a mapping of columns: {error}") from None
    header = [str(name) for name in frame.columns]
    columns = {at: _arrow(frame.iloc[:, at]) for at in wanted.positions(header)}
    return Table(header, columns, np.arange(len(frame)), "row")


def _arrow(series: Any) -> Any:
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # numbers and words together: judged as in a text file
        return pa.array(series.map(str, na_action="ignore"), pa.string(), from_pandas=True)


def _parquet(path: Path, wanted: Wanted) -> Table:
    from pyarrow.parquet import ParquetFile

    with path.open("rb") as stream:
        file = ParquetFile(stream)
        header, rows = file.schema_arrow.names, file.metadata.num_rows
        # pandas stores an index as a column of this name.
        positions = [at for at in wanted.positions(header) if not header[at].startswith("__index_level_")]
        check_size(rows, len(positions))
        columns = {at: file.read([header[at]]).column(0) for at in positions}
    return Table(header, columns, np.arange(rows), "row")


def _text(path: Path, wanted: Wanted, options: FileOptions) -> Table:
    import chardet
    from clevercsv import Detector

    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"the file is larger than the limit of {MAX_TEXT_BYTES >> 30} GB.")
    encoding = (
        options.encoding
        or chardet.detect(path.read_bytes(), max_bytes=MAX_TEXT_BYTES, include_encodings=ENCODINGS)["encoding"]
    )
    if not encoding:
        raise InputError(f"this is not a text file, and its name does not end in {', '.join(WORKBOOKS + PARQUET)}.")
    try:
        with path.open(encoding=encoding) as stream:
            sample = stream.read(SAMPLE)
            sample = (sample.rpartition("\n")[0] if len(sample) == SAMPLE else sample).replace("\0", "")
            delimiters = [options.delimiter] if options.delimiter else DELIMITERS
            dialect = Detector().detect(sample, delimiters=delimiters) if sample.strip() else None
            delimiter = options.delimiter or (dialect and dialect.delimiter) or ","
            stream.seek(0)
            rows = _records(stream, delimiter, (dialect and dialect.quotechar) or '"', dialect and dialect.escapechar)
            # Semicolons separate fields where the comma is the decimal mark, so a point proves nothing there.
            table = from_grid(rows, wanted, "line", options.decimal, None if delimiter == ";" else ".")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"cannot be read as {encoding} ({error}). Name its encoding with --encoding.") from None
    guessed = not options.encoding and not encoding.lower().startswith(("utf", "ascii"))
    return replace(table, notes=[f"Read the text as {encoding}."] * guessed + table.notes)


def _records(stream: TextIO, delimiter: str, quote: str, escape: str | None) -> Iterator[Row]:
    # The empty line at the end comes back as an empty record, unless an open quote has swallowed it.
    reader = csv.reader(
        chain(stream, ["\n"]), delimiter=delimiter, quotechar=quote, escapechar=escape or None, skipinitialspace=True
    )
    start = end = 0
    before: list[str] = []
    try:
        for cells in reader:
            yield start, before
            before, start, end = cells, end + 1, reader.line_num
            if end > start and not cells[-1].endswith("\n") and _swallows_rows(cells, delimiter):
                raise InputError(
                    f"a quote on line {start} is closed only on line {end}, but each of those lines looks like "
                    "a row of data. Remove the quotes, or put the field in quotes and double those inside it."
                )
    except csv.Error as error:
        raise InputError(f"line {end + 1} cannot be split into fields ({error}). Is a quote left open?") from None
    if before:
        raise InputError(f"a quote on line {start} is never closed.")


def _swallows_rows(cells: list[str], delimiter: str) -> bool:
    """Whether each line of a record is a whole row with numbers of its own, as between two ditto marks."""
    numeric = [at for at, cell in enumerate(cells) if NUMBER_LIKE.fullmatch(cell.strip())]
    rows = [line.split(delimiter) for line in delimiter.join(cells).split("\n") if line.strip()]
    if not numeric or len(rows) < 2 or any(len(row) != len(cells) for row in rows):
        return False
    values = (row[at].strip() for row in rows for at in numeric)
    return all(NUMBER_LIKE.fullmatch(value) or re.match(MISSING, value) for value in values)


def _workbook(path: Path, wanted: Wanted, options: FileOptions) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        _check_workbook_size(path)
        with path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        sheets = {sheet.name: sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet}
        if options.sheet is not None:
            names = [lookup("sheet", options.sheet, sheets).name]
        else:
            names = [name for name, sheet in sheets.items() if sheet.visible == SheetVisibleEnum.Visible]
        filled = {
            name: sheet for name in names if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).height
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot be read as a workbook: {error}") from None
    if not filled:
        raise InputError("the sheet is empty.")
    name = _data_sheet(filled, wanted)
    table = from_grid(_cells(filled[name]), wanted, "row", options.decimal, ".")
    return replace(table, notes=[f"Read the sheet {name!r}."] * (len(sheets) > 1) + table.notes)


def _data_sheet(sheets: dict[str, Any], wanted: Wanted) -> str:
    """The one sheet that has the most of the model's names in a row."""
    scores = {name: names_found(_cells(sheet), wanted) for name, sheet in sheets.items()}
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise InputError(f"the data could be in any of the sheets {', '.join(map(repr, best))}. Name one with --sheet.")
    return best[0]


def _cells(sheet: Any) -> Iterator[Row]:
    """A float's `repr` is the shortest decimal that gives it, which is what was typed or is shown."""
    for number, row in enumerate(sheet.iter_rows(), start=1):
        yield number, [repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]


def _check_workbook_size(path: Path) -> None:
    if not zipfile.is_zipfile(path):  # the old binary format holds 65,536 rows at most
        return
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(f"the workbook unpacks to more than the limit of {MAX_WORKBOOK_BYTES >> 30} GB.")
        for name in archive.namelist():
            with archive.open(name) as part:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if corner:
                width = sum((letter - ord("@")) * 26**k for k, letter in enumerate(reversed(corner[1])))
                if width * int(corner[2]) > MAX_SHEET_CELLS:
                    raise InputError(
                        f"a sheet reaches to cell {(corner[1] + corner[2]).decode()}; the limit is "
                        f"{MAX_SHEET_CELLS:,} cells. Delete the unused rows and columns, or save it as CSV."
                    )
