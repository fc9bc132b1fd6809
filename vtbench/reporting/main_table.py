"""The tables that span datasets: `main`, with a row for each tracker, and `ablation`, with one for each variant."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from vtbench.plugins.protocol import Metric
from vtbench.reporting.dataset_report import DatasetReport
from vtbench.reporting.names import Entrant
from vtbench.reporting.roster import Roster
from vtbench.reporting.tables import Display, Number
from vtbench.reporting.verdict import duels, listed
from vtbench.scoring.scores import Scores, marked
from vtbench.scoring.statistics import LEVEL

WORSE, BETTER = "†", "‡"
"""The marks of a score that differs significantly from the reference's."""
_FIXED_COLUMNS = ("tracker", "name", "oracle", "offline")
_MOST_GAPS = 4
"""More would swamp a caption."""


def means(scores: Scores, metric: Metric) -> pd.Series:
    """By tracker."""
    return scores.summary[scores.summary["metric"] == metric.name].set_index("tracker")["mean"].astype(float)


def ranked_cells(values: pd.Series, metric: Metric, oracles: set[str]) -> list[Number]:
    """A cell for each tracker of the index. The best and the second best as printed are marked, but never an oracle."""
    rivals = values.drop(list(oracles), errors="ignore").dropna().sort_values(ascending=metric.lower_is_better)
    places = list(dict.fromkeys(str(Number(value)) for value in rivals))
    best = places[:1] if len(rivals) > 1 else []
    second = places[1:2] if len(rivals) > 2 else []
    return [
        Number(value, best=str(Number(value)) in best, second=str(Number(value)) in second)
        if tracker in rivals
        else Number(value)
        for tracker, value in values.items()
    ]


def marks(scores: Scores) -> dict[str, str]:
    """By tracker, for those whose first metric differs significantly from the reference's."""
    return {duel.tracker: WORSE if duel.is_behind else BETTER for duel in duels(scores) if duel.is_significant}


def marks_note(used: set[str], against: str | None) -> list[str]:
    """Explains the marks that are `used`. `against` is the name of the reference, if that is not the best."""
    reference = against or "the best"
    meanings = {WORSE: f"{WORSE} Significantly worse than {reference}", BETTER: f"{BETTER} Significantly better"}
    if WORSE not in used:
        meanings[BETTER] += f" than {reference}"
    text = ". ".join(meaning for mark, meaning in meanings.items() if mark in used)
    pairs = "its pairs" if against else "all pairs"
    return [f"{text} (paired test, p < {LEVEL}, Holm's correction over {pairs})."] if text else []


def heading(metric: Metric) -> str:
    return f"{metric.title} ↓" if metric.lower_is_better else metric.title


def _score_columns(reports: list[DatasetReport], labels: list[str], *, with_marks: bool) -> list[list[Number]]:
    """For each dataset and metric, a cell for each of the `labels`, on the sequences that all trackers have."""
    columns = []
    for report in reports:
        scores = report.scores.common
        for metric in scores.protocol.metrics:
            cells = ranked_cells(means(scores, metric).reindex(labels), metric, scores.oracles)
            if with_marks and metric == scores.metric:
                found = marks(scores)
                cells = [replace(cell, mark=found.get(label, "")) for label, cell in zip(labels, cells, strict=True)]
            columns.append(cells)
    return columns


def _shared_sequences(report: DatasetReport) -> int:
    return len(report.scores.common.sequences.index.droplevel(0).unique())


