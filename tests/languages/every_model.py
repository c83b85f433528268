"""One solver for every model, both as a function and as a program that follows docs/languages.md.

Its methods are those that lose κ², under a promise that forbids it, so that it earns many kinds of verdict.
"""

import sys
import warnings
from pathlib import Path

import numpy as np

import kappa2

METHODS = {
    "gaussian": "cholesky",
    **dict.fromkeys(["binomial", "poisson", "gamma"], "irls-cholesky"),
    **dict.fromkeys(["huber", "huber-scale"], "irls-huber-cholesky"),
    "updating": "update-rls",
    "stepwise": "stepwise-sweep",
    "constrained": "kkt",
    "ridge": "ridge-cholesky",
    "lasso": "lasso-qr",
    "pcr": "pcr-eigen",
}
FIELDS = ["converged", "rss", "deviance", "checkpoint_rss", "chosen", "rss_changes", "scale"]


@kappa2.solver(name="every-model", models=list(METHODS), conventions={"scale": "mad", "sparse": True})
def fit(
    X,
    y,
    family,
    weights=None,
    offset=None,
    link=None,
    script=None,
    direction=None,
    steps=None,
    C=None,
    d=None,
    penalty=None,
    components=None,
    threshold=None,
    scale=None,
):
    given = dict(locals())
    method = kappa2.get_solver(METHODS[family])
    X = X.toarray() if hasattr(X, "toarray") else X
    keywords = {name: given[name] for name in method.keywords if given.get(name) is not None}
    found = method(np.array(X, order="C"), np.array(y), **keywords)  # the layout could change the rounding
    return kappa2.Fit(found.coef, **{name: getattr(found, name) for name in FIELDS})


def read(folder):
    lines = [line.split() for line in (folder / "problem.txt").read_text().splitlines()]
    given = {key: words[0] for key, *words in lines}
    given |= {key: float(given[key]) for key in given.keys() & {"penalty", "threshold", "scale"}}
    given |= {key: int(float(given[key])) for key in given.keys() & {"steps", "components"}}
    for _, name, *shape in (words for words in lines if words[0] == "array"):
        values = np.fromfile(folder / f"{name}.f64", "<f8").reshape([*map(int, shape)], order="F")
        given[name] = values.astype(given["dtype"], order="C")
    if "script" in given:
        steps = [line.split() for line in (folder / "script.txt").read_text().splitlines()]
        assert len(steps) == int(given["script"])
        assert all(int(count) == len(indices) for _, count, *indices in steps)
        given["script"] = [(action, [*map(int, indices)]) for action, _, *indices in steps]
    return given | {"family": given["model"]}


def answer(given):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            found = fit(given["X"], given["y"], **{name: given.get(name) for name in fit.keywords})
            for name, values in {"coef": found.coef, **found.fields}.items():
                print(name, *np.array(values, dtype=float).ravel().tolist())
        except Exception as error:
            print("error", *str(error).split())
    for warning in caught:
        print("warning", *str(warning.message).split())


if __name__ == "__main__":
    print("kappa2 solver 1\nname every-model\ndtypes float64 float32\nconvention scale mad\nconvention sparse true")
    print("models", *METHODS, "\ntakes", *fit.keywords, "\nend", flush=True)
    for line in sys.stdin:
        problem = read(Path(line.rstrip("\n")))
        print("kappa2 answer", problem["case"])
        answer(problem)
        print("end", flush=True)
