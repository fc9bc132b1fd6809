"""The report as one HTML page that needs no network. Its script draws the sequences and failures from JSON."""

import base64
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from vtbench import __version__
from vtbench.io.writing import atomic
from vtbench.reporting.causes import why_display
from vtbench.reporting.dataset_report import DatasetReport, PlotFile
from vtbench.reporting.displays import displays
from vtbench.reporting.episodes import choose_episodes
from vtbench.reporting.page_data import Findings, dataset_data
from vtbench.reporting.report import Report
from vtbench.reporting.styles import Styles
from vtbench.reporting.tables import Display, Number
from vtbench.reporting.thumbnails import thumbnails
from vtbench.scoring.lasting import lasting_failures
from vtbench.store.results import Sources

_LEADING = ("tracked", "failures")
"""The displays that stand open at the top of a dataset's view. The others are folded, at its end."""
_UNFOLDED = ("summary", "published", "breaking-points")
"""How the names of those begin that are unfolded at first."""
_PIXELS_AN_INCH = 108
"""A plot is made for paper. At this scale its lettering is about as large as the page's."""


@dataclass
class DatasetView:
    """One dataset on the page."""

    title: str
    data: dict[str, Any]
    verdict: list[str] = field(default_factory=list)
    leading: list[Display] = field(default_factory=list)
    why: Display | None = None
    plots: list[PlotFile] = field(default_factory=list)
    folded: list[Display] = field(default_factory=list)


def write_page(report: Report, path: Path, sources: Sources, *, frames: bool) -> None:
    """Without `frames`, the page has no picture of the user's and no outline of a mask."""
    styles, share = report.roster.styles, 1 / max(len(report.datasets), 1)
    views = [_view(dataset, styles, sources if frames else None, share) for dataset in report.datasets]
    render(path, views, styles, report, start="d1" if len(views) == 1 and not report.main else "")


def _view(report: DatasetReport, styles: Styles, sources: Sources | None, share: float) -> DatasetView:
    findings = why = None
    if (scoring := report.scoring) and scoring.scored:
        failures, losses = lasting_failures(scoring), report.tables.losses
        episodes = choose_episodes(scoring, failures, sources, share)
        findings = Findings(scoring, losses, report.series, failures, episodes, thumbnails(episodes, share))
        why = why_display(scoring, losses, failures, report.scores.trackers)
    return DatasetView(
        title=report.title,
        data=dataset_data(report.title, report.scores, styles, findings, share),
        verdict=report.verdict,
        leading=[display for display in displays(report) if display.name in _LEADING],
        why=why,
        plots=[plot for plot in report.plots if plot.on_page],
        folded=[display for display in displays(report) if display.name not in _LEADING],
    )


def _width(png: Path) -> int:
    with Image.open(png) as image:
        return round(_PIXELS_AN_INCH * image.width / image.info["dpi"][0])


def render(path: Path, views: list[DatasetView], styles: Styles, report: Report | None = None, start: str = "") -> None:
    """Without a `report` the page has no overview. It opens on the view `start`, an address such as `d1-s1`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("vtbench.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.filters["width"] = _width
    environment.tests["cell_number"] = lambda cell: isinstance(cell, Number)
    environment.tests["unfolded"] = lambda display: display.name.startswith(_UNFOLDED)
    template = environment.get_template("page.html")
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(template.generate(report=report, views=views, styles=styles, start=start, version=__version__))
