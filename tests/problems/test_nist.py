import json
from fractions import Fraction

import mpmath
import numpy as np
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


ANOVA = """Procedure:      Analysis of Variance
Data:           1 Factor
                2 Treatments
                4 Observations
Between Group  1 3.6E+01 3.6E+01 7.2E+00
Within Group   2 1.0E+01 5.0E+00
                   Certified R-Squared 7.82608695652174E-01
Data:  Group   Response
           2         6
           1         1
           1         3
           2         10
"""


def test_an_analysis_of_variance_becomes_a_regression_on_indicators(tmp_path):
    (path := tmp_path / "groups.dat").write_text(ANOVA)
    problem = read_cases(path)[0].build()
    assert problem.X.tolist() == [[1, 1], [1, 0], [1, 0], [1, 1]]
    assert {name: float(value) for name, (value,) in problem.certified.values.items()} == pytest.approx(
        {"ssr": 36, "rss": 10, "f": 7.2, "r2": 36 / 46}
    )
    path.write_text(ANOVA.replace("2         10", "3         10"))
    with pytest.raises(kappa2.InputError, match="states 2 treatments, but the data has 3"):
        read_cases(path)


def test_the_reference_matches_every_certified_value():
    cases = read_cases(shared("data", "nist"))
    assert len(cases) == 15
    for case in cases:
        certified = case.build().certified
        reference = kappa2.reference(certified.X, certified.y)
        assert certified.values.keys() >= {"sigma", "r2", "ssr", "rss"}
        assert "f" in certified.values or reference.f == mpmath.inf
        for name, values in certified.values.items():
            for value, published in zip(np.atleast_1d(getattr(reference, name)), values, strict=True):
                assert abs(exact(value) - published) <= abs(published) / 10**14, (case.id, name)


def test_a_run_grades_every_algorithm_and_shows_the_ceiling(tmp_path):
    assert kappa2_command("run", "--problems", shared("data", "nist"), "--out", "out", cwd=tmp_path).returncode == 0
    out = tmp_path / "out"
    counts = dict(
        query(out, "SELECT solver, count(*) FROM records WHERE quantity = 'coef' AND family = 'nist' GROUP BY 1")
    )
    assert all(counts[name] == 15 for name in built_in_solvers())
    ((notes,),) = query(out, "SELECT notes FROM cases WHERE case_id = 'nist/Filip/float64'")
    assert 10**-7.8 < json.loads(notes)["stored_coef_error"] < 10**-7.5
    ((notes,),) = query(out, "SELECT notes FROM cases WHERE case_id = 'nist/SmLs07/float64'")
    assert 10**-4.5 < json.loads(notes)["stored_f_error"] < 10**-4.2
    assert "Ceiling in float64: coefficients | 7.7 |" in (out / "report.md").read_text(encoding="utf-8")
