"""A scene as a figure for a paper: a row for each tracker, a column for each frame, and one legend.

All lengths are in inches, from the figure's top left corner. Lines and text are vectors.
"""

import math
import textwrap
import warnings
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from vtbench.data.boxes import Size
from vtbench.io.writing import atomic
from vtbench.reporting.drawing import TRUTH_COLOUR, magnifier
from vtbench.reporting.figures import LOOK, short
from vtbench.reporting.showing.scene import Key, Panel, Scene, Shot
from vtbench.reporting.showing.views import DPI, Place, View, line_look
from vtbench.support.console import say
from vtbench.support.errors import InputError

_POINTS = 8
"""The size of the text, which is a little under a caption's."""
_LINE = 0.135
_LETTER = 0.068
"""A line's height at that size, and a letter's usual width."""
_GAP = 0.025
_MOST_COLUMNS = 6
_NARROWEST_PANEL = 0.7
"""More frames than fit across at this width, or than `_MOST_COLUMNS`, go on in a further block of rows."""
_TALLEST = 7.0
"""With a caption, this fits the page of LaTeX's `article`. A PDF's panels shrink to stay within it."""
_SMALLEST_SIDE = 0.3
"""They shrink no further, since nothing could be seen in them."""
_MOST_PIXELS = 150_000_000
_LONGEST_NAME = 60
_SAMPLE = 0.55
"""The room that the legend takes for a sample line, and between two entries."""


@dataclass(frozen=True)
class _Layout:
    width: float
    frames: int
    columns: int
    titles: list[str]
    keys: list[Key]
    aspect: float
    """A frame's height over its width."""
    panel_width: float

    @property
    def panel_height(self) -> float:
        return self.panel_width * self.aspect

    @property
    def title_lines(self) -> list[list[str]]:
        """The rows' names, which run up their left sides."""
        letters = max(int(self.panel_height / _LETTER), 1)
        return [textwrap.wrap(title, letters) for title in self.titles]

    @property
    def titles_upright(self) -> bool:
        """Whether the rows are too low for a word of a name, which is then written across."""
        longest_word = max((len(word) for title in self.titles for word in title.split()), default=0)
        return longest_word * _LETTER > self.panel_height

    @property
    def margin(self) -> float:
        if self.titles_upright:
            return _LETTER * max(len(line) for lines in self.upright_lines for line in lines) + 2 * _GAP
        return _LINE * max(map(len, self.title_lines)) + _GAP

    @property
    def upright_lines(self) -> list[list[str]]:
        lines_that_fit = max(int(self.panel_height / _LINE), 1)
        letters = max(len(word) for title in self.titles for word in title.split())
        while any(len(textwrap.wrap(title, letters)) > lines_that_fit for title in self.titles):
            letters += 1
        return [textwrap.wrap(title, letters) for title in self.titles]

    @property
    def used_width(self) -> float:
        return self.margin + self.columns * (self.panel_width + _GAP)

    @property
    def block_height(self) -> float:
        return _LINE + _GAP + len(self.titles) * (self.panel_height + _GAP)

    @property
    def legend_columns(self) -> int:
        entry_widths = [len(key.text) * _LETTER + _SAMPLE for key in self.keys]
        if sum(entry_widths) <= self.width:
            return len(self.keys)
        rows = math.ceil(len(self.keys) / max(int(self.width / max(entry_widths)), 1))
        return math.ceil(len(self.keys) / rows)

    @property
    def height(self) -> float:
        legend = math.ceil(len(self.keys) / self.legend_columns) * _LINE * 1.15 + 2 * _GAP
        return math.ceil(self.frames / self.columns) * self.block_height + legend

    def place(self, row: int, position: int) -> Place:
        """Of the panel in `row` for the frame at `position` among those shown."""
        block, column = divmod(position, self.columns)
        left = (self.width - self.used_width) / 2 + self.margin + column * (self.panel_width + _GAP)
        top = block * self.block_height + _LINE + _GAP + row * (self.panel_height + _GAP)
        return Place(left, top, self.panel_width, self.panel_height)


