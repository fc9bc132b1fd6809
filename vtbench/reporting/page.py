"""The report as one HTML page that needs no network."""

import base64
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
import pandas as pd

from vtbench import __version__
from vtbench.data.sequence import sequence_key
from vtbench.io.writing import atomic
from vtbench.reporting.dataset_report import DatasetReport
from vtbench.reporting.displays import displays
from vtbench.reporting.overlap_series import frame_axis
from vtbench.reporting.styles import Styles
from vtbench.reporting.tables import Number
from vtbench.scoring.losses import CAUSES

_HEAT_COLOURS = matplotlib.colormaps["cividis"]  # Each look-up makes a copy.
_DARK_BELOW = 0.52
"""Up to here in the colour map, white text is easier to read than black."""
_CHART_WIDTH, _CHART_HEIGHT = 1000, 100
"""The `viewBox` of the charts in page.html."""


def write_page(reports: list[DatasetReport], styles: Styles, path: Path) -> None:
    """Piece by piece, since the page of a large run has tens of megabytes."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("vtbench.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": lambda data: base64.b64encode(data).decode(), "heat": _heat}
    environment.tests["cell_number"] = lambda cell: isinstance(cell, Number)
    parts = [(report, displays(report), _heat_map(report), _details(report)) for report in reports]
    # A table's cell gets a swatch by its text, which may be a label with its mark.
    styles = styles | {report.scores.shown(t): styles[t] for report in reports for t in report.scores.trackers}
    template = environment.get_template("page.html")
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(template.generate(parts=parts, styles=styles, frame_axis=frame_axis, version=__version__))


def _heat(value: float) -> str:
    colour = matplotlib.colors.to_hex(_HEAT_COLOURS(float(value)))
    return f"background:{colour};color:{'#fff' if value < _DARK_BELOW else '#000'}"


def _heat_map(report: DatasetReport) -> list[dict[str, Any]]:
    """A row for each sequence, with the number of its first entry in the details."""
    scores = report.scores
    first = {item.key: index for index, item in reversed(list(enumerate(report.series)))}
    matrix, partial = scores.matrix(scores.metric.name), scores.matrix("partial") == 1
    # The colours span 0 to 1, or more for a metric that leaves that range, such as an error in pixels.
    lowest, highest = min(0, matrix.min().min()), max(1, matrix.max().max())
    return [
        {
            "subset": subset,
            "name": name,
            "link": first.get(sequence_key(subset, name)),
            "cells": zip(values, (values - lowest) / (highest - lowest), flags, strict=True),
        }
        for (subset, name), values, flags in zip(matrix.index, matrix.to_numpy(), partial.to_numpy(), strict=True)
    ]


def _details(report: DatasetReport) -> Iterator[dict[str, Any]]:
    """For each object: its curves as SVG points, and each tracker's lost frames."""
    losses = report.tables.get("losses", pd.DataFrame()).to_dict("records")
    by_track = {(sequence_key(row["subset"], row["sequence"]), row["object"], row["tracker"]): row for row in losses}
    for item in report.series:
        lines, rows, last = {}, [], item.last
        for tracker, (frames, overlaps) in item.lines.items():
            lines[tracker] = _polyline(frames / last, overlaps)
            rows.append((tracker, _loss_cells(by_track[item.key, item.object, tracker])))
        pictures = report.thumbnails.get((item.key, item.object), [])
        yield {"series": item, "lines": lines, "rows": rows, "thumbnails": pictures}


def _polyline(x: np.ndarray, y: np.ndarray) -> str:
    """From coordinates of shape (points,), each from 0 to 1, with y upwards."""
    points = np.stack([_CHART_WIDTH * x, _CHART_HEIGHT - _CHART_HEIGHT * y], axis=1).round().astype(int)
    if len(points) == 1:  # A line needs two.
        points = np.repeat(points, 2, axis=0)
    return " ".join(map(str, points.ravel().tolist()))


def _loss_cells(row: dict[str, Any]) -> list[Any]:
    """Lost frames by cause, the first failure, and the frames to recover."""
    counts = [row[cause] for cause in CAUSES]
    if not isinstance(row["first_failure"], str):
        return [*counts, "-", "-"]
    recovery = "never" if pd.isna(row["frames_to_recover"]) else f"{row['frames_to_recover']:.0f}"
    return [*counts, row["first_failure"], recovery]
