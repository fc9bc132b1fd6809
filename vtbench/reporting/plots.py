"""The plots of a report."""

import math
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from vtbench.data import boxes
from vtbench.plugins.protocol import Metric
from vtbench.reporting.breakdowns import BREAKS_BELOW
from vtbench.reporting.dataset_report import DatasetReport
from vtbench.reporting.figures import WIDTH, Plot, legend, line, panels, short
from vtbench.reporting.overlap_series import Series, frame_axis
from vtbench.reporting.styles import Styles
from vtbench.scoring.scores import SEQUENCE, Scores

_MARGIN = 0.03
"""Of an axis, so that markers at its ends are whole."""
_UNIT_RANGE = (-_MARGIN, 1 + _MARGIN)
_SUBSET_MARKERS = "os^DvP"
_SUBSET_GREYS = ("black", "white", "#aaaaaa")
_PANELS_A_PAGE = 36
_MAX_PANELS = 10 * _PANELS_A_PAGE
"""A page takes a fifth of a second, and nobody leafs through a hundred. LaSOT's 280 test sequences fit."""
_MAX_SUBSETS = 12
"""More have no room for their names on an axis or in a legend, and are plotted as one."""
_FACTOR_AXES = {
    "speed": "speed (object widths a frame)",
    "size": "size (pixels)",
    "blur": "blur (share of a frame's time)",
    "lookalikes": "look-alikes",
    "occlusion": "occlusion (frames)",
}


def plots(report: DatasetReport, styles: Styles) -> list[Plot]:
    scores, tables, found = report.scores, report.tables, []
    compared = report.beside or scores.common
    if report.has("factors"):
        caption = "Score against each factor, from easy to hard. A ring marks a tracker's breaking point."
        found.append(Plot("factors", caption, partial(factors, scores, tables.factors, tables.breaking_points, styles)))
    if len(compared.rows):
        for metric in (m for m in scores.protocol.metrics if m == scores.metric or m.name in ("iou", "dice")):
            caption = f"{metric.title} of each sequence, by subset. The bar is the median, and the marker the mean."
            found.append(Plot(f"boxes-{metric.name}", caption, partial(box_plot, compared, metric, styles)))
    if report.has("curves"):
        caption = "The share of frames that pass each threshold."
        found.append(Plot("curves", caption, partial(curves, scores, tables.curves, styles)))
    if report.has("speed") and len(scores.common.rows):
        caption = "Accuracy against speed, with 95% intervals where there are enough sequences."
        found.append(Plot("accuracy-speed", caption, partial(accuracy_speed, scores.common, tables.speed, styles)))
    if scores.rows["motion"].notna().any():
        found.append(Plot("size-motion", "The objects' size against their motion.", partial(size_motion, scores)))
    return found + _overlap_pages(scores, report.series, styles)


def _overlap_pages(scores: Scores, series: list[Series], styles: Styles) -> list[Plot]:
    caption = "Overlap with the truth, frame by frame."
    if len(series) > _MAX_PANELS:
        caption += f" Of {len(series)} objects, the {_MAX_PANELS} with the lowest mean overlap; index.html has all."
        hardest = np.argsort([item.mean_overlap for item in series], kind="stable")[:_MAX_PANELS]
        series = [series[index] for index in sorted(hardest)]
    pages = []
    for page, first in enumerate(range(0, len(series), _PANELS_A_PAGE), 1):
        draw = partial(overlap_grid, scores, series[first : first + _PANELS_A_PAGE], styles)
        pages.append(Plot(f"iou-per-frame-{page}", caption, draw, on_page=False))
    return pages


def _objects(scores: Scores) -> pd.DataFrame:
    """The scores' objects, in few enough subsets to plot."""
    count = scores.objects["subset"].nunique()
    return scores.objects if count <= _MAX_SUBSETS else scores.objects.assign(subset=f"all {count} subsets")


def _names(scores: Scores) -> dict[str, str]:
    return {tracker: scores.shown(tracker) for tracker in scores.trackers}


def _score_range(values: pd.Series) -> tuple[float, float]:
    """The limits of an axis: 0 to 1, or more for a metric that leaves that range, such as an error in pixels."""
    lowest, highest = min(0, values.min()), max(1, values.max())
    margin = _MARGIN * (highest - lowest)
    return lowest - margin, highest + margin


