"""Applies a protocol to the stored results of all trackers on one dataset."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from vtbench.data import boxes
from vtbench.plugins.options import Spec
from vtbench.plugins.protocol import Metric, Protocol, TrackValues
from vtbench.plugins.registry import installed
from vtbench.scoring.measures import add_measures, has_measure
from vtbench.scoring.rules import answered, applicable, counted, installed_protocol, measures_for, values_of
from vtbench.scoring.scores import OBJECT, SPREAD_COLUMNS, Scores
from vtbench.store.record import Info, Record, Track
from vtbench.store.results import Sources, TrackerResults
from vtbench.support.console import say
from vtbench.support.errors import InputError, explain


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
    frames: int
    """How many frames a perfect answer would be scored on. Under SA-V's rule, a wrong answer adds to the `rows`."""

    @classmethod
    def of(cls, tracker: str, info: Info, track: Track, protocol: Protocol, dataset: str) -> "ScoredTrack":
        is_counted, is_answered = counted(protocol, track, info, dataset), answered(protocol, track)
        rows = np.flatnonzero(is_counted & is_answered)
        values = {name: values_of(protocol, name, track, info)[rows] for name in protocol.columns if len(rows)}
        unanswered = bool((is_counted & ~is_answered).any())
        # A track that ends at the last label lacks the later frames, which such a protocol counts.
        ends_early = dataset in protocol.unknown_is_absent_in and track.frames[-1] not in (0, info.length - 1)
        frames = int((counted(protocol, replace(track, boxes=track.truth), info, dataset) & is_answered).sum())
        return cls(tracker, info, track, rows, values, info.partial or unanswered or ends_early, frames)

    def seen_by(self, metric: Metric) -> TrackValues:
        """As a protocol's `pool` and `overall` get it."""
        track, rows = self.track, self.rows
        return TrackValues(
            sequence=self.info.key,
            object=track.object,
            frames=track.frames[rows],
            values=self.values[metric.column],
            boxes=track.boxes[rows],
            truth=track.truth[rows],
            confidence=track.confidence[rows],
            columns=self.values,
            prompt_frame=int(track.frames[0]),
            sequence_length=self.info.length,
        )


def _object_row(tracks: list[ScoredTrack], protocol: Protocol) -> dict[str, Any]:
    """From the tracks of one tracker and object. Repeats are pooled, so that they do not count as more sequences."""
    first = tracks[0]
    # A repeat covers a part of the first track, but a protocol's own starts may each cover other frames.
    covering = tracks if protocol.plans_starts else [first]
    truths = [item.track.truth[boxes.present(item.track.truth)] for item in covering]
    # Tracks that skip frames say nothing about the motion from one frame to the next.
    unbroken = [truth for truth, item in zip(truths, covering, strict=True) if abs(item.track.followed.step) == 1]
    moves = np.concatenate([np.zeros(0), *(boxes.iou(truth[1:], truth[:-1]) for truth in unbroken)])
    row = {
        "tracker": first.tracker,
        "subset": first.info.subset,
        "sequence": first.info.sequence,
        "object": first.track.object,
        "frames": sum(item.frames for item in covering),
        "partial": any(item.partial for item in tracks),
        "area": boxes.areas(np.concatenate(truths)).mean(),
        "motion": moves.mean() if len(moves) else np.nan,
    }
    for metric in protocol.metrics:
        row[metric.name] = score = float(protocol.pool(metric, [item.seen_by(metric) for item in tracks]))
        if not np.isfinite(score) and not (metric.optional and np.isnan(score)):
            raise InputError(
                f"the protocol {protocol.label} gives {score} as the {metric.name} "
                f"of {first.tracker} on {first.info.key}"
            )
    return row


def _spread(tracks: list[ScoredTrack], metric: Metric) -> dict[str, float]:
    """Over the repeats of `--starts`."""
    scores = np.array([metric.reduce(item.values[metric.column]) for item in tracks])
    deviation = scores.std(ddof=1) if len(scores) > 1 else np.nan
    return dict(zip(SPREAD_COLUMNS, (len(scores), scores.min(), scores.max(), deviation), strict=True))


