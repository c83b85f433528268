"""`run.sqlite`: everything a run measured. docs/runs.md describes the format."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from kappa2.record import CaseResult
from kappa2_problems.errors import InputError

FORMAT_VERSION = 1
FILE_NAME = "run.sqlite"
# The journal keeps the file whole if the process dies; waiting for the disk would only guard against a power cut.
NO_WAITING = "PRAGMA synchronous = OFF"
BUSY_SECONDS = 600  # a long query on a growing run holds up its writer, and must not end it
SCHEMA = f"""
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE solvers (solver TEXT PRIMARY KEY, description TEXT NOT NULL);
CREATE TABLE workers (id INTEGER PRIMARY KEY, environment TEXT UNIQUE NOT NULL);
CREATE TABLE cases (
    id INTEGER PRIMARY KEY, case_id TEXT UNIQUE NOT NULL, family TEXT, model TEXT, n INTEGER, p INTEGER,
    dtype TEXT, parameters TEXT, kappa REAL, kappa_scaled REAL, residual REAL, rank INTEGER, notes TEXT,
    worker INTEGER REFERENCES workers
);
CREATE TABLE solves (
    id INTEGER PRIMARY KEY, "case" INTEGER REFERENCES cases, solver TEXT REFERENCES solvers,
    seconds REAL, signal TEXT, covered INTEGER, outcome TEXT, peak_bytes INTEGER
);
CREATE TABLE scores (
    solve INTEGER REFERENCES solves, quantity TEXT, error REAL, bound REAL, allowed REAL, verdict TEXT,
    reason TEXT, detail TEXT, PRIMARY KEY (solve, quantity)
) WITHOUT ROWID;
CREATE VIEW records AS
SELECT case_id, family, solver, quantity, kappa, residual, error, bound, verdict, reason, seconds,
       allowed, signal, covered, outcome, model, n, p, dtype, parameters, kappa_scaled, rank, detail, peak_bytes
FROM scores JOIN solves ON solves.id = scores.solve JOIN cases ON cases.id = solves."case";
"""


class Run:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        connection.row_factory = sqlite3.Row

    def query(self, sql: str, *parameters: Any) -> sqlite3.Cursor:
        return self._db.execute(sql, parameters)

    @property
    def meta(self) -> dict[str, Any]:
        return {key: json.loads(value) for key, value in self.query("SELECT key, value FROM meta")}

    @property
    def solvers(self) -> dict[str, dict[str, Any]]:
        """Their declarations, in the order in which they ran."""
        rows = self.query("SELECT solver, description FROM solvers ORDER BY rowid")
        return {name: json.loads(description) for name, description in rows}

    def set_meta(self, **values: Any) -> None:
        with self._db:
            self._db.executemany("REPLACE INTO meta VALUES (?, ?)", [(k, _json(v)) for k, v in values.items()])

    def add_solvers(self, descriptions: Sequence[Mapping[str, Any]]) -> None:
        with self._db:
            self._db.executemany("REPLACE INTO solvers VALUES (?, ?)", [(d["name"], _json(d)) for d in descriptions])

    def add(self, results: Iterable[CaseResult], machine: Mapping[str, Any] | None = None) -> None:
        """Store a batch whole, or not at all."""
        with self._db:
            if machine is not None:
                self.query("INSERT OR IGNORE INTO workers VALUES (NULL, ?)", _json(machine))
            worker = self.query("SELECT max(id) FROM workers WHERE environment = ?", _json(machine)).fetchone()[0]
            for result in results:
                self._add(result, worker)

    def holds(self, case_id: str) -> bool:
        return bool(self.query("SELECT count(*) FROM cases WHERE case_id = ?", case_id).fetchone()[0])

    def _add(self, result: CaseResult, worker: int | None) -> None:
        found = result.facts
        facts = (found.kappa, found.kappa_scaled, found.residual, found.rank) if found else (None,) * 4
        case = self.query(
            "INSERT INTO cases VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(result.case_id, result.family, result.model, *result.shape, result.dtype, _json(result.parameters)),
            *(*facts, _json(found.notes if found else {}), worker),
        ).lastrowid
        for solve in result.solves:
            row = (case, solve.solver, solve.seconds, solve.signal, solve.covered, solve.outcome, solve.peak_bytes)
            key = self.query("INSERT INTO solves VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", *row).lastrowid
            scores = [(key, *r) if r.detail is None else (key, *r[:-1], _json(r.detail)) for r in solve.records]
            self._db.executemany("INSERT INTO scores VALUES (?, ?, ?, ?, ?, ?, ?, ?)", scores)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


@contextmanager
def create_run(path: Path) -> Iterator[Run]:
    """A new file. Raises FileExistsError rather than touch an earlier run."""
    if path.exists():
        raise FileExistsError(f"{path} exists")
    # The file gets its name only once it has its tables, so that a run killed at any moment can be opened.
    draft = path.with_name(f".{path.name}.new")
    draft.write_bytes(b"")
    with closing(sqlite3.connect(draft)) as connection:
        connection.executescript(f"{NO_WAITING}; BEGIN; {SCHEMA} COMMIT;")
        Run(connection).set_meta(format_version=FORMAT_VERSION)
    draft.rename(path)
    with open_run(path, writable=True) as run:
        yield run


@contextmanager
def open_run(path: Path, writable: bool = False) -> Iterator[Run]:
    """A stored run, by its file or its folder."""
    path = path / FILE_NAME if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"There is no run at {path}.")
    with closing(sqlite3.connect(path, timeout=BUSY_SECONDS)) as connection:
        try:
            connection.execute(NO_WAITING if writable else "PRAGMA query_only = ON")
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version <= FORMAT_VERSION:
                connection.execute("SELECT * FROM records, meta LIMIT 0")
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path} is not a kappa2 run: {error}.") from None
        if version > FORMAT_VERSION:
            raise InputError(f"{path} has format {version}, from a newer kappa2; this one reads {FORMAT_VERSION}.")
        yield Run(connection)