def _gaps(report: DatasetReport) -> list[str]:
    """Whose results fall short. Their rows look like any other, and they cost all trackers those sequences."""
    scores = report.scores
    coverages = {tracker: scores.coverage(tracker) for tracker in scores.trackers}
    most = max((coverage["sequences"] for coverage in coverages.values()), default=0)
    by_gap: dict[str, list[str]] = {}
    for tracker, coverage in coverages.items():
        counts = {
            "failed": coverage["failed"],
            "missing": most - coverage["sequences"] - coverage["failed"],
            "partial": coverage["partial"],
        }
        for gap in (f"{count} {kind}" for kind, count in counts.items() if count > 0):
            by_gap.setdefault(gap, []).append(tracker)
    gaps = [f"{gap} for {listed(scores, trackers)}" for gap, trackers in by_gap.items()]
    if len(gaps) > _MOST_GAPS:
        gaps[_MOST_GAPS:] = ["more in summary.csv"]
    return [f"Sequences of {report.title}: {'; '.join(gaps)}."] if gaps else []


def _coverage_notes(reports: list[DatasetReport]) -> list[str]:
    parts = []
    for report in reports:
        scores, count = report.scores, _shared_sequences(report)
        extent = f"{count} of {scores.listed}" if count + scores.unscorable < scores.listed else str(count)
        whole = all(scores.coverage(tracker)["complete"] for tracker in scores.trackers)
        sequences = "sequence" if extent == "1" else "sequences"
        incomplete = "" if whole else "incomplete, "
        parts.append(f"{report.title}: {incomplete}{extent} {sequences}, protocol {scores.protocol.label}")
    notes = [f"{'; '.join(parts)}."]
    if any(report.scores.common is not report.scores for report in reports):
        notes.append("Only the sequences that all of a dataset's trackers have are counted.")
    notes += [note for report in reports for note in _gaps(report)]
    overall = [report.scores.metric.title for report in reports if report.scores.is_overall(report.scores.metric)]
    notes += [f"{title} is no mean over sequences, so it is not tested." for title in dict.fromkeys(overall)]
    if mixed := [report.title for report in reports if len(set(report.prompts.values())) > 1]:
        notes.append(f"The trackers' prompts differ on {', '.join(mixed)}.")
    stale = [r.title for r in reports if r.scoring and any(item.folder.why_stale() for item in r.scoring.results)]
    if stale:
        notes.append(f"Some results on {', '.join(stale)} are stale.")
    return notes


def _version_notes(reports: list[DatasetReport], roster: Roster) -> list[str]:
    """A row must not pass for one tracker, nor a sweep for one tracker's, if the code changed between their runs."""
    versions: dict[str, set[tuple[str, str | None]]] = {}
    for report in reports:
        for results in report.scoring.results if report.scoring else ():
            settings = results.manifest.settings
            versions.setdefault(results.label, set()).add((settings.adapter_version, settings.weights))
    mixed = [roster.names[label] for label, found in versions.items() if len(found) > 1]
    notes = [f"The code or weights of {', '.join(mixed)} differ between the datasets."] if mixed else []
    for sweep in roster.sweeps:
        if len({variant.version for variant in sweep.variants}) > 1:
            notes.append(f"The variants of {roster.sweep_title(sweep)} were run with different versions of its code.")
    return notes


def _display(
    name: str, title: str, keys: list[str], rows: dict[str, list[Any]], reports: list[DatasetReport], roster: Roster
) -> Display:
    """`rows` has, by label, the cells under `keys` and then the scores."""
    numbers = [cell for row in rows.values() for cell in row[len(keys) :]]
    notes = [roster.caption] if roster.caption else []
    notes += _coverage_notes(reports) + _version_notes(reports, roster)
    if any(cell.best for cell in numbers):
        second = ", and the second underlined" if any(cell.second for cell in numbers) else ""
        among = " of each sweep" if name == "ablation" and len(roster.sweeps) > 1 else ""
        notes.append(f"The best{among} is in bold{second}.")
    notes += marks_note({cell.mark for cell in numbers}, roster.names[roster.against] if roster.against else None)
    if roster.against and (untested := [r.title for r in reports if r.scores.of(roster.against).empty]):
        notes.append(f"Nothing is tested on {', '.join(untested)}, where {roster.names[roster.against]} has no score.")
    head = [heading(metric) for report in reports for metric in report.scores.protocol.metrics]
    groups = [("", len(keys)), *((report.title, len(report.scores.protocol.metrics)) for report in reports)]
    return Display(name, title, keys + head, list(rows.values()), notes, groups, list(rows), len(keys))


