"""All that a report has to say about one dataset."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from vtbench.data import boxes
from vtbench.plugins.registry import label_today
from vtbench.reporting import breakdowns, published
from vtbench.reporting.names import dataset_title
from vtbench.reporting.overlap_series import Series, overlap_series
from vtbench.reporting.roster import Roster
from vtbench.reporting.tables import Display, Tables
from vtbench.reporting.verdict import verdict
from vtbench.scoring.caveats import caveats
from vtbench.scoring.object_tracks import tracks_by_object
from vtbench.scoring.scored import ScoredTrack, Scoring
from vtbench.scoring.scores import Scores
from vtbench.scoring.timing import timing_table
from vtbench.store.results import TrackerResults

FAILURE_COLUMNS = ["tracker", "sequence", "cause"]


@dataclass(frozen=True)
class PlotFile:
    name: str
    png: Path
    caption: str
    on_page: bool


@dataclass
class DatasetReport:
    """One dataset's part of a report: its tables, notes and verdict and, once they are drawn, its pictures."""

    scores: Scores
    scoring: Scoring | None
    """None where the scores are a paper's."""
    notes: list[str] = field(default_factory=list)
    run_tag: str = ""
    """Such as ` [main]`, where a report has this dataset from several runs side by side."""
    beside: Scores | None = None
    """The run's trackers and the FMOX paper's, on the same sequences."""
    published_means: dict[str, pd.DataFrame] = field(default_factory=dict)
    """The SAM-PM paper's, by dataset."""
    laid_out: list[Display] | None = None
    """What `displays` has made of it."""
    plots: list[PlotFile] = field(default_factory=list)
    """`write_report` draws them."""

    @classmethod
    def of(cls, scoring: Scoring, roster: Roster, *, with_published: bool = False) -> "DatasetReport":
        """Of the roster's trackers, in its order and by its names."""
        scoring = _seen_by(roster, scoring)
        report = cls(scoring.scores, scoring, _notes(scoring))
        if with_published:
            report._add_published()
        return report

    @classmethod
    def of_papers(cls) -> "DatasetReport":
        means = {dataset: published.camouflage_means(dataset) for dataset in ("moca-mask", "cad")}
        return cls(published.fmox_scores(), None, [published.FMOX_CREDIT], published_means=means)

    def _add_published(self) -> None:
        if reason := published.obstacle(self.scores):
            self.notes.append(f"No published figures are shown: {reason}.")
        elif self.scores.dataset == "fmox":
            self.beside = published.fmox_beside(self.scores)
        else:
            self.published_means = {self.scores.dataset: published.camouflage_means(self.scores.dataset)}

    @property
    def key(self) -> str:
        """Tells it from the report's other datasets, in file names and in the columns of `main.csv`."""
        return self.scores.dataset + self.run_tag

    @property
    def title(self) -> str:
        return dataset_title(self.scores.dataset) + self.run_tag

    @property
    def prompts(self) -> dict[str, str]:
        """The kind of prompt, by tracker. Imported results do not say."""
        return _prompts(self.scoring) if self.scoring else {}

    @property
    def is_unlabelled(self) -> bool:
        """Whether something was tracked, but nothing has a label to be scored against."""
        return self.scores.rows.empty and self.scores.unscorable > 0

    @cached_property
    def tables(self) -> Tables:
        tables = _score_tables(self.scores)
        if self.scoring:
            tables |= _run_tables(self.scoring)
            if self.is_unlabelled:
                tables["tracked"] = breakdowns.tracked(self.scoring)
        if self.beside:
            theirs = _score_tables(self.beside)
            for name in ("sequences", "summary"):
                rows = theirs[name][~theirs[name]["tracker"].isin(self.scores.trackers)]
                tables[name] = pd.concat([tables[name], rows], ignore_index=True)
        names = (self.beside or self.scores).names
        return Tables({name: _identified(table, self.key, names) for name, table in tables.items()})

    def has(self, table: str) -> bool:
        return len(self.tables.get(table, ())) > 0

    @cached_property
    def series(self) -> list[Series]:
        return overlap_series(self.scoring) if self.scoring else []

    @cached_property
    def verdict(self) -> list[str]:
        """A few sentences: who leads, and what the tests say. Without labels, how to see what was tracked."""
        if self.scoring and self.is_unlabelled:
            return _how_to_see(self.scoring)
        return verdict(self.scores.common, self.title)


def _seen_by(roster: Roster, scoring: Scoring) -> Scoring:
    """Nothing is scored again."""
    by_label = {results.label: results for results in scoring.results}
    labels = [label for label in roster.labels if label in by_label]
    seen = replace(
        scoring,
        results=[by_label[label] for label in labels],
        scored=[scored for scored in scoring.scored if scored.tracker in roster.names],
        failures=[failure for failure in scoring.failures if failure[0] in roster.names],
    )
    rows = scoring.scores.rows
    rows = rows[rows["tracker"].isin(labels)]
    seen.scores = replace(scoring.scores, rows=rows, trackers=labels, names=roster.names, against=roster.against)
    return seen


