"""Each feature beside a peer or a plain case, on inputs that nothing was tuned to.

python benchmarks/interfaces.py [glm] [models] [algorithms] [commands]
"""

import subprocess
import sys
from functools import partial
from pathlib import Path
from shutil import rmtree
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from scipy import linalg
from threadpoolctl import threadpool_limits

import kappa2
from glm import race
from kappa2.runner.grade import grade_batch
from kappa2_problems.families.cases import make_case

ROUNDS = 2
WIDE = ("sweep", "pivoted", "svd")  # the others need as many rows as columns
MODELS = [
    ("graded", (1000, 200), "householder", {}),
    ("ridge", (1000, 200), "ridge-qr", {}),
    ("constrained", (500, 100), "null-space", {}),
    ("lasso", (600, 200), "lasso-qr", {"log10_penalty": -3}),
    ("lasso", (50, 100), "lasso-qr", {"log10_penalty": -3}),
    ("huber", (1000, 100), "irls-huber", {}),
    ("huber", (1000, 50), "irls-huber", {"log10_outlier": 12}),
    ("pcr", (500, 60), "pcr-svd", {}),
    ("stepwise", (500, 60), "stepwise-qr", {}),
    ("stepwise", (500, 60), "stepwise-qr", {"direction": "backward"}),
    ("window", (2000, 50), "update-q", {}),
]
MINE = """
import numpy as np
def fit(X, y): return np.linalg.lstsq(X, y, rcond=None)[0]
def normal(X, y): return np.linalg.solve(X.T @ X, X.T @ y)
"""
TEST = "import kappa2, mine\ntest_accuracy = kappa2.accuracy_tests(mine.fit, baseline='accuracy.json')\n"
ASV = """
import itertools, kappa2, os, tempfile
classes = kappa2.asv_benchmarks(os.path.abspath("mine.py") + ":fit", suite="quick").values()
os.chdir(tempfile.mkdtemp(dir="."))
for each in classes:
    for arguments in itertools.product(*each.params) if hasattr(each, "track_error") else ():
        each().track_error(*arguments)
"""
PREPARED = [
    "-m kappa2 check mine.py:fit --baseline accuracy.json --update --out stored",
    "-m kappa2 export --out cases",
]
COMMANDS = [
    "-m kappa2 run --suite quick --solver mine.py:fit --out out",
    "-m kappa2 check mine.py:fit",
    "-m kappa2 check mine.py:fit --baseline accuracy.json",
    "api.py",
    "-m pytest test_mine.py",
    "history.py",
    "-m kappa2 diff stored stored",
    "-m kappa2 repro mine.py:normal graded/2000x100/float64/log10_kappa:6/seed:0/draw:0 --out out",
    "-m kappa2 hunt mine.py:normal --out out",
    "-m kappa2 export --out out",
    "-m kappa2 grade cases answers.txt --out out",
    "-m kappa2 list",
]


def table(*rows):
    print(*("| " + " | ".join(row) + " |" for row in rows), sep="\n", flush=True)


def heading(*names):
    print()
    table(names, ["---", *["--:"] * (len(names) - 1)])


def logistic(n, p, levels=0, noise=1):
    """An intercept and normal columns, of which the last are a factor's dummies if it has levels."""
    random = np.random.default_rng(1)
    X = random.normal(size=(n, p))
    X[:, 0] = 1
    if levels:
        X[:, 1 - levels :] = np.arange(n)[:, None] % levels == np.arange(1, levels)
    return X, 1.0 * (X @ random.normal(size=p) / np.sqrt(p) + noise * random.logistic(size=n) > 0)


def glm_kinds():
    X, y = logistic(3000, 30)
    rare = np.arange(3000) % 10 == 0
    yield "plain", X, y, {}
    yield "weights from 1e-3 to 1e3", X, y, {"weights": np.logspace(-3, 3, 3000)}
    yield "float32", X.astype(np.float32), y, {}
    yield "columns from 1e-150 to 1e150", X * np.logspace(-150, 150, 30), y, {}
    yield "a duplicate column", np.column_stack([X[:, :-1], X[:, 1]]), y, {}
    yield "κ = 1e10", np.column_stack([X[:, :-1], X[:, 1] + 1e-10 * X[:, -1]]), y, {}
    yield "a dummy without events", np.column_stack([X[:, :-1], rare]), y * ~rare, {}
    yield "complete separation", *logistic(3000, 30, noise=0), {}
    yield "Firth", X, y, {"firth": True}
    yield "plain", *logistic(3000, 300), {}
    X, y = logistic(6000, 300, levels=297)
    yield "a factor of 297 levels", X, y, {}
    yield "the same, 30 of them without events", X, y * (np.arange(6000) % 297 % 10 != 3), {}
    yield "separated, since the rows are few", *logistic(300, 200), {}
    yield "wide", *logistic(150, 300), {}


