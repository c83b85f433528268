"""The page in headless Chromium. It has no script of its own, so a second page frames and measures it."""

import html
import json
import re
import shutil
import subprocess

import pytest

from kappa2.report.blocks import build_report
from kappa2.report.render import write_report
from kappa2.store import open_run

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
ODD = '<img src=x onerror="document.title=1"></svg><i>' + "long" * 20
PROBE = """<!DOCTYPE html><meta charset="utf-8"><pre></pre>
<script>
function measure(frame) {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const shown = element => element.getBoundingClientRect().width > 0;
  const found = {
    findingsEnd: all("h2")[1].getBoundingClientRect().top,
    strangers: all("img, i, script").length,
    deadLinks: all("a").filter(a => a.hash != "#-" && !page.getElementById(a.hash.slice(1))).length,
    fetched: frame.contentWindow.performance.getEntriesByType("resource").length,
    detailsBefore: all("aside").filter(shown).length,
    names: all("figcaption").map(each => each.textContent),
  };
  all("details").forEach(each => each.open = true);
  found.overflow = page.documentElement.scrollWidth - page.documentElement.clientWidth;
  found.narrowestPlot = Math.min(...all(".plot").map(each => each.getBoundingClientRect().width));
  all(".matrix td > a").at(-1).click();
  found.detailsAfter = all("aside").filter(shown).map(each => each.textContent);
  return found;
}
onload = () => {
  const frames = [...document.querySelectorAll("iframe")];
  document.querySelector("pre").textContent = JSON.stringify(frames.map(measure));
};
</script>
"""


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_the_page_is_legible_on_a_phone_and_a_desk_with_one_solver_or_fifty(make_run, tmp_path):
    frames = []
    for names in ([ODD], [*(f"solver-{k}" for k in range(49)), ODD]):
        folder = make_run(names, draws=1)
        with open_run(folder) as run:
            write_report(build_report(run), folder)
        address = (folder / "report.html").as_uri()
        frames += [f'<iframe src="{address}" width="{width}" height="800"></iframe>' for width in (375, 1280)]
    (tmp_path / "probe.html").write_text(PROBE + "".join(frames), encoding="utf-8")
    options = "--headless --no-sandbox --disable-gpu --disable-background-networking --disable-component-update"
    command = [CHROMIUM, *options.split(), "--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}"]
    done = subprocess.run(
        [*command, "--dump-dom", (tmp_path / "probe.html").as_uri()], capture_output=True, encoding="utf-8", timeout=300
    )
    measured = json.loads(html.unescape(re.search("<pre>(.+?)</pre>", done.stdout)[1]))
    assert len(measured) == len(frames)
    for found in measured:
        assert [found[key] for key in ("overflow", "strangers", "deadLinks", "fetched", "detailsBefore")] == [0] * 5
        assert found["narrowestPlot"] >= 270
        assert ODD in found["names"]
        (detail,) = found["detailsAfter"]
        assert ODD in detail
        assert "graded/100x10/float64/log10_kappa:8" in detail
    assert all(found["findingsEnd"] < 800 for found in measured[1::2])
