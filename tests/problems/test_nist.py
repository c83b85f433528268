import json
from fractions import Fraction

import pytest

import kappa2
from helpers import exact, kappa2_command, query, shared
from kappa2.registry import built_in_solvers
from kappa2_problems.readers import read_cases

SAMPLE = """NIST/ITL StRD
Procedure:     Linear Least Squares Regression
Data:          1 Response Variable (y)
               4 Observations
Model:         3 Parameters (B0,B1,B2)

        B0        1.0        0.0
        B1        0.0        0.0
        B2        .1E+02     0.0

Data:       y          x
           1.1        0.1
           1.4        0.2
           1.9        0.3
           3.5        -.5
"""


@pytest.mark.parametrize(
    "text",
    [SAMPLE, "\ufeff" + SAMPLE.replace("\n", "\r\n"), SAMPLE.replace("   ", "\t"), SAMPLE.replace("\n", " \n\n")],
)
def test_a_file_gives_its_decimal_data_however_it_was_saved(tmp_path, text):
    (path := tmp_path / "mine.DAT").write_bytes(text.encode())
    (case,) = read_cases(path)
    problem = case.build()
    assert problem.X[0].tolist() == [1, 0.1, 0.01]  # not 0.1 * 0.1, which rounds twice
    assert problem.certified.X[0].tolist() == [1, Fraction(1, 10), Fraction(1, 100)]
    assert kappa2.reference(problem.certified.X, problem.certified.y).coef == (1, 0, 10)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1.4 ", "NaN ", "line 13 has 'NaN'"),
        ("1.4 ", "1,4 ", "line 13 has '1,4'"),
        ("1.4 ", "", "line 13 has 1 values"),
        ("1.4 ", "1e999 ", "too large"),
        ("           3.5        -.5\n", "", "states 4 observations"),
        ("B1        0.0 ", "B1 ", "expected 3 certified lines"),
        ("Linear", "Nonlinear", "not linear regression"),
        ("Procedure", "Recipe", "not a NIST StRD file"),
    ],
)
def test_a_damaged_file_is_named_with_its_fault(tmp_path, old, new, message):
    (path := tmp_path / "mine.dat").write_text(SAMPLE.replace(old, new))
    with pytest.raises(kappa2.InputError, match=f"mine.dat.*{message}"):
        read_cases(path)


def regression_cases():
    return [case for case in read_cases(shared("data", "nist")) if case.family == "nist"]


def test_the_reference_matches_every_certified_value():
    assert len(regression_cases()) == 11
    for case in regression_cases():
        certified = case.build().certified
        reference = kappa2.reference(certified.X, certified.y)
        for name in ("coef", "se"):
            for value, published in zip(getattr(reference, name), certified.values[name], strict=True):
                assert abs(exact(value) - published) <= abs(published) / 10**14, (case.id, name)


def test_a_run_grades_every_algorithm_and_shows_the_ceiling(tmp_path):
    assert kappa2_command("run", "--problems", shared("data", "nist"), "--out", "out", cwd=tmp_path).returncode == 0
    out = tmp_path / "out"
    counts = dict(
        query(out, "SELECT solver, count(*) FROM records WHERE quantity = 'coef' AND family = 'nist' GROUP BY 1")
    )
    assert all(counts[name] == 11 for name in built_in_solvers())
    ((notes,),) = query(out, "SELECT notes FROM cases WHERE case_id = 'nist/Filip/float64'")
    assert 10**-7.8 < json.loads(notes)["stored_coef_error"] < 10**-7.5
    assert "Ceiling in float64: coefficients | 7.7 |" in (out / "report.md").read_text(encoding="utf-8")