def box_plot(scores: Scores, metric: Metric, styles: Styles) -> Figure:
    figure, (axes,) = panels()
    objects = _objects(scores)
    subsets, width = list(objects["subset"].unique()), 0.8 / len(scores.trackers)
    for (tracker, subset), values in objects.groupby(["tracker", "subset"], sort=False)[metric.name]:
        style = styles[tracker]
        axes.boxplot(
            values,
            positions=[subsets.index(subset) + (scores.trackers.index(tracker) + 0.5) * width - 0.4],
            widths=min(0.8 * width, 0.15 * len(subsets)),
            manage_ticks=False,
            patch_artist=True,
            showmeans=True,
            boxprops={"facecolor": "white" if style.hollow else style.colour + "66", "edgecolor": style.colour},
            whiskerprops={"color": style.colour},
            capprops={"color": style.colour},
            medianprops={"color": "black"},
            meanprops=line(style) | {"linestyle": "none", "mec": "black", "mew": 0.5},
            flierprops={"marker": ".", "mec": style.colour, "ms": 3},
        )
    axes.set_xticks(range(len(subsets)), [short(subset, max(90 // len(subsets), 8)) for subset in subsets])
    axes.set(ylabel=metric.title, ylim=_score_range(objects[metric.name]), xlim=(-0.5, len(subsets) - 0.5))
    axes.grid(False, axis="x")
    legend(figure, _names(scores), styles)
    return figure


def curves(scores: Scores, table: pd.DataFrame, styles: Styles) -> Figure:
    figure, all_axes = panels(len(scores.protocol.curves))
    for axes, curve in zip(all_axes, scores.protocol.curves, strict=True):
        for tracker, part in table[table["curve"] == curve.title].groupby("tracker"):
            axes.plot(part["threshold"], part["share"], markevery=0.2, **line(styles[tracker]))
        axes.set(title=curve.title, xlabel=curve.axis, ylim=_UNIT_RANGE)
    all_axes[0].set_ylabel("share of frames")
    legend(figure, _names(scores), styles)
    return figure


def factors(scores: Scores, table: pd.DataFrame, breaks: pd.DataFrame, styles: Styles) -> Figure:
    count = table["factor"].nunique()
    figure, all_axes = panels(count, 2.8 if count == 1 else 2.2)
    bottom, top = _score_range(table["mean"])
    breaks_at = breaks.set_index(["factor", "tracker"])["breaks_at"]
    for axes, (factor, rows) in zip(all_axes, table.groupby("factor", sort=False), strict=True):
        levels = list(rows["level"].unique())
        axes.axhline(BREAKS_BELOW, color="#999999", linewidth=0.8)
        for tracker, part in rows.groupby("tracker"):
            places, broken = part["level"].map(levels.index), part["level"] == breaks_at[factor, tracker]
            axes.plot(places, part["mean"], **line(styles[tracker]))
            axes.plot(places[broken], part["mean"][broken], "o", ms=12, mfc="none", mec=styles[tracker].colour)
        axes.set_xticks(range(len(levels)), [f"{level:g}" for level in levels])
        axes.set(xlabel=_FACTOR_AXES.get(factor, factor), ylim=(bottom - _MARGIN, top))  # Room for a ring at 0.
    for axes in all_axes[::3]:
        axes.set_ylabel(scores.metric.title)
    legend(figure, _names(scores), styles)
    return figure


def accuracy_speed(scores: Scores, speed: pd.DataFrame, styles: Styles) -> Figure:
    figure, (axes,) = panels()
    table = scores.summary[scores.summary["metric"] == scores.metric.name].merge(speed, on="tracker")
    for row in table.itertuples():
        axes.plot([row.fps] * 2, [row.low, row.high], color=styles[row.tracker].colour, linewidth=1)
        axes.plot(row.fps, row.mean, ms=8, **line(styles[row.tracker]))
    left, right = speed["fps"].min() / 2, speed["fps"].max() * 2
    axes.set(xscale="log", xlim=(left, right), ylim=_score_range(table[["mean", "low", "high"]].stack()))
    axes.set(xlabel="frames a second of model time", ylabel=scores.metric.title)
    has_room = right < 300 * left  # Over a wider range, labels at 2 and 5 would touch.
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if has_room else (1,)))
    axes.xaxis.set(major_formatter=StrMethodFormatter("{x:,.10g}"), minor_formatter=NullFormatter())
    legend(figure, {tracker: scores.shown(tracker) for tracker in speed["tracker"]}, styles)
    return figure


def size_motion(scores: Scores) -> Figure:
    figure, (axes,) = panels()
    objects = _objects(scores)[~scores.objects.duplicated([*SEQUENCE, "object"])]
    groups, handles = list(objects.groupby("subset", sort=False)), []
    for index, (_, part) in enumerate(groups):  # In greys, since colours stand for trackers.
        marker = _SUBSET_MARKERS[index % len(_SUBSET_MARKERS)]
        grey = _SUBSET_GREYS[index % len(_SUBSET_GREYS)]
        handles += axes.plot(np.sqrt(part["area"]), part["motion"], marker=marker, mfc=grey, mec="black", ls="none")
    sides = np.sqrt([*objects["area"], 4**2, 200**2])  # The axis reaches into the outermost size classes.
    axes.set(xscale="log", xlim=(sides.min() / 1.2, sides.max() * 1.2), ylim=_UNIT_RANGE)
    axes.set(xlabel="side of a square of the mean box area (pixels)", ylabel="mean IoU of successive boxes")
    limits = np.sqrt(boxes.SIZE_LIMITS)
    axes.set_xticks(limits, [f"{limit:g}" for limit in limits])
    axes.minorticks_off()
    left, right = axes.get_xlim()
    edges = np.array([left, *limits, right])
    for name, middle in zip(boxes.SIZE_CLASSES, np.sqrt(edges[1:] * edges[:-1]), strict=True):
        axes.text(middle, 1.05, name, ha="center", color="#555555")
    figure.legend(handles, [short(subset, 24) for subset, _ in groups], loc="outside right center")
    return figure


def overlap_grid(scores: Scores, series: list[Series], styles: Styles) -> Figure:
    """Small panels, drawn by hand into one pair of axes: a pair for each takes ten times as long."""
    across = min(len(series), 4)
    down = math.ceil(len(series) / across)
    row_height = 1.0 if across > 2 else 2.0  # In inches. Wider panels are taller.
    figure = Figure((WIDTH, down * row_height + 0.2))
    below = legend(figure, _names(scores), styles, "lower center") + 0.2
    axes = figure.add_axes((0.05, below / figure.get_figheight(), 0.95, 1 - below / figure.get_figheight()))
    axes.set(xlim=(0, across), ylim=(-down, 0))
    axes.set_axis_off()
    # A cell of the grid is 1 by 1. Its panel leaves 0.36 inches for the title and the labels.
    width, height = size = np.array([0.9, 1 - 0.36 / row_height])
    frame = np.array([[0, 1], [0, 0], [1, 0]])  # The two axes, as one line.
    lines: dict[str, list[np.ndarray]] = {tracker: [] for tracker in scores.trackers}
    rules = []
    for index, item in enumerate(series):
        x, y = corner = np.array([index % across + 0.02, -(index // across) - 1 + 0.15 / row_height])
        rules += [corner + size * frame, corner + size * np.array([[0, 0.5], [1, 0.5]])]
        last = item.last
        for tracker, (frames, overlaps) in item.lines.items():
            lines[tracker].append(corner + size * np.stack([frames / last, overlaps], 1))
        axes.text(x, y + height + 0.04 / row_height, short(item.title, 88 // across), size=7)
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
    figure.supylabel("overlap with the truth", size=9, x=0.005)
    figure.text(0.5, (below - 0.15) / figure.get_figheight(), frame_axis(scores.protocol), ha="center")
    return figure


def loss_curve(log: pd.DataFrame) -> Figure:
    validated = log.dropna(subset="validation_iou")
    figure, all_axes = panels(2 if len(validated) else 1)
    loss_axes = all_axes[0]
    running_mean = log["loss"].rolling(max(len(log) // 30, 1), min_periods=1).mean()
    loss_axes.plot(log["step"], log["loss"], color="#cccccc", linewidth=0.6)
    loss_axes.plot(log["step"], running_mean, color="black")
    loss_axes.set(xlabel="step", ylabel="loss, and its running mean", ylim=0)
    if len(validated):
        _, validation_axes = all_axes
        validation_axes.plot(validated["step"], validated["validation_iou"], "o-", color="black")
        validation_axes.set(xlabel="step", ylabel="validation IoU", ylim=_UNIT_RANGE)
    return figure
