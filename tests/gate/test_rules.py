"""The gate's rules, on one stored run of solvers that differ from a sound one in known ways."""

import json
import os
import warnings
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import linalg

import kappa2
from kappa2.gate import compare_runs, gate_run
from kappa2.gate.checking import findings
from kappa2.gate.measurement import measure
from kappa2.runner.pool import Settings
from kappa2.store import open_run
from kappa2.study import run_into, select

SUITE = Path(__file__).with_name("small.toml")


def sound(X, y, weights=None, cutoff=1e-14):
    root = np.ones(len(y)) if weights is None else np.sqrt(weights)
    return linalg.lstsq(X * root[:, None], y * root, cond=cutoff)[0]


def reordered(X, y, weights=None):
    return sound(X[:, ::-1], y, weights)[::-1]


def magnified(factor, where=lambda X: True):
    def fit(X, y, weights=None):
        coef = sound(X, y, weights)
        exact = np.array(kappa2.reference(X, y, weights).coef, dtype=float)
        return exact + factor * (coef - exact) if where(X) else coef

    return fit


def cuts(X, y, weights=None):
    return sound(X, y, weights, 1e-6)


def squares(X, y):
    return np.linalg.solve(X.T @ X, X.T @ y)


def warns(X, y, weights=None):
    warnings.warn("ill-conditioned <b>\x1b[2J|`", stacklevel=1)
    return cuts(X, y, weights)


def raises(X, y, weights=None):
    raise ValueError("no <b>\x1b[2J|`")


def needs_full_rank(X, y, weights=None):
    if np.linalg.matrix_rank(X) < X.shape[1]:
        raise ValueError("singular")
    return sound(X, y, weights)


def with_rank(X, y, weights=None):
    return kappa2.Fit(sound(X, y, weights), rank=np.linalg.matrix_rank(X, 1e-14 * np.linalg.norm(X, 2)))


def wrong_on_lauchli(X, y, weights=None):
    return sound(X, y, weights) * (1 + 1e-3 * (len(X) == 5 and X[1, 0] > 1e-3))


