"""How many digits does a least-squares or GLM solver get right, and whose fault is the loss?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kappa2.algorithms.factor import QR as QR
    from kappa2.algorithms.streaming import DowndateError as DowndateError
    from kappa2.algorithms.streaming import StreamingQR as StreamingQR
    from kappa2.algorithms.wrappers import centered as centered
    from kappa2.algorithms.wrappers import scaled as scaled
    from kappa2.auditing import audit as audit
    from kappa2.fit import Fit as Fit
    from kappa2.gate import accuracy_tests as accuracy_tests
    from kappa2.gate import check as check
    from kappa2.history import asv_benchmarks as asv_benchmarks
    from kappa2.hunting import hunt as hunt
    from kappa2.hunting import repro as repro
    from kappa2.registry import get_solver as get_solver
    from kappa2.solvers import solver as solver
    from kappa2_problems.errors import InputError as InputError
    from kappa2_problems.families.cases import case_from_id as case_from_id
    from kappa2_problems.reference import reference as reference
    from kappa2_problems.reference.constrained import constrained_reference as constrained_reference
    from kappa2_problems.reference.huber import huber_reference as huber_reference
    from kappa2_problems.reference.lasso import lasso_reference as lasso_reference
    from kappa2_problems.reference.pcr import pcr_reference as pcr_reference
    from kappa2_problems.reference.ridge import ridge_reference as ridge_reference
    from kappa2_problems.reference.stepwise import stepwise_reference as stepwise_reference
    from kappa2_problems.reference.updating import updating_reference as updating_reference

# Each name is imported when it is first used, so that `import kappa2` costs nothing.
_HOMES = {
    "DowndateError": "kappa2.algorithms.streaming",
    "Fit": "kappa2.fit",
    "InputError": "kappa2_problems.errors",
    "QR": "kappa2.algorithms.factor",
    "StreamingQR": "kappa2.algorithms.streaming",
    "accuracy_tests": "kappa2.gate",
    "asv_benchmarks": "kappa2.history",
    "audit": "kappa2.auditing",
    "case_from_id": "kappa2_problems.families.cases",
    "centered": "kappa2.algorithms.wrappers",
    "check": "kappa2.gate",
    "constrained_reference": "kappa2_problems.reference.constrained",
    "get_solver": "kappa2.registry",
    "huber_reference": "kappa2_problems.reference.huber",
    "hunt": "kappa2.hunting",
    "lasso_reference": "kappa2_problems.reference.lasso",
    "pcr_reference": "kappa2_problems.reference.pcr",
    "reference": "kappa2_problems.reference",
    "repro": "kappa2.hunting",
    "ridge_reference": "kappa2_problems.reference.ridge",
    "scaled": "kappa2.algorithms.wrappers",
    "solver": "kappa2.solvers",
    "stepwise_reference": "kappa2_problems.reference.stepwise",
    "updating_reference": "kappa2_problems.reference.updating",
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
