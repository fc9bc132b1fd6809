"""The look that all plots share, and their files."""

import math
import textwrap
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from vtbench.io.writing import atomic
from vtbench.reporting.styles import Style, Styles
from vtbench.reporting.tables import printable
from vtbench.reporting.verdict import by_interest
from vtbench.scoring.scores import Scores

COLUMN, WIDTH = 3.15, 6.45
"""In inches: a column and the text of a two-column paper. They fit LaTeX's `article`, and so the wider styles too."""
LOOK: Any = {
    "text.parse_math": False,  # Names stay text, whatever signs they hold.
    "text.usetex": False,
    "font.size": 8,
    "axes.titlesize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.title_fontsize": 7,
    "legend.handlelength": 2.8,
    "legend.labelspacing": 0.3,
    "legend.columnspacing": 1.2,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.2,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "path.simplify_threshold": 0.3,  # In pixels. Less than one does not show.
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}
_DPI = 150
_PNG_COMPRESSION = 3
"""Of 9. The default of 6 takes longer, for files that are hardly smaller."""
MOST_LINES = 10
"""As many as there are colours."""
CHARACTERS_AN_INCH = 18
HANDLE_CHARACTERS = 8
"""What a legend's sample line takes, with its gaps."""
_LEGEND_LINE = 0.135
"""In inches."""
_MARGIN, _SMALLEST_MARGIN = 0.05, 0.005
"""Around the data on an axis, so that markers at its ends are whole: a share of their range, and for equal values."""

Entries = list[tuple[str, dict[str, Any]]]
"""Of a legend: each a name, and the arguments that draw its line."""


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    draw: Callable[[], Figure]
    on_page: bool = True


def save(draw: Callable[[], Figure], stem: Path) -> list[Path]:
    """Write the figure as PNG and PDF."""
    png, pdf = (stem.with_name(f"{stem.name}.{suffix}") for suffix in ("png", "pdf"))
    with matplotlib.rc_context(LOOK), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = draw()
        # Laid out here, once. With a layout engine, `savefig` would draw the whole figure twice for each file.
        canvas = FigureCanvasAgg(figure)
        figure.set_dpi(_DPI)
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)
        with atomic(png) as scratch:
            canvas.print_png(scratch, pil_kwargs={"compress_level": _PNG_COMPRESSION})
        with atomic(pdf) as scratch:
            figure.savefig(scratch, dpi=_DPI, metadata={"CreationDate": None})
    return [png, pdf]


def panels(
    count: int = 1, height: float = 2.3, across: int = 3, width: float | None = None
) -> tuple[Figure, list[Any]]:
    """`height` is a panel's, in inches. By default one panel is as wide as a column, and several as the page."""
    columns = min(count, across)
    rows = math.ceil(count / columns)
    figure = Figure((width or (COLUMN if count == 1 else WIDTH), rows * height), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def line(style: Style) -> dict[str, Any]:
    face = "white" if style.hollow else style.colour
    return {"color": style.colour, "marker": style.marker, "mfc": face, "linestyle": (0, style.dashes)}


def short(name: object, width: int) -> str:
    text = printable(name)
    return text if len(text) <= width else f"{text[: width // 2]}\u2026{text[1 - width // 2 :]}"


def wrapped(name: str, width: int) -> str:
    """On at most about three lines. A name's end, which has its options, is never cut."""
    return "\n".join(textwrap.wrap(short(name, 3 * width), width))


def fitted(values: Any) -> tuple[float, float]:
    """The limits of an axis that just holds the values, of which some may be NaN."""
    lowest, highest = float(np.nanmin(values)), float(np.nanmax(values))
    margin = max(_MARGIN * (highest - lowest), _SMALLEST_MARGIN)
    return lowest - margin, highest + margin


def featured(scores: Scores) -> dict[str, str]:
    """The trackers that a plot of lines can tell apart, with their names: of too many, the best."""
    by_rank = by_interest(scores)[:MOST_LINES]
    return {tracker: scores.shown(tracker) for tracker in scores.trackers if tracker in by_rank}


def featured_note(scores: Scores) -> str:
    """For the end of a caption."""
    count = len(scores.trackers)
    return f" Of {count} trackers, the {MOST_LINES} best are named." if count > MOST_LINES else ""


def tracker_entries(names: dict[str, str], styles: Styles) -> Entries:
    return [(name, line(styles[tracker])) for tracker, name in names.items()]


def legend_items(entries: Entries, characters: int) -> tuple[list[Line2D], list[str]]:
    """Handles and labels, which are wrapped at so many `characters`."""
    return [Line2D([], [], **look) for _, look in entries], [wrapped(name, characters) for name, _ in entries]


def legend_height(labels: list[str], columns: int = 1) -> float:
    """In inches."""
    lines = math.ceil(len(labels) / columns) + sum(label.count("\n") for label in labels)
    return 0.1 + _LEGEND_LINE * lines


def legend(figure: Figure, entries: Entries, place: str = "outside lower center") -> float:
    """Below the plot, which grows by the height in inches that is returned."""
    across = int(figure.get_figwidth() * CHARACTERS_AN_INCH)
    handles, labels = legend_items(entries, across - HANDLE_CHARACTERS)
    columns = max(min(across // (max(map(len, labels)) + HANDLE_CHARACTERS), len(labels)), 1)
    columns = math.ceil(len(labels) / math.ceil(len(labels) / columns))  # The same rows, evenly filled.
    figure.legend(handles, labels, loc=place, ncols=columns)  # type: ignore[call-overload]
    height = legend_height(labels, columns)
    figure.set_figheight(figure.get_figheight() + height)
    return height