def _kinds(label: str, reports: list[DatasetReport]) -> dict[str, bool]:
    return {
        "oracle": any(label in report.scores.oracles for report in reports),
        "offline": any(label in report.scores.offline for report in reports),
    }


def _having_results(reports: list[DatasetReport], roster: Roster) -> list[str]:
    return [label for label in roster.labels if any(label in report.scores.trackers for report in reports)]


def main_display(reports: list[DatasetReport], roster: Roster) -> Display:
    labels = _having_results(reports, roster)
    names = [marked(roster.names[label], **_kinds(label, reports)) for label in labels]
    cells = zip(names, *_score_columns(reports, labels, with_marks=True), strict=True)
    return _display("main", "Results", ["tracker"], dict(zip(labels, map(list, cells), strict=True)), reports, roster)


def _table(
    labels: list[str], options: dict[str, list[Any]], reports: list[DatasetReport], roster: Roster
) -> pd.DataFrame:
    columns: dict[str, Any] = {"tracker": labels, "name": [roster.names[label] for label in labels]}
    columns |= {f"option {key}" if key in _FIXED_COLUMNS else key: values for key, values in options.items()}
    for report in reports:
        scores = report.scores.common
        for metric in scores.protocol.metrics:
            columns[f"{report.key}/{metric.name}"] = means(scores, metric).reindex(labels).to_numpy()
        p_values = {duel.tracker: duel.p for duel in duels(scores)}
        columns[f"{report.key}/mean_p"] = [p_values.get(label, np.nan) for label in labels]
        columns[f"{report.key}/sequences"] = [len(scores.of(label)) for label in labels]
    return pd.concat([pd.DataFrame(columns), pd.DataFrame([_kinds(label, reports) for label in labels])], axis=1)


def main_table(reports: list[DatasetReport], roster: Roster) -> pd.DataFrame:
    return _table(_having_results(reports, roster), {}, reports, roster)


def _swept(roster: Roster) -> tuple[list[Entrant], list[str]]:
    """The variants of all sweeps, and the options that any of them sweeps."""
    variants = [variant for sweep in roster.sweeps for variant in sweep.variants]
    return variants, list(dict.fromkeys(key for sweep in roster.sweeps for key in sweep.keys))


def ablation_table(reports: list[DatasetReport], roster: Roster) -> pd.DataFrame:
    variants, keys = _swept(roster)
    options = {key: pd.array([variant.options.get(key) for variant in variants], object) for key in keys}
    return _table([variant.label for variant in variants], options, reports, roster)


def ablation_display(reports: list[DatasetReport], roster: Roster) -> Display:
    """The best are those of each sweep. The variants are marked only against one of their own."""
    variants, keys = _swept(roster)
    titles = {variant.label: roster.sweep_title(sweep) for sweep in roster.sweeps for variant in sweep.variants}
    names_trackers = len(roster.sweeps) > 1 or any(variant.run_tag for variant in variants)
    rows: dict[str, list[Any]] = {}
    for sweep in roster.sweeps:
        labels = [variant.label for variant in sweep.variants]
        columns = _score_columns(reports, labels, with_marks=roster.against in labels)
        for variant, *numbers in zip(sweep.variants, *columns, strict=True):
            name = marked(titles[variant.label] + variant.run_tag, **_kinds(variant.label, reports))
            values = [roster.naming.value(variant, key) if key in variant.options else "-" for key in keys]
            rows[variant.label] = [name, *values, *numbers] if names_trackers else [*values, *numbers]
    if names_trackers:
        return _display("ablation", "Ablation", ["tracker", *keys], rows, reports, roster)
    only = variants[0].label
    title = f"Ablation of {marked(titles[only], **_kinds(only, reports))}"
    return _display("ablation", title, keys, rows, reports, roster)