def _how_to_see(scoring: Scoring) -> list[str]:
    run = shlex.quote(str(scoring.results[0].run))
    first = next(iter(scoring.infos.values())).sequence
    what = first if len(scoring.infos) == 1 else f"{len(scoring.infos)} sequences"
    return [
        f"Tracked {what}. No frame after the prompt has a label, so there are no scores.",
        f"To watch the tracks: vtbench show {run} --sequence {shlex.quote(first)}",
    ]


def _run_tables(scoring: Scoring) -> Tables:
    factors = breakdowns.by_factor(scoring)
    return Tables(
        timing=timing_table(scoring.results, by_subset=True),
        speed=timing_table(scoring.results, by_subset=False),
        failures=pd.DataFrame(scoring.failures, columns=FAILURE_COLUMNS),
        sizes=breakdowns.by_size(scoring.scores),
        motions=breakdowns.by_motion(scoring.scores),
        attributes=breakdowns.by_attribute(scoring),
        factors=factors,
        breaking_points=breakdowns.breaking_points(factors, scoring.scores),
        losses=breakdowns.lost_frames(scoring),
        curves=breakdowns.curves(scoring),
    )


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


def _identified(table: pd.DataFrame, dataset: str, names: dict[str, str]) -> pd.DataFrame:
    """With the dataset after the tracker and, as the last columns, the trackers' short names."""
    short_names = {
        name_column: [names.get(label, label) for label in table[column]]
        for column, name_column in {"tracker": "name", "first": "first_name", "second": "second_name"}.items()
        if column in table
    }
    table = table.assign(**short_names)
    if "dataset" in table:
        return table.assign(dataset=dataset)
    table.insert(1 if "tracker" in table else 0, "dataset", dataset)
    return table


def _notes_on_age(results: TrackerResults, label: str) -> Iterator[str]:
    if note := results.stale_note(label):
        yield note
    if results.outdated:
        yield f"{len(results.outdated)} results of {label} are of another version, and in no score; run with --update."
    if results.unlisted:
        yield f"{len(results.unlisted)} results of {label} are in no score: their sequences have left the dataset."
    if kept := results.failures.keys() & results.records:
        yield f"The last run of {label} failed on {len(kept)} sequences. Their scores are those from before it."
    settings = results.manifest.settings
    today = label_today(settings.adapter, settings.options)
    if today and settings.adapter_version != "imported" and today != results.manifest.made_as:
        yield f"{label} was run with other defaults than today's. Today it would be called {today}."


def _prompts(scoring: Scoring) -> dict[str, str]:
    return {r.label: r.manifest.settings.prompt for r in scoring.results if r.manifest.settings.prompt}


def _note_on_absence(scoring: Scoring, tracks: list[ScoredTrack]) -> str | None:
    """A benchmark's own protocol is what its users want, but that of `folder` is only a default."""
    protocol = scoring.protocol
    if scoring.results[0].manifest.dataset_name != "folder" or protocol.file or protocol.overlap != "box_iou":
        return None
    absent = sum(np.count_nonzero(~boxes.present(scored.track.truth[scored.rows])) for scored in tracks)
    if not absent:
        return None
    return (
        f"The object is absent on {absent} of the {sum(len(scored.rows) for scored in tracks)} scored frames, and the "
        f"protocol {protocol.label} counts these as failures even if a tracker says so. To reward that answer, use "
        f"`vtbench report {shlex.quote(str(scoring.results[0].run))} --protocol vots`; got10k leaves such frames out."
    )


def _notes(scoring: Scoring) -> list[str]:
    """What a reader must know to interpret the scores."""
    scores = scoring.scores
    notes = [note for results in scoring.results for note in _notes_on_age(results, scores.shown(results.label))]
    notes += dict.fromkeys(note for tracker in scores.trackers for note in caveats(scoring, tracker))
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
    if any(info.factors for info in scoring.infos.values()) and len(scores.trackers) > 1:
        notes.append("A factor's levels share their scenes, so the tests speak of these scenes more than of others.")
    if scores.unscorable and len(scores.rows):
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
        frames_are = "frame without the object is" if empty == 1 else "frames without the object are"
        notes.append(f"{empty} annotated {frames_are} left out.")
    if note := _note_on_absence(scoring, tracks):
        notes.insert(0, note)  # The terminal shows only the first few.
    prompts = _prompts(scoring)
    if len(set(prompts.values())) > 1:
        listed = "; ".join(f"{scores.shown(label)}: {prompt}" for label, prompt in prompts.items())
        notes.append(f"The prompts differ: {listed}.")
    return notes
