"""Writes a report's files."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from vtbench.io.names import slug
from vtbench.io.reading import read_names
from vtbench.io.writing import atomic, write_text
from vtbench.reporting.ablation_plot import ablation_plot
from vtbench.reporting.dataset_report import DatasetReport, PlotFile
from vtbench.reporting.displays import displays
from vtbench.reporting.figures import Plot, save
from vtbench.reporting.latex import latex
from vtbench.reporting.page import write_page
from vtbench.reporting.plots import plots
from vtbench.reporting.report import Report
from vtbench.reporting.tables import Display, markdown, write_csv
from vtbench.store.results import Sources

_ALWAYS = ("sequences", "summary", "timing")
_LIST = ".files"
"""Names what the last report wrote, so that the next can remove what is outdated, and nothing else."""


def write_report(report: Report, out: Path, sources: Sources, *, frames: bool = True) -> None:
    """Without `frames`, the page has none of the datasets' pictures."""
    written = []
    for name, table in report.tables.items():
        if len(table) or name in _ALWAYS:
            write_csv(table, out / f"{name}.csv")
            written.append(f"{name}.csv")
    written += _write_plots(report, out)
    write_page(report, out / "index.html", sources, frames=frames)
    texts = {f"{stem}.tex": latex(display, stem) for stem, display in _for_papers(report)}
    texts["report.md"] = _markdown(report)
    for name, text in texts.items():
        write_text(out / name, text)
    _replace_list(out, [*written, "index.html", *texts])


def _replace_list(out: Path, written: list[str]) -> None:
    outdated = set(read_names(out / _LIST) if (out / _LIST).exists() else ()) - set(written)
    for path in out.iterdir():
        if path.name in outdated:
            path.unlink(missing_ok=True)
    write_text(out / _LIST, "".join(f"{name}\n" for name in written))


def _prefix(dataset: DatasetReport, report: Report) -> str:
    """Of a dataset's files. A slug's hash stays only if it is needed, and without its dot, which LaTeX misreads."""
    if len(report.datasets) == 1:
        return ""
    own, *others = (slug(item.key) for item in [dataset, *report.datasets])
    readable = own.partition(".")[0]
    is_unique = [other.partition(".")[0] for other in others].count(readable) == 1
    return f"{readable if is_unique else own.replace('.', '-')}-"


def _write_plots(report: Report, out: Path) -> list[str]:
    """A dataset's plots that another report has drawn are copied."""
    for dataset in report.datasets:
        prefix = _prefix(dataset, report)
        if dataset.plots:
            dataset.plots = [_copied(plot, out / f"{prefix}{plot.name}.png") for plot in dataset.plots]
        else:
            dataset.plots = [_drawn(plot, out / (prefix + plot.name)) for plot in plots(dataset, report.roster.styles)]
    if report.has_sweep:
        report.plots = [_drawn(ablation_plot(report), out / "ablation")]
    files = [*report.plots, *(plot for dataset in report.datasets for plot in dataset.plots)]
    return [path.name for plot in files for path in (plot.png, plot.png.with_suffix(".pdf"))]


def _drawn(plot: Plot, stem: Path) -> PlotFile:
    png, _ = save(plot.draw, stem)
    return PlotFile(plot.name, png, plot.caption, on_page=plot.on_page)


def _copied(plot: PlotFile, png: Path) -> PlotFile:
    for suffix in (".png", ".pdf"):
        with atomic(png.with_suffix(suffix)) as scratch:
            shutil.copyfile(plot.png.with_suffix(suffix), scratch)
    return replace(plot, png=png)


def _spanning(report: Report) -> list[Display]:
    return [display for display in (report.main, report.ablation) if display]


def _for_papers(report: Report) -> Iterator[tuple[str, Display]]:
    """Each table with its file's stem. A dataset's tables stand alone in a paper, so each has the shared options."""
    for display in _spanning(report):
        yield display.name, display
    options = [report.roster.caption] if report.roster.caption else []
    for dataset in report.datasets:
        for display in displays(dataset):
            if display.name != "provenance":
                yield _prefix(dataset, report) + display.name, replace(display, notes=[*options, *display.notes])


def _markdown(report: Report) -> str:
    def pictures(files: list[PlotFile]) -> list[str]:
        return [f"![{markdown(plot.caption)}]({plot.png.name})\n" for plot in files]

    parts = ["# Report\n", *(f"{markdown(paragraph)}\n" for paragraph in report.verdict)]
    parts += [display.markdown() for display in _spanning(report)] + pictures(report.plots)
    for dataset in report.datasets:
        parts += [f"## {markdown(dataset.title)}\n", *(display.markdown() for display in displays(dataset))]
        parts += pictures(dataset.plots)
    return "\n".join(parts)
