"""Success and precision plots, each with a legend that ranks the trackers by their scores."""

import pandas as pd
from matplotlib.figure import Figure

from vtbench.plugins.protocol import Curve
from vtbench.reporting.figures import (
    CHARACTERS_AN_INCH,
    COLUMN,
    HANDLE_CHARACTERS,
    WIDTH,
    featured,
    legend_height,
    legend_items,
    line,
)
from vtbench.reporting.main_table import means
from vtbench.reporting.styles import Styles
from vtbench.scoring.scores import Scores

_PANEL_HEIGHT = 2.0


def curves(scores: Scores, table: pd.DataFrame, styles: Styles) -> Figure:
    """Each legend stands below its panel, where it hides no curve."""
    count, names = len(scores.protocol.curves), featured(scores)
    width = COLUMN if count == 1 else WIDTH
    figure = Figure((width, _PANEL_HEIGHT), layout="constrained")
    plot_axes, legend_axes = figure.subplots(2, count, squeeze=False)
    characters = int(width / count * CHARACTERS_AN_INCH) - HANDLE_CHARACTERS
    tallest = 0.0
    for axes, below, curve in zip(plot_axes, legend_axes, scores.protocol.curves, strict=True):
        points = table[table["curve"] == curve.title]
        title, ranking = _ranking(scores, curve, points)
        parts = dict(list(points.groupby("tracker")))
        for tracker in reversed(ranking.index):  # The best is drawn on top.
            look = line(styles[tracker]) if tracker in names else {"color": "#cccccc", "linewidth": 0.5, "zorder": 1}
            axes.plot(parts[tracker]["threshold"], parts[tracker]["share"], markevery=0.25, **look)
        top = 1.03 * max(points["share"].max(), 0.01)
        axes.set(title=curve.title, xlabel=curve.axis, xlim=curve.thresholds[[0, -1]], ylim=(0, top))
        entries = [(f"[{score:.3f}] {names[t]}", line(styles[t])) for t, score in ranking.items() if t in names]
        handles, labels = legend_items(entries, characters)
        below.set_axis_off()
        below.legend(handles, labels, title=title, loc="upper center", borderaxespad=0).set_in_layout(False)
        tallest = max(tallest, legend_height([title, *labels]))
    plot_axes[0].set_ylabel("share of frames")
    room_for_labels = 0.6
    plot_axes[0].get_gridspec().set_height_ratios([_PANEL_HEIGHT - room_for_labels, tallest])
    figure.set_figheight(_PANEL_HEIGHT + tallest + 0.1)
    return figure


def _ranking(scores: Scores, curve: Curve, points: pd.DataFrame) -> tuple[str, pd.Series]:
    """The score that sums the curve up, and the trackers by it, best first.

    It is the protocol's first metric on the curve's values, so that the legend agrees with the tables.
    """
    drawn = points["tracker"].unique()
    for metric in scores.protocol.metrics:
        if metric.column == curve.column:
            values = means(scores, metric).reindex(drawn)
            return metric.title, values.sort_values(ascending=metric.lower_is_better, kind="stable")
    areas = points.groupby("tracker", sort=False)["share"].mean()
    return "area under the curve", areas.sort_values(ascending=False, kind="stable")
