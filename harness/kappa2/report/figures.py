"""Drawing panels with matplotlib, which is imported only when it is wanted."""

from base64 import b64encode
from collections.abc import Sequence
from io import BytesIO
from math import ceil
from pathlib import Path
from typing import Any

from kappa2.report.blocks import Key, Panel, printable

# Okabe and Ito's colours, which colour-blind readers can tell apart; markers repeat the distinction.
COLOURS = ("#0072B2", "#009E73", "#D55E00", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = ("o", "s", "^", "D", "v", "P")
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.hashsalt": "kappa2",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
    "axes.axisbelow": True,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.2,
}
# The formats, each with the metadata that makes the same figure the same bytes.
UNDATED: dict[str, dict[str, Any]] = {
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": {"CreationDate": None},
    "png": {},
}
PANEL_WIDTH, PANEL_HEIGHT = 3.45, 2.75  # inches: a panel fills a journal's column
MOST_COLUMNS = 3
PNG_DPI = 200


def panel_image(panel: Panel) -> str:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(STYLE):
        figure = Figure(figsize=(3.4, 2.5))
        panel.draw(figure.add_axes((0.14, 0.17, 0.82, 0.8)))
        image = BytesIO()
        figure.savefig(image, format="svg", metadata=UNDATED["svg"])
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"


def save_figure(panels: Sequence[Panel], legend: Sequence[Key], paths: Sequence[Path]) -> None:
    """The panels in a grid above their legend, in the format that each path's suffix names."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    columns = 2 if len(panels) == 4 else min(len(panels), MOST_COLUMNS)
    rows, across = ceil(len(panels) / columns), min(2 * columns - 1, len(legend)) or 1
    # Laid out in inches, since matplotlib's own layout would draw everything twice more.
    foot = 0.1 + 0.2 * ceil(len(legend) / across)
    width, height = PANEL_WIDTH * columns, PANEL_HEIGHT * rows + foot
    with rc_context(STYLE):
        figure = Figure(figsize=(width, height), dpi=PNG_DPI)
        for at, panel in enumerate(panels):
            left, bottom = at % columns * PANEL_WIDTH + 0.7, height - (at // columns + 1) * PANEL_HEIGHT + 0.48
            axes = figure.add_axes((left / width, bottom / height, 2.6 / width, 1.95 / height))
            axes.set_title(printable(panel.title), loc="left", y=1, fontsize=9, fontweight="bold")
            panel.draw(axes)
        handles = [Line2D([], [], color=key.colour, marker=key.marker) for key in legend]
        for handle, key in zip(handles, legend, strict=True):
            face = "none" if key.hollow else key.colour
            handle.set(linestyle=key.line, markersize=5 if key.line else 7, markerfacecolor=face)
        if legend:
            labels = [printable(key.label) for key in legend]
            figure.legend(handles, labels, loc="lower center", ncols=across, frameon=False, fontsize=8)
        for path in paths:
            figure.savefig(path, metadata=UNDATED[path.suffix[1:]])
