"""All that a report has to say about one dataset."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from vtbench.data import boxes
from vtbench.plugins.registry import label_today
from vtbench.reporting import breakdowns, published
from vtbench.reporting.overlap_series import Series, overlap_series
from vtbench.reporting.tables import Tables
from vtbench.scoring.object_tracks import tracks_by_object
from vtbench.scoring.scored import Scoring
from vtbench.scoring.scores import Scores
from vtbench.scoring.timing import timing_table
from vtbench.store.results import TrackerResults

FAILURE_COLUMNS = ["tracker", "sequence", "cause"]


@dataclass(frozen=True)
class PlotFile:
    png: Path
    caption: str
    on_page: bool


@dataclass(frozen=True)
class Thumbnail:
    caption: str
    jpeg: bytes


@dataclass
class DatasetReport:
    """One dataset's part of a report: its tables, notes and verdict and, once they are drawn, its pictures."""

    scores: Scores
    scoring: Scoring | None
    """None where the scores are a paper's."""
    tables: Tables
    notes: list[str] = field(default_factory=list)
    beside: Scores | None = None
    """The run's trackers and the FMOX paper's, on the same sequences."""
    published_means: dict[str, pd.DataFrame] = field(default_factory=dict)
    """The SAM-PM paper's, by dataset."""
    plots: list[PlotFile] = field(default_factory=list)
    thumbnails: dict[tuple[str, int], list[Thumbnail]] = field(default_factory=dict)
    """By sequence and object. `write_report` draws these and the plots."""

    @classmethod
    def of(cls, scoring: Scoring, *, with_published: bool) -> "DatasetReport":
        scores, factors = scoring.scores, breakdowns.by_factor(scoring)
        tables = Tables(
            _score_tables(scores),
            timing=timing_table(scoring.results, by_subset=True),
            speed=timing_table(scoring.results, by_subset=False),
            failures=pd.DataFrame(scoring.failures, columns=FAILURE_COLUMNS),
            sizes=breakdowns.by_size(scores),
            motions=breakdowns.by_motion(scores),
            attributes=breakdowns.by_attribute(scoring),
            factors=factors,
            breaking_points=breakdowns.breaking_points(factors),
            losses=breakdowns.lost_frames(scoring),
            curves=breakdowns.curves(scoring),
        )
        report = cls(scores, scoring, _with_dataset(tables, scores.dataset), _notes(scoring))
        if with_published:
            report._add_published()
        return report

    @classmethod
    def of_papers(cls) -> "DatasetReport":
        scores = published.fmox_scores()
        means = {dataset: published.camouflage_means(dataset) for dataset in ("moca-mask", "cad")}
        tables = _with_dataset(_score_tables(scores), scores.dataset)
        return cls(scores, None, tables, [published.FMOX_CREDIT], published_means=means)

    def _add_published(self) -> None:
        if reason := published.obstacle(self.scores):
            self.notes.append(f"No published figures are shown: {reason}.")
        elif self.scores.dataset == "fmox":
            self.beside = published.fmox_beside(self.scores)
            theirs = _with_dataset(_score_tables(self.beside), "fmox")
            for name in ("sequences", "summary"):
                rows = theirs[name][~theirs[name]["tracker"].isin(self.scores.trackers)]
                self.tables[name] = pd.concat([self.tables[name], rows], ignore_index=True)
        else:
            self.published_means = {self.scores.dataset: published.camouflage_means(self.scores.dataset)}

    def has(self, table: str) -> bool:
        return len(self.tables.get(table, ())) > 0

    @cached_property
    def series(self) -> list[Series]:
        return overlap_series(self.scoring) if self.scoring else []

    @property
    def verdict(self) -> list[str]:
        """Who leads, then a sentence for each pair."""
        common, metric = self.scores.common, self.scores.metric
        summary = common.summary[common.summary["metric"] == metric.name]
        summary = summary[~summary["oracle"]].dropna(subset="mean")
        if summary.empty:
            return ["No ranking: no sequence has a score for every tracker."]
        top = summary["mean"].min() if metric.lower_is_better else summary["mean"].max()
        leaders = summary[summary["mean"].round(12) == round(top, 12)]  # Floating-point error breaks no tie.
        count = leaders["sequences"].iloc[0]
        names = " and ".join(map(self.scores.shown, leaders["tracker"]))
        is_overall = common.is_overall(metric)
        where = f"over {count} of the {self.scores.listed} sequences of {self.scores.dataset}"
        if len(summary) == 1:
            article = "an overall" if is_overall else "a mean"
            lead = f"{names} has {article} {metric.title} of {top:.3f} {where}."
        else:
            best = "lowest" if metric.lower_is_better else "highest"
            kind = "overall" if is_overall else "mean"
            lead = f"The {best} {kind} {metric.title} is {top:.3f}, by {names}, {where}."
        return [lead, *self.scores.pairs["verdict"]]


