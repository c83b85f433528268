import csv
import io
import re
import sqlite3
import statistics
import sys
import tracemalloc
from contextlib import closing
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from helpers import kappa2_command
from kappa2.report.blocks import Figures, Key, Table, build_report
from kappa2.report.export import spreadsheet_cell
from kappa2.report.plots import Axis, Line, Plot, axis
from kappa2.report.render import html, print_summary
from kappa2.report.spread import Spread
from kappa2.report.svg import ACROSS, DOWN, plot_svg
from kappa2.report.sweep import Level, slope
from kappa2.store import open_run

ODD = "=1+1 <b>$x^$|\x1b[2J"


def report_of(folder):
    with open_run(folder) as run:
        return build_report(run)


def blocks_of(folder):
    return {section.title: blocks for section, blocks in report_of(folder).sections}


def rows(blocks):
    return {row[0]: list(row[1:]) for row in next(block for block in blocks if isinstance(block, Table)).rows}


def test_the_findings_lead_with_silence_and_name_the_fastest_accurate_solver(make_run):
    found = blocks_of(make_run())
    assert next(iter(found)) == "Findings"
    silence, well, close, large, squared = (block.text for block in found["Findings"])
    assert re.match(r"Silent failures: 1 of 4 .* liar \(\d+ problems\).*log10_kappa:8/residual:0/", silence)
    assert re.match(r"Well conditioned: squared \(6.\d+ s at 4,000×40\) is the fastest of 4", well)
    assert re.match(r"Ill conditioned, close fit: stable .* fastest of 2", close)
    assert re.match(r"Ill conditioned, large residual: stable .* fastest of 2", large)  # 1e-6 is large at κ = 1e8
    assert squared.endswith("κ² for squared and liar.")


def test_slopes_and_exponents_are_those_of_the_formulas(make_run):
    found = blocks_of(make_run())
    slopes = rows(found["Slopes"])
    assert (slopes["stable"][::2], slopes["squared"]) == (["1.00", "2.00"], ["2.00"] * 3)
    assert list(map(float, rows(found["Time and memory"])["slow"])) == pytest.approx([1, 1, 2, 1], abs=0.02)


def test_a_rank_cutoff_is_not_taken_for_kappa_squared():
    curve = {grade: Level() for grade in range(10)}
    for grade, level in curve.items():
        for cut in (grade > 6, grade > 6, grade >= 6):  # at the cutoff itself, one replicate in three is cut
            level.add(10.0**grade, 0.5 if cut else 10.0 ** (grade - 16), None, "")
    assert slope(curve, "float64") == pytest.approx(1)


def test_advice_does_not_hide_a_silent_failure_in_another_regime(make_run):
    well = blocks_of(make_run(["stable", "liar"]))["Findings"][1].text
    assert re.match("Well conditioned: liar .* fails silently elsewhere; stable is the fastest that never does", well)


def test_a_run_without_times_calls_no_solver_the_fastest(make_run):
    folder = make_run(["stable", "slow"], draws=1)
    with closing(sqlite3.connect(folder / "run.sqlite")) as db, db:
        db.execute("UPDATE solves SET seconds = NULL")
    found = blocks_of(folder)
    assert "is one of 2 that keep" in found["Findings"][1].text
    assert rows(found["Which solver to use"])["well conditioned"][2:4] == ["–", "–"]


def test_a_cell_shows_the_loss_and_leads_to_its_worst_case(make_run):
    cells = rows(blocks_of(make_run())["Solvers by family"])
    assert [cells[name][0] for name in ("stable", "squared", "liar")] == ["·", "7", "7!"]  # 1e8 u against 1e15 u
    assert "log10_kappa:8/residual:0/" in cells["liar"][0].detail[-1]


def test_the_terminal_summary_stays_short_with_many_solvers(make_run):
    console = Console(file=io.StringIO(), width=100)
    print_summary(report_of(make_run([f"solver-{k}" for k in range(90)], draws=1)), console)
    assert "90 of 90 solvers" in console.file.getvalue()
    assert console.file.getvalue().count("\n") < 20


