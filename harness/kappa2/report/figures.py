"""Drawing panels. matplotlib is imported only when a figure is wanted."""

from base64 import b64encode
from collections.abc import Sequence
from io import BytesIO
from typing import Any

from kappa2.report.blocks import Key, Panel

# Okabe and Ito's colours, which colour-blind readers can tell apart; markers repeat the distinction.
COLOURS = ("#0072B2", "#009E73", "#D55E00", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = ("o", "s", "^", "D", "v", "P")
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "svg.fonttype": "none",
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


def panel_image(panel: Panel) -> str:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(STYLE):
        figure = Figure(figsize=(3.4, 2.5))
        panel.draw(figure.add_axes((0.14, 0.17, 0.82, 0.8)))
        return _data_address(figure)


def key_images(legend: Sequence[Key]) -> list[tuple[str, str]]:
    """Each entry's label, and a picture of its line and marker."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    images = []
    with rc_context(STYLE):
        for key in legend:
            figure = Figure(figsize=(0.36, 0.14))
            style: dict[str, Any] = {"color": key.colour, "marker": key.marker, "linestyle": key.line, "markersize": 5}
            figure.add_artist(Line2D([0, 0.5, 1], [0.5] * 3, markevery=[1], **style))
            images.append((key.label, _data_address(figure)))
    return images


def _data_address(figure: Any) -> str:
    image = BytesIO()
    figure.savefig(image, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"
