"""How commands end: with the report's files, and a summary."""

from collections.abc import Collection
from pathlib import Path

from vtbench.plugins.protocol import Protocol
from vtbench.reporting.choosing import Choice, choose
from vtbench.reporting.dataset_report import DatasetReport
from vtbench.reporting.lineup import Lineup
from vtbench.reporting.report import Report
from vtbench.reporting.tables import Tables
from vtbench.reporting.terminal import print_summary
from vtbench.scoring.scored import score_datasets
from vtbench.store.results import Sources, TrackerResults, read_results
from vtbench.support.console import say


def conclude(
    run: Path,
    datasets: list[str],
    protocol: Protocol | None = None,
    *,
    write: bool,
    echo: bool,
    trackers: Collection[str] | None = None,
) -> Tables:
    """How a command that has added to a run ends: with the report, and a summary of its `datasets` and `trackers`."""
    with Sources() as sources:
        results = read_results([run])
        if not results:
            return Tables()
        scorings = score_datasets(results, protocol, sources)
        choice = chosen(results, Lineup(), [run])
        roster = choice.roster(results)
        shown = [scoring for scoring in scorings if choice.among(scoring.results)]
        whole = Report([DatasetReport.of(scoring, roster) for scoring in shown], roster)
        if write:  # First, so that a closed pipe costs no files.
            write_files(whole, run / "report", sources, frames=True)
    if echo:
        everyone = choice.with_all(results).roster(results)
        for scoring in scorings:
            if scoring.dataset in datasets:
                print_summary(scoring, whole, everyone.only(trackers or everyone.labels))
    if write:
        say_where(run / "report")
    return whole.tables


def write_files(whole: Report, out: Path, sources: Sources, *, frames: bool) -> None:
    from vtbench.reporting.writer import write_report  # Matplotlib loads only if there is something to draw.

    write_report(whole, out, sources, frames=frames)


def say_where(out: Path) -> None:
    say(f"The report is {out / 'index.html'}")


def chosen(results: list[TrackerResults], wanted: Lineup, runs: list[Path]) -> Choice:
    choice = choose(results, wanted, Lineup.stored(runs))
    for remark in choice.remarks:
        say(remark)
    return choice
