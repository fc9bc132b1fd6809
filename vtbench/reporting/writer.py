"""Writes a report's files."""

from pathlib import Path

from vtbench.io.names import slug
from vtbench.io.reading import read_names
from vtbench.io.writing import write_text
from vtbench.reporting.dataset_report import DatasetReport, PlotFile
from vtbench.reporting.displays import displays
from vtbench.reporting.figures import save
from vtbench.reporting.page import write_page
from vtbench.reporting.plots import plots
from vtbench.reporting.styles import assign
from vtbench.reporting.tables import Tables, markdown, write_csv
from vtbench.reporting.thumbnails import thumbnails
from vtbench.store.results import Sources

_ALWAYS = ("sequences", "summary", "timing")
_LIST = ".files"
"""Names what the last report wrote, so that the next can remove what is outdated, and nothing else."""


def write_report(reports: list[DatasetReport], out: Path, sources: Sources) -> None:
    styles = assign([tracker for report in reports for tracker in report.scores.trackers])
    written = []
    texts: dict[str, str] = {}
    for name, table in Tables.joined([report.tables for report in reports]).items():
        if len(table) or name in _ALWAYS:
            write_csv(table, out / f"{name}.csv")
            written.append(f"{name}.csv")
    for report in reports:
        prefix = f"{slug(report.scores.dataset).replace('.', '-')}-" if len(reports) > 1 else ""
        for display in displays(report):
            if display.name != "provenance":
                texts[f"{prefix}{display.name}.tex"] = display.latex()
        for plot in plots(report, styles):
            png, pdf = save(plot.draw, out / (prefix + plot.name))
            report.plots.append(PlotFile(png, plot.caption, on_page=plot.on_page))
            written += [png.name, pdf.name]
        if report.scoring:
            report.thumbnails = thumbnails(report.scoring, report.tables.losses, styles, sources)
    write_page(reports, styles, out / "index.html")
    written.append("index.html")
    texts["report.md"] = "\n".join(map(_markdown, reports))
    for name, text in texts.items():
        write_text(out / name, text)
    outdated = set(read_names(out / _LIST) if (out / _LIST).exists() else ()) - {*written, *texts}
    for path in out.iterdir():
        if path.name in outdated:
            path.unlink(missing_ok=True)
    write_text(out / _LIST, "".join(f"{name}\n" for name in [*written, *texts]))


def _markdown(report: DatasetReport) -> str:
    lead, *sentences = map(markdown, report.verdict)
    parts = [f"# {markdown(report.scores.dataset)}\n", f"{lead}\n", "".join(f"- {s}\n" for s in sentences)]
    parts += [display.markdown() for display in displays(report)]
    return "\n".join(parts + [f"![{markdown(plot.caption)}]({plot.png.name})\n" for plot in report.plots])
