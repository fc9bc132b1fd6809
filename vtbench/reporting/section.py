"""All that a report has to say about one dataset, as data."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from vtbench.data import boxes
from vtbench.plugins.registry import label_today
from vtbench.reporting import breakdowns, published
from vtbench.reporting.tables import Tables
from vtbench.scoring.scored import Scoring
from vtbench.scoring.scores import Scores
from vtbench.scoring.timing import timing_table
from vtbench.store.results import TrackerResults

FAILURE_COLUMNS = ["tracker", "sequence", "cause"]


@dataclass
class Section:
    scores: Scores
    scoring: Scoring | None
    """None where the scores are a paper's."""
    tables: Tables
    notes: list[str] = field(default_factory=list)
    beside: Scores | None = None
    """The run's trackers and the FMOX paper's, on the same sequences."""
    published_means: dict[str, pd.DataFrame] = field(default_factory=dict)
    """The SAM-PM paper's, by dataset."""

    @classmethod
    def of(cls, scoring: Scoring, *, with_published: bool) -> "Section":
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
        section = cls(scores, scoring, _with_dataset(tables, scores.dataset), _notes(scoring))
        if with_published:
            section._add_published()
        return section

    @classmethod
    def of_papers(cls) -> "Section":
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

    @property
    def verdict(self) -> list[str]:
        """Who leads, then a sentence for each pair."""
        common, metric = self.scores.common, self.scores.metric
        summary = common.summary[(common.summary["metric"] == metric.name) & ~common.summary["oracle"]].dropna(
            subset="mean"
        )
        if summary.empty:
            return ["No ranking: no sequence has a score for every tracker."]
        top = summary["mean"].max()
        leaders = summary[summary["mean"].round(12) == round(top, 12)]
        count, names = leaders["sequences"].iloc[0], " and ".join(leaders["tracker"])
        where = f"over {count} of the {self.scores.listed} sequences of {self.scores.dataset}"
        if len(summary) == 1:
            lead = f"{names} has a mean {metric.title} of {top:.3f} {where}."
        else:
            lead = f"The highest mean {metric.title} is {top:.3f}, by {names}, {where}."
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
            table.insert(int("tracker" in table), "dataset", dataset)
    return tables


def _notes_on_age(results: TrackerResults) -> Iterator[str]:
    label = results.label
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
    """What a reader must know to read the scores rightly."""
    scores = scoring.scores
    notes = [note for results in scoring.results for note in _notes_on_age(results)]
    if scoring.protocol.plans_starts:
        notes.append(
            "The protocol has planned the starts. Lost frames and overlaps by frame are of each object's first."
        )
    if scores.unscorable:
        notes.append(f"Tracked, but without a labelled frame to score: {scores.unscorable} of the sequences.")
    if scores.common is not scores:
        notes.append(
            "The trackers were not all scored on the same sequences and frames, so their means are not comparable. "
            "Rankings, breakdowns and paired tests use only what they share."
        )
    tracks = list({(s.info.key, s.track.object): s for s in scoring.first_repeats}.values())
    if crowded := sum(np.count_nonzero(scored.track.truth_count[scored.rows] > 1) for scored in tracks):
        notes.append(f"{crowded} scored frames have several true boxes: fmox takes the last, and fmox-best the best.")
    empty = sum(np.count_nonzero(s.track.annotated & ~boxes.present(s.track.truth)) for s in tracks)
    if empty and scoring.protocol.absent == "dropped":
        notes.append(f"{empty} annotated frames without the object are left out.")
    prompts = {r.label: r.manifest.settings.prompt for r in scoring.results if r.manifest.settings.prompt}
    if len(set(prompts.values())) > 1:
        notes.append(f"The prompts differ: {'; '.join(f'{label}: {prompt}' for label, prompt in prompts.items())}.")
    return notes
