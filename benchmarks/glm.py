"""Speed of the GLM reference and of `irls-cholesky`, against their rivals side by side, on one thread.

python benchmarks/glm.py [reference] [irls]
"""

import sys
import warnings
from functools import partial
from time import process_time

import numpy as np
from threadpoolctl import threadpool_limits

import kappa2
from kappa2_problems.exact.glm_data import data_of
from kappa2_problems.families.cases import make_case
from kappa2_problems.reference.glm.crosscheck import plain_maximum


def race(contenders, rounds):
    """Each one's best time and its result. They take turns, so that noise hits all alike."""
    times, results = dict.fromkeys(contenders, np.inf), {}
    for _ in range(rounds):
        for name, run in contenders.items():
            start = process_time()
            results[name] = run()
            times[name] = min(times[name], process_time() - start)
    return times, results


def reference():
    for model in ("binomial-logit", "poisson-log"):
        problem = make_case("glm-regular", (1000, 10), model=model).build()
        start = [np.log(problem.y.mean()) if problem.model == "poisson" else 0.0] + [0.0] * 9
        contenders = {
            "proven": partial(kappa2.reference, problem.X, problem.y, family=problem.model),
            "mpmath": partial(plain_maximum, data_of(problem), start, digits=50),
        }
        times, results = race(contenders, rounds=5)
        assert all(abs(a - b) < 1e-30 for a, b in zip(results["proven"].coef, results["mpmath"].coef, strict=True))
        proven, plain = times.values()
        print(f"{model} 1,000×10: proven {1000 * proven:.1f} ms, mpmath Newton {plain:.2f} s: {plain / proven:.0f}×")
    for family, settings in (("glm-regular", {}), ("glm-margin", {"separation": "quasi"})):
        problems = {n: make_case(family, (n, 10), **settings).build() for n in (1000, 4000, 16000, 64000)}
        times, _ = race({n: partial(kappa2.reference, p.X, p.y, family="binomial") for n, p in problems.items()}, 2)
        print(f"{family}, µs a row:", ", ".join(f"{1e6 * t / n:.0f} at n = {n:,}" for n, t in times.items()))


def rivals(X, y, family):
    """At about nine digits, and at as many as ours. They add their own intercept if they can."""
    import statsmodels.api as sm
    from glum import GeneralizedLinearRegressor
    from sklearn.linear_model import LogisticRegression, PoissonRegressor

    Z = np.ascontiguousarray(X[:, 1:])

    def estimator(model):
        model.fit(Z, y)
        return np.append(model.intercept_, model.coef_)

    logit = family == "binomial"

    def glum(tol):
        return lambda: estimator(GeneralizedLinearRegressor(family=family, alpha=0, gradient_tol=tol))

    def sklearn(tol):
        newton = {"solver": "newton-cholesky", "tol": tol}
        return lambda: estimator(
            LogisticRegression(C=np.inf, **newton) if logit else PoissonRegressor(alpha=0, **newton)
        )

    return {
        "irls-cholesky": lambda: kappa2.get_solver("irls-cholesky")(X, y, family=family).coef,
        "statsmodels GLM": lambda: (
            sm.GLM(y, X, sm.families.Binomial() if logit else sm.families.Poisson()).fit().params
        ),
        "glum": glum(1e-7),
        "glum, tight": glum(1e-12),
        "scikit-learn newton-cholesky": sklearn(1e-8),
        "scikit-learn, tight": sklearn(1e-12),
    }


def irls():
    for model in ("binomial-logit", "poisson-log"):
        problem = make_case("glm-regular", (100_000, 20), model=model).build()
        true = np.array(kappa2.reference(problem.X, problem.y, family=problem.model).coef, dtype=float)
        contenders = rivals(problem.X, problem.y, problem.model)
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):  # the rivals load pools of their own
            times, results = race(contenders, rounds=7)
        print(f"{model} 100,000×20")
        for name, seconds in times.items():
            digits = -np.log10(max(np.linalg.norm(results[name] - true) / np.linalg.norm(true), 1e-17))
            print(f"  {name:30} {1000 * seconds:6.0f} ms {seconds / times['irls-cholesky']:5.1f}× {digits:5.1f} digits")


if __name__ == "__main__":
    with threadpool_limits(1):
        for part in sys.argv[1:] or ("reference", "irls"):
            {"reference": reference, "irls": irls}[part]()
