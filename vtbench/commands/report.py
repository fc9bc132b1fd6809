"""`vtbench report`."""

from collections import Counter
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path

from vtbench.commands.common import PathLike, as_list
from vtbench.commands.conclusion import chosen, say_where, write_files
from vtbench.commands.experiment_file import Experiment, read_experiment, run_folders
from vtbench.io.finding import subfolders
from vtbench.plugins.protocol import Protocol
from vtbench.reporting.choosing import Choice, choose
from vtbench.reporting.dataset_report import DatasetReport
from vtbench.reporting.lineup import Lineup, Names, parse_names
from vtbench.reporting.published import PROTOCOLS
from vtbench.reporting.report import Report
from vtbench.reporting.roster import Roster
from vtbench.reporting.tables import Tables
from vtbench.reporting.terminal import print_report
from vtbench.scoring.rules import named_protocol
from vtbench.scoring.scored import score_datasets
from vtbench.store.folder import RESULTS, find_runs, tracker_folders
from vtbench.store.results import Sources, TrackerResults, read_results
from vtbench.support.errors import InputError


def report(
    runs: PathLike | Iterable[PathLike] | None = None,
    *,
    tracker: str | Iterable[str] | None = None,
    name: Names = None,
    against: str | None = None,
    protocol: str | None = None,
    out: PathLike | None = None,
    published: bool = False,
    frames: bool = True,
    data_root: PathLike | None = None,
    echo: bool = False,
) -> Tables:
    """Write tables, plots and an offline page from stored results.

    `tracker`, `name` and `against` replace what an experiment file has chosen for these runs.

    Args:
        runs: A run folder, or a list of them, which then stand in one report. A folder of runs gets a report in each,
            and one across them. An experiment file stands for its runs. Default: results.
        tracker: Patterns, such as `AreaGate:tau=0.7`, of the trackers to show, in their order. Default: all.
        name: What to call trackers, as `NAME=PATTERN`, a list of those, or a mapping from names to patterns.
        against: A name or pattern. This tracker is tested against each other one, and no other pairs are.
        protocol: The scoring rules, as NAME, NAME:key=value,... or file.py:Class. Default: the dataset's.
        out: The report's folder. Default: `report` in the first run's folder.
        published: Add the papers' figures or, without a run on their data, show them alone.
        frames: Whether the page may hold pictures from the datasets.
        data_root: The dataset's folder, if it has moved since the run.
        echo: Print the main table and the verdict.

    Returns:
        The report's tables, such as `main`, `ablation`, `summary`, `sequences`, `pairs` and `timing`.

    Example:
        >>> main = vtbench.report("results/demo", name="Baseline=static", protocol="otb").main
    """
    given = list({Path(run).resolve(): Path(run) for run in as_list(runs)}.values())
    wanted = Lineup(tracker=as_list(tracker), name=parse_names(name), against=against)
    if len(given) == 1 and given[0].suffix.lower() == ".toml" and not given[0].is_dir():
        experiment = read_experiment(given[0])
        given, protocol = _runs_of(experiment, given[0]), protocol or experiment.options.get("protocol")
        out = out or (RESULTS / "report" if len(given) > 1 else None)
    with Sources(Path(data_root) if data_root else None) as sources, named_protocol(protocol) as rules:
        if published and not given and not _has_run_on_papers_data():
            whole, place = _of_papers(wanted), Path(out or RESULTS / "published")
            write_files(whole, place, sources, frames=frames)
        else:
            found = [run for folder in given or [RESULTS] for run in find_runs(folder)]
            reporter = _Reporter(wanted, rules, sources, with_published=published, frames=frames)
            if out or len(given) > 1 or len(found) == 1:
                place = Path(out or found[0] / "report")
                whole = reporter.together(found, place)
            else:
                place = (given[0] if given else RESULTS) / "report"
                whole = reporter.each_and_across(found, place)
    if echo:  # After the files are written, so that a closed pipe costs none.
        print_report(whole)
    say_where(place)
    return whole.tables


def _runs_of(experiment: Experiment, file: Path) -> list[Path]:
    """Those that hold results. They keep the file's lineup as it is now, so that other commands follow it too."""
    specs = [dataset.spec for dataset in experiment.datasets]
    runs = [run for run in run_folders(specs, experiment.options.get("out")) if tracker_folders(run)]
    if not runs:
        raise InputError(f"{file}: has no results yet; make them with `vtbench run {file}`")
    for run in runs:
        experiment.lineup.store(run)
    return runs


def _has_run_on_papers_data() -> bool:
    return any(results.manifest.dataset in PROTOCOLS for results in read_results(subfolders(RESULTS)))


def _of_papers(wanted: Lineup) -> Report:
    if wanted != Lineup():
        raise InputError("--tracker, --name and --against are for stored results, and these figures are the papers'")
    papers = DatasetReport.of_papers()
    return Report([papers], Roster.of_papers(papers.scores.names))


@dataclass(frozen=True)
class _Reporter:
    """Writes the reports of one call."""

    wanted: Lineup
    protocol: Protocol | None
    sources: Sources
    with_published: bool
    frames: bool

    def together(self, runs: list[Path], out: Path) -> Report:
        results = read_results(runs)
        return self._written(chosen(results, self.wanted, runs), results, out)

    def _written(self, choice: Choice, results: list[TrackerResults], out: Path) -> Report:
        roster = choice.roster(results)
        scorings = score_datasets(choice.among(results), self.protocol, self.sources)
        datasets = [DatasetReport.of(scoring, roster, with_published=self.with_published) for scoring in scorings]
        whole = Report(datasets, roster)
        write_files(whole, out, self.sources, frames=self.frames)
        return whole

    def each_and_across(self, runs: list[Path], out: Path) -> Report:
        """A report in each run's folder, and one in `out` that has their datasets side by side."""
        by_run = {run: read_results([run]) for run in runs}
        results = [item for own in by_run.values() for item in own]
        choice = chosen(results, self.wanted, runs)
        parts = {}
        for run, own in by_run.items():
            own_choice = choose(own, Lineup(), Lineup.stored([run])).overruled(self.wanted, choice)
            if own_choice.among(own):
                parts[run] = self._written(own_choice, own, run / "report")
                say_where(run / "report")
        roster = choice.roster(results)
        runs_with = Counter(dataset.key for part in parts.values() for dataset in part.datasets)
        datasets = [
            self._beside_others(dataset, part.roster, roster, f" [{run.name}]" if runs_with[dataset.key] > 1 else "")
            for run, part in parts.items()
            for dataset in part.datasets
            if roster.only(dataset.scores.trackers).labels
        ]
        whole = Report(datasets, roster)
        write_files(whole, out, self.sources, frames=self.frames)
        return whole

    def _beside_others(self, dataset: DatasetReport, own: Roster, roster: Roster, run_tag: str) -> DatasetReport:
        """Its tables and plots are made again only if other runs' trackers change what its own look like."""
        if not run_tag and roster.agrees_with(own, dataset.scores.trackers):
            return copy(dataset)
        assert dataset.scoring
        return replace(DatasetReport.of(dataset.scoring, roster, with_published=self.with_published), run_tag=run_tag)
