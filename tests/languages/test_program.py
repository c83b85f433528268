import gc
import os
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kappa2
from helpers import by_quantity, graded, kappa2_command, query
from kappa2.external import CrashError, program
from kappa2.external.answers import number
from kappa2_problems.errors import InputError
from kappa2_problems.families.cases import make_case
from kappa2_problems.model import Problem
from programs import compiled_example, shell_program

# By hand: β = (7/6, 1/2), and the RSS is 1/6.
LINE = Problem(np.array([[1.0, 0], [1, 1], [1, 2]]), np.array([1.0, 2, 2]))
RIGHT = f"'coef {7 / 6!r} 0.5'"
# Notes its own process, a child's and its scratch folder, and then never answers.
HANG = 'sleep 600 & echo "$$ $! $folder" >> "$0.notes"; trap "" TERM HUP INT; wait'


def running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def soon(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def left_behind(folder):
    notes = [line.split(" ", 2) for line in (folder / "program.sh.notes").read_text().splitlines()]
    assert notes
    return [each for each in notes if running(each[0]) or running(each[1]) or Path(each[2]).parent.exists()]


def test_the_c_example_is_as_accurate_as_it_promises(tmp_path):
    spec = f"cmd:{compiled_example(tmp_path)}"
    assert kappa2.get_solver(spec)(LINE.X, LINE.y).coef == pytest.approx([7 / 6, 1 / 2], rel=1e-15)
    for k in (0, 6, 11):
        (solve,) = graded(make_case("graded", (30, 5), log10_kappa=k), spec)
        assert (solve.solver, solve.outcome) == ("c-mgs", "pass")


def test_data_reaches_the_program_bit_for_bit_and_by_columns(tmp_path):
    X = np.array([[5e-324, -0.0], [np.finfo(float).max, 0.1], [1 / 3, 2]])
    spec = shell_program(tmp_path, f'cp -r "$folder" {tmp_path}/seen; answer {RIGHT}', "takes weights")
    kappa2.get_solver(spec)(X, LINE.y, weights=np.array([1, 2, 3]))
    assert (tmp_path / "seen/X.f64").read_bytes() == X.T.copy().astype("<f8").tobytes()
    assert np.fromfile(tmp_path / "seen/weights.f64", "<f8").tolist() == [1, 2, 3]
    assert {"format 1", "array X 3 2", "array weights 3"} < set((tmp_path / "seen/problem.txt").read_text().split("\n"))


@pytest.mark.parametrize(("family", "model"), [("glm-margin", "binomial"), ("lasso", "lasso"), ("stream", "updating")])
def test_the_folder_names_the_model_whatever_the_program_takes(tmp_path, family, model):
    code = 'answer "error $(grep ^model "$folder/problem.txt")"'
    (solve,) = graded(
        make_case(family, (12, 2)), shell_program(tmp_path, code, f"models {model}\ntakes penalty script")
    )
    assert solve.records[0].reason.endswith(f"model {model}")


@given(st.floats(allow_nan=False))
def test_numbers_come_back_without_loss(value):
    assert {number("coef", text) for text in (f"{value:.17g}", f"{value:.16E}", repr(value), value.hex())} == {value}


@pytest.mark.parametrize(
    ("code", "verdict", "reason"),
    [
        (f"printf 'noise, with no end of line'; answer {RIGHT}; echo more", "pass", ""),
        (f"answer {RIGHT} | sed 's/$/\\r/'", "pass", ""),
        ("answer 'coef 1 0.5'", "silent", ""),
        ("answer 'warning hard' 'coef 1 0.5'", "flagged", ""),
        ("answer 'coef 1 0.5' 'warning hard'", "flagged", ""),
        ("answer 'warning the licence expires' 'coef 1 0.5'", "silent", ""),
        ("answer 'coef 1 0.5' 'converged FALSE'", "flagged", ""),
        ("answer 'coef NA 0.5'", "flagged", "NaN"),
        ("answer 'error singular'", "refused", "singular"),
        ("echo out of memory >&2; exit 3", "crashed", "exited with status 3 (out of memory)"),
        ("exit 0", "crashed", "exited with status 0"),
        ("kill -s SEGV $$", "crashed", "killed by signal 11"),
        ("sleep 600 & exit 4", "crashed", "exited with status 4"),
        ("answer 'coef 1,5 0,5'", "crashed", "Use a decimal point"),
        ("answer 'coef 1_0 0.5'", "crashed", "not a number"),
        ("answer 'coef 1'", "crashed", "shape"),
        ("answer 'coeff 1 2'", "crashed", "Did you mean 'coef'"),
        (f"answer {RIGHT} 'seconds -1'", "crashed", "seconds"),
        (f"id=other; answer {RIGHT}", "crashed", "was due"),
    ],
)
def test_verdicts(tmp_path, code, verdict, reason):
    (solve,) = graded(LINE, shell_program(tmp_path, code, "harmless_warning licence"))
    assert solve.outcome == verdict
    assert reason in solve.records[0].reason


def test_a_late_warning_flags_only_the_fields_after_it(tmp_path):
    (solve,) = graded(LINE, shell_program(tmp_path, "answer 'coef 1 0.5' 'late_warning unreliable' 'rss 7'"))
    assert (by_quantity(solve)["coef"].verdict, by_quantity(solve)["rss"].verdict) == ("silent", "flagged")


def test_a_program_may_time_itself(tmp_path):
    (solve,) = graded(LINE, shell_program(tmp_path, f"answer {RIGHT} 'seconds 123'"))
    assert solve.seconds == 123


def test_declarations(tmp_path):
    declared = """name mine
        version 1.10
        promise 1e-6
        models gaussian poisson
        takes weights link
        rank_cutoff 1e-7
        scaled_cutoff true
        convention observations all-rows
        convention links {"poisson": ["log"]}"""
    solver = kappa2.get_solver(shell_program(tmp_path, f"answer {RIGHT}", declared))
    assert (solver.name, solver.version, solver.promise, solver.scaled_cutoff) == ("mine", "1.10", 1e-6, True)
    assert solver.conventions == {"observations": "all-rows", "links": {"poisson": ["log"]}}
    assert (solver.keywords, solver.dtypes) == ({"weights": False, "link": False, "family": True}, ("float64",))
    assert pickle.loads(cloudpickle.dumps(solver))(LINE.X, LINE.y).coef[1] == 0.5


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "Name a program"),
        ("no-such-program", "There is no program"),
        ("sh -c 'echo", "Cannot split"),
        ("sh -c 'echo broken >&2; exit 5'", r"status 5 \(broken\)"),
        ("sleep 600", "flushed"),
        ("yes", "flushed"),
        (r"printf 'kappa2 solver 2\nend\n'", "format '2'"),
        (r"printf 'kappa2 solver 1\npromis normwise\nend\n'", "Did you mean 'promise'"),
        (r"printf 'kappa2 solver 1\npromise best\nend\n'", "Unknown promise"),
        (r"printf 'kappa2 solver 1\ntakes X\nend\n'", "takes lists"),
    ],
)
def test_a_bad_program_is_bad_input(command, message, monkeypatch):
    if message == "flushed":
        monkeypatch.setattr(program, "START_SECONDS", 0.2)
    with pytest.raises(InputError, match=message):
        kappa2.get_solver(f"cmd:{command}")