@dataclass
class Scoring:
    """A protocol, applied to all trackers' results on one dataset."""

    dataset: str
    protocol: Protocol
    results: list[TrackerResults]
    scored: list[ScoredTrack] = field(default_factory=list)
    failures: list[tuple[str, str, str]] = field(default_factory=list)
    """Tracker, sequence and cause."""
    infos: dict[str, Info] = field(default_factory=dict)
    """For each sequence, that of its newest result."""

    @classmethod
    def of(cls, results: list[TrackerResults], protocol: Protocol, sources: Sources) -> "Scoring":
        """Needs the dataset only for a protocol whose per-frame measures were not stored."""
        scoring = cls(results[0].manifest.dataset, protocol, results)
        scoring.failures += [(r.label, key, cause) for r in results for key, cause in r.failures.items()]
        listed = dict.fromkeys(key for r in results for key in (*r.manifest.sequences, *r.records))
        for key in listed:
            if stored := [(r, r.records[key]) for r in results if key in r.records]:
                newest = max((record for _, record in stored), key=lambda record: record.info.created)
                scoring.infos[key] = newest.info
                for owner, record in stored:
                    other = _what_differs(record, newest, planned=protocol.plans_starts)
                    if owner.manifest.settings.plan != protocol.plan_version:
                        other = "starts"
                    if other:
                        scoring.failures.append((owner.label, key, f"its {other} have changed; run with --update"))
                    else:
                        scoring._add(owner, record, sources)
        return scoring

    @cached_property
    def _measures(self) -> list[str]:
        return measures_for([self.protocol])

    def _add(self, owner: TrackerResults, record: Record, sources: Sources) -> None:
        if not all(has_measure(record, name) for name in self._measures):
            measured = owner.with_masks(record.info.key)
            add_measures(measured, sources.sequence(owner.manifest, record), self._measures)
            for track, source in zip(record.tracks, measured.tracks, strict=True):
                track.measures = source.measures
        name = owner.manifest.dataset_name
        tracks = [ScoredTrack.of(owner.label, record.info, track, self.protocol, name) for track in record.tracks]
        if any(scored.partial and not len(scored.rows) for scored in tracks):  # An object has no results at all.
            for scored in tracks:
                scored.partial = True
        self.scored += [scored for scored in tracks if len(scored.rows)]

    @cached_property
    def by_object(self) -> list[list[ScoredTrack]]:
        groups: dict[tuple[str, str, int], list[ScoredTrack]] = {}
        for scored in self.scored:
            groups.setdefault((scored.tracker, scored.info.key, scored.track.object), []).append(scored)
        return list(groups.values())

    @cached_property
    def first_repeats(self) -> list[ScoredTrack]:
        """Each object's first track, which unless the protocol plans its own is from the dataset's own prompt."""
        return [tracks[0] for tracks in self.by_object]

    def _overall(self, tracker: str, metric: Metric, sequences: pd.Index) -> float:
        if not self.protocol.scores_overall:
            return np.nan
        own = [item for item in self.scored if item.tracker == tracker]
        tracks = [item.seen_by(metric) for item in own if (item.info.subset, item.info.sequence) in sequences]
        with explain(f"the protocol {self.protocol.label} fails"):
            return float(self.protocol.overall(metric, tracks)) if tracks else np.nan

    @cached_property
    def scores(self) -> Scores:
        protocol = self.protocol
        with explain(f"the protocol {protocol.label} fails"):
            objects = [_object_row(tracks, protocol) for tracks in self.by_object]
        columns = [*OBJECT, "frames", *(metric.name for metric in protocol.metrics), "partial", "area", "motion"]
        if not protocol.plans_starts and any(scored.track.repeat for scored in self.scored):
            columns += SPREAD_COLUMNS
            for row, tracks in zip(objects, self.by_object, strict=True):
                row |= _spread(tracks, protocol.metrics[0])
        rows = pd.DataFrame(objects, columns=columns)
        return Scores(
            self.dataset,
            self.protocol,
            rows,
            trackers=[results.label for results in self.results],
            listed=len({key for r in self.results for key in (*r.manifest.sequences, *r.records, *r.failures)}),
            failed={r.label: sum(label == r.label for label, _, _ in self.failures) for r in self.results},
            oracles={results.label for results in self.results if results.manifest.settings.oracle},
            offline={results.label for results in self.results if results.manifest.settings.offline},
            overall=self._overall,
            unscorable=len(self.infos.keys() - {scored.info.key for scored in self.scored}),
        )


def _what_differs(record: Record, newest: Record, *, planned: bool) -> str | None:
    """What differs between that which two trackers' results on one sequence were made on."""
    ours, theirs = record.info, newest.info
    if ours.annotations != theirs.annotations:
        return "annotations"
    whole = not ours.partial and not theirs.partial
    if whole and ours.frames and theirs.frames and ours.frames.content != theirs.frames.content:
        return "frames"
    if planned and record.starts() != newest.starts():
        return "starts"
    return None


def score_datasets(results: list[TrackerResults], wanted: Protocol | None, sources: Sources) -> list[Scoring]:
    """One for each dataset that can be scored: by the `wanted` protocol where that fits, else by its own."""
    scorings, obstacles = [], []
    for dataset in dict.fromkeys(item.manifest.dataset for item in results):
        own = [item for item in results if item.manifest.dataset == dataset]
        if protocol := _protocol_for(own, wanted):
            scorings.append(Scoring.of(own, protocol, sources))
        else:
            planner = own[0].manifest.planned_by
            obstacles.append(f"{dataset} can be scored only with --protocol and the file that defines {planner}")
    if wanted and results and not any(scoring.protocol is wanted for scoring in scorings):
        raise InputError(
            f"the protocol {wanted.label} needs other starts than these results have; "
            "give it to `vtbench run`, as --protocol"
        )
    if obstacles and not scorings:
        raise InputError(obstacles[0])
    for obstacle in obstacles:
        say(f"Left out: {obstacle}.")
    return scorings


def _protocol_for(results: list[TrackerResults], wanted: Protocol | None) -> Protocol | None:
    """None if the starts were planned by a protocol that is not at hand."""
    manifest = results[0].manifest
    if wanted and manifest.planned_by == wanted.plan_label:
        return wanted
    if manifest.planned_by:
        name = Spec.parse(manifest.planned_by).name
        return installed_protocol(manifest.planned_by) if name in installed("protocol") else None
    truths = {record.info.truth for item in results for record in item.records.values()}
    one_pass = [protocol for protocol in applicable(manifest.protocols, truths) if not protocol.plans_starts]
    if not one_pass:
        raise InputError(f"all protocols of {manifest.dataset} plan their own starts; name another with --protocol")
    return one_pass[0]
