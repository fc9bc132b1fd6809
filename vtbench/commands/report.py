"""`vtbench report`."""

from collections.abc import Iterable
from pathlib import Path

from vtbench.commands.common import PathLike, as_list
from vtbench.io.finding import subfolders
from vtbench.plugins.protocol import Protocol
from vtbench.reporting.dataset_report import DatasetReport
from vtbench.reporting.displays import ESSENTIAL, IN_TERMINAL, displays
from vtbench.reporting.published import PROTOCOLS
from vtbench.reporting.tables import Tables, print_lines
from vtbench.scoring.rules import named_protocol
from vtbench.scoring.scored import score_datasets
from vtbench.store.folder import RESULTS, find_runs
from vtbench.store.results import Sources, read_results
from vtbench.support.console import say


def report(
    runs: PathLike | Iterable[PathLike] | None = None,
    *,
    protocol: str | None = None,
    out: PathLike | None = None,
    published: bool = False,
    data_root: PathLike | None = None,
    echo: bool = False,
) -> Tables:
    """Write tables, plots and an offline page from stored results.

    Args:
        runs: A run folder, or a list of them, which then stand in one report. A folder of runs gets a report in each.
            Default: results.
        protocol: The scoring rules, as NAME, NAME:key=value,... or file.py:Class. Default: the dataset's.
        out: The report's folder. Default: `report` in the first run's folder.
        published: Add the papers' figures or, without a run on their data, show them alone.
        data_root: The dataset's folder, if it has moved since the run.
        echo: Print the main tables.

    Returns:
        The report's tables, such as `summary`, `sequences`, `pairs` and `timing`.

    Example:
        >>> summary = vtbench.report("results/demo", protocol="otb").summary
    """
    given = list({Path(run).resolve(): Path(run) for run in as_list(runs)}.values())
    with Sources(Path(data_root) if data_root else None) as sources, named_protocol(protocol) as named:
        if (
            published
            and not given
            and not any(r.manifest.dataset in PROTOCOLS for r in read_results(subfolders(RESULTS)))
        ):
            return _deliver(
                [DatasetReport.of_papers()], Path(out or RESULTS / "published"), sources, IN_TERMINAL if echo else ()
            )
        found = [run for folder in given or [RESULTS] for run in find_runs(folder)]
        parts = []
        in_one_report = out or len(given) > 1
        groups = [found] if in_one_report else [[run] for run in found]
        for group in groups:
            scorings = score_datasets(read_results(group), named, sources)
            dataset_reports = [DatasetReport.of(scoring, with_published=published) for scoring in scorings]
            parts.append(
                _deliver(dataset_reports, Path(out or group[0] / "report"), sources, IN_TERMINAL if echo else ())
            )
    return Tables.joined(parts)


def conclude(run: Path, datasets: list[str], protocol: Protocol | None = None, *, write: bool, echo: bool) -> Tables:
    """How a command that has added to a run ends: with the report, and with the summary of its `datasets` printed."""
    with Sources() as sources:
        scorings = score_datasets(read_results([run]), protocol, sources)
        dataset_reports = [DatasetReport.of(scoring, with_published=False) for scoring in scorings]
        return _deliver(
            dataset_reports, run / "report" if write else None, sources, ESSENTIAL if echo else (), datasets
        )


def _deliver(
    dataset_reports: list[DatasetReport],
    out: Path | None,
    sources: Sources,
    printed: tuple[str, ...],
    only: list[str] | None = None,
) -> Tables:
    """`printed` names the displays to print, and `only` the datasets to print them for."""
    if out:  # First, so that a closed pipe costs no files.
        from vtbench.reporting.writer import write_report

        write_report(dataset_reports, out, sources)
    for dataset_report in dataset_reports:
        if not printed or (only is not None and dataset_report.scores.dataset not in only):
            continue
        for display in displays(dataset_report):
            if display.name in printed:
                display.print()
        print_lines(dataset_report.verdict)
    if out:
        say(f"The report is {out / 'index.html'}")
    return Tables.joined([dataset_report.tables for dataset_report in dataset_reports])
