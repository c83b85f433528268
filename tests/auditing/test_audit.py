import json
import os
import re
import subprocess
import sys
import time
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from mpmath import mp

pytest.importorskip("formulaic")
pytest.importorskip("python_calamine")

import kappa2
from helpers import fraction_fit, kappa2_command, shared
from kappa2.report.blocks import digits

CASES = Path(__file__).with_name("cases")


def exactly(data, formula, **options):
    return kappa2.audit(data, formula, solvers="none", **options)


def same(found, expected):
    if expected in ("inf", "-inf", "nan"):
        return found == expected
    with mp.workdps(40):
        return abs(mp.mpf(found) - mp.mpf(expected)) <= abs(mp.mpf(expected)) * 1e-24


@pytest.mark.parametrize("path", sorted(CASES.glob("*.json")), ids=lambda path: path.stem)
def test_each_case_gives_its_answer(path):
    case = json.loads(path.read_text())
    audit = exactly(path.with_suffix(".csv"), case["formula"], family=case["family"], weights=case.get("weights"))
    found = json.loads(json.dumps(audit.to_dict(), allow_nan=False))
    assert found["terms"] == ["Intercept", *case["formula"].removeprefix("y ~ ").split(" + ")]
    for key in case.keys() & {"rank", "df_resid", "boundary_rows"}:
        assert found[key] == case[key]
    for key in case.keys() & {"coef", "se", "p"}:
        assert all(same(*pair) for pair in zip(found[key], case[key], strict=True)), key
    assert "rss" not in case or same(found["rss"], case["rss"])
    assert ("κ is above 1e6" in str(audit)) == (audit.kappa > 1e6 or audit.kappa_scaled > 1e6)


def test_the_tables_agree_with_statsmodels():
    smf, sm = pytest.importorskip("statsmodels.formula.api"), pytest.importorskip("statsmodels.api")
    from statsmodels.stats.outliers_influence import variance_inflation_factor

    random = np.random.default_rng(0)
    data = {"g": np.arange(40) % 3, "x": random.normal(size=40), "y": random.gamma(3, size=40), "o": random.random(40)}
    data, formula = pytest.importorskip("pandas").DataFrame(data), "y ~ C(g) + x + C(g):x"
    audit, fit = exactly(data, formula), smf.ols(formula, data).fit()
    table = sm.stats.anova_lm(fit)
    assert [row.name for row in audit.anova] == list(table.index)
    assert np.array([row[1:] for row in audit.anova[:-1]], float) == pytest.approx(table.drop(columns="mean_sq")[:-1])
    vif = [variance_inflation_factor(fit.model.exog, j) for j in range(1, 6)]
    assert [float(row.vif) for row in audit.coefficients[1:]] == pytest.approx(vif)
    assert audit.kappa == pytest.approx(np.linalg.cond(fit.model.exog))

    for name, family in {"poisson": sm.families.Poisson(), "gamma": sm.families.Gamma(sm.families.links.Log())}.items():
        audit = exactly(data, "y ~ C(g) + x", family=name, link="log", offset="o")
        models = [smf.glm(f"y ~ {rhs}", data, family=family, offset=data["o"]) for rhs in ("1", "C(g)", "C(g) + x")]
        fits = [model.fit(tol=1e-13, use_t=name == "gamma") for model in models]
        assert [float(row.p) for row in audit.coefficients] == pytest.approx(list(fits[-1].pvalues), rel=1e-5)
        falls = -np.diff([*(each.deviance for each in fits), 0])
        assert [float(row.squares) for row in audit.anova] == pytest.approx(falls)
        # With one degree of freedom, the χ² tail is that of a normal deviate.
        assert name == "gamma" or float(audit.anova[1].p) == pytest.approx(float(mp.erfc(mp.sqrt(falls[1] / 2))))


def test_aliased_columns_are_named_with_their_relation():
    audit = exactly(CASES / "dummy-trap.csv", "y ~ .")
    assert audit.aliased == ["d2", "d4"]
    assert "d2 = Intercept - d0 - d1, d4 = Intercept - d3" in str(audit)
    assert [row.df for row in audit.anova] == [1, 1, 0, 1, 0, 596]


