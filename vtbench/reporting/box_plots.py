"""Box plots of the sequences' scores: a row for each tracker, and a dot for each sequence."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from vtbench.plugins.protocol import Metric
from vtbench.reporting.figures import COLUMN, WIDTH, Plot, fitted, short, wrapped
from vtbench.reporting.styles import Styles
from vtbench.reporting.verdict import by_interest
from vtbench.scoring.scores import Scores

_FEWEST_SEQUENCES = 2
_FEWEST_FOR_A_BOX = 5
"""Quartiles of fewer sequences say less than their dots."""
_MOST_SUBSETS = 6
"""More panels have no room side by side."""
_TALLEST_ROWS = 6.2
"""In inches, for all rows together. With its labels and a caption, the plot then fits a page."""
_MOST_VECTOR_DOTS = 3000
"""More are stored in the PDF as a picture, which keeps it small and quick to open."""
_ROW, _FURTHER_LINE = 0.19, 0.09
"""In inches: a row, and what each further line of a name adds."""
_HALF_BOX = 0.3
"""Of a row."""
_NAME_CHARACTERS = 28
_EXPLANATION = "The box spans the quartiles, its bar is the median, and the diamond is the mean."


def box_plots(scores: Scores, styles: Styles) -> list[Plot]:
    """Of the first metric and, as in the FMOX paper, of IoU and Dice where a protocol has both."""
    sequences = scores.sequences.index.droplevel(0).unique()
    if len(sequences) < _FEWEST_SEQUENCES:
        return []
    subsets = list(sequences.unique("subset"))
    if not 1 < len(subsets) <= _MOST_SUBSETS or len(sequences) < _FEWEST_FOR_A_BOX * len(subsets):
        subsets = []
    shown, _ = _rows(scores)
    count = sum(len(scores.of(tracker)) > 0 for tracker in scores.trackers)
    note = f" Of {count} trackers, the {len(shown)} best." if count > len(shown) else ""
    overlaps = [metric for metric in scores.protocol.metrics if metric.name in ("iou", "dice")]
    metrics = dict.fromkeys([scores.metric, *overlaps]) if len(overlaps) == 2 else [scores.metric]
    return [
        Plot(
            f"boxes-{metric.name}",
            f"{metric.title}, with a dot for each sequence. {_EXPLANATION}{note}",
            partial(box_plot, scores, metric, styles, subsets),
            on_page=metric == scores.metric,
        )
        for metric in metrics
        if scores.sequences[metric.name].notna().any()
    ]


def _rows(scores: Scores) -> tuple[dict[str, str], float]:
    """The trackers that have room, with their names, and the height of a row in inches."""
    names = {t: wrapped(scores.shown(t), _NAME_CHARACTERS) for t in scores.trackers if len(scores.of(t))}
    height = _ROW + _FURTHER_LINE * max(name.count("\n") for name in names.values())
    best = by_interest(scores)[: int(_TALLEST_ROWS / height)]
    return {tracker: name for tracker, name in names.items() if tracker in best}, height


def box_plot(scores: Scores, metric: Metric, styles: Styles, subsets: list[str]) -> Figure:
    """One panel of all sequences, and beside it one for each of the `subsets`."""
    trackers, row_height = _rows(scores)
    height = (0.9 if subsets else 0.55) + row_height * len(trackers)
    figure = Figure((WIDTH if subsets else COLUMN, height), layout="constrained")
    all_axes = figure.subplots(1, 1 + len(subsets), sharex=True, sharey=True, squeeze=False)[0]
    samples = [scores.of(tracker).dropna(subset=metric.name) for tracker in trackers]
    colours = [styles[tracker].colour for tracker in trackers]
    for axes, subset in zip(all_axes, [None, *subsets], strict=True):
        parts = [part if subset is None else part[part.index.get_level_values("subset") == subset] for part in samples]
        _draw_rows(axes, parts, metric, colours)
        if subsets:
            title = "all" if subset is None else short(subset, 70 // (1 + len(subsets)))
            axes.set_title(f"{title}\n({max(map(len, parts))})")
        axes.grid(False, axis="y")
        axes.tick_params(axis="y", length=0)
    first = all_axes[0]
    first.set_yticks(range(len(trackers)), list(trackers.values()))
    first.set(xlim=fitted(pd.concat(samples)[metric.name]), ylim=(len(trackers) - 0.5, -0.5))
    if subsets:
        figure.supxlabel(metric.title, size="medium")
    else:
        first.set_xlabel(metric.title)
    return figure


def _draw_rows(axes: Any, samples: list[pd.DataFrame], metric: Metric, colours: list[str]) -> None:
    """In a few collections: `Axes.boxplot` makes seven artists for each box, and is slow with many."""
    dots, dot_colours, means, boxes, box_colours, bars = [], [], [], [], [], []
    for row, (sample, colour) in enumerate(zip(samples, colours, strict=True)):
        values = sample[metric.name].to_numpy(float)
        if not len(values):
            continue
        # The same seed puts a sequence at the same height in every row.
        offsets = np.random.default_rng(0).uniform(-0.8 * _HALF_BOX, 0.8 * _HALF_BOX, len(values))
        dots.append(np.stack([values, row + offsets], axis=1))
        dot_colours += [colour] * len(values)
        means.append((np.average(values, weights=sample["weight"]), row))
        if len(values) >= _FEWEST_FOR_A_BOX:
            low, median, high = np.percentile(values, [25, 50, 75])
            top, bottom = row - _HALF_BOX, row + _HALF_BOX
            boxes.append([(low, top), (high, top), (high, bottom), (low, bottom)])
            box_colours.append(colour)
            bars.append([(median, top), (median, bottom)])
    if not dots:
        return
    points = np.concatenate(dots)
    size = float(np.clip(60 / math.sqrt(len(points) / len(dots)), 1, 12))
    faces = [f"{colour}22" for colour in box_colours]
    axes.add_collection(PolyCollection(boxes, facecolors=faces, edgecolors=box_colours, linewidths=0.8))
    axes.scatter(*points.T, s=size, c=dot_colours, alpha=0.6, linewidths=0, rasterized=len(points) > _MOST_VECTOR_DOTS)
    axes.add_collection(LineCollection(bars, colors="black", linewidths=1))
    axes.plot(*np.transpose(means), "D", ms=3.5, mfc="white", mec="black", mew=0.7)
