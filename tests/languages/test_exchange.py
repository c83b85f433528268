import json
import re
import shutil
import subprocess
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from helpers import agree, fraction_fit, graded, kappa2_command, query, shared
from kappa2.exchange.exact import exact_files
from kappa2.exchange.export import export, read_export
from kappa2.exchange.grading import grade_answers
from kappa2.fit import Fit
from kappa2.judge import Outcome, judge
from kappa2.metrics import models
from kappa2.registry import get_solver
from kappa2.solvers import PROMISES, solver
from kappa2.study import Selection, select
from kappa2_problems.errors import InputError
from kappa2_problems.families.cases import case_from_id, make_case
from kappa2_problems.reference.huber import huber_reference
from programs import compiled_example

SUITE = """
replicates = 8
[[cases]]
family = "graded"
shape = "12x3"
log10_kappa = [2, 9]
[[cases]]
family = "stiff"
shape = "12x3"
dtype = "float32"
replicates = 1
[[cases]]
family = "invariance"
shape = "12x3"
replicates = 1
"""


def entries(text):
    return {line.split()[0]: line.split()[1:] for line in text.splitlines()}


def exact_numbers(problem, name="exact.txt"):
    return {key: np.array(words, dtype=float) for key, words in entries(exact_files(problem)[name].decode()).items()}


def judged(problem, fit, **declared):
    truth = models()[problem.model].truth(problem, "proven")
    return judge(truth, solver(Fit, rank_policy="minimum-norm", **declared), Outcome(fit)).records


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A folder with an export, and the C example's answers to it."""
    folder = tmp_path_factory.mktemp("exchange")
    (folder / "small.toml").write_text(SUITE)
    done = kappa2_command("export", "--suite", "small.toml", "--out", "cases", cwd=folder)
    assert (done.returncode, "Wrote 18 cases" in done.stdout, done.stderr) == (0, True, "")
    with (folder / "cases/folders.txt").open() as listed, (folder / "answers.txt").open("w") as answers:
        subprocess.run([compiled_example(folder)], cwd=folder / "cases", stdin=listed, stdout=answers, check=True)
    return folder


def regraded(exported, tmp_path, change):
    (tmp_path / "answers.txt").write_bytes(change((exported / "answers.txt").read_bytes()))
    return grade_answers(read_export(exported / "cases"), tmp_path / "answers.txt")


@pytest.mark.parametrize("number", [1, 9, 17])
def test_files_hold_the_very_numbers_and_the_exact_answer(exported, number):
    folder = exported / f"cases/cases/{number:05}"
    problem = case_from_id(entries((folder / "problem.txt").read_text())["case"][0]).build()
    assert (np.fromfile(folder / "X.f64", "<f8").reshape(3, 12).T == problem.X).all()
    assert (np.fromfile(folder / "y.f64", "<f8") == problem.y).all()
    coef, rss, _, _ = fraction_fit(problem.X, problem.y, problem.weights)
    exact = entries((folder / "exact.txt").read_text())
    assert agree(map(Fraction, exact["coef"] + exact["rss"]), [*coef, rss], digits=29)


@pytest.mark.parametrize(
    ("family", "given"),
    [
        ("mixed-units", {"log10_ratio": 6}),
        ("stiff", {"log10_ratio": 4}),
        ("dummy-trap", {}),
        ("glm-regular", {"model": "poisson-log", "extras": "both"}),
        ("glm-regular", {"model": "binomial-probit"}),
        *((family, {}) for family in ("ridge", "constrained", "lasso", "pcr", "huber", "stepwise")),
        ("stepwise", {"direction": "backward"}),
    ],
)
def test_a_project_can_compute_the_judges_error_and_limit_by_itself(family, given):
    problem = make_case(family, (40, 5), **given).build()
    exact = exact_numbers(problem)
    guess = exact["coef"] + 1e-7 * np.cos(np.arange(len(exact["coef"]))) / exact["scale"]

    record = judged(problem, Fit(guess, chosen=exact.get("chosen")))[0]
    assert np.linalg.norm(exact["scale"] * (guess - exact["coef"])) == pytest.approx(record.error, rel=1e-5)
    assert [*exact["bound"], *exact["allowed_columnwise"]] == pytest.approx([record.bound, record.allowed], 1e-3, 0)


@pytest.mark.parametrize("promise", PROMISES)
def test_the_limit_of_each_checkpoint_is_where_the_verdict_turns(promise):
    problem = make_case("deletion", (12, 3), log10_leverage=4).build()
    exact = exact_numbers(problem)
    coef, scale = exact["coef"].reshape(-1, 3), exact["scale"].reshape(-1, 3)
    for at, rows in enumerate([11, 12, 11]):
        fitted, rss, _, _ = fraction_fit(problem.X[:rows], problem.y[:rows])
        assert [*coef[at], exact["checkpoint_rss"][at]] == [*map(float, fitted), float(rss)]
        for factor, verdict in [(0.95, "pass"), (1.05, "silent")]:
            guess = coef.copy()
            guess[at, 1] += factor * exact[f"allowed_{promise}"][at] / scale[at, 1]
            assert judged(problem, Fit(guess), promise=promise)[0].verdict == verdict


