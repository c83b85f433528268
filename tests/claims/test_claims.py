import json
import shlex
from math import inf, isfinite

import numpy as np
import pytest
from scipy.stats import linregress, t

from helpers import kappa2_command
from kappa2.claims import lab as bench
from kappa2.claims.claim import Check, Finding, claims, slope_is
from kappa2.claims.curves import Curve, Slope
from kappa2.claims.lab import Lab
from kappa2.claims.results import run_claims, write_results
from kappa2.registry import get_solver
from kappa2_problems.errors import InputError

# What rounding-error analysis and the theory of GLMs say. The other claims hold only under a condition.
HOLD = {"methods-agree", "kappa-squared", "gram-schmidt-orthogonality", "estimable-contrasts"}
HOLD |= {"step-halving", "firth-finite"}
FALSE = {"normal-meaningless", "rss-by-subtraction", "pivoted-minimum-norm", "gram-pseudo-inverse", "inverting-r"}
LABS = {dtype: Lab(dtype, replicates=5) for dtype in ("float64", "float32")}


def finding(name, dtype="float64"):
    return run_claims([claims()[name]], LABS[dtype])[0].finding


def test_the_claims_are_numbered_without_a_gap():
    assert [claim.order for claim in claims().values()] == list(range(1, 29))


@pytest.mark.parametrize("dtype", LABS)
@pytest.mark.parametrize("name", claims())
def test_verdict_numbers_and_figure(name, dtype, tmp_path):
    write_results(run_claims([claims()[name]], LABS[dtype]), tmp_path)
    (entry,) = json.loads((tmp_path / "claims.json").read_text(encoding="utf-8"))
    expected = "holds" if name in HOLD else "false" if name in FALSE else "holds only if"
    if (name, dtype) == ("normal-meaningless", "float32"):  # κ²u is 6e4 there, and 1e-4 in float64
        expected = "holds"
    assert (entry["name"], entry["verdict"]) == (name, expected)
    assert entry["measured"]
    for slope in (value for value in entry["measured"].values() if isinstance(value, dict)):
        assert slope["low"] <= slope["slope"] <= slope["high"]
    page = (tmp_path / "claims.html").read_text(encoding="utf-8")
    assert "<figure" in page
    assert entry["command"] in page


@pytest.mark.parametrize(
    ("name", "swapped", "verdict"),
    [
        ("methods-agree", {"givens": lambda X, y: np.linalg.lstsq(X, y, rcond=0.5)[0]}, "false"),
        ("kappa-squared", {"normal": "householder"}, "false"),
        ("qr-escapes", {"householder": "cholesky"}, "false"),
        ("mgs-stable", {"mgs-qty": "mgs"}, "holds"),
        ("pivoted-minimum-norm", {"pivoted": "svd"}, "holds"),
        ("gram-pseudo-inverse", {"normal-pinv": "svd"}, "holds"),
        ("column-scaling", {"pivoted": "scaled-pivoted"}, "false"),
        ("centering", {"one-pass-centering": "centered-cholesky"}, "holds"),
        ("stiff-weights", {"householder-sorted": "householder"}, "false"),
        ("irls-from-zero", {"irls-zero": "irls-qr"}, "holds"),
        ("step-halving", {"irls-qr": "irls-plain"}, "false"),
        ("firth-finite", {"irls-firth": "irls-plain"}, "false"),
    ],
)
def test_a_verdict_follows_the_measurement(name, swapped, verdict, monkeypatch):
    monkeypatch.setattr(bench, "get_solver", lambda spec: get_solver(swapped.get(spec, spec)))
    assert finding(name).verdict == verdict


def test_numbers_that_are_known_from_elsewhere():
    # Dropping x from y = (0, 10, 20) gives the first row a mean of 15, which adds 2 × 15 to the deviance.
    assert finding("deviance-jump").measured["largest rise, pseudo-aliased"] == pytest.approx(30, rel=1e-4)
    assert finding("one-minus-cdf").measured["true p-value at t = 12"] == pytest.approx(2 * t.sf(12, 100), 1e-12, 0)


def test_a_slope_and_its_interval_are_those_of_a_regression():
    x, noise = np.repeat([1.0, 2, 3, 4], 5), np.random.default_rng(0).normal(size=20)
    logs = 2 * x + noise
    curve = Curve({10**k: [*10 ** logs[x == k], 0, inf] for k in (1.0, 2, 3, 4)})
    line, reach = linregress(x, logs), 2.100922  # Student's 97.5% point on 18 degrees of freedom
    assert curve.slope() == pytest.approx([line.slope + k * reach * line.stderr for k in (0, -1, 1)], rel=1e-6)
    assert not isfinite(curve.within(high=100).slope().slope)


def test_growth_leaves_out_the_flat_start_and_the_saturation():
    curve = Curve({10.0**k: [min(max(10.0 ** (2 * k - 20), 1e-16), 1)] * 2 for k in range(16)})
    assert curve.growth().slope == pytest.approx(2)


def test_a_wide_or_missing_interval_proves_nothing():
    slopes = [Slope(1, 0.9, 1.1), Slope(1, 0.4, 1.6), Slope(np.nan, np.nan, np.nan)]
    assert [slope_is(1, "", slope).passed for slope in slopes] == [True, False, False]


def test_a_condition_counts_only_when_its_own_tests_pass():
    yes, no = Check("", True), Check("", False)
    cases = [([yes], "c", [no]), ([yes, no], "c", [yes]), ([no], "c", [yes, no]), ([no], "", [])]
    assert [Finding({}, [], *case).verdict for case in cases] == ["holds", "holds only if", "false", "false"]


@pytest.mark.parametrize("options", [{"dtype": "float16"}, {"replicates": 1}, {"replicates": 10**6}, {"seed": -1}])
def test_bad_options(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Lab(**options)


def test_the_stated_command_repeats_the_experiment(tmp_path):
    done = kappa2_command("claims", "reflections", "--dtype", "float32", "--seed", 3, "--out", "a", cwd=tmp_path)
    assert "X is square" in done.stdout
    first = (tmp_path / "a/claims.json").read_bytes()
    again = shlex.split(json.loads(first)[0]["command"])[1:]
    refused = kappa2_command(*again, "--out", "a", cwd=tmp_path)
    assert (refused.returncode, "already holds" in refused.stderr) == (2, True)
    assert kappa2_command(*again, "--out", "b", cwd=tmp_path).returncode == 0
    assert (tmp_path / "b/claims.json").read_bytes() == first


def test_an_unknown_claim_is_named_and_leaves_nothing(tmp_path):
    done = kappa2_command("claims", "kappa-square", cwd=tmp_path)
    assert (done.returncode, "Did you mean 'kappa-squared'" in done.stderr, list(tmp_path.iterdir())) == (2, True, [])
