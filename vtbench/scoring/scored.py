"""Applies a protocol to the stored results of all trackers on one dataset."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from vtbench.data import boxes
from vtbench.scoring.measures import add_measures, has_measure
from vtbench.scoring.protocols import Protocol, applicable, get_protocol
from vtbench.scoring.scores import ROW_COLUMNS, Scores
from vtbench.store.record import Info, Record, Track
from vtbench.store.results import Sources, TrackerResults


@dataclass
class ScoredTrack:
    """One track under a protocol."""

    tracker: str
    info: Info
    track: Track
    rows: np.ndarray
    """The track's rows that are scored."""
    values: dict[str, np.ndarray]
    """By column, on those rows."""
    partial: bool

    @classmethod
    def of(cls, tracker: str, info: Info, track: Track, protocol: Protocol, dataset: str) -> "ScoredTrack":
        counted, answered = protocol.counts(track, info, dataset), protocol.answered(track)
        rows = np.flatnonzero(counted & answered)
        columns = {protocol.overlap, *(m.column for m in protocol.metrics), *(c.column for c in protocol.curves)}
        values = {name: protocol.values(name, track, info)[rows] for name in columns if len(rows)}
        return cls(tracker, info, track, rows, values, info.partial or bool((counted & ~answered).any()))

    def row(self, protocol: Protocol) -> dict[str, Any]:
        truth = self.track.truth[boxes.present(self.track.truth)]
        return {
            "tracker": self.tracker,
            "subset": self.info.subset,
            "sequence": self.info.sequence,
            "object": self.track.object,
            "repeat": self.track.repeat,
            "frames": len(self.rows),
            "partial": self.partial,
            "area": boxes.areas(truth).mean(),
            "motion": boxes.iou(truth[1:], truth[:-1]).mean() if len(truth) > 1 else np.nan,
            **{metric.name: metric.reduce(self.values[metric.column]) for metric in protocol.metrics},
        }


@dataclass
class Scoring:
    dataset: str
    protocol: Protocol
    results: list[TrackerResults]
    scored: list[ScoredTrack] = field(default_factory=list)
    failures: list[tuple[str, str, str]] = field(default_factory=list)
    """Tracker, sequence and cause."""
    infos: dict[str, Info] = field(default_factory=dict)
    """For each sequence, that of its newest result."""

    @classmethod
    def of(cls, results: list[TrackerResults], protocol: str | None, sources: Sources) -> "Scoring":
        """Needs the dataset only for a protocol whose per-frame measures were not stored."""
        manifest = results[0].manifest
        truths = {record.info.truth for item in results for record in item.records.values()}
        rules = get_protocol(protocol) if protocol else applicable(manifest.protocols, truths)[0]
        scoring = cls(manifest.dataset, rules, results)
        scoring.failures += [(r.label, key, cause) for r in results for key, cause in r.failures.items()]
        listed = dict.fromkeys(key for r in results for key in (*r.manifest.sequences, *r.records))
        for key in listed:
            if stored := [(r, r.records[key]) for r in results if key in r.records]:
                newest = scoring.infos[key] = max((record.info for _, record in stored), key=lambda info: info.created)
                for owner, record in stored:
                    if other := _other_data(record.info, newest):
                        scoring.failures.append((owner.label, key, f"its {other} have changed; run with --update"))
                    else:
                        scoring._add(owner, record, sources)
        return scoring

    def _add(self, owner: TrackerResults, record: Record, sources: Sources) -> None:
        if not has_measure(record, self.protocol.measure):
            measured = owner.with_masks(record.info.key)
            add_measures(measured, sources.sequence(owner.manifest, record), [self.protocol.measure])
            for track, source in zip(record.tracks, measured.tracks, strict=True):
                track.measures = source.measures
        name = owner.manifest.dataset_name
        tracks = (ScoredTrack.of(owner.label, record.info, track, self.protocol, name) for track in record.tracks)
        self.scored += [scored for scored in tracks if len(scored.rows)]

    @cached_property
    def first_repeats(self) -> list[ScoredTrack]:
        """The tracks from the dataset's own prompts."""
        return [scored for scored in self.scored if scored.track.repeat == 0]

    @cached_property
    def scores(self) -> Scores:
        columns = [*ROW_COLUMNS, *(metric.name for metric in self.protocol.metrics)]
        rows = pd.DataFrame([scored.row(self.protocol) for scored in self.scored], columns=columns)
        return Scores(
            self.dataset,
            self.protocol,
            rows,
            trackers=[results.label for results in self.results],
            listed=len({key for r in self.results for key in (*r.manifest.sequences, *r.records, *r.failures)}),
            failed={r.label: sum(label == r.label for label, _, _ in self.failures) for r in self.results},
            oracles={results.label for results in self.results if results.manifest.settings.oracle},
            unscorable=len(self.infos.keys() - {scored.info.key for scored in self.scored}),
        )


def _other_data(info: Info, newest: Info) -> str | None:
    """What differs between the sequences that two results were made on."""
    if info.annotations != newest.annotations:
        return "annotations"
    whole = not info.partial and not newest.partial
    if whole and info.frames and newest.frames and info.frames.content != newest.frames.content:
        return "frames"
    return None


def score_datasets(results: list[TrackerResults], protocol: str | None, sources: Sources) -> list[Scoring]:
    """One for each dataset."""
    datasets = dict.fromkeys(item.manifest.dataset for item in results)
    return [Scoring.of([r for r in results if r.manifest.dataset == name], protocol, sources) for name in datasets]