def _score_tables(scores: Scores) -> Tables:
    sequences = scores.objects.drop(columns="weight").assign(protocol=scores.protocol.label)
    sequences["oracle"] = sequences["tracker"].isin(scores.oracles)
    sequences["offline"] = sequences["tracker"].isin(scores.offline)
    sequences.insert(sequences.columns.get_loc("partial"), "object", sequences.pop("object"))
    order = sequences["tracker"].map(scores.trackers.index).argsort(kind="stable")
    return Tables(
        sequences=sequences.iloc[order].reset_index(drop=True),
        summary=scores.summary,
        subsets=breakdowns.by_subset(scores),
        pairs=scores.pairs.assign(metric=scores.metric.name),
    )


def _with_dataset(tables: Tables, dataset: str) -> Tables:
    for table in tables.values():
        if "dataset" not in table:
            position = 1 if "tracker" in table else 0  # The tracker stays the first column.
            table.insert(position, "dataset", dataset)
    return tables


def _notes_on_age(results: TrackerResults, label: str) -> Iterator[str]:
    if reason := results.folder.why_stale():
        yield f"The results of {label} are stale: {reason}. Run with --update."
    if results.outdated:
        yield f"{len(results.outdated)} results of {label} are of another version, and in no score; run with --update."
    if results.unlisted:
        yield f"{len(results.unlisted)} results of {label} are in no score: their sequences have left the dataset."
    if kept := results.failures.keys() & results.records:
        yield f"The last run of {label} failed on {len(kept)} sequences. Their scores are those from before it."
    settings = results.manifest.settings
    today = label_today(settings.adapter, settings.options)
    if today and settings.adapter_version != "imported" and today != results.manifest.tracker:
        yield f"{label} was run with other defaults than today's. Today it would be called {today}."


def _notes(scoring: Scoring) -> list[str]:
    """What a reader must know to interpret the scores."""
    scores = scoring.scores
    notes = [note for results in scoring.results for note in _notes_on_age(results, scores.shown(results.label))]
    if scores.offline:
        notes.append("An offline tracker may revise its answers after it has seen later frames; an online one cannot.")
    if scoring.protocol.plans_starts:
        notes.append(
            "The protocol plans its own starts. Lost frames are counted over all their tracks, and the overlap that "
            "is plotted for a frame is the mean of the tracks that cover it."
        )
    if overall := [metric.title for metric in scoring.protocol.metrics if scores.is_overall(metric)]:
        notes.append(
            f"The protocol computes {', '.join(overall)} over the whole dataset. That score stands in the column of "
            "the mean, without an interval. Min, max, median and the paired tests are of the objects' own scores, "
            "and may favour another tracker."
        )
    if scores.unscorable:
        notes.append(f"Tracked, but without a labelled frame to score: {scores.unscorable} of the sequences.")
    if scores.common is not scores:
        notes.append(
            "The trackers were not all scored on the same sequences and frames, so their means are not comparable. "
            "Rankings, breakdowns and paired tests use only what they share."
        )
    # The truth is the same for all trackers, so one tracker's tracks stand for each object.
    by_object = {(own[0].info.key, own[0].track.object): own for own in tracks_by_object(scoring)}
    tracks = [scored for own in by_object.values() for scored in own]
    if crowded := sum(np.count_nonzero(scored.track.truth_count[scored.rows] > 1) for scored in tracks):
        notes.append(f"{crowded} scored frames have several true boxes: fmox takes the last, and fmox-best the best.")
    empty = sum(np.count_nonzero(s.track.annotated & ~boxes.present(s.track.truth)) for s in tracks)
    if empty and scoring.protocol.absent == "dropped":
        notes.append(f"{empty} annotated frames without the object are left out.")
    prompts = {r.label: r.manifest.settings.prompt for r in scoring.results if r.manifest.settings.prompt}
    if len(set(prompts.values())) > 1:
        listed = "; ".join(f"{scores.shown(label)}: {prompt}" for label, prompt in prompts.items())
        notes.append(f"The prompts differ: {listed}.")
    return notes