def test_the_loss_in_rounding_is_that_between_two_fits_in_fractions(tmp_path):
    x, y = [f"100.{k * k % 97:02}" for k in range(12)], [f"{k * 7 % 11}.3" for k in range(12)]
    (path := tmp_path / "data.csv").write_text("x,y\n" + "".join(map("{},{}\n".format, x, y)))
    true = fraction_fit([[1, Fraction(v), Fraction(v) ** 2] for v in x], [Fraction(v) for v in y])[0]
    stored = fraction_fit([[1, float(v), float(v) * float(v)] for v in x], [float(v) for v in y])[0]
    worst = exactly(path, "y ~ x + I(x**2)").rounding.worst_error
    assert worst == pytest.approx(float(max(abs(stored / true - 1))), rel=1e-9, abs=0)


def test_filip_keeps_what_nist_certifies_to_seven_digits_or_so(tmp_path):
    lines = shared("data", "nist", "Filip.dat").read_text().strip().splitlines()
    (path := tmp_path / "filip.csv").write_text("y,x\n" + "\n".join(",".join(line.split()) for line in lines[-82:]))
    audit = exactly(path, "y ~ x + " + " + ".join(f"I(x**{k})" for k in range(2, 11)))
    certified = [float(line.split()[1]) for line in lines if re.match(r"\s*B\d+\s", line)]
    worst = max(abs(float(found) / value - 1) for found, value in zip(audit.coef, certified, strict=True))
    assert audit.rounding.worst_error == pytest.approx(worst, rel=1e-3, abs=0)


def test_a_dependence_that_rounding_hides_is_reported(tmp_path):
    (path := tmp_path / "data.csv").write_text("a,b,c,y\n.1,.2,.3,1\n.7,.1,.8,2\n.3,.6,.9,5\n.2,.2,.4,3\n.4,.7,1.1,1\n")
    audit = exactly(path, "y ~ a + b + c")
    assert (audit.rank, audit.rounding.rank) == (4, 3)
    assert "decimals have rank 3" in str(audit)


def test_boundary_rows_count_the_rows_that_were_dropped(tmp_path):
    (path := tmp_path / "data.csv").write_text("d,y\n,no\n0,no\n\n0,yes\n1,yes\n1,yes\n")
    audit = exactly(path, "y ~ d", family="binomial")
    assert (audit.boundary_rows, audit.dropped_rows, audit.coef) == ([3, 4], 1, (0, mp.inf))
    assert "lines 6, 7" in str(audit)
    with pytest.raises(kappa2.InputError, match=r"I\(2 \* d\) has 2.0 on line 6"):
        exactly(path, "I(2 * d) ~ 1", family="binomial")


def test_endometrial_has_its_published_fit():
    audit = exactly(shared("data", "glm", "endometrial.csv"), "HG ~ NV + PI + EH", family="binomial")
    assert list(map(float, audit.coef)) == pytest.approx([4.3045178, np.inf, -0.0421834, -2.9026056], abs=1e-7)
    assert float(audit.anova[-1].squares) == pytest.approx(55.393, abs=1e-3)


def test_the_advice_under_separation_has_the_published_firth_estimate():
    advice = exactly(shared("data", "glm", "sex2.csv"), "case ~ .", family="binomial").advice[0]
    assert float(re.search(r"dia = (\d\.\d+)", advice)[1]) == pytest.approx(3.0959, abs=2e-4)


def test_grouped_counts_fit_as_their_rows_would():
    grouped = exactly({"x": [0, 1, 2], "s": [1, 1, 3], "f": [3, 1, 1]}, "s + f ~ x", family="binomial")
    rows = exactly({"x": [0] * 4 + [1] * 2 + [2] * 4, "y": [1, 0, 0, 0, 1, 0, 1, 1, 1, 0]}, "y ~ x", family="binomial")
    assert all(map(same, grouped.to_dict()["se"], rows.to_dict()["se"]))