def test_a_page_needs_no_matplotlib(make_run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert html(report_of(make_run(["stable"]))).count('class="plot"') >= 5


def test_memory_does_not_grow_with_the_cases(make_run):
    def peak(draws):
        folder = make_run(["stable", "liar"], draws)
        tracemalloc.start()
        report_of(folder)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(1)
    assert peak(200) < peak(2) + 30_000  # a float for each further solve would take 300 kB


@given(st.lists(st.floats(-20, 20), min_size=1))
def test_a_spread_agrees_with_the_sorted_values(values):
    spread = Spread()
    for value in values:
        spread.add(value)
    expected = min(values), statistics.median(values), max(values)
    assert (spread.low, spread.median, spread.high) == pytest.approx(expected, abs=0.003)


@given(st.lists(st.floats(-1e12, 1e12).map(lambda value: round(value, 6))), st.booleans())
def test_an_axis_spans_its_values_with_a_few_ticks(values, whole):
    found = axis("", values, whole)
    assert all(found.low < value < found.high for value in values)
    assert 1 <= len(found.ticks) <= 8


def test_a_line_lies_where_its_values_say_and_breaks_at_nan():
    unit = Axis("<", 0, 1, {})
    line = Line([0, 1, 0.5, 1], [0, 1, float("nan"), 0], Key("", "red"))
    paths = ElementTree.fromstring(plot_svg(Plot(unit, unit, [line]), '"')).iter("path")
    assert [p.get("d") for p in paths if p.get("stroke") == "red"] == [f"M0 {DOWN} {ACROSS} 0M{ACROSS} {DOWN}"]


@pytest.mark.parametrize("text", ["=A1", "+A1", "-1+A1", "@SUM(A1)", "\t=A1", "\r=A1", " =A1"])
def test_a_formula_stays_text_in_a_spreadsheet(text):
    assert spreadsheet_cell(text).startswith("'")


def test_numbers_stay_numbers_in_a_spreadsheet():
    assert list(map(spreadsheet_cell, ["-0.5", "1,234", "1e-6", "a, b"])) == ["-0.5", "1234", "1e-6", "a, b"]


def test_the_command_saves_figures_and_tables(make_run, tmp_path):
    folder = make_run(["stable", ODD], draws=1)
    done = kappa2_command(
        "report", folder, "--figures", "svg,pdf", "--figures=png", "--tables", "--out=o", cwd=tmp_path
    )
    assert (done.returncode, "\x1b" in done.stdout) == (0, False), done.stderr
    count = sum(isinstance(block, Figures) for blocks in blocks_of(folder).values() for block in blocks)
    for suffix, start in {"svg": b"<?xml", "pdf": b"%PDF", "png": b"\x89PNG"}.items():
        assert [path.read_bytes().startswith(start) for path in tmp_path.glob(f"o/figures/*.{suffix}")] == [
            True
        ] * count
    assert "=1+1 <b>$x^$|" in "".join(ElementTree.parse(tmp_path / "o/figures/headline.svg").getroot().itertext())
    with (tmp_path / "o/tables/slopes.csv").open(encoding="utf-8-sig", newline="") as file:
        _, stable, odd = csv.reader(file)
    assert (stable[:2], odd[0][:5]) == (["stable", "1.00"], "'=1+1")
    assert "log10_kappa:8" in (tmp_path / "o/tables/solvers-by-family-details.csv").read_text(encoding="utf-8")


def test_bad_input_gets_one_message_and_harms_no_other_run(make_run, tmp_path):
    folder, other = make_run(["stable"], 1), make_run(["slow"], 1)
    for arguments, message in [
        (["nowhere"], "no run at"),
        ([folder, "--figures", "jpg"], "svg, pdf, png"),
        ([folder, "--out", other], "another run"),
        ([folder, "--out", other / "run.sqlite"], "Cannot write"),
    ]:
        done = kappa2_command("report", *arguments, cwd=tmp_path)
        assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (2, True, False), done.stderr
    assert not (other / "report.html").exists()
