"""The gate as pytest cases. kappa2 has no pytest plug-in, and nothing is solved until a case runs."""

import inspect
import json
import os
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any, cast

from kappa2.gate.checking import DEFAULT_SUITE, PathLike, check, problem_paths
from kappa2.gate.findings import OVERALL
from kappa2.gate.result import Result
from kappa2_problems.errors import InputError, unknown

UPDATE_VARIABLE = "KAPPA2_UPDATE"


def accuracy_tests(
    solver: str | Callable[..., Any], baseline: PathLike | None = None, **options: Any
) -> Callable[..., None]:
    """A pytest function with a case for each family, and the case `overall`. Bind it to a name like test_accuracy.

    The options are those of `kappa2.check`. KAPPA2_UPDATE=1 in the environment writes the baseline.
    """
    import pytest

    for name in options.keys() - inspect.signature(check).parameters.keys():
        raise unknown("option", name, inspect.signature(check).parameters)
    cached: list[dict[str, tuple[str, str]]] = []

    def outcomes(request: Any) -> dict[str, tuple[str, str]]:
        update = baseline is not None and os.environ.get(UPDATE_VARIABLE) == "1"
        chosen: dict[str, Any] = {"update": update, **options}
        try:
            return _outcomes(check(solver, baseline and _locate(baseline, request), **chosen))
        except InputError as error:
            return dict.fromkeys(names, ("error", str(error).replace("--update", f"{UPDATE_VARIABLE}=1 pytest")))

    names = [*_families(options), OVERALL]

    @pytest.mark.parametrize("family", names)
    def test(family: str, request: Any, tmp_path_factory: Any) -> None:
        if not cached:
            cached.append(_once(request, tmp_path_factory, lambda: outcomes(request)))
        action, message = cached[0][family]
        if action == "error":  # said once, by the first case that runs
            cached[0] = dict.fromkeys(names, ("skip", "the check could not run"))
        if action in ("fail", "error"):
            pytest.fail(message, pytrace=False)
        elif action == "skip":
            pytest.skip(message)
        elif action == "xfail":
            pytest.xfail(message)
        elif message:
            print(message)

    return cast("Callable[..., None]", test)


def _families(options: dict[str, Any]) -> list[str]:
    """Found without the harness, whose import would slow down collection."""
    from kappa2_problems.readers import read_cases
    from kappa2_problems.suite import load_suite

    paths, suite = problem_paths(options.get("problems", ())), options.get("suite")
    cases = [case for path in paths for case in read_cases(path)]
    if suite is not None or not paths:
        cases += [case for case, _ in load_suite(suite or DEFAULT_SUITE).cells]
    return sorted({case.family for case in cases})


def _locate(baseline: PathLike, request: Any) -> Path:
    """Beside the test file if it is there, else from pytest's root folder, wherever pytest was started."""
    beside = Path(request.path).parent / baseline
    return Path(os.path.relpath(beside if beside.exists() else request.config.rootpath / baseline))


def _outcomes(result: Result) -> dict[str, tuple[str, str]]:
    """What pytest is to do for each family, and with which message."""

    def outcome(family: str) -> tuple[str, str]:
        if failed := result.having("failed", family):
            return "fail", "\n".join([result.describe(failed), *result.notes])
        if why := result.skipped(family):
            return "skip", why
        if known := result.having("known", family):
            return "xfail", result.describe(known)
        return "pass", result.describe([each for each in result.findings if each.family == family])

    return {family: outcome(family) for family in (*(each.name for each in result.families), OVERALL)}


def _once(
    request: Any, tmp_path_factory: Any, compute: Callable[[], dict[str, tuple[str, str]]]
) -> dict[str, tuple[str, str]]:
    """Under xdist, the first worker to ask runs the check while the others wait for its answer."""
    if not hasattr(request.config, "workerinput"):
        return compute()
    from filelock import FileLock

    key = f"{request.config.workerinput['testrunuid']} {request.node.parent.nodeid} {request.node.originalname}"
    path = tmp_path_factory.getbasetemp().parent / f"kappa2-{sha256(key.encode()).hexdigest()[:16]}.json"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            path.write_text(json.dumps(compute()))
        return {family: (action, message) for family, (action, message) in json.loads(path.read_text()).items()}
