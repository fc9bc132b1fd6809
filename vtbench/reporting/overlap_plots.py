"""Pages of small plots: each object's overlap with the truth, frame by frame."""

import math
from functools import partial

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from vtbench.reporting.figures import WIDTH, Plot, featured, featured_note, legend, short, tracker_entries
from vtbench.reporting.overlap_series import Series, frame_axis
from vtbench.reporting.styles import Styles
from vtbench.scoring.scores import Scores

_PANELS_A_PAGE = 36
_POINTS_A_NARROW_PANEL = 150
"""Such a panel is about 200 pixels wide."""
_MAX_PANELS = 360
"""A page takes a fifth of a second, and nobody leafs through a hundred. LaSOT's 280 test sequences fit."""


def overlap_pages(scores: Scores, series: list[Series], styles: Styles) -> list[Plot]:
    caption = "Overlap with the truth, frame by frame." + featured_note(scores)
    if len(series) > _MAX_PANELS:
        caption += f" Of {len(series)} objects, the {_MAX_PANELS} with the lowest mean overlap; index.html has all."
        hardest = np.argsort([item.mean_overlap for item in series], kind="stable")[:_MAX_PANELS]
        series = [series[index] for index in sorted(hardest)]
    pages = []
    for page, first in enumerate(range(0, len(series), _PANELS_A_PAGE), 1):
        draw = partial(overlap_grid, scores, series[first : first + _PANELS_A_PAGE], styles)
        pages.append(Plot(f"iou-per-frame-{page}", caption, draw, on_page=False))
    return pages


def _halved(points: np.ndarray) -> np.ndarray:
    """The means of neighbouring points, if there are more than a narrow panel can show. The shape is (points, 2)."""
    if len(points) <= _POINTS_A_NARROW_PANEL:
        return points
    starts = np.arange(0, len(points), 2)
    return np.add.reduceat(points, starts) / np.diff(starts, append=len(points))[:, None]


def overlap_grid(scores: Scores, series: list[Series], styles: Styles) -> Figure:
    """Small panels, drawn by hand into one pair of axes: a pair for each takes ten times as long."""
    across = min(len(series), 4)
    down = math.ceil(len(series) / across)
    row_height = 0.8 if across > 2 else 1.6  # In inches. Wider panels are taller.
    figure = Figure((WIDTH, down * row_height + 0.2))
    names = featured(scores)
    below = legend(figure, tracker_entries(names, styles), "lower center") + 0.2
    axes = figure.add_axes((0.05, below / figure.get_figheight(), 0.95, 1 - below / figure.get_figheight()))
    axes.set(xlim=(0, across), ylim=(-down, 0))
    axes.set_axis_off()
    # A cell of the grid is 1 by 1. Its panel leaves 0.36 inches for the title and the labels.
    width, height = size = np.array([0.9, 1 - 0.36 / row_height])
    frame = np.array([[0, 1], [0, 0], [1, 0]])  # The two axes, as one line.
    lines: dict[str, list[np.ndarray]] = {tracker: [] for tracker in names}
    rules = []
    for index, item in enumerate(series):
        x, y = corner = np.array([index % across + 0.02, -(index // across) - 1 + 0.15 / row_height])
        rules += [corner + size * frame, corner + size * np.array([[0, 0.5], [1, 0.5]])]
        last = item.last
        for tracker, (frames, overlaps) in item.lines.items():
            if tracker in lines:
                points = np.stack([frames / last, overlaps], 1)
                lines[tracker].append(corner + size * (_halved(points) if across > 2 else points))
        axes.text(x, y + height + 0.04 / row_height, short(item.title, 80 // across), size=7)
        axes.text(x + width, y - 0.02, str(last), size=6, ha="right", va="top")
        if index % across == 0:
            for level in (0, 1):
                axes.text(x - 0.02, y + level * height, str(level), size=6, ha="right", va="center")
    axes.add_collection(LineCollection(rules, colors=["black", "#dddddd"], linewidths=0.5))
    for tracker, segments in lines.items():
        style = styles[tracker]
        axes.add_collection(
            LineCollection(segments, colors=style.colour, linestyles=[(0, style.dashes)], linewidths=0.9)
        )
    figure.supylabel("overlap with the truth", size=8, x=0.005)
    figure.text(0.5, (below - 0.15) / figure.get_figheight(), frame_axis(scores.protocol), ha="center")
    return figure
