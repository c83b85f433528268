"""The manual's examples run, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# What the examples leave to the reader.
MYLIB = "import kappa2\ndef ols(X, y): return kappa2.get_solver('householder')(X, y).coef\nfit = ols\n"
GIVEN = """
import kappa2, mylib, numpy as np
X, y, other_y = np.vander(np.arange(9.0), 3, increasing=True), np.sqrt(np.arange(9.0)), np.ones(9)
frame, my_fit = {"y": y, "x1": X[:, 1], "region": list("abcabcabc")}, mylib.ols
"""
# A command is run if it starts like this, and any other must be in NOT_RUN. So nothing is installed by accident.
RUN = re.compile(r"(\w+=\w+ )?(kappa2 |pytest\b|python \w+\.py|cc |\(cd )")
NOT_RUN = {
    # These install packages.
    "pip install '.[data]'",
    "pip install 'kappa2[data] @ git+URL'",
    "pip install '.[libraries]'",
    "make report",
    "make test",
    "make publish",
    "make asv",
    "make asv BENCH=.",
    "make bench",
    "make bench COMPARE=0001",
    "asv run HEAD~5..HEAD --bench track_error",
    "asv run --config asv.libraries.json --bench mixed_units.track_error",
    "asv continuous --factor 10 --bench track_error main HEAD",
    "asv find v1.0..HEAD accuracy.graded_residual_0.track_error",
    # These serve until they are stopped, or need one that does.
    "asv preview",
    "dask scheduler",
    "dask worker tcp://SCHEDULER:8786",
    "kappa2 run --suite full --scheduler tcp://SCHEDULER:8786",
}
# Options that make a slow command quick, for each one that the pattern finds.
QUICKER = {
    r"kappa2 run(?!.*--(solver|resume))": "--solver householder --solver irls-qr --solver update-q --solver ridge-qr",
    r"kappa2 (run|export)(?!.*--resume)": "--replicates 1",
    r"kappa2 run(?=.*--suite (invariance|updating))": "--shape 30x4",
    r"kappa2 run(?!.*--(suite|resume))": "--suite quick",
    r"kappa2 audit": "--solver householder --solver irls-qr",
    r"kappa2 claims(?= --out)": "methods-agree",
    r"kappa2 hunt": "--budget 30",
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def commands(page):
    """Each line of its shell examples, fenced or indented, with its comment; and the runs named in its prose."""
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    fenced = [
        line for kind in ("sh", "bash", "shell", "console") for b in blocks(page, kind) for line in b.splitlines()
    ]
    set_off = re.findall(r"\n\n((?:    .*\n)+)", prose)
    indented = [line for b in set_off if not re.search("[‖─]", b) for line in b.splitlines()]  # no formula or diagram
    inline = re.findall(r"`(kappa2 (?:run --|list )[^A-Z`]*)`", prose)
    return [line.partition(" # ")[::2] for line in dict.fromkeys([*fenced, *indented, *inline]) if line]


def prepare(folder, page):
    """What a reader would have: the files that the README and the page name, the examples, and some data."""
    for code in blocks(PAGES[0], "python") + blocks(page, "python"):
        if named := re.match(r"# (\S+\.py)\n", code):
            (folder / named[1]).parent.mkdir(parents=True, exist_ok=True)
            (folder / named[1]).write_text(code, encoding="utf-8")
    (folder / "mylib.py").write_text(MYLIB)
    shutil.copytree(ROOT / "examples", folder / "examples")
    shutil.copy(ROOT / "tests" / "auditing" / "cases" / "logit-zero-cell.csv", folder / "data.csv")
    i = np.arange(12)
    pd.DataFrame({"y": i**0.5, "x1": i, "region": list("abc") * 4}).to_csv(folder / "sales.csv", index=False)
    pd.DataFrame({"cured": i % 2, "dose": i % 3, "age": 30 + i}).to_excel(folder / "trial.xlsx", index=False)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem)
def test_the_python_examples_run(page, tmp_path):
    (tmp_path / "mylib.py").write_text(MYLIB)
    (tmp_path / "example.py").write_text("\n".join([GIVEN, *blocks(page, "python")]), encoding="utf-8")
    done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.stem)
def test_the_commands_do_what_the_page_says(page, tmp_path):
    wanted = [(command.strip(), comment) for command, comment in commands(page) if command.strip() not in NOT_RUN]
    assert [command for command, _ in wanted if not RUN.match(command)] == []
    if any(command.startswith("cc ") for command, _ in wanted) and not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    prepare(tmp_path, page)
    first = {"PATH": Path(sys.executable).parent, "PYTHONPATH": tmp_path}
    paths = {name: os.pathsep.join(filter(None, [str(path), os.getenv(name)])) for name, path in first.items()}
    for command, comment in wanted:
        for pattern, options in QUICKER.items():
            command = re.sub(pattern, rf"\g<0> {options}", command)
        done = subprocess.run(command, shell=True, cwd=tmp_path, env=os.environ | paths, capture_output=True, text=True)
        said = f"{command}\n{done.stdout}{done.stderr}"
        assert (done.returncode, "Traceback" in done.stderr) == (int("exits with 1" in comment), False), said
        assert comment.partition("because it ")[2] in done.stdout, said


def test_every_command_that_is_excused_is_on_a_page():
    assert NOT_RUN - {command.strip() for page in PAGES for command, _ in commands(page)} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), flags=re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    assert page == PAGES[0] or f"docs/{page.name}" in PAGES[0].read_text(encoding="utf-8")
