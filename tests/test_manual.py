"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from helpers import ROOT, kappa2_command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# What the examples leave to the reader.
MYLIB = "import numpy as np\ndef ols(X, y): return np.linalg.lstsq(X, y, rcond=None)[0]\nfit = ols\n"
GIVEN = """
import kappa2, mylib, numpy as np
X, y, other_y = np.vander(np.arange(9.0), 3, increasing=True), np.sqrt(np.arange(9.0)), np.ones(9)
frame, my_fit = {"y": y, "x1": X[:, 1], "region": list("abcabcabc")}, mylib.ols
"""


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), flags=re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem)
def test_the_python_examples_run(page, tmp_path):
    (tmp_path / "mylib.py").write_text(MYLIB)
    (tmp_path / "example.py").write_text("\n".join([GIVEN, *blocks(page, "python")]), encoding="utf-8")
    done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_commands_of_the_readme_do_what_it_says(tmp_path):
    (tmp_path / "mine.py").write_text(blocks(PAGES[0], "python")[0])
    shutil.copy(ROOT / "tests" / "auditing" / "cases" / "logit-zero-cell.csv", tmp_path / "data.csv")
    lines = [shlex.split(line, comments=True) for block in blocks(PAGES[0], "sh") for line in block.splitlines()]
    done = {words[1]: kappa2_command(*words[1:], cwd=tmp_path) for words in lines if words[0] == "kappa2"}
    assert {name: each.returncode for name, each in done.items()} == {"run": 0, "check": 1, "claims": 0, "audit": 0}
    assert "loses κ²" in done["check"].stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), flags=re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    assert page == PAGES[0] or f"docs/{page.name}" in PAGES[0].read_text(encoding="utf-8")