def glm():
    heading("Logit data", "Shape", "Reference", "`irls-limit` or `irls-firth`")
    for name, X, y, options in glm_kinds():
        solver = kappa2.get_solver("irls-firth" if options.get("firth") else "irls-limit")
        contenders = {
            "proven": partial(kappa2.reference, X, y, family="binomial", **options),
            "floats": partial(solver, X, y, weights=options.get("weights")),
        }
        proven, floats = race(contenders, ROUNDS)[0].values()
        table([name, "{:,}×{}".format(*X.shape), f"{proven:.2f} s", f"{1000 * floats:,.0f} ms"])


def models():
    heading("Family", "Shape", "Solver", "Graded in", "Its solve")
    for family, shape, name, parameters in MODELS:
        case, solver = make_case(family, shape, **parameters), kappa2.get_solver(name)
        problem = case.build()
        contenders = {
            "graded": partial(grade_batch, [case], [solver], traced_entries=np.inf),
            "solved": partial(solver, problem.X, problem.y, **problem.needs),
        }
        graded, solved = race(contenders, ROUNDS)[0].values()
        label = ", ".join([f"`{family}`", *(f"`{key}` {value}" for key, value in parameters.items())])
        table([label, "{:,}×{}".format(*shape), f"`{name}`", f"{graded:.2f} s", f"{1000 * solved:.0f} ms"])


def algorithms():
    names = ["cholesky", "sweep", "householder", "mgs", "givens", "pivoted", "svd", "refined", "sketch"]
    heading("Shape", *(f"`{name}`" for name in names))
    for n, p in (1000, 500), (400, 400), (200, 500):
        Z = np.random.default_rng(1).normal(size=(n, p + 1))
        X, y = Z[:, :p].copy(), Z[:, p].copy()
        solvers = {name: kappa2.get_solver(name) for name in names}
        contenders = {name: partial(each, X, y) for name, each in solvers.items() if n >= p or name in WIDE}
        peer = partial(linalg.lapack.dgels, X, np.resize(y, max(n, p)), lwork=128 * max(n, p))
        times, _ = race({"dgels": peer} | contenders, 5)
        table([f"{n:,}×{p}", *(f"{times[name] / times['dgels']:.1f}" if name in times else "" for name in names)])


def commands():
    with TemporaryDirectory() as name:
        folder = Path(name)

        def run(command):
            rmtree(folder / "out", ignore_errors=True)
            start = perf_counter()
            done = subprocess.run([sys.executable, *command.split()], cwd=folder, capture_output=True, text=True)
            assert done.returncode in (0, 1), done.stderr  # 1 is a finding
            assert "Traceback" not in done.stderr, done.stderr
            return perf_counter() - start

        api = "import kappa2, mine\nkappa2.check(mine.fit, 'accuracy.json')\n"
        for file, text in {"mine.py": MINE, "test_mine.py": TEST, "api.py": api, "history.py": ASV}.items():
            (folder / file).write_text(text)
        for command in PREPARED:
            run(command)
        solver = Path(__file__).resolve().parents[1] / "examples" / "solver.c"
        answer = ["sh", "-c", 'cc -O2 -o solver "$0" -lm && cd cases && ../solver < folders.txt > ../answers.txt']
        subprocess.run([*answer, solver], cwd=folder, check=True)
        times = np.min([[run(command) for command in COMMANDS] for _ in range(3)], axis=0)
    heading("Command", "Time", "Over the first")
    table(*([command, f"{t:.1f} s", f"{t / times[0]:.2f}"] for command, t in zip(COMMANDS, times, strict=True)))


if __name__ == "__main__":
    parts = {"glm": glm, "models": models, "algorithms": algorithms, "commands": commands}
    with threadpool_limits(1):
        for part in sys.argv[1:] or parts:
            parts[part]()