def test_one_process_serves_until_it_dies(tmp_path):
    solver = kappa2.get_solver(shell_program(tmp_path, '[ "$id" = request-3 ] && exit 1; answer "coef $$ 0"'))
    first, second = (solver(LINE.X, LINE.y).coef[0] for _ in range(2))
    with pytest.raises(CrashError):
        solver(LINE.X, LINE.y)
    assert first == second != solver(LINE.X, LINE.y).coef[0]


def test_dropping_the_solver_stops_the_program_and_its_children(tmp_path):
    solver = kappa2.get_solver(
        shell_program(tmp_path, f'sleep 600 & echo "$$ $! $folder" >> "$0.notes"; answer {RIGHT}')
    )
    solver(LINE.X, LINE.y)
    assert left_behind(tmp_path)
    del solver
    gc.collect()
    assert soon(lambda: not left_behind(tmp_path))


def test_a_hanging_program_times_out_and_leaves_nothing(tmp_path):
    (tmp_path / "two.toml").write_text('[[cases]]\nfamily = "graded"\nshape = ["3x2", "4x2"]\n')
    spec = shell_program(tmp_path, f'grep -q "array y 3" "$folder/problem.txt" && {{ {HANG}; }}; answer "error no"')
    options = ["--suite", "two.toml", "--timeout", 1.5, "--jobs", 1, "--out", "out"]
    assert kappa2_command("run", "--solver", spec, *options, cwd=tmp_path).returncode == 0
    assert query(tmp_path / "out", "SELECT verdict FROM records ORDER BY n") == [("timeout",), ("refused",)]
    assert soon(lambda: not left_behind(tmp_path))


def test_nothing_is_left_when_the_caller_is_killed_with_its_whole_group(tmp_path):
    script = f"import kappa2; kappa2.get_solver({shell_program(tmp_path, HANG)!r})([[1.0]], [1.0])"
    with subprocess.Popen([sys.executable, "-c", script], start_new_session=True) as caller:
        try:
            assert soon(lambda: any(path.stat().st_size for path in tmp_path.glob("*.notes")))
            assert left_behind(tmp_path)
        finally:
            os.killpg(caller.pid, signal.SIGKILL)
    assert soon(lambda: not left_behind(tmp_path))
