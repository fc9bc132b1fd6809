"""The report as one HTML page that needs no network."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
import pandas as pd

from vtbench import __version__
from vtbench.data.sequence import sequence_key
from vtbench.io.writing import atomic
from vtbench.reporting.overlap_series import Series
from vtbench.reporting.plots import Plot
from vtbench.reporting.section import Section
from vtbench.reporting.styles import Styles
from vtbench.reporting.tables import Display, Number
from vtbench.reporting.thumbnails import Thumbnail
from vtbench.scoring.losses import CAUSES

_HEAT_COLOURS = matplotlib.colormaps["cividis"]  # Each look-up makes a copy.


@dataclass
class Chapter:
    """A section with its tables laid out and its plots drawn."""

    section: Section
    displays: list[Display]
    series: list[Series]
    plots: list[tuple[Plot, Path]] = field(default_factory=list)
    thumbnails: dict[tuple[str, int], list[Thumbnail]] = field(default_factory=dict)


def write_page(chapters: list[Chapter], styles: Styles, path: Path) -> None:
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
    parts = [(chapter, _heat_map(chapter), _details(chapter)) for chapter in chapters]
    template = environment.get_template("page.html")
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(template.generate(parts=parts, styles=styles, version=__version__))


def _heat(value: float) -> str:
    colour = matplotlib.colors.to_hex(_HEAT_COLOURS(float(value)))
    return f"background:{colour};color:{'#fff' if value < 0.52 else '#000'}"


def _heat_map(chapter: Chapter) -> list[dict[str, Any]]:
    """A row for each sequence, with the number of its first entry in the details."""
    scores = chapter.section.scores
    first = {item.key: index for index, item in reversed(list(enumerate(chapter.series)))}
    matrix, partial = scores.matrix(scores.metric.name), scores.matrix("partial") == 1
    return [
        {
            "subset": subset,
            "name": name,
            "link": first.get(sequence_key(subset, name)),
            "cells": zip(values, flags, strict=True),
        }
        for (subset, name), values, flags in zip(matrix.index, matrix.to_numpy(), partial.to_numpy(), strict=True)
    ]


def _details(chapter: Chapter) -> Iterator[dict[str, Any]]:
    """For each object: its curves as SVG points in a box of 1000 by 100, and each tracker's lost frames."""
    losses = chapter.section.tables.get("losses", pd.DataFrame()).to_dict("records")
    by_track = {(sequence_key(row["subset"], row["sequence"]), row["object"], row["tracker"]): row for row in losses}
    for item in chapter.series:
        lines, rows, last = {}, [], item.last
        for tracker, (frames, overlaps) in item.lines.items():
            points = np.stack([1000 * frames / last, 100 - 100 * overlaps], 1).round().astype(int)
            lines[tracker] = " ".join(map(str, np.tile(points, (1 if len(points) > 1 else 2, 1)).ravel().tolist()))
            row = by_track[item.key, item.object, tracker]
            lost, back = isinstance(row["first_failure"], str), row["frames_to_recover"]
            recovery = "-" if not lost else "never" if pd.isna(back) else f"{back:.0f}"
            rows.append((tracker, [*(row[cause] for cause in CAUSES), row["first_failure"] if lost else "-", recovery]))
        pictures = chapter.thumbnails.get((item.key, item.object), [])
        yield {"series": item, "lines": lines, "rows": rows, "thumbnails": pictures}