def test_advice_is_given_only_where_it_worked():
    def cut(X, y):
        return np.linalg.lstsq(X, y, rcond=1e-6)[0]

    audit = kappa2.audit(CASES / "year-cubic.csv", "y ~ t + I(t**2) + I(t**3)", solvers=[cut, "householder"])
    assert [each.verdict for each in audit.solvers] == ["silent", "pass"]
    assert audit.advice[0].startswith("Do not rely on cut")
    assert audit.advice[1].startswith("Use householder")
    assert re.match(r"Centre: use t - 2010 for t\..*cut 0\.0 → 1\d", audit.advice[2])
    # Without the square, centring would fit another model.
    assert not any("Centre" in text for text in exactly(CASES / "year-cubic.csv", "y ~ t + I(t**3)").advice)
    rescaled = kappa2.audit(CASES / "mixed-units.csv", "y ~ .", solvers=cut).advice[-1]
    assert re.match(r"Rescale: use revenue / 1e\+06 for revenue\..*cut 0\.\d → 1\d", rescaled)
    assert kappa2.audit(CASES / "pvalue-tail.csv", "y ~ x", solvers=cut).advice == []


def test_a_solver_that_crashes_or_hangs_costs_one_row():
    def crash(X, y):
        os._exit(3)

    def hang(X, y):
        time.sleep(60)

    X, y = [[1, 0], [1, 1], [1, 2], [1, np.nan]], [1, 3, 4, 0]
    audit = kappa2.audit(X, y, solvers=[crash, hang, "householder"], timeout=1)
    assert [each.verdict for each in audit.solvers] == ["crashed", "timeout", "pass"]
    assert (audit.terms, audit.dropped_rows, audit.coef[1]) == (["Intercept", "x1"], 1, 1.5)
    assert digits(audit.solvers[2].error) > 14


def test_large_data_gets_fewer_solvers_unless_all_are_asked_for():
    X = np.random.default_rng(0).normal(size=(110_000, 2))
    few, every = (kappa2.audit(X, X[:, 0], solvers=wanted).chosen for wanted in (None, "all"))
    assert {"householder", "numpy"} <= set(few.specs) < set(every.specs)
    assert few.left_out == len(every.specs) - len(few.specs)


def test_names_and_cells_stay_text():
    name, level = "<b>[bold]x[/]</b>", "\x1b[2J<script>"
    audit = exactly({name: [1, 2, 4, 3], "g": ["\x01", level] * 2, "y": [1, 3, 2, 7]}, "y ~ .")
    assert name in str(audit)
    assert "\x1b" not in str(audit)
    assert "&lt;script&gt;" in audit._repr_html_()
    assert not re.search("<b>|<script>", audit._repr_html_())


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1]], [2]),
        ([[0], [0]], [1, 2]),
        ([[1, 2, 3]], [1]),
        ([[1, 0], [1, 1], [1, 2]], [0, 0, 0]),
        ([[1], [1]], [1, 1]),
    ],
)
def test_degenerate_data_is_reported(X, y, family):
    audit = exactly(X, y, family=family)
    assert f"Rank {np.linalg.matrix_rank(X)} of {len(X[0])}" in str(audit)
    assert json.dumps(audit.to_dict(), allow_nan=False)


def test_arrays_need_no_table_library():
    program = (
        "import sys, kappa2; str(kappa2.audit([[1], [2]], [1, 3], solvers='none')); print('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "False\n"


def test_the_command(tmp_path):
    arguments = "audit", CASES / "logit-zero-cell.csv", "--formula", "y ~ x + d", "--family", "binomial"
    found = json.loads(kappa2_command(*arguments, "--solver", "irls-limit", "--json", cwd=tmp_path).stdout)
    assert (found["coef"][2], found["boundary_rows"]) == ("-inf", [0, 1, 2, 3, 4, 5])
    assert [(each["name"], each["verdict"]) for each in found["solvers"]] == [("irls-limit", "pass")]
    refused = kappa2_command(*arguments, "--link", "logti", cwd=tmp_path)
    assert (refused.returncode, refused.stdout, "Did you mean 'logit'?" in refused.stderr) == (2, "", True)
    assert not list(tmp_path.iterdir())


def test_a_term_that_explains_nothing_has_a_p_value_of_one():
    data = {"x": [-1.0, 1, -1, 1], "y": [1.0, 1, 4, 4]}
    (row,) = (row for row in kappa2.audit(data, "y ~ x", solvers=[]).to_dict()["anova"] if "x" in row.values())
    assert float(row["p"]) == 1