def _layout(panels: list[Panel], legend: list[Key], frames: int, size: Size, width: float, tallest: float) -> _Layout:
    """With the largest panels that fit."""
    most_columns = min(max(int(width / _NARROWEST_PANEL), 1), _MOST_COLUMNS)
    columns = math.ceil(frames / math.ceil(frames / most_columns))
    longest = min(_LONGEST_NAME, int((width - _SAMPLE) / _LETTER))
    titles = [short(panel.title, longest) for panel in panels]
    keys = [replace(key, text=short(key.text, longest)) for key in legend]
    rows, across = size
    layout = _Layout(width, frames, columns, titles, keys, rows / across, width / columns)
    while layout.used_width > width or (layout.height > tallest and _can_shrink(layout)):
        if layout.panel_width < _GAP:  # The names take all the room, so they are cut.
            titles = [short(title, max(map(len, layout.titles)) * 2 // 3) for title in layout.titles]
            layout = replace(layout, titles=titles, panel_width=width / columns)
        layout = replace(layout, panel_width=layout.panel_width * 0.995)
    return layout


def _can_shrink(layout: _Layout) -> bool:
    return min(layout.panel_width, layout.panel_height) > _SMALLEST_SIDE


def write_sheet(scene: Scene, indices: list[int], path: Path, width: float) -> None:
    """`indices` are in the order of the columns. The suffix of `path` gives the format."""
    is_pdf = path.suffix.lower() == ".pdf"
    panels, shots = scene.panels(truth_apart=True), scene.shots(sorted(indices))
    first = next(shots)
    layout = _layout(panels, scene.legend(indices), len(indices), first.size, width, _TALLEST if is_pdf else math.inf)
    if layout.width * layout.height * DPI**2 > _MOST_PIXELS:
        raise InputError(f"{path}: would pass the limit of {_MOST_PIXELS:,} pixels; choose fewer trackers or frames")
    with matplotlib.rc_context(LOOK | {"font.size": _POINTS}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure((layout.width, layout.height))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, layout.width), ylim=(layout.height, 0), autoscale_on=False)
        axes.set_axis_off()
        for shot in chain([first], shots):
            _draw_column(axes, scene, panels, shot, layout, indices.index(shot.index))
        figure.legend(
            [_sample(key) for key in layout.keys],
            [key.text for key in layout.keys],
            loc="lower center",
            ncols=layout.legend_columns,
            borderaxespad=0,
            borderpad=0.1,
            labelspacing=0.3,
            columnspacing=1.4,
            handlelength=2.4,
            handletextpad=0.5,
        )
        with atomic(path) as scratch:
            if is_pdf:
                figure.savefig(scratch, dpi=DPI, metadata={"CreationDate": None})
            else:
                _save_pixels(figure, scratch)
    if is_pdf and layout.height > _TALLEST:
        say(f"{path} is {layout.height:.0f} inches high, too much for a page; choose fewer trackers or frames.")


def _save_pixels(figure: Figure, path: Path) -> None:
    """Without the alpha channel that Matplotlib would write."""
    figure.set_dpi(DPI)
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    Image.frombuffer("RGBA", size, pixels).convert("RGB").save(path, dpi=(DPI, DPI), quality=92, compress_level=3)


def _sample(key: Key) -> Line2D:
    """On white paper only the edge of the truth's line shows, so it is wider here."""
    return Line2D([], [], **line_look(key.colour, key.dashes, weight=4 if key.colour == TRUTH_COLOUR else 1.6))


def _draw_column(axes: Axes, scene: Scene, panels: list[Panel], shot: Shot, layout: _Layout, position: int) -> None:
    top_place = layout.place(0, position)
    rows, columns = shot.size
    whole = View(shot.pixels, (0, 0, columns, rows), top_place)
    lens = magnifier(shot.size, shot.focus)
    close_up = View(shot.pixels, lens.window, top_place.corner(lens)) if lens else None
    name = short(shot.name, max(int(layout.panel_width / _LETTER) - 1, 5))
    axes.text(top_place.left + top_place.width / 2, top_place.top - _GAP, f"#{name}", ha="center", va="bottom")
    for row, panel in enumerate(panels):
        place, marks = layout.place(row, position), scene.marks(panel, shot)
        whole.draw(axes, place, marks)
        if lens and close_up:
            close_up.draw(axes, place.corner(lens), marks, inset=True)
        if remark := scene.remark(panel, shot):
            _write_remark(axes, place, remark, at_top=not lens or lens.at_bottom)
        if position % layout.columns == 0:
            _write_title(axes, place, layout, row)


def _write_title(axes: Axes, place: Place, layout: _Layout, row: int) -> None:
    x, y = place.left - _GAP, place.top + place.height / 2
    if layout.titles_upright:
        axes.text(x, y, "\n".join(layout.upright_lines[row]), ha="right", va="center")
    else:
        axes.text(x, y, "\n".join(layout.title_lines[row]), ha="right", va="center", ma="center", rotation=90)


def _write_remark(axes: Axes, place: Place, remark: str, *, at_top: bool) -> None:
    points = min(_POINTS - 2, _POINTS * place.width / (_LETTER * (len(remark) + 2)))
    y = place.top + _GAP if at_top else place.top + place.height - _GAP
    backing = {"facecolor": "black", "alpha": 0.6, "pad": 1, "linewidth": 0}
    look = {"color": "white", "size": points, "bbox": backing, "zorder": 9}
    axes.text(place.left + _GAP, y, remark, look, va="top" if at_top else "bottom")
