"""Writes a report's files."""

from pathlib import Path

from vtbench.io.names import slug
from vtbench.io.reading import read_names
from vtbench.io.writing import write_text
from vtbench.reporting.displays import displays
from vtbench.reporting.figures import save
from vtbench.reporting.overlap_series import overlap_series
from vtbench.reporting.page import Chapter, write_page
from vtbench.reporting.plots import plots
from vtbench.reporting.section import Section
from vtbench.reporting.styles import assign
from vtbench.reporting.tables import Tables, markdown, write_csv
from vtbench.reporting.thumbnails import thumbnails
from vtbench.store.results import Sources

_ALWAYS = ("sequences", "summary", "timing")
_LIST = ".files"
"""Names what the last report wrote, so that the next can remove what is outdated, and nothing else."""


def write_report(sections: list[Section], out: Path, sources: Sources) -> None:
    styles = assign([tracker for section in sections for tracker in section.scores.trackers])
    written, chapters = [], []
    texts: dict[str, str] = {}
    for name, table in Tables.joined([section.tables for section in sections]).items():
        if len(table) or name in _ALWAYS:
            write_csv(table, out / f"{name}.csv")
            written.append(f"{name}.csv")
    for section in sections:
        prefix = f"{slug(section.scores.dataset).replace('.', '-')}-" if len(sections) > 1 else ""
        chapter = Chapter(section, displays(section), overlap_series(section.scoring) if section.scoring else [])
        texts |= {f"{prefix}{item.name}.tex": item.latex() for item in chapter.displays if item.name != "provenance"}
        for plot in plots(section, chapter.series, styles):
            paths = save(plot.draw, out / (prefix + plot.name))
            chapter.plots.append((plot, paths[0]))
            written += [path.name for path in paths]
        if section.scoring:
            chapter.thumbnails = thumbnails(section.scoring, section.tables.losses, styles, sources)
        chapters.append(chapter)
    write_page(chapters, styles, out / "index.html")
    written.append("index.html")
    texts["report.md"] = "\n".join(map(_markdown, chapters))
    for name, text in texts.items():
        write_text(out / name, text)
    outdated = set(read_names(out / _LIST) if (out / _LIST).exists() else ()) - {*written, *texts}
    for path in out.iterdir():
        if path.name in outdated:
            path.unlink(missing_ok=True)
    write_text(out / _LIST, "".join(f"{name}\n" for name in [*written, *texts]))


def _markdown(chapter: Chapter) -> str:
    lead, *sentences = map(markdown, chapter.section.verdict)
    parts = [f"# {markdown(chapter.section.scores.dataset)}\n", f"{lead}\n", "".join(f"- {s}\n" for s in sentences)]
    parts += [display.markdown() for display in chapter.displays]
    return "\n".join(parts + [f"![{markdown(plot.caption)}]({path.name})\n" for plot, path in chapter.plots])