def test_a_selection_is_written_with_its_ties():
    problem = make_case("stepwise", (24, 6), log10_kappa=1, residual=0.1, ties="exact").build()
    exact, chosen = exact_numbers(problem), []
    for column, change, ties in zip(exact["chosen"].astype(int), exact["rss_changes"], exact["ties"], strict=True):
        before = fraction_fit(problem.X[:, chosen], problem.y)[1]
        falls = [before - fraction_fit(problem.X[:, [*chosen, j]], problem.y)[1] for j in range(6)]
        assert (falls.index(max(falls)), float(max(falls)), falls.count(max(falls)) - 1) == (column, change, ties)
        chosen.append(column)
    assert exact["ties"].any()
    assert list(exact["coef"][chosen]) == list(map(float, fraction_fit(problem.X[:, chosen], problem.y)[0]))


@pytest.mark.parametrize("definition", ["mad", "joint", "proposal-2"])
def test_a_huber_fit_is_written_for_each_definition_of_its_scale(definition):
    problem = make_case("huber", (30, 3), scale="estimated", noise=1).build()
    exact = exact_numbers(problem, f"exact-{definition}.txt")
    (scale,), (allowed,), t = exact["residual_scale"], exact["allowed_columnwise"], problem.needs["threshold"]
    z = (problem.y - problem.X @ exact["coef"]) / scale
    psi, normal = z.clip(-t, t), stats.norm()
    sides = {
        "mad": (np.median(abs(z)), normal.ppf(0.75)),
        "joint": (psi @ psi, 30),
        "proposal-2": (psi @ psi, 27 * (normal.expect(np.square, lb=-t, ub=t) + 2 * t * t * normal.sf(t))),
    }
    assert sides[definition][0] == pytest.approx(sides[definition][1], rel=1e-13)
    assert problem.X.T @ psi == pytest.approx(0, abs=1e-13)

    # The limit holds the worst fit that the judge passes, with both its scale and its coefficients off.
    passed = []
    for other in scale * (1 + np.geomspace(1e-14, 1e-11, 40)):
        coef = np.array(huber_reference(problem.X, problem.y, t, other).coef, dtype=float)
        own, of_scale = judged(problem, Fit(coef, scale=other), conventions={"scale": definition})
        if of_scale.verdict == "pass":
            passed.append(np.linalg.norm(exact["scale"] * (coef - exact["coef"])) + own.allowed)
    assert 0.8 * allowed < max(passed) <= allowed


def test_an_estimate_that_does_not_exist_is_written_as_such():
    exact = entries(exact_files(make_case("glm-pseudo-aliasing", (3, 2)).build())["exact.txt"].decode())
    assert (exact["coef"], exact["exists"], exact["boundary_rows"]) == (["-Inf", "Inf"], ["0"], ["0"])
    assert "scale" not in exact


def test_grade_gives_the_records_of_driving_the_program(exported):
    done = kappa2_command("grade", "cases", "answers.txt", "--out", "run", cwd=exported)
    assert (done.returncode, (exported / "run/report.html").exists()) == (0, True)
    stored = query(exported / "run", "SELECT case_id, quantity, error, verdict FROM records WHERE family != 'stiff'")
    driven = get_solver(f"cmd:{exported / 'solver'}")
    ids = {row[0] for row in stored}
    direct = {(c, r.quantity, r.error, r.verdict) for c in ids for r in graded(case_from_id(c), driven)[0].records}
    assert (len(ids), set(stored)) == (17, direct)
    assert query(exported / "run", "SELECT verdict FROM records WHERE family = 'stiff'") == [("unsupported",)]


def test_a_baseline_catches_answers_printed_with_too_few_digits(exported):
    def status(answers, *options):
        return kappa2_command("grade", "cases", answers, "--baseline", "base.json", *options, cwd=exported).returncode

    lines = [line.split() for line in (exported / "answers.txt").read_text().splitlines()]
    short = [[w[0], *(f"{float(x):.8g}" for x in w[1:])] if w[0] == "coef" else w for w in lines]
    (exported / "short.txt").write_text("\n".join(map(" ".join, short)))
    assert [status("answers.txt", "--update"), status("answers.txt"), status("short.txt")] == [0, 0, 1]
    assert not (exported / "reports").exists()


def test_missing_extra_and_malformed_answers_are_named(exported):
    text = (exported / "answers.txt").read_text().replace("seed:0/draw:0", "seed:0/draw:99", 1)
    (exported / "bad.txt").write_text(text.replace("draw:1\ncoef", "draw:1\ncoef 1,5", 1))
    done = kappa2_command("grade", "cases", "bad.txt", "--out", "bad", cwd=exported)
    stem = "graded/12x3/float64/log10_kappa:2/seed:0/draw:"
    assert (done.returncode, (exported / "bad").exists()) == (2, False)
    for line in (f"missing: {stem}0 (cases/00001)", f"extra: {stem}99 (line 6)", f"malformed: {stem}1 (line 9): coef"):
        assert line in done.stderr
    assert kappa2_command("grade", "cases", "bad.txt", "--keep-going", "--check", cwd=exported).returncode == 1


