"""`python -m kappa2.history SITE` adds accuracy.html to a site from `asv publish`.

asv draws against commits unless the address says otherwise. The page links to each benchmark against its grade.
"""

import json
from html import escape
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlencode

import typer

from kappa2.history.series import MEASURES

PAGE = """<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Accuracy by family</title>
<style>body {{ font: 15px/1.5 system-ui, sans-serif; margin: 1rem 2rem; }} td {{ padding-right: 1.5rem; }}</style>
<h1>Accuracy by family</h1>
<p><a href="index.html">Over commits</a> · <a href="index.html#/regressions">Regressions</a></p>
<table>
{rows}
</table></html>
"""


def links_page(benchmarks: dict[str, Any]) -> str:
    rows: dict[str, str] = {}
    for name, benchmark in sorted(benchmarks.items()):
        series, _, measure = name.rpartition(".track_")
        if measure in MEASURES and len(benchmark["param_names"]) == 2:
            parameter = benchmark["param_names"][1]
            address = f"index.html#{name}?{urlencode({'x-axis': parameter, 'y-axis-scale': 'log'})}"
            link = f'<td><a href="{escape(address)}">{MEASURES[measure].title} against {escape(parameter)}</a>'
            rows[series] = rows.get(series, f"<tr><td>{escape(series)}") + link
    return PAGE.format(rows="\n".join(rows.values()))


def main(site: Annotated[Path, typer.Argument(help="The folder that asv publish wrote.")]) -> None:
    if not (site / "index.json").is_file():
        raise typer.BadParameter(f"{site} holds no index.json. Run asv publish first.")
    benchmarks = json.loads((site / "index.json").read_text(encoding="utf-8"))["benchmarks"]
    (site / "accuracy.html").write_text(links_page(benchmarks), encoding="utf-8")


if __name__ == "__main__":
    typer.run(main)
