"""The look that all plots share, and their files."""

import math
import textwrap
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from vtbench.io.writing import atomic
from vtbench.reporting.styles import Style, Styles
from vtbench.reporting.tables import printable

COLUMN, WIDTH = 3.15, 6.45
"""In inches: a column and the text of a two-column paper. They fit LaTeX's `article`, and so the wider styles too."""
LOOK: Any = {
    "text.parse_math": False,  # Names stay text, whatever signs they hold.
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "lines.markersize": 5,
    "pdf.fonttype": 42,
}


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    draw: Callable[[], Figure]
    on_page: bool = True


def save(draw: Callable[[], Figure], stem: Path) -> list[Path]:
    """Write the figure as PNG and PDF."""
    paths = [stem.with_name(f"{stem.name}.{suffix}") for suffix in ("png", "pdf")]
    with matplotlib.rc_context(LOOK), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = draw()
        for path in paths:
            with atomic(path) as scratch:
                figure.savefig(scratch, dpi=150, metadata={"CreationDate": None} if path.suffix == ".pdf" else None)
            figure.set_layout_engine("none")  # The first layout serves the second file too.
    return paths


def panels(count: int = 1, height: float = 2.8, across: int = 3) -> tuple[Figure, list[Any]]:
    columns = min(count, across)
    rows = math.ceil(count / columns)
    figure = Figure((WIDTH, rows * height), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def line(style: Style) -> dict[str, Any]:
    face = "white" if style.hollow else style.colour
    return {"color": style.colour, "marker": style.marker, "mfc": face, "linestyle": (0, style.dashes)}


def short(name: object, width: int) -> str:
    text = printable(name)
    return text if len(text) <= width else f"{text[: width // 2]}\u2026{text[1 - width // 2 :]}"


def legend(figure: Figure, names: dict[str, str], styles: Styles, place: str = "outside lower center") -> float:
    """Below the plot, which grows by the height in inches that is returned. `names` are the trackers as shown."""
    labels = ["\n".join(textwrap.wrap(short(name, 180), 90)) for name in names.values()]
    entry_width = max(map(len, labels)) + 9  # In characters, with the sample line. About 100 fit across.
    columns = max(min(100 // entry_width, len(labels)), 1)
    handles = [Line2D([], [], **line(styles[tracker])) for tracker in names]
    figure.legend(handles, labels, loc=place, ncols=columns, handlelength=3)  # type: ignore[call-overload]
    lines = math.ceil(len(labels) / columns) + sum(label.count("\n") for label in labels)
    height = 0.15 + 0.19 * lines  # In inches: a margin, and a line of text for each.
    figure.set_figheight(figure.get_figheight() + height)
    return height
