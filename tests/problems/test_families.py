import json
import os
import platform
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
from scipy import linalg

import kappa2
from kappa2_problems.families.cases import families, make_case

# A case id means the same bytes for ever. Files here only gain lines: `python test_families.py ID...` prints them.
PINNED = {
    case_id: digest
    for path in sorted(Path(__file__).with_name("digests").glob("*.json"))
    for case_id, digest in json.loads(path.read_text()).items()
}


def digest(case_id):
    problem = kappa2.case_from_id(case_id).build()
    extras = [value for _, value in sorted(problem.needs.items()) if isinstance(value, np.ndarray)]
    return sha256(b"".join(array.tobytes() for array in [problem.X, problem.y, *extras])).hexdigest()[:24]


def build(family, shape, **parameters):
    problem = make_case(family, shape, **parameters).build()
    return problem.X, problem.y


def test_every_family_keeps_its_bytes():
    assert {case_id: digest(case_id) for case_id in PINNED} == PINNED
    assert {case_id.partition("/")[0] for case_id in PINNED} == set(families())


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 kernels")
def test_the_bytes_do_not_depend_on_the_cpu():
    features = " ".join(f for f in np._core._multiarray_umath.__cpu_dispatch__ if not f.startswith("SS"))
    older = os.environ | {"OPENBLAS_CORETYPE": "Nehalem", "NPY_DISABLE_CPU_FEATURES": features}
    printed = subprocess.run([sys.executable, __file__, *PINNED], env=older, capture_output=True, check=True)
    assert json.loads(printed.stdout) == PINNED


def test_an_id_rebuilds_its_case_and_has_one_spelling():
    case = make_case("graded", (9, 3), "float32", seed=4, draw=2, residual=1e-6, log10_kappa=3.0, solution="mixed")
    assert case.id == "graded/9x3/float32/log10_kappa:3/residual:1e-06/seed:4/draw:2"
    assert np.array_equal(kappa2.case_from_id(case.id).build().X, case.build().X)
    assert case.build().X.dtype == case.build().y.dtype == np.float32


@pytest.mark.parametrize("name", families())
@pytest.mark.parametrize("shape", [(1, 1), (2, 7), (7, 2), (30, 11)])
def test_every_family_takes_any_shape_or_one_near_it(name, shape):
    case = make_case(name, shape)
    problem = case.build()
    assert problem.X.shape == case.shape
    assert np.isfinite(problem.X).all()
    assert np.isfinite(problem.y).all()
    assert kappa2.case_from_id(case.id).id == case.id


@pytest.mark.parametrize(
    ("spectrum", "expected"),
    [
        ("geometric", [1, 1e-2, 1e-4, 1e-6]),
        ("arithmetic", np.linspace(1, 1e-6, 4)),
        ("one-small", [1, 1, 1, 1e-6]),
        ("one-large", [1, 1e-6, 1e-6, 1e-6]),
    ],
)
@pytest.mark.parametrize("residual", [0, 1e-5, 10])
def test_graded_sets_spectrum_and_residual_independently(spectrum, expected, residual):
    X, y = build("graded", (50, 4), log10_kappa=6, spectrum=spectrum, residual=residual)
    assert linalg.svdvals(X) == pytest.approx(expected, rel=1e-8)
    rss = float(kappa2.reference(X, y).rss)
    assert np.sqrt(rss / (y @ y - rss)) == pytest.approx(residual, rel=1e-6, abs=1e-14)


@pytest.mark.parametrize(("solution", "index"), [("large", 0), ("small", -1)])
def test_graded_puts_the_solution_along_a_singular_vector(solution, index):
    X, y = build("graded", (50, 4), log10_kappa=4, solution=solution)
    coef = linalg.lstsq(X, y)[0]
    assert abs(linalg.svd(X)[2][index] @ coef) == pytest.approx(linalg.norm(coef))


def test_graded_has_no_dominant_rows():
    X, _ = build("graded", (400, 4))
    assert (X**2).sum(axis=1).max() < 0.05


def test_the_classic_matrices_are_what_they_say():
    assert np.array_equal(build("hilbert", (5, 5))[0], linalg.hilbert(5))
    assert build("vandermonde", (9, 4))[0] == pytest.approx(np.vander(np.linspace(0, 1, 9), 4, increasing=True))
    assert 1e7 < np.linalg.cond(build("collinear", (50, 4), log10_kappa=7)[0]) < 4e7
    assert linalg.svdvals(build("gap", (20, 4), log10_gap=9)[0])[-2:] == pytest.approx([0.75, 1e-9], rel=1e-5)
    X, y = build("lauchli", (4, 3), log10_kappa=9)
    assert (X.T @ X == 1).all()
    assert kappa2.reference(X, y).rank == 3
    X, _ = build("kahan", (30, 30), cosine=0.5)
    R, order = linalg.qr(X, mode="r", pivoting=True)
    assert list(order) == list(range(30))
    assert abs(R[-1, -1]) > 1e4 * linalg.svdvals(X)[-1]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    ("family", "parameters", "rank"),
    [
        *(("redundant", {"column": column, "count": 2}, 7) for column in ("duplicate", "zero", "constant")),
        ("combination", {"count": 3}, 6),
        ("dummy-trap", {"factors": 1}, 8),
        ("dummy-trap", {"factors": 2}, 7),
        ("empty-cells", {"count": 2}, 7),
        ("paired", {"leagues": 1}, 8),
        ("paired", {"leagues": 4}, 5),
        ("wide", {"log10_kappa": 3}, 4),
    ],
)
def test_deficient_families_have_their_exact_rank(family, parameters, rank, dtype):
    for draw in range(8):
        assert kappa2.reference(*build(family, (18, 9), dtype=dtype, draw=draw, **parameters)).rank == rank


if __name__ == "__main__":
    print(json.dumps({case_id: digest(case_id) for case_id in sys.argv[1:]}, indent=1))