def test_each_side_of_an_invariance_check_is_judged_and_named(exported, tmp_path):
    stem = "invariance/12x3/float64/seed:0/draw:0-"

    def change(text):
        text = re.sub(rf"kappa2 answer {stem}(layout|weights|repeated_rows)\n.*\nend\n", "", text.decode())
        text = text.replace(f"{stem}repeat\ncoef", f"{stem}repeat\ncoef 1")
        return re.sub(f"{stem}scaling\n.*", f"{stem}scaling\ncoef 1 2 3", text).encode()

    found = regraded(exported, tmp_path, change)
    (malformed,) = found.faults.pop("malformed")
    assert malformed.startswith(f"{stem}repeat (line ")
    assert found.faults == {"missing": [f"{stem}layout (cases/00018-layout)"]}  # it takes no weights
    failed = {r.quantity: r.verdict for r in found.results[-1].solves[0].records if r.verdict != "pass"}
    assert failed == {"invariance_repeat": "crashed", "invariance_scaling": "silent", "invariance_layout": "crashed"}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda text: text.replace(b"\ncoef", b"\ncoef 1", 1), "shape"),
        (lambda text: text.replace(b"\nend\nkappa2", b"\nend\n@kappa2", 1).replace(b"\nend\nk", b"\nk", 1), "no line"),
        (lambda text: text + b"\n".join(text.split(b"\n")[5:8]), "again"),
    ],
)
def test_other_malformed_answers(exported, tmp_path, change, reason):
    ((kind, [named]),) = regraded(exported, tmp_path, change).faults.items()
    assert kind == "malformed"
    assert reason in named


@pytest.mark.parametrize(
    "change",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b" ", b" \t").replace(b"\n", b" \n\n  ").rstrip(),
        lambda text: b"a title \xff\n" + text.replace(b"end\n", b"end\n** On entry to DGELS\n"),
        lambda text: text + b"\n".join(text.split(b"\n")[:5]),
    ],
)
def test_answers_as_really_saved_grade_the_same(exported, tmp_path, change):
    clean, changed = regraded(exported, tmp_path, bytes), regraded(exported, tmp_path, change)
    assert (changed.results, changed.faults) == (clean.results, {})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.decode().encode("utf-16"), "UTF-8"),
        (lambda text: text + b"kappa2 solver 1\nname other\nend\n", "two solvers"),
        (lambda text: text.replace(b"solver 1", b"solver 9"), "format '9'"),
    ],
)
def test_unusable_answers(exported, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        regraded(exported, tmp_path, change)


def test_an_export_that_has_changed_is_refused(exported, tmp_path):
    manifest = json.loads((exported / "cases/export.json").read_text())
    altered = [manifest["cases"][0] | {"digest": "0"}]
    for change, message in [
        ({"format": 2}, "format 2"),
        ({"cases": 3}, "damaged"),
        ({"cases": altered}, "other numbers"),
    ]:
        (tmp_path / "export.json").write_text(json.dumps(manifest | change))
        with pytest.raises(InputError, match=message):
            grade_answers(read_export(tmp_path), exported / "answers.txt")


def test_a_case_without_a_reference_is_passed_over_aloud(tmp_path):
    cases = '{ family = "glm-regular", shape = "1204x301" }, { family = "graded", shape = "4x2" }'
    (tmp_path / "suite.toml").write_text(f"cases = [{cases}]")
    done = kappa2_command("export", "--suite", "suite.toml", "--out", "out", cwd=tmp_path)
    assert done.stderr.startswith("Passed over 1 case: X is 1,204×301")
    assert (tmp_path / "out/folders.txt").read_text() == "cases/00002\n"


def test_export_never_overwrites_and_leaves_nothing_half_done(tmp_path):
    with pytest.raises(InputError, match="No case can be exported"):
        export(Selection(None, []), tmp_path)
    assert not list(tmp_path.iterdir())
    (tmp_path / "mine.txt").touch()
    with pytest.raises(InputError, match="not empty"):
        export(select("quick", "quick"), tmp_path)


@pytest.mark.parametrize("source", ["npz", "nist"])
def test_users_problems_are_graded_from_the_export_alone(tmp_path, source):
    if source == "npz":
        problem = make_case("integer-weights", (12, 3)).build()
        np.savez(path := tmp_path / "my données.npz", X=problem.X, y=problem.y, weights=problem.weights)
    else:
        path = tmp_path / "Longley.dat"
        shutil.copy(next(shared("data", "nist").rglob("Longley.dat")), path)
    selection = select(None, "quick", [path])
    export(selection, tmp_path / "out")
    path.unlink()
    stored = read_export(tmp_path / "out")
    (entry,) = stored.entries.values()
    assert graded(stored.case(entry), "svd")[0].records == graded(selection.files[0], "svd")[0].records
    with (tmp_path / "out" / entry.folder / "y.f64").open("r+b") as file:
        file.write(b"12345678")
    with pytest.raises(InputError, match="its files have changed"):
        stored.case(entry)