SOLVERS = [
    *(sound, reordered, cuts, squares, warns, raises, needs_full_rank, with_rank, wrong_on_lauchli),
    kappa2.solver(magnified(10), name="one digit"),
    kappa2.solver(magnified(100, lambda X: len(X) == 20 and 9e3 < np.linalg.cond(X) < 2e4), name="one level"),
    kappa2.solver(lambda X, y: sound(X, y), name="unweighted"),
    kappa2.solver(sound, name="modest", promise="normal-equations"),
    kappa2.solver(sound, name="float32", dtypes="float32"),
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = run_into(tmp_path_factory.mktemp("run"), select(SUITE, "quick"), SOLVERS, Settings(1))
    with open_run(folder) as stored:
        yield stored


@pytest.fixture
def path(tmp_path):
    return tmp_path / "accuracy.json"


@pytest.fixture
def gate(run, path):
    def against(before, now):
        path.unlink(missing_ok=True)
        assert gate_run(run, before, path, update=True).passed
        return gate_run(run, now, path)

    return against


def said(result):
    return {each.family: f"{each.text}; {each.cause}" for each in result.failures}


def test_a_sound_solver_keeps_its_promise(run):
    result = gate_run(run, "sound")
    assert result.passed
    assert result
    assert "PASSED: sound against its promise" in str(result)


@pytest.mark.parametrize(
    ("solver", "words"),
    [("cuts", "rank cutoff"), ("squares", "loses κ²"), ("warns", "flagged"), ("raises", "refused on 80 problems")],
)
def test_a_broken_promise_fails_with_its_cause(run, solver, words):
    result = gate_run(run, solver)
    assert not result
    assert words in result.describe(result.having("failed", "graded"))


def test_a_failure_gives_the_digits_of_its_record_and_a_command(run):
    result = gate_run(run, "cuts")
    (failure,) = result.having("failed", "graded")
    case = failure.example.case_id
    sql = "SELECT error, bound FROM records WHERE solver = 'cuts' AND quantity = 'coef' AND case_id = ?"
    achieved, attainable = (max(-np.log10(value), 0) for value in run.query(sql, case).fetchone())
    assert f"coef: {achieved:.1f} digits achieved, {attainable:.1f} attainable" in str(result)
    assert f"kappa2 repro cuts {case} --quantity coef" in str(result)


def test_refusing_is_an_answer_where_the_promise_asks_for_none(run):
    assert gate_run(run, "needs_full_rank").passed


def test_judging_nothing_fails_and_writes_no_baseline(run, path):
    assert "nothing was judged" in said(gate_run(run, "float32"))["overall"]
    assert not gate_run(run, "float32", path, update=True).passed
    assert not path.exists()


@pytest.mark.parametrize(("before", "now"), [("sound", "reordered"), ("reordered", "sound"), ("cuts", "cuts")])
def test_other_rounding_errors_raise_no_alarm(gate, before, now):
    assert said(gate(before, now)) == {}


def test_one_digit_everywhere_is_caught(gate):
    assert "coef lost 1.0 digits" in said(gate("sound", "one digit"))["graded"]


def test_two_digits_at_one_level_are_caught_and_placed(gate):
    assert "coef lost 2.0 digits at log10_kappa 4" in said(gate("sound", "one level"))["graded"]


def test_digits_are_compared_where_nothing_is_promised(run):
    now = measure(run, "modest")
    beyond = [row.verdict == "unjudged" and "log10_kappa:10" in row.case_id for row in now.rows]
    rows = [row._replace(error=row.error * 100) if hit else row for row, hit in zip(now.rows, beyond, strict=True)]
    (found,) = findings(replace(now, rows=rows), now.baseline)
    assert found.text.startswith("coef lost 2.0 digits at log10_kappa 10")


def test_gained_digits_pass_and_are_reported(gate):
    result = gate("one level", "sound")
    assert result.passed
    assert "gained 2.0 digits" in str(result)


def test_a_new_failure_in_three_problems_is_caught(gate):
    assert said(gate("sound", "wrong_on_lauchli"))["lauchli"].startswith("new: silent on 3 problems")


def test_a_warning_may_come_but_not_go(gate):
    assert gate("cuts", "warns").passed
    assert "new: silent" in said(gate("warns", "cuts"))["graded"]


def test_known_failures_do_not_excuse_more_of_them(gate):
    assert "refused on 80 problems" in said(gate("cuts", "raises"))["graded"]


@pytest.mark.parametrize(
    ("before", "now", "family", "words"),
    [
        ("sound", "unweighted", "stiff", "takes 0 problems, down from 6; takes no weights"),
        ("sound", "modest", "graded", "lost coverage: its promise covers"),
        ("sound", "needs_full_rank", "redundant", "judged on 0 problems, down from 9; ValueError: singular"),
        ("with_rank", "sound", "graded", "rank no longer judged"),
    ],
)
def test_lost_coverage_fails(gate, before, now, family, words):
    assert words in said(gate(before, now))[family]


def test_a_few_flips_at_short_rank_pass_and_many_fail(run):
    now = measure(run, "sound")
    cases = sorted({row.case_id for row in now.families["redundant"]})

    def statuses(count):
        flip = {"verdict": "silent", "outcome": "silent", "error": 1.0, "reason": "missed a dependence"}
        rows = [r._replace(**flip) if r.case_id in cases[:count] and r.quantity == "fitted" else r for r in now.rows]
        return {each.status for each in findings(replace(now, rows=rows), now.baseline)}

    assert statuses(3) == {"borderline"}
    assert statuses(6) == {"failed"}


def test_one_crash_fails_even_at_short_rank(run):
    now = measure(run, "sound")
    first = now.families["redundant"][0]
    rows = [row._replace(verdict="crashed", error=None) if row is first else row for row in now.rows]
    assert [each.status for each in findings(replace(now, rows=rows), now.baseline)] == ["failed"]


def test_a_reason_is_shown_and_survives_updates(run, path):
    gate_run(run, "cuts", path, update=True)
    document = json.loads(path.read_text(encoding="utf-8"))
    next(known for known in document["known"] if known["family"] == "graded")["reason"] = 'by "design" – κ'
    path.write_text(json.dumps(document, indent=4), encoding="utf-8-sig", newline="\r\n")  # as an editor may save it
    assert 'reason: by "design" – κ' in str(gate_run(run, "cuts", path))
    for solver in ("cuts", "warns"):
        assert 'reason: by "design" – κ' in str(gate_run(run, solver, path, update=True))
    fixed = gate_run(run, "sound", path)
    assert fixed.passed
    assert "graded: flagged on 0 problems, down from" in str(fixed)


def test_an_update_is_repeatable_and_says_what_it_accepts(run, path):
    gate_run(run, "sound", path, update=True)
    first = path.read_bytes()
    gate_run(run, "sound", path, update=True)
    assert path.read_bytes() == first
    assert "Accepted in graded: new: silent" in str(gate_run(run, "cuts", path, update=True))


def test_a_failed_write_leaves_the_old_baseline_alone(run, path, monkeypatch):
    gate_run(run, "sound", path, update=True)
    first = path.read_bytes()

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(kappa2.InputError, match="No space"):
        gate_run(run, "cuts", path, update=True)
    assert path.read_bytes() == first
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("update", [False, True])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[]", "damaged"),
        (lambda text: f"<<<<<<< HEAD\n{text}", "damaged"),
        (lambda text: text.replace('"reason"', '"why": "mine", "reason"'), '"why" is not one of'),
        (lambda text: text.replace("[20, 20, 20,", '["20", 20, 20,'), "the row"),
        (lambda text: text.replace("[20, 20, 20,", "[20, 20,"), "the row"),
        (lambda text: text.replace('baseline": 1', 'baseline": 2'), "has format 2"),
        (lambda text: text.replace('"generators": ', '"generators": 9'), "of kappa2's generators"),
        (lambda text: text.replace('"metrics": ', '"metrics": 9'), "of kappa2's metrics"),
        (lambda text: text.replace('"digest": "', '"digest": "0'), "other problems of the suite small"),
    ],
)
def test_a_bad_baseline_is_named_and_left_untouched(run, path, damage, message, update):
    gate_run(run, "cuts", path, update=True)
    damaged = damage(path.read_text(encoding="utf-8"))
    path.write_text(damaged, encoding="utf-8")
    with pytest.raises(kappa2.InputError, match=message):
        gate_run(run, "cuts", path, update=update)
    assert path.read_text(encoding="utf-8") == damaged


def test_a_run_does_not_differ_from_itself(run):
    assert [result.passed for result in compare_runs(run, run)] == [True] * (len(SOLVERS) - 1)
    assert [result.passed for result in compare_runs(run, run, ["float32"])] == [False]  # it judged nothing


def test_a_solvers_text_stays_text_in_every_format(run):
    result = gate_run(run, "raises")
    suite = ElementTree.fromstring(result.junit().encode()).find("testsuite")
    failed = [case.get("name") for case in suite if case.find("failure") is not None]
    assert (failed, suite.get("failures"), suite.get("tests")) == (["graded", "lauchli", "stiff"], "3", "5")
    assert "no <b>" in suite.find("*/failure").text
    assert "\x1b" not in str(result) + result.markdown()
    assert "no <b>" not in result.markdown() + result._repr_html_()
