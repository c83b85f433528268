import json
import re
import subprocess
import sys

import numpy as np
import pytest

from helpers import kappa2_command, query

SMALL = ("--suite", "kappa", "--shape", "12x3", "--replicates", "1")


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    solvers = [f"--solver={name}" for name in ("cholesky", "sweep", "householder", "givens", "mgs")]
    done = kappa2_command("run", "--suite", "kappa", *solvers, cwd=folder)
    assert done.returncode == 0, done.stderr
    (out,) = (folder / "reports").iterdir()
    return out, done.stdout


def test_the_sweep_shows_the_kappa_squared_effect_in_every_output(sweep):
    out, printed = sweep
    markdown, html = ((out / name).read_text(encoding="utf-8") for name in ("report.md", "report.html"))
    for solver, at_zero in {"cholesky": 2, "sweep": 2, "householder": 1, "givens": 1, "mgs": 1}.items():
        for where, expected in [("residual < 1e-12", at_zero), ("residual > 0.5", 2)]:
            sql = f"SELECT kappa, error FROM records WHERE solver = ? AND quantity = 'coef' AND {where}"
            x, y = np.log10(query(out, sql + " AND kappa BETWEEN 50 AND ?", solver, 2 * 1e12 ** (1 / expected))).T
            assert np.polyfit(x, y, 1)[0] == pytest.approx(expected, abs=0.2)
        shown = re.search(rf"\| {solver} \| (\d\.\d\d) \| \d\.\d\d \| (\d\.\d\d) \|", markdown).groups()
        assert list(map(float, shown)) == pytest.approx([at_zero, 2], abs=0.25)
        assert re.search(rf"{solver} +{shown[0]} ", printed)
        assert f"<figcaption>{solver}</figcaption>" in html
    assert all(address.startswith(("data:", "#")) for address in re.findall(r'(?:src|href)="([^"]*)"', html))
    meta = {key: json.loads(value) for key, value in query(out, "SELECT * FROM meta")}
    assert (meta["format_version"], meta["suite"]["name"], meta["complete"]) == (1, "kappa", True)
    assert meta["environment"]["versions"]["numpy"] == np.__version__


def test_the_mpmath_route_gives_the_same_records(tmp_path):
    found = []
    for route in ("proven", "mpmath"):
        kappa2_command("run", *SMALL, "--solver", "svd", "--reference", route, "--out", route, cwd=tmp_path)
        found.append(query(tmp_path / route, "SELECT verdict, error FROM records ORDER BY case_id, quantity"))
    (verdicts, errors), (other_verdicts, other_errors) = (zip(*rows, strict=True) for rows in found)
    assert verdicts == other_verdicts
    assert errors == pytest.approx(other_errors, rel=1e-9, abs=1e-30)


def test_users_functions_are_graded_and_their_text_stays_text(tmp_path):
    (tmp_path / "neighbour.py").write_text("from numpy.linalg import solve\n")
    (tmp_path / "mine.py").write_text(
        "import kappa2\nfrom neighbour import solve\n"
        "def fit(X, y): return solve(X.T @ X, X.T @ y)\n"
        "@kappa2.solver(name='<b>[red]$x|y$')\n"
        "def odd(X, y): raise ValueError('<script>\\x1b[2J[/oops] [a](http://b)')\n"
    )
    solvers = ["--solver=mine.py:fit", "--solver=mine:fit", "--solver=mine.py:odd"]
    done = kappa2_command("run", *SMALL, *solvers, "--out", "out", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    silent = query(tmp_path / "out", "SELECT DISTINCT solver FROM records WHERE reason = 'loses κ²' ORDER BY 1")
    assert silent == [("mine.py:fit",), ("mine:fit",)]
    markdown, html = ((tmp_path / "out" / name).read_text(encoding="utf-8") for name in ("report.md", "report.html"))
    assert "<b>[red]$x|y$" in done.stdout
    assert "\x1b" not in done.stdout
    assert "&lt;script&gt;" in html
    assert not re.search("<script>|<b>", html + markdown)
    assert r"&lt;b&gt;\[red\]\$x\|y\$" in markdown


def test_a_run_never_destroys_an_earlier_one(sweep):
    out, _ = sweep
    before = {path: path.read_bytes() for path in out.iterdir()}
    again = kappa2_command("run", *SMALL, "--solver", "svd", "--out", out, cwd=out.parent.parent)
    assert (again.returncode, "earlier run" in again.stderr) == (2, True)
    assert {path: path.read_bytes() for path in out.iterdir()} == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--solver", "housholder"], "Did you mean 'householder'"),
        (["--suite", "kapa"], "Did you mean 'kappa'"),
        (["--solver", "broken.py:fit"], "broken.py failed to import: ModuleNotFoundError"),
        (["--solver", "absent.py:fit"], "absent.py does not exist"),
        (["--solver", "numpy.linalg:lstqs"], "Did you mean 'lstsq'"),
        (["--suite", "broken.toml"], "Suite file broken.toml"),
        (["--problems", "absent"], "absent does not exist"),
        (["--shape", "0x3"], "at least 1"),
        (["--timeout", "nan"], "timeout must be above 0"),
        (["--out", "broken.py/out"], "Cannot write the run to broken.py/out"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(tmp_path, arguments, message):
    (tmp_path / "broken.py").write_text("import no_such_module\n")
    (tmp_path / "broken.toml").write_text("[[cases")
    done = kappa2_command("run", *arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert message in done.stderr
    assert done.stderr.count("\n") == 1
    assert not (tmp_path / "reports").exists()


def test_list(tmp_path):
    listed = kappa2_command("list", cwd=tmp_path).stdout
    assert all(name in listed for name in ("householder", "dummy-trap", "quick"))


def test_importing_kappa2_and_its_command_line_loads_nothing_heavy():
    code = "import sys, kappa2.cli; kappa2.cli.application(); print({'numpy', 'scipy', 'flint'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
