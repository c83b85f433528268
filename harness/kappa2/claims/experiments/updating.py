"""Rows that come and go."""

from operator import itemgetter

import numpy as np

from kappa2.algorithms.streaming import DowndateError, StreamingQR
from kappa2.claims.charts import Chart
from kappa2.claims.claim import Check, Finding, claim
from kappa2.claims.curves import Curve
from kappa2.claims.lab import Lab, Trial, distance
from kappa2.metrics import MARGIN
from kappa2_problems.model import Problem

ROWS, COLUMNS = 20_000, 4
STREAMS = 3  # each takes a Givens update for every row
CHECKPOINTS = (20, 60, 200, 600, 2000, 6000, ROWS)


@claim(23, "updating-drift", "Updating a QR factor drifts")
def updating_drift(lab: Lab) -> Finding:
    """Givens rotations add 20,000 rows to R, one at a time. Apart from that, one row of growing leverage h is added
    to a 100×4 problem and deleted again from R alone. Drift is an error beyond 30 times the attainable."""

    def error(stream: StreamingQR, trial: Trial) -> tuple[float, float]:
        """Of the stream's fit to the first rows of the trial, and the error that a fresh QR may make."""
        rows = Trial(Problem(trial.X[: stream.rows], trial.y[: stream.rows]))
        return distance(stream.fit().coef, rows.exact.coef), rows.truth.bound

    added: dict[float, list[tuple[float, float]]] = {rows: [] for rows in CHECKPOINTS}
    for trial in lab.trials("graded", (ROWS, COLUMNS), STREAMS, residual=0.1):
        stream = StreamingQR(COLUMNS, lab.dtype)
        for x, y in zip(trial.X, trial.y, strict=True):
            stream.add_row(x, y)
            if stream.rows in added:
                added[stream.rows].append(error(stream, trial))

    def after_deleting(trial: Trial) -> float:
        stream = StreamingQR(COLUMNS, lab.dtype)
        stream.add_rows(trial.X, trial.y)
        try:
            stream.drop_row(trial.X[-1], trial.y[-1])
        except DowndateError:
            return np.inf
        return error(stream, trial)[0]

    trials = {10**k: lab.trials("deletion", (100, COLUMNS), log10_leverage=k) for k in lab.decades(0, 1)}
    adding, bound = (Curve.of(added, itemgetter(at)) for at in (0, 1))
    deleting = Curve.of(trials, after_deleting)
    fresh = Curve.of(trials, lambda trial: Trial(Problem(trial.X[:-1], trial.y[:-1])).truth.bound)
    by_deleting = Check("Deleting a dominant row drifts", deleting.within(high=0.01 / lab.u).times(fresh, 0) > MARGIN)
    return Finding(
        {
            f"error after {ROWS:,} additions": adding.last,
            "slope against the number of rows": adding.slope(),
            "slope of the error after a deletion against h / (1 − h)": deleting.within(10, 0.01 / lab.u).slope(),
            "largest error after a deletion that was not refused": max(filter(np.isfinite, deleting.values)),
        },
        [
            Chart("Adding rows", "rows", "error of β", {"Givens updates": adding}, {"attainable": bound}),
            Chart("Deleting a row", "h / (1 − h)", "error of β", {"downdate of R": deleting}, {"attainable": fresh}),
        ],
        [Check("Adding rows drifts", adding.times(bound, 0) > MARGIN), by_deleting],
        "a dominant row is deleted from R alone",
        [by_deleting],
    )
