"""CSV, TSV, Excel and Parquet files, all read by pandas; and data frames."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.parquet import read_metadata
from python_calamine import CalamineError, SheetVisibleEnum

from kappa2_problems.errors import InputError, lookup
from kappa2_problems.tables.delimited import read_delimited
from kappa2_problems.tables.design import FileOptions, check_size
from kappa2_problems.tables.grid import TEXT, Grid, flattened, from_grids
from kappa2_problems.tables.table import Table, Wanted

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
# What spreadsheets save as. Among all the legacy encodings, a few accents cannot tell which is meant.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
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
    except (OSError, pa.ArrowException, pd.errors.ParserError, CalamineError, zipfile.BadZipFile) as error:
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
    layout = read_metadata(path)
    header = layout.schema.to_arrow_schema().names
    # pandas stores an index without a name as a column of this name.
    names = {at: header[at] for at in wanted.positions(header) if not header[at].startswith("__index_level_")}
    check_size(layout.num_rows, len(names))
    frame = pd.read_parquet(path, columns=list(names.values()), dtype_backend="pyarrow")
    frame = frame.reset_index([name for name in frame.index.names if name in names.values()]).rename(columns=str)
    return Table(header, {at: _arrow(frame[name]) for at, name in names.items()}, np.arange(layout.num_rows), "row")


def _text(path: Path, wanted: Wanted, options: FileOptions) -> Table:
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
            delimiter, grids = read_delimited(stream, wanted, options.delimiter)
            # Semicolons separate fields where the comma is the decimal mark, so a point proves nothing there.
            table = from_grids(grids, wanted, "line", options.decimal, None if delimiter == ";" else ".")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"cannot be read as {encoding} ({error}). Name its encoding with --encoding.") from None
    guessed = not options.encoding and not encoding.lower().startswith(("utf", "ascii"))
    return replace(table, notes=[f"Read the text as {encoding}."] * guessed + table.notes)


def _workbook(path: Path, wanted: Wanted, options: FileOptions) -> Table:
    _check_workbook_size(path)
    with pd.ExcelFile(path, engine="calamine") as book:
        sheets = {sheet.name: sheet for sheet in book.book.sheets_metadata if sheet.name in book.sheet_names}
        visible = [name for name, sheet in sheets.items() if sheet.visible == SheetVisibleEnum.Visible]
        names = visible if options.sheet is None else [lookup("sheet", options.sheet, sheets).name]
        frames = {name: pd.read_excel(book, name, header=None, dtype=object, na_filter=False) for name in names}
    grids = {name: _as_typed(frame) for name, frame in frames.items() if frame.size}
    scores = {name: max((wanted.found(cells) for _, cells in grid.top()), default=0) for name, grid in grids.items()}
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if not best:
        raise InputError("the sheet is empty.")
    if len(best) > 1:
        raise InputError(f"the data could be in any of the sheets {', '.join(map(repr, best))}. Name one with --sheet.")
    table = from_grids([grids[best[0]]], wanted, "row", options.decimal, ".")
    return replace(table, notes=[f"Read the sheet {best[0]!r}."] * (len(sheets) > 1) + table.notes)


def _as_typed(sheet: Any) -> Grid:
    """A float's `repr` is the shortest decimal that gives it, which is what was typed or is shown."""
    text = sheet.map(lambda cell: repr(float(cell)).removesuffix(".0") if type(cell) in (int, float) else str(cell))
    return Grid(flattened(text.astype(TEXT)), np.arange(len(text)) + 1, np.full(len(text), text.shape[1]))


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
