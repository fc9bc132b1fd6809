"""The plot of a sweep: each dataset's first metric against each swept option."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from vtbench.reporting.dataset_report import DatasetReport
from vtbench.reporting.figures import (
    COLUMN,
    MOST_LINES,
    WIDTH,
    Entries,
    Plot,
    fitted,
    legend,
    line,
    panels,
    short,
    wrapped,
)
from vtbench.reporting.main_table import heading, means
from vtbench.reporting.names import Entrant, value_order
from vtbench.reporting.report import Report
from vtbench.reporting.roster import Roster
from vtbench.reporting.styles import style_at
from vtbench.reporting.verdict import ranked

_PANEL_HEIGHT, _TITLE_LINE = 1.6, 0.14
"""In inches."""
_MOST_ACROSS = 4
_MOST_PANELS = 16
"""These fill a page."""
_TICK_CHARACTERS_AN_INCH, _TITLE_CHARACTERS_AN_INCH = 11, 13
_BASELINE = {"color": "#555555", "linestyle": (0, (4, 2)), "linewidth": 0.9}


@dataclass(frozen=True)
class _Line:
    """Variants that differ in one option only."""

    name: str
    """The tracker, and its other swept options."""
    labels: dict[str, str]
    """By that option's value."""


def ablation_plot(report: Report) -> Plot:
    caption = (
        "Each dataset's first metric against each swept option. A dashed line is the best tracker that is not swept."
    )
    return Plot("ablation", caption, partial(_draw, report.scored, report.roster))


def _lines(roster: Roster, key: str) -> list[_Line]:
    """Lone points are left out if any variants can be joined, as where options were varied one at a time."""
    groups: dict[str, list[Entrant]] = {}
    for sweep in roster.sweeps:
        others = [other for other in sweep.keys if other != key]
        for variant in sweep.variants:
            if key in sweep.keys and key in variant.options:
                groups.setdefault(roster.naming.name(variant, roster.sweep_title(sweep), others), []).append(variant)
    joined = {name: variants for name, variants in groups.items() if len(variants) > 1}
    return [
        _Line(name, {roster.naming.value(variant, key): variant.label for variant in variants})
        for name, variants in (joined or groups).items()
    ]


def _baseline(report: DatasetReport, roster: Roster) -> str | None:
    swept = {variant.label for sweep in roster.sweeps for variant in sweep.variants}
    scores = report.scores.common
    return next((label for label in ranked(scores).index if label not in swept | scores.oracles), None)


def _draw(reports: list[DatasetReport], roster: Roster) -> Figure:
    swept = {variant.label for sweep in roster.sweeps for variant in sweep.variants}
    reports = [report for report in reports if swept & set(ranked(report.scores.common).index)] or reports
    keys = list(dict.fromkeys(key for sweep in roster.sweeps for key in sweep.keys))
    lines = {key: _lines(roster, key) for key in keys}
    cases = [(key, report) for key in keys for report in reports][:_MOST_PANELS]
    across = min(len(reports) if len(reports) > 1 else len(keys), _MOST_ACROSS)
    width = COLUMN if across <= 2 and len(cases) <= 2 else WIDTH
    title_width = int(_TITLE_CHARACTERS_AN_INCH * width / across)
    titles = {report.key: wrapped(report.title, title_width) if len(reports) > 1 else "" for report in reports}
    title_lines = max(len(title.splitlines()) for title in titles.values())
    figure, all_axes = panels(len(cases), _PANEL_HEIGHT + _TITLE_LINE * title_lines, across, width)
    names = dict.fromkeys(item.name for own in lines.values() for item in own)
    looks = {name: line(style_at(place)) for place, name in enumerate(names)}
    for axes, (key, report) in zip(all_axes, cases, strict=True):
        _draw_panel(axes, report, roster, lines[key], looks, width / across)
        axes.set(xlabel=key, ylabel=heading(report.scores.metric), title=titles[report.key])
    entries: Entries = list(looks.items())
    if 1 < len(entries) <= 2 * MOST_LINES:
        legend(figure, entries)
    return figure


def _draw_panel(
    axes: Any, report: DatasetReport, roster: Roster, lines: list[_Line], looks: dict[str, Any], width: float
) -> None:
    """The values stand evenly spaced, which suits sweeps in steps and in powers alike. `width` is in inches."""
    scores = means(report.scores.common, report.scores.metric)
    values = sorted({value for item in lines for value in item.labels}, key=value_order)
    shown: list[float] = []
    for item in lines:
        points = pd.Series(
            {values.index(value): scores.get(label) for value, label in item.labels.items()}, dtype=float
        )
        points = points.sort_index().dropna()
        axes.plot(points.index, points, **looks[item.name])
        shown += list(points)
    if baseline := _baseline(report, roster):
        axes.axhline(scores[baseline], **_BASELINE)
        is_high = not shown or scores[baseline] > (min(shown) + max(shown)) / 2
        name = short(report.scores.shown(baseline), int(_TICK_CHARACTERS_AN_INCH * width))
        place = {
            "xycoords": ("axes fraction", "data"),
            "textcoords": "offset points",
            "xytext": (2, 2 if is_high else -2),
        }
        axes.annotate(name, (0, scores[baseline]), va="bottom" if is_high else "top", size=7, color="#555555", **place)
        shown.append(scores[baseline])
    if shown:
        bottom, top = fitted(shown)
        room = 0.12 * (top - bottom) if baseline else 0  # For the baseline's name.
        axes.set_ylim(bottom - room, top + room)
    _label_values(axes, values, width)


def _label_values(axes: Any, values: list[str], width: float) -> None:
    """Slanted if they would touch, and only every few if there are many."""
    room = _TICK_CHARACTERS_AN_INCH * width
    step = 1 + int(len(values) // (room / 2))
    labels = [short(value, 16) for value in values[::step]]
    slant = (
        {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        if sum(len(text) + 1 for text in labels) > room
        else {}
    )
    axes.set_xticks(range(0, len(values), step), labels, **slant)
    axes.set_xlim(-0.4, len(values) - 0.6)
