"""Plant faults in a scratch repository, and show that asv finds them.

    python benchmarks/planted.py FOLDER

FOLDER must be new. asv builds an environment there, so this needs pip's index and takes a few minutes.
"""

import json
import re
import resource
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
MEMORY = 8 * 2**30  # a publish that loops would otherwise take all there is
BENCHMARK = "accuracy.graded_residual_0.track_error"
QR = "Q, R = np.linalg.qr(X)\n    return np.linalg.solve(R, Q.T @ y)"
NORMAL = "return np.linalg.solve(X.T @ X, X.T @ y)"
COMMITS = {
    "start": QR,
    "comment": f"# by QR\n    {QR}",
    "harmless": f"X, y = X[::-1], y[::-1]\n    {QR}",  # other rounding errors, of the same size
    "planted": NORMAL,
    "later": f"# faster\n    {NORMAL}",
    "nan": "return np.full(X.shape[1], np.nan)",
    "crash": "os.abort()",
}
FILES = {
    ".gitignore": ".asv\n__pycache__\n",
    "pyproject.toml": '[project]\nname = "mylib"\nversion = "1"\n[tool.setuptools]\npy-modules = ["mylib"]\n',
    "benchmarks/__init__.py": "",
    "benchmarks/accuracy.py": 'import kappa2\n\nglobals().update(kappa2.asv_benchmarks("mylib:fit", suite="kappa"))\n',
}


def run(*command, check=True):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=1200)
    if check and done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done


def asv(*arguments, check=True):
    return run(sys.executable, "-m", "asv", *arguments, check=check)


def make_repository():
    """Returns the hash of each commit."""
    (folder / "benchmarks").mkdir(parents=True)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", ".asv", str(SOURCE))
    (wheel,) = (folder / ".asv").glob("*.whl")
    settings = json.loads((SOURCE / "asv.conf.json").read_text())
    settings |= {"project": "mylib", "benchmark_dir": "benchmarks"}
    settings["install_command"] = [f"in-dir={{env_dir}} python -m pip install {{wheel_file}} '{wheel}'"]
    for name, text in (FILES | {"asv.conf.json": json.dumps(settings, indent=4)}).items():
        (folder / name).write_text(text)
    run("git", "init")
    hashes = {}
    for name, body in COMMITS.items():
        (folder / "mylib.py").write_text(f"import os\n\nimport numpy as np\n\n\ndef fit(X, y):\n    {body}\n")
        run("git", "add", "--all")
        run("git", "-c", "user.name=kappa2", "-c", "user.email=kappa2@example.invalid", "commit", "-m", name)
        hashes[name] = run("git", "rev-parse", "HEAD").stdout.strip()
    return hashes


def continuous(old, new):
    """The exit status, and whether asv reported a change for the worse."""
    done = asv("continuous", "--factor", "10", "--bench", "track_error", hashes[old], hashes[new], check=False)
    return done.returncode, "PERFORMANCE DECREASED" in done.stdout


def published():
    """The commits that the site lists under regressions."""
    asv("publish")
    run(sys.executable, "-m", "kappa2.history", ".asv/html")
    revisions = json.loads((folder / ".asv/html/index.json").read_text())["revision_to_hash"]
    regressions = json.loads((folder / ".asv/html/regressions.json").read_text())["regressions"]
    blamed = {revisions[str(jump[1])] for name, *_, jumps in regressions if BENCHMARK in name for jump in jumps}
    return [name for name, commit in hashes.items() if commit in blamed]


def expect(statement, holds):
    print("yes" if holds else "NO ", statement, flush=True)
    return holds


if __name__ == "__main__":
    if len(sys.argv) != 2 or Path(sys.argv[1]).exists():
        sys.exit(__doc__)
    folder = Path(sys.argv[1]).resolve()
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    hashes = make_repository()
    asv("machine", "--yes")
    results = [
        expect("asv continuous passes a harmless change of rounding", continuous("start", "harmless") == (0, False)),
        expect("asv continuous fails the normal equations", continuous("harmless", "planted") == (1, True)),
    ]
    found = re.search(
        r"regression found: (\w+)", asv("find", f"{hashes['start']}..{hashes['later']}", BENCHMARK).stdout
    )
    results += [
        expect("asv find names that commit", hashes["planted"].startswith(found[1])),
        expect("the site lists it, and no other, under regressions", published() == ["planted"]),
        expect("asv continuous fails a solver that returns NaN", continuous("later", "nan") == (1, True)),
        expect("asv continuous fails a solver that crashes", continuous("later", "crash") == (1, True)),
        expect("asv publish still ends, and lists the first of them", "nan" in published()),
    ]
    sys.exit(not all(results))
