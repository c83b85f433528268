"""Programs for the tests of `cmd:`, export and grade."""

import shlex
import shutil
import subprocess

import pytest

from helpers import ROOT

needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")


def shell_program(folder, on_problem, declarations="", name="program.sh"):
    """A `cmd:` spec. `on_problem` is shell code that sees $folder and $id, and may call `answer LINE...`."""
    path = folder / name
    path.write_text(
        f"""
printf 'kappa2 solver 1\\n%s\\nend\\n' {shlex.quote(declarations)}
answer() {{ printf '%s\\n' "kappa2 answer $id" "$@" end; }}
while read -r folder; do
id=$(sed -n 's/^case //p' "$folder/problem.txt")
{on_problem}
done
"""
    )
    return f"cmd:sh {shlex.quote(str(path))}"


def compiled_example(folder):
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    command = [
        "cc",
        "-std=c99",
        "-O2",
        "-Wall",
        "-Wextra",
        "-Werror",
        ROOT / "examples/solver.c",
        "-o",
        "solver",
        "-lm",
    ]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "solver"
