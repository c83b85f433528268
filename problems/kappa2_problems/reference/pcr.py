"""Principal-component regression, with a certified gap at the cut.

The eigenvalues of the exact XᵀX are the roots of an integer polynomial. flint encloses them in
disjoint balls and gives their exact multiplicities, so a tie is decided without a tolerance.
"""

from dataclasses import dataclass
from typing import Any

from flint import arb, arb_mat

from kappa2_problems.errors import InputError
from kappa2_problems.exact.integers import to_flint
from kappa2_problems.exact.proof import FIRST_PRECISION, PROVEN_BITS, Ball, Mpf, precision, to_mpf
from kappa2_problems.exact.settings import count, within_limit
from kappa2_problems.reference.linear import LinearReference

ZERO_BITS = 400  # no ball proves a zero: what is proven this far below its natural size is returned as 0


@dataclass(frozen=True, eq=False)
class PCRReference:
    coef: tuple[Mpf, ...]
    rss: Mpf
    singular_values: tuple[Mpf, ...]  # one for each column, the largest first
    gap: Mpf  # between the last one kept and the next; the next is 0 if all are kept


def pcr_reference(X: Any, y: Any, components: Any) -> PCRReference:
    """The fit of y on the leading principal components of X, which is neither centred nor scaled."""
    free = LinearReference.of(X, y)
    p = within_limit("pcr", free.columns)
    k = count("components", components, 1, p)
    if k > free.rank:
        raise InputError(f"X has rank {free.rank}, so it has no {k} components.")
    ints = free.gram.ints
    G, b = to_flint(ints[:p, :p]), to_flint(ints[:p, p:])
    polynomial, bits = G.charpoly(), 2 * FIRST_PRECISION
    while True:
        with precision(bits):
            roots = sorted(((z.real, m) for z, m in polynomial.complex_roots()), key=lambda root: -root[0].mid())
            owners = [at for at, (_, multiplicity) in enumerate(roots) for _ in range(multiplicity)]
            unit = arb(free.gram.flint_unit)
            sigma = [(roots[at][0] * unit).sqrt() for at in owners]
            if k < p and owners[k - 1] == owners[k]:
                raise InputError(
                    f"Singular values {k} and {k + 1} of X are tied at {float(sigma[k]):.6g}, so its first {k} "
                    "components are not defined. Keep all the tied components, or none of them."
                )
            coef = _projected(arb_mat(G), arb_mat(b), [root for root, _ in roots], owners[k - 1] + 1)
            total = arb(ints[p, p]) * unit
            rss = _settled(total - (arb_mat(b).transpose() * coef)[0, 0] * unit, total)
            values = [_settled(value, total.sqrt() / sigma[0]) for value in coef.entries()]
            gap = sigma[k - 1] - (sigma[k] if k < p else 0)
            if all(ball.rel_accuracy_bits() >= PROVEN_BITS for ball in (*values, rss, *sigma, gap)):
                return PCRReference(tuple(map(to_mpf, values)), to_mpf(rss), tuple(map(to_mpf, sigma)), to_mpf(gap))
        bits *= 2


def _projected(G: Any, b: Any, eigenvalues: list[Ball], kept: int) -> Any:
    """Σ Pb / λ over the first distinct eigenvalues, where P = Π (G − μ) / (λ − μ) over all the others."""
    total = b * 0
    for at, value in enumerate(eigenvalues[:kept]):
        part = b / value
        for other in eigenvalues[:at] + eigenvalues[at + 1 :]:
            part = (G * part - part * other) / (value - other)
        total += part
    return total


def _settled(ball: Ball, natural: Ball) -> Ball:
    return arb(0) if ball.contains(0) and abs(ball) * 2**ZERO_BITS < natural else ball
