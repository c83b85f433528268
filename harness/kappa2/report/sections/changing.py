"""Updated, constrained and penalised fits: which methods keep the attainable digits."""

from collections.abc import Iterator

from kappa2.report.blocks import Block, section
from kappa2.report.graded import along, losses, over_updates
from kappa2.store import Run


@section(80, "Updating and selection", in_terminal=True)
def updating(run: Run) -> Iterator[Block]:
    yield from losses(run, ("stream", "window", "deletion", "leave-one-out", "columns", "stepwise"))
    yield from over_updates(run, "stream", "Digits as rows are added. Attainable is a fresh fit of the same rows.")
    yield from over_updates(
        run, "window", "Digits as a window slides. Only a fresh factorisation clears what large rows leave behind."
    )
    yield from along(
        run, "deletion", "log10_leverage", "log₁₀ h / (1 − h)", "Digits after deleting a row of leverage h."
    )
    yield from along(
        run,
        "columns",
        "log10_kappa",
        "log₁₀ κ",
        "Digits after a column of this κ has come and gone.",
    )
    yield from along(run, "stepwise", "log10_kappa", "log₁₀ κ of all columns", "Digits of the selected model.")


@section(82, "Constraints", in_terminal=True)
def constraints(run: Run) -> Iterator[Block]:
    yield from losses(run, ("constrained",))
    yield from along(
        run,
        "constrained",
        "log10_kappa_c",
        "log₁₀ κ(C)",
        "Digits under Cβ = d. A conflict between the constraints and the data makes the multipliers large.",
    )
    yield from along(run, "constrained", "log10_kappa", "log₁₀ κ(X)", "Digits under well-conditioned constraints.")


@section(84, "Penalised and robust fits", in_terminal=True)
def penalised(run: Run) -> Iterator[Block]:
    yield from losses(run, ("ridge", "lasso", "pcr", "huber"))
    yield from along(run, "ridge", "log10_penalty", "log₁₀ λ", "Ridge regression, with ‖X‖ = 1.")
    yield from along(run, "lasso", "log10_penalty", "log₁₀ λ / λmax", "The lasso; from λmax on, it is zero.")
    yield from along(
        run, "pcr", "log10_gap", "−log₁₀ relative gap", "Principal-component regression, as the gap at the cut closes."
    )
    yield from along(run, "pcr", "log10_kappa", "log₁₀ κ of the kept components", "The same with a wide gap.")
    yield from along(
        run, "huber", "log10_outlier", "log₁₀ outlier / noise", "Huber regression, as the outliers move away."
    )
    yield from along(run, "huber", "log10_kappa", "log₁₀ κ", "Huber regression on an ill-conditioned design.")
