"""An export: a folder of problem folders, and the manifest that lets `grade` trust them."""

import json
import shlex
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from fractions import Fraction
from hashlib import sha256
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np

from kappa2.exchange.exact import EXACT, exact_files
from kappa2.external.problems import FORMAT_VERSION, problem_files, read_arrays, text_file, write_files
from kappa2.runner.invariance import BASE, sides
from kappa2.study import Selection
from kappa2_problems.errors import InputError
from kappa2_problems.families.cases import case_from_id
from kappa2_problems.model import Case, Certified, Problem

MANIFEST, FOLDERS, CERTIFIED = "export.json", "folders.txt", "certified.json"
DERIVED = ("needs", "new_X")  # written for the reader's sake; not inputs of the problem


@dataclass(frozen=True)
class Entry:
    id: str
    folder: str | None  # None if the case was passed over
    digest: str = ""
    # What a case from a user's file is made of; a generated one is rebuilt from its id.
    source: Mapping[str, Any] | None = None


def of_side(name: str, side: str) -> str:
    """The id or the folder of one side of an invariance check, from that of its case."""
    return name if side == BASE else f"{name}-{side}"


def problems_of(problem: Problem) -> dict[str, Problem]:
    """What a case has a folder for, by side."""
    return sides(problem) if problem.invariance else {BASE: problem}


def _inputs(case_id: str, problem: Problem) -> dict[str, dict[str, bytes]]:
    return {side: _files(of_side(case_id, side), each) for side, each in problems_of(problem).items()}


def _files(case_id: str, problem: Problem) -> dict[str, bytes]:
    derived = {
        "needs": " ".join(problem.needs) or None,
        "new_X": problem.new_X if problem.model == "gaussian" else None,
    }
    return problem_files(case_id, problem.model, problem.X, problem.y, {**problem.offers, **problem.needs, **derived})


def _digest(inputs: Mapping[str, Mapping[str, bytes]]) -> str:
    contents = (inputs[side][name] for side in sorted(inputs) for name in sorted(inputs[side]))
    return sha256(b"".join(sha256(content).digest() for content in contents)).hexdigest()


def export(selection: Selection, out: Path, advance: Callable[[int], None] = lambda _: None) -> Counter[str]:
    """Write the whole export or nothing. Returns how many cases were passed over for want of a reference, by reason."""
    passed_over = Counter[str]()
    try:
        if out.exists() and any(out.iterdir()):
            raise InputError(f"{out} is not empty. Choose another --out.")
        out.mkdir(parents=True, exist_ok=True)
        scratch = Path(mkdtemp(prefix=".partial-", dir=out))
        try:
            entries = list(_write_cases(selection, scratch, passed_over, advance))
            if not any(entry.folder for entry in entries):
                raise InputError(f"No case can be exported: {next(iter(passed_over), 'there are none.')}")
            manifest = {"format": FORMAT_VERSION, "suite": selection.definition(), "cases": list(map(asdict, entries))}
            folders = sorted(f"cases/{folder.name}" for folder in (scratch / "cases").iterdir())
            (scratch / FOLDERS).write_bytes(text_file(folders))
            (scratch / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
            for name in ("cases", FOLDERS, MANIFEST):
                (scratch / name).rename(out / name)
        finally:
            shutil.rmtree(scratch)
    except OSError as error:
        raise InputError(f"Cannot write the export to {out}: {error.strerror}.") from None
    return passed_over


def _write_cases(
    selection: Selection, root: Path, passed_over: Counter[str], advance: Callable[[int], None]
) -> Iterator[Entry]:
    from_files, width = {case.id for case in selection.files}, max(5, len(str(len(selection))))
    for number, case in enumerate(selection, 1):
        problem, folder = case.build(), f"cases/{number:0{width}}"
        advance(1)
        try:
            inputs = _inputs(case.id, problem)
            answers = {side: exact_files(each) for side, each in problems_of(problem).items()}
        except InputError as reason:
            if case.id in from_files:
                raise InputError(f"{case.id} cannot be exported: {reason}") from None
            passed_over[str(reason)] += 1
            yield Entry(case.id, None)
            continue
        if problem.certified:
            answers[BASE][CERTIFIED] = json.dumps(asdict(problem.certified), default=_listed).encode()
        for side, files in inputs.items():
            write_files(root / of_side(folder, side), files | answers[side])
        source = {"family": case.family, "parameters": case.parameters, "storage": problem.storage}
        yield Entry(case.id, folder, _digest(inputs), source if case.id in from_files else None)


def _listed(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else str(value)


@dataclass(frozen=True)
class Export:
    root: Path
    suite: dict[str, Any]
    entries: dict[str, Entry]

    def where(self, case_id: str) -> str:
        """The command that shows a case's exact answer."""
        return shlex.join(["cat", str(self.root / str(self.entries[case_id].folder) / EXACT)])

    def case(self, entry: Entry) -> Case:
        """With its problem built, and proven to be the one that was exported."""
        case = self._stored(entry) if entry.source else case_from_id(entry.id)
        problem = case.build()
        if entry.folder and _digest(_inputs(case.id, problem)) != entry.digest:
            cause = "its files have changed" if entry.source else "this version of kappa2 builds other numbers"
            raise InputError(f"{entry.id} is not the problem that was exported: {cause}. Export again.")
        return replace(case, build=lambda: problem)

    def _stored(self, entry: Entry) -> Case:
        folder, source = self.root / str(entry.folder), entry.source or {}
        try:
            texts, arrays = read_arrays(folder)
            X, y, dtype, needed = arrays.pop("X"), arrays.pop("y"), texts.pop("dtype"), texts.get("needs", "").split()
            given = {name: value for name, value in (texts | arrays).items() if name not in DERIVED}
            needs = {name: given.pop(name) for name in needed}
            offers = {name: value for name, value in given.items() if name not in ("format", "case", "model")}
            problem = Problem(X, y, texts["model"], needs, offers, _certified(folder / CERTIFIED), source["storage"])
            rounded = problem.rounded(dtype)
            return Case(entry.id, source["family"], X.shape, dtype, source["parameters"], lambda: rounded)
        except (OSError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"{folder} is damaged: {error}. Export again.") from None


def _certified(path: Path) -> Certified | None:
    if not path.exists():
        return None
    stored, exact = json.loads(path.read_bytes()), np.vectorize(Fraction, otypes=[object])
    return Certified(exact(stored["X"]), exact(stored["y"]), {k: exact(v) for k, v in stored["values"].items()})


def read_export(root: Path) -> Export:
    path = root / MANIFEST
    if not path.is_file():
        raise InputError(f"{root} is not an export: it has no {MANIFEST}. The folder comes first, then the answers.")
    try:
        manifest = json.loads(path.read_bytes())
        if (version := manifest["format"]) == FORMAT_VERSION:
            return Export(root, manifest["suite"], {entry["id"]: Entry(**entry) for entry in manifest["cases"]})
    except (OSError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {type(error).__name__}: {error}. Export again.") from None
    raise InputError(f"{path} has format {version}; this kappa2 reads {FORMAT_VERSION}.")
