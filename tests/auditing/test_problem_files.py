import numpy as np
import pytest

from helpers import shared
from kappa2_problems.errors import InputError
from kappa2_problems.readers import read_cases

MATRIX = "%%MatrixMarket matrix coordinate real general\n% a comment\n3 2 3\n1 1 0.1\n2 2 -2e3\n3 1 4\n"
SIDE = "%%MatrixMarket matrix array real general\n3 1\n1\n2\n0.3\n"
X, Y = [[0.1, 0], [0, -2000], [4, 0]], [1, 2, 0.3]


def test_a_folder_of_both_kinds(tmp_path):
    np.savez(tmp_path / "a.npz", X=X, y=Y, weights=[1, 0, 2])
    np.savez_compressed(tmp_path / "b.npz", A=np.asfortranarray(X), b=np.array(Y)[:, None], note="ignored")
    np.savez(tmp_path / "other.npz", image=[1])
    for name, text in {"c": MATRIX, "c_rhs1": SIDE, "d": MATRIX, "d_b": SIDE, "alone": MATRIX}.items():
        (tmp_path / f"{name}.mtx").write_text(text, newline="\r\n" if name == "d" else "\n")
    notices = []
    cases = read_cases(tmp_path, notice=notices.append)
    assert [case.id.split("/")[1] for case in cases] == list("abcd")
    assert all((case.build().X.tolist(), case.build().y.tolist()) == (X, Y) for case in cases)
    assert cases[0].build().weights.tolist() == [1, 0, 2]
    assert ["no right-hand side" in notices[0], "arrays called X and y" in notices[1]] == [True] * len(notices)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": X, "y": [1, 2]}, "one value for each of the 3 rows"),
        ({"X": X, "y": [1, np.nan, 2]}, "NaN at row 1"),
        ({"X": np.array(X, dtype=object), "y": Y}, "real numbers, not object"),
        ({"X": X, "A": X, "y": Y}, "two of its arrays could be X"),
        ({"X": X, "y": Y, "family": "poisson"}, "only least-squares"),
    ],
)
def test_a_bad_archive(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_cases(tmp_path / "a.npz")


def test_an_archive_cut_short(tmp_path):
    np.savez(path := tmp_path / "a.npz", X=X, y=Y)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="not a sound"):
        read_cases(path)


@pytest.mark.parametrize(
    ("matrix", "side", "message"),
    [
        (MATRIX.replace("0.1", "0,1"), SIDE, "line 4 of a.mtx"),
        (MATRIX.replace("2e3", "2D3"), SIDE, "line 5 of a.mtx"),
        (MATRIX.replace("real", "integer"), SIDE, "line 4 of a.mtx"),
        (MATRIX, SIDE.replace("0.3", "0.3 7"), "line 5 of a_b.mtx"),
        (MATRIX.replace("3 2 3", "3 2 4"), SIDE, "not a sound"),
        (MATRIX.replace("3 2 3", "3000000 2000000 3"), SIDE, "the limit is"),
        (MATRIX.replace("real", "complex"), SIDE, "no real matrix"),
        (MATRIX, MATRIX, "one column of 3 rows"),
        ("", SIDE, "not a sound"),
    ],
)
def test_a_bad_pair(tmp_path, matrix, side, message):
    (tmp_path / "a.mtx").write_text(matrix)
    (tmp_path / "a_b.mtx").write_text(side)
    with pytest.raises(InputError, match=message):
        read_cases(tmp_path / "a.mtx")


def test_the_harwell_boeing_problems_have_their_known_residual():
    for case in read_cases(shared("data", "matrix-market")):
        problem = case.build()
        assert problem.X.shape == (1033, 320)
        assert np.sqrt(np.linalg.lstsq(problem.X, problem.y, rcond=None)[1][0]) == pytest.approx(0.752158, abs=1e-6)
