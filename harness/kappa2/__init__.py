"""How many digits does a least-squares or GLM solver get right, and whose fault is the loss?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kappa2.algorithms.wrappers import centered as centered
    from kappa2.algorithms.wrappers import scaled as scaled
    from kappa2.fit import Fit as Fit
    from kappa2.registry import get_solver as get_solver
    from kappa2.solvers import solver as solver
    from kappa2_problems.errors import InputError as InputError
    from kappa2_problems.families.cases import case_from_id as case_from_id
    from kappa2_problems.reference import reference as reference

# Each name is imported when it is first used, so that `import kappa2` costs nothing.
_HOMES = {
    "Fit": "kappa2.fit",
    "InputError": "kappa2_problems.errors",
    "QR": "kappa2.algorithms.factor",
    "accuracy_tests": "kappa2.gate",
    "asv_benchmarks": "kappa2.history",
    "audit": "kappa2.auditing",
    "check": "kappa2.gate",
    "case_from_id": "kappa2_problems.families.cases",
    "centered": "kappa2.algorithms.wrappers",
    "hunt": "kappa2.hunting",
    "repro": "kappa2.hunting",
    "constrained_reference": "kappa2_problems.reference.constrained",
    "huber_reference": "kappa2_problems.reference.huber",
    "lasso_reference": "kappa2_problems.reference.lasso",
    "pcr_reference": "kappa2_problems.reference.pcr",
    "ridge_reference": "kappa2_problems.reference.ridge",
    "stepwise_reference": "kappa2_problems.reference.stepwise",
    "updating_reference": "kappa2_problems.reference.updating",
    "DowndateError": "kappa2.algorithms.streaming",
    "StreamingQR": "kappa2.algorithms.streaming",
    "get_solver": "kappa2.registry",
    "reference": "kappa2_problems.reference",
    "scaled": "kappa2.algorithms.wrappers",
    "solver": "kappa2.solvers",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("kappa2")
    if name not in _HOMES:
        raise AttributeError(f"module 'kappa2' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
