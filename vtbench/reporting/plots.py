"""Which plots a dataset gets, and the simpler ones among them. A plot with nothing to say is left out."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from vtbench.reporting.box_plots import box_plots
from vtbench.reporting.breakdowns import BREAKS_BELOW
from vtbench.reporting.curve_plots import curves
from vtbench.reporting.dataset_report import DatasetReport
from vtbench.reporting.figures import (
    WIDTH,
    Plot,
    featured,
    featured_note,
    fitted,
    legend,
    line,
    panels,
    tracker_entries,
)
from vtbench.reporting.overlap_plots import overlap_pages
from vtbench.reporting.styles import Styles
from vtbench.scoring.scores import SEQUENCE, Scores

_UNIT_RANGE = (-0.03, 1.03)
_FEWEST_OBJECTS = 10
"""Fewer points show nothing of how a dataset's objects are spread."""
_SUBSET_MARKERS = "os^DvP"
_SUBSET_GREYS = ("black", "white", "#aaaaaa")
_FACTOR_AXES = {
    "speed": "speed (object widths a frame)",
    "size": "size (pixels)",
    "blur": "blur (share of a frame's time)",
    "lookalikes": "look-alikes",
    "occlusion": "occlusion (frames)",
}


def plots(report: DatasetReport, styles: Styles) -> list[Plot]:
    scores, tables, found = report.scores, report.tables, []
    common, note = scores.common, featured_note(scores)
    if report.has("curves"):
        caption = "The share of frames that pass each threshold. Each legend ranks the trackers by its score." + note
        found.append(Plot("curves", caption, partial(curves, common, tables.curves, styles)))
    if report.has("factors") and tables.factors.groupby("factor")["level"].nunique().max() > 1:
        rings = " A ring marks a tracker's breaking point." if report.has("breaking_points") else ""
        caption = f"Score against each factor, from easy to hard.{rings}{note}"
        found.append(Plot("factors", caption, partial(factors, common, tables.factors, tables.breaking_points, styles)))
    found += box_plots(report.beside or common, styles)
    if report.has("speed") and tables.speed["tracker"].isin(common.rows["tracker"]).sum() > 1:
        caption = "Accuracy against speed, with 95% intervals where there are enough sequences." + note
        found.append(Plot("accuracy-speed", caption, partial(accuracy_speed, common, tables.speed, styles)))
    objects = scores.objects.dropna(subset="motion").drop_duplicates([*SEQUENCE, "object"])
    if len(objects) >= _FEWEST_OBJECTS and not report.has("factors"):
        caption = "The objects' size against their motion."
        found.append(Plot("size-motion", caption, partial(size_motion, objects), on_page=False))
    return found + overlap_pages(scores, report.series, styles)


def factors(scores: Scores, table: pd.DataFrame, breaks: pd.DataFrame, styles: Styles) -> Figure:
    names = featured(scores)
    table = table[table["tracker"].isin(names)]
    count = table["factor"].nunique()
    figure, all_axes = panels(count, 2.1 if count == 1 else 1.7)
    breaks_at = breaks.set_index(["factor", "tracker"])["breaks_at"]
    for axes, (factor, rows) in zip(all_axes, table.groupby("factor", sort=False), strict=True):
        levels = list(rows["level"].unique())
        if len(breaks):
            axes.axhline(BREAKS_BELOW, color="#999999", linewidth=0.8)
        for tracker, part in rows.groupby("tracker"):
            places, broken = part["level"].map(levels.index), part["level"] == breaks_at.get((factor, tracker))
            axes.plot(places, part["mean"], **line(styles[tracker]))
            ring = {"ms": 9, "mfc": "none", "mec": styles[tracker].colour, "clip_on": False, "in_layout": False}
            axes.plot(places[broken], part["mean"][broken], "o", **ring)
        axes.set_xticks(range(len(levels)), [f"{level:g}" for level in levels])
        axes.set(xlabel=_FACTOR_AXES.get(factor, factor), ylim=fitted(table["mean"]))
    for axes in all_axes[::3]:
        axes.set_ylabel(scores.metric.title)
    legend(figure, tracker_entries(names, styles))
    return figure


def _scale_x(axes: Any, values: pd.Series) -> None:
    """Fit the axis to positive values: on a log scale, if they span enough for one to have several ticks."""
    lowest, highest = values.min(), values.max()
    if highest <= 5 * lowest:
        axes.set_xlim(0.9 * lowest, 1.1 * highest)  # A closer fit would make noise look like a gap.
        return
    axes.set(xscale="log", xlim=(lowest / 1.3, highest * 1.3))
    has_room = highest < 30 * lowest  # Over a wider range, labels at 2 and 5 would touch.
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if has_room else (1,)))
    axes.xaxis.set(major_formatter=StrMethodFormatter("{x:,.10g}"), minor_formatter=NullFormatter())


def accuracy_speed(scores: Scores, speed: pd.DataFrame, styles: Styles) -> Figure:
    figure, (axes,) = panels(height=2.1)
    table = scores.summary[scores.summary["metric"] == scores.metric.name].merge(speed, on="tracker")
    table = table.dropna(subset="mean")
    names = {tracker: name for tracker, name in featured(scores).items() if tracker in set(table["tracker"])}
    is_named = table["tracker"].isin(names)
    axes.plot(table["fps"][~is_named], table["mean"][~is_named], ".", color="#bbbbbb")
    for row in table[is_named].itertuples():
        axes.plot([row.fps] * 2, [row.low, row.high], color=styles[row.tracker].colour, linewidth=0.8)
        axes.plot(row.fps, row.mean, ms=6, **line(styles[row.tracker]))
    _scale_x(axes, table["fps"])
    shown = [*table["mean"], *table["low"][is_named], *table["high"][is_named]]
    axes.set(xlabel="frames a second of model time", ylabel=scores.metric.title, ylim=fitted(shown))
    if names:
        legend(figure, [(name, look | {"linestyle": "none"}) for name, look in tracker_entries(names, styles)])
    return figure


def size_motion(objects: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(height=2.1)
    has_room = objects["subset"].nunique() <= len(_SUBSET_MARKERS)
    entries = []
    for index, (subset, part) in enumerate(objects.groupby("subset", sort=False) if has_room else [("", objects)]):
        grey = _SUBSET_GREYS[index % len(_SUBSET_GREYS)]  # Colours stand for trackers.
        look = {"marker": _SUBSET_MARKERS[index], "mfc": grey, "mec": "black", "mew": 0.5, "ms": 3, "ls": "none"}
        axes.plot(np.sqrt(part["area"]), part["motion"], **look)
        entries.append((subset, look))
    axes.set(xlabel="root of the mean box area (pixels)", ylabel="mean IoU of successive boxes")
    axes.set_ylim(fitted(objects["motion"]))
    _scale_x(axes, np.sqrt(objects["area"]))
    if len(entries) > 1:
        legend(figure, entries)
    return figure


def loss_curve(log: pd.DataFrame) -> Figure:
    validated = log.dropna(subset="validation_iou")
    figure, all_axes = panels(2 if len(validated) else 1, width=WIDTH)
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
