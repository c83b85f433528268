"""IRLS, and estimates that do not exist."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from kappa2.algorithms.irls.losses import Deviance, Penalised
from kappa2.algorithms.irls.results import deviance_at
from kappa2.claims.charts import Chart
from kappa2.claims.claim import Check, Finding, claim
from kappa2.claims.curves import Curve
from kappa2.claims.lab import Lab, Trial, changed, distance, size, wide
from kappa2_problems.exact.glm_data import data_of, glm_problem
from kappa2_problems.families.draws import Draws
from kappa2_problems.model import Array
from kappa2_problems.reference.glm import GlmReference, glm_reference

TEXTBOOK_STEPS = 10
JUMP = 1.0  # in deviance: what a statistician would notice, and far above rounding


def exact(trial: Trial) -> GlmReference:
    return glm_reference(data_of(trial.problem))


def made(lab: Lab, X: Any, y: Any, family: str) -> Trial:
    return Trial(glm_problem(np.array(X, dtype=float), np.array(y, dtype=float), family).rounded(lab.dtype))


def by_step(values: Any) -> Curve:
    return Curve.of({step: [value] for step, value in enumerate(values, 1)}, float)


def reached(lab: Lab) -> float:
    """An iteration that stops on its objective can be trusted for about a third of the digits."""
    return float(lab.u ** (1 / 3))


@claim(24, "irls-from-zero", "IRLS from β = 0 converges in 5 to 10 steps")
def irls_from_zero(lab: Lab) -> Finding:
    """Poisson regressions of 100 rows, with a slope of 1/2 and a growing intercept, are fitted by textbook IRLS from
    zero, by the same with step-halving, and from means near the data as in R."""

    def counts(intercept: float, draw: int) -> Trial:
        draws = Draws(f"irls-from-zero/{lab.seed}/{draw}")
        x = draws.normal(100)
        mean = np.exp(intercept + x / 2)
        y = np.maximum(np.round(mean + np.sqrt(mean) * draws.normal(100)), 0)
        return made(lab, np.column_stack([np.ones(100), x]), y, "poisson")

    def steps(solver: str, trial: Trial) -> float:
        fit = trial.fit(solver)
        return float(fit.iterations) if fit.converged else np.inf

    trials = {a: [counts(a, draw) for draw in range(lab.replicates)] for a in (0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4)}
    names = {"irls-zero": "from zero", "irls-zero-halving": "from zero, with halving", "irls-plain": "from the data"}
    curves = {name: Curve.of(trials, partial(steps, solver)) for solver, name in names.items()}
    zero = curves["from zero"]
    failing = min((a for a, median in zero.medians.items() if median == np.inf), default=np.inf)
    return Finding(
        {
            **{f"median steps from zero at an intercept of {a}": zero.medians[a] for a in (0, 1, 2)},
            "first intercept at which most fits from zero fail": float(failing),
            **{f"largest median {name}": max(curves[name].medians.values()) for name in list(curves)[1:]},
        },
        [Chart("Poisson regression", "true intercept", "steps", curves, log_x=False, log_y=False)],
        [Check("At every intercept the median is at most 10 steps", max(zero.medians.values()) <= TEXTBOOK_STEPS)],
        "the means are near 1, so that zero is a close start",
        [Check("The same at an intercept of 0", zero.first <= TEXTBOOK_STEPS)],
    )


@claim(25, "step-halving", "Step-halving cures divergence under a non-canonical link")
def step_halving(lab: Lab) -> Finding:
    """A Poisson line under the identity link is fitted to x = (0, 1, 1, 1, 2) and y = (h, 1, 1, 1, h + 2), where the
    observed information is over twice the expected. IRLS runs with full steps and with halving."""

    def excess(solver: str, trial: Trial) -> float:
        deviance = deviance_at(data_of(trial.problem).astype(np.float64), trial.fit(solver).coef)
        return abs(deviance / float(exact(trial).deviance) - 1)

    trials = {h: lab.trials("glm-divergence", (5, 2), 1, height=h) for h in (10, 12, 15, 20, 30)}
    names = {"irls-plain": "full steps", "irls-qr": "with halving"}
    ends = {name: Curve.of(trials, partial(excess, solver)) for solver, name in names.items()}
    (example,) = trials[10]
    paths = {
        name: by_step(distance(step["coef"], exact(example).coef) for step in example.fit(solver).trace[:40])
        for solver, name in names.items()
    }
    return Finding(
        {
            "least excess deviance with full steps": min(ends["full steps"].values),
            "largest with halving": ends["with halving"].worst,
        },
        [
            Chart("h = 10", "step", "error of β", paths, log_x=False),
            Chart("At the end", "h", "relative excess deviance", ends, log_x=False),
        ],
        [
            Check(
                "Full steps never bring the excess below ∛u",
                min(ends["full steps"].values) > reached(lab),
            ),
            Check("Halving always does", ends["with halving"].worst < reached(lab)),
        ],
    )


@claim(26, "drop-zero-cells", "Drop the zero cells and refit")
def drop_zero_cells(lab: Lab) -> Finding:
    """A three-way table has a zero margin, and some more of its cells are set to zero. It is refitted without all its
    zero cells, and without only the boundary cells that irls-limit finds. The fitted means of the positive cells are
    compared with their exact limits."""

    def with_zeros(trial: Trial, number: float) -> Trial:
        y, positive = trial.y.copy(), np.flatnonzero(trial.y)
        y[positive[Draws(f"zeros/{lab.seed}").permutation(len(positive))[: int(number)]]] = 0
        return trial.but(y=y)

    def miss(dropped: Any, trial: Trial) -> float:
        kept, limit, X = ~dropped(trial), exact(trial), wide(trial.X[trial.y > 0])
        means = np.exp(X @ trial.but(X=trial.X[kept], y=trial.y[kept]).fit("irls-qr").coef)
        return distance(means, np.exp(X[:, limit.basis] @ np.array(limit.inner.coef, dtype=float)).tolist())

    trials = changed(lab.trials("glm-table", (27, 19), zeros="margin")[:5], range(4), with_zeros)
    every = Curve.of(trials, partial(miss, lambda trial: trial.y == 0))
    boundary = Curve.of(trials, partial(miss, lambda trial: trial.fit("irls-limit").boundary))
    curves = {"all zero cells dropped": every, "boundary cells dropped": boundary}
    return Finding(
        {f"largest error of the means, {name}": curve.worst for name, curve in curves.items()},
        [Chart("A table with a zero margin", "further zero cells", "error of the means", curves, log_x=False)],
        [Check("Without all zero cells, the means keep a third of the digits", every.worst < reached(lab))],
        "the cells dropped are those whose fitted means tend to 0",
        [Check("The same without the boundary cells alone", boundary.worst < reached(lab))],
    )


@claim(27, "deviance-jump", "A deviance jump tells pseudo-aliasing from aliasing")
def deviance_jump(lab: Lab) -> Finding:
    """IRLS by the sweep drops a column when its pivot vanishes. It fits Poisson models with a truly aliased column,
    and two of full rank whose zero counts make a column look aliased. In the second of those, another column can
    hold the zero cells down alone."""
    aliased = lab.trials("glm-aliased", (40, 4), model="poisson-log")
    pseudo = {
        "pseudo-aliased": lab.trials("glm-pseudo-aliasing", (3, 2), 1)[0],
        "pseudo-aliased, with a stand-in": made(
            lab, [[1, 1, 0], [1, 1, 2], [1, 0, 1], [1, 0, 1]], [0, 0, 10, 20], "poisson"
        ),
    }

    def jump(trial: Trial) -> float:
        """The largest rise in deviance over a step that dropped a column; NaN if none did."""
        steps = pairwise(trial.fit("irls-sweep-plain").trace)
        rises = [max(b["deviance"] - a["deviance"], 0) for a, b in steps if b["rank"] < trial.X.shape[1]]
        return float(max(rises, default=np.nan))

    rises = {name: jump(trial) for name, trial in pseudo.items()}
    false_alarm = float(np.max([jump(trial) for trial in aliased]))
    no_alarm = Check("No truly aliased fit jumps by 1", false_alarm < JUMP)
    full_rank = all(exact(trial).rank == trial.X.shape[1] for trial in pseudo.values())
    traces = {
        name: each.fit("irls-sweep-plain").trace[:50] for name, each in (pseudo | {"aliased": aliased[0]}).items()
    }
    paths = {name: by_step(step["deviance"] for step in trace) for name, trace in traces.items()}
    dropped = {name: by_step(len(step["coef"]) - step["rank"] for step in trace) for name, trace in traces.items()}
    return Finding(
        {"largest rise in deviance, aliased": false_alarm} | {f"largest rise, {k}": v for k, v in rises.items()},
        [
            Chart("Deviance", "step", "deviance", paths, log_x=False, log_y=False, top=np.inf),
            Chart("Rank", "step", "columns dropped", dropped, log_x=False, log_y=False),
        ],
        [no_alarm, Check("Every pseudo-aliased fit jumps by 1", all(rise > JUMP for rise in rises.values()))],
        "there is a jump; the lack of one proves nothing",
        [no_alarm, Check("Some fit of exactly full rank jumps", full_rank and any(r > JUMP for r in rises.values()))],
    )


@claim(28, "firth-finite", "Firth's estimate is finite under separation")
def firth_finite(lab: Lab) -> Finding:
    """Completely separated 40×3 logistic regressions are fitted by maximum likelihood and by Firth's penalty, whose
    maximum is also proven. The second panel profiles that objective for x = (−20, −5, −2, −1, 1, 2), y = [x > 0]."""
    trials = lab.trials("glm-margin", (40, 3), separation="complete")
    infinite = sum(not exact(trial).exists for trial in trials)
    fits = [trial.fit("irls-firth") for trial in trials]
    finite = sum(bool(fit.converged and np.isfinite(fit.coef).all()) for fit in fits)
    miss = max(trial.error("irls-firth") for trial in trials)
    names = {"irls-plain": "maximum likelihood", "irls-firth": "Firth"}
    paths = {name: by_step(size(s["coef"]) for s in trials[0].fit(solver).trace[:30]) for solver, name in names.items()}

    x = np.array([-20, -5, -2, -1, 1, 2])
    loss = Penalised(Deviance(data_of(made(Lab(), np.column_stack([np.ones(6), x]), x > 0, "binomial").problem)))

    def profile(slope: float) -> float:
        return -float(minimize_scalar(lambda a: loss(a + slope * x).objective, bounds=(-3, 3)).fun) / 2

    curve = Curve.of({slope: [slope] for slope in np.linspace(0, 1.5, 61).tolist()}, profile)
    heights: Array = np.array(curve.values)
    peaks = np.array(list(curve.points))[1:-1][(heights[1:-1] > heights[:-2]) & (heights[1:-1] > heights[2:])]
    return Finding(
        {
            "problems whose maximum-likelihood estimate is proven not to exist": infinite,
            "Firth fits that converged to finite values": finite,
            "largest ‖β‖ among them": max(size(fit.coef) for fit in fits),
            "their largest distance from a proven maximum": miss,
            "local maxima in the example": len(peaks),
            **{f"slope at maximum {at}, to within 0.025": peak for at, peak in enumerate(peaks, 1)},
        },
        [
            Chart("Complete separation", "step", "‖β‖", paths, log_x=False, log_y=False, top=np.inf),
            Chart("Firth's objective", "slope", "penalised log likelihood", {"Firth": curve}, log_x=False, log_y=False),
        ],
        [
            Check("No maximum-likelihood estimate exists", infinite == len(trials)),
            Check("Every Firth fit converges to finite values", finite == len(trials)),
            Check("Each has a third of the digits of a proven maximum", miss < reached(lab)),
        ],
    )
