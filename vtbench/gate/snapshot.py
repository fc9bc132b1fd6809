"""What the gate compares: the scores of a run, in a form small enough to commit."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field

from vtbench.data.sequence import sequence_key
from vtbench.io.reading import read_json, validate
from vtbench.io.writing import write_text
from vtbench.plugins.patterns import Choices
from vtbench.plugins.protocol import Protocol
from vtbench.plugins.user_code import Code, is_adapter_key
from vtbench.reporting.choosing import roster_of
from vtbench.scoring.caveats import caveats
from vtbench.scoring.object_tracks import tracks_by_object
from vtbench.scoring.scored import ScoredTrack, Scoring, score_datasets
from vtbench.scoring.scores import marked
from vtbench.scoring.timing import measure
from vtbench.store.folder import find_runs
from vtbench.store.manifest import Settings
from vtbench.store.record import FORMAT_VERSION, check_version
from vtbench.store.results import Sources, TrackerResults, read_results, tracker_choices
from vtbench.store.subjects import tracker_subject
from vtbench.support.errors import InputError

Finite = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[float, Field(allow_inf_nan=False, gt=0)]


class SequenceScores(BaseModel):
    annotations: str
    pixels: str | None = None
    """The signature of the frames, where they were at hand."""
    frames: int
    weight: Positive
    scores: dict[str, Finite]
    overlaps: dict[int, Annotated[str, Field(pattern=r"^([0-9a-f]{2})*$")]]
    """By object: each scored frame's overlap in per cent, as two hexadecimal digits."""
    names: dict[int, Any] = Field({}, exclude=True)
    """Of those frames, as arrays. Baseline files do not hold them."""


class Speed(BaseModel):
    fps: Positive
    peak_bytes: Positive
    """On the GPU if there is one, else on the host."""
    hardware: str
    mode: str


class TrackerScores(BaseModel):
    """One tracker on one dataset."""

    tracker: str
    dataset: str
    protocol: str
    protocol_version: str | None = None
    settings: Settings
    speed: Speed | None
    sequences: dict[str, SequenceScores]
    failures: dict[str, str] = {}
    code: Code = {}
    overall: dict[str, Finite] = {}
    """The metrics that the protocol does not take as the mean over sequences."""
    caveats: list[str] = Field([], exclude=True)
    outdated: int = Field(0, exclude=True)
    """How many results are of another version of the tracker, and so have no score."""
    stale: str | None = None
    """Why a run has found the results stale, if it has not replaced them."""

    @property
    def shown(self) -> str:
        return marked(self.tracker, oracle=self.settings.oracle, offline=self.settings.offline)


class Snapshot(BaseModel):
    format_version: int = FORMAT_VERSION
    entries: list[TrackerScores] = Field(min_length=1)
    picked: bool = Field(False, exclude=True)
    """Whether one tracker was asked for by name."""

    @classmethod
    def load(cls, text: str, protocol: Protocol | None, sources: Sources) -> "Snapshot":
        """From a run folder or a baseline file, each optionally followed by `:TRACKER`."""
        path, names = split_side(text)
        if path.is_file():
            check_version(data := read_json(path), path)
            entries = validate(cls, data, f"{path}: not a baseline file").entries
            subjects = [tracker_subject(entry.tracker, entry.settings, entry.tracker, {}) for entry in entries]
            wanted = _wanted(Choices(subjects, "trackers", path), names)
            return cls(entries=[entry for entry in entries if entry.tracker in wanted], picked=bool(names))
        runs = find_runs(path)
        results = read_results(runs)
        aliases = {label: name for run in runs for label, name in roster_of(run).names.items()} if names else {}
        wanted = _wanted(tracker_choices(results, aliases), names)
        scored = score_datasets([item for item in results if item.label in wanted], protocol, sources)
        return cls(
            entries=[_entry(scoring, item) for scoring in scored for item in scoring.results], picked=bool(names)
        )

    def save(self, path: Path) -> None:
        for entry in self.entries:
            if entry.failures or not entry.sequences:
                raise InputError(f"{entry.shown} has failed sequences or no scores, so it cannot be a baseline")
            if entry.outdated:
                raise InputError(f"{entry.shown} has {entry.outdated} results of another version; run with --update")
            if entry.stale:
                raise InputError(f"the results of {entry.shown} are stale: {entry.stale}; run with --update")
        write_text(path, self.model_dump_json(indent=1) + "\n")


def _wanted(choices: Choices, patterns: list[str]) -> list[str]:
    return [choices.one(pattern) for pattern in patterns] or choices.labels


def split_side(text: str) -> tuple[Path, list[str]]:
    """The path, and the tracker if one is named after it. Both may hold colons."""
    for end in [len(text), *(index for index, sign in enumerate(text) if sign == ":")]:
        if end and Path(text[:end]).exists():
            return Path(text[:end]), [text[end + 1 :]] if end < len(text) else []
    raise InputError(f"{text}: no such run folder or baseline file; for one tracker of a run, write RUN:TRACKER")


def _entry(scoring: Scoring, results: TrackerResults) -> TrackerScores:
    tracks: dict[str, dict[int, list[ScoredTrack]]] = {}  # By sequence and object.
    for own in tracks_by_object(scoring):
        first = own[0]
        if first.tracker == results.label:
            tracks.setdefault(first.info.key, {})[first.track.object] = own
    sequences = {}
    for (subset, name), row in scoring.scores.of(results.label).to_dict("index").items():
        key = sequence_key(subset, name)
        percents, names = {}, {}
        for number, own in tracks[key].items():
            overlaps = np.concatenate([scored.values[scoring.protocol.overlap] for scored in own])
            percents[number] = np.round(100 * np.nan_to_num(overlaps))
            names[number] = np.concatenate([scored.track.names[scored.rows] for scored in own])
        sequences[key] = SequenceScores(
            annotations=scoring.infos[key].annotations[:16],
            pixels=signature.content if (signature := results.records[key].info.frames) else None,
            frames=row["frames"],
            weight=row["weight"],
            scores={
                metric.name: row[metric.name]
                for metric in scoring.protocol.metrics
                if not (metric.optional and np.isnan(row[metric.name]))
            },
            overlaps={number: values.astype(np.uint8).tobytes().hex() for number, values in percents.items()},
            names=names,
        )
    timed = measure(list(results.records.values()))
    index, metrics = scoring.scores.of(results.label).index, scoring.protocol.metrics
    overall = {metric.name: scoring.scores.overall(results.label, metric, index) for metric in metrics}
    return TrackerScores(
        tracker=results.label,
        dataset=scoring.dataset,
        protocol=scoring.protocol.label,
        protocol_version=scoring.protocol.version,
        settings=results.manifest.settings,
        speed=Speed(**timed, peak_bytes=timed["peak_gpu_bytes"] or timed["peak_host_bytes"]) if timed else None,
        sequences=sequences,
        code={key: digest for key, digest in results.manifest.code.items() if digest and not is_adapter_key(key)},
        overall={name: value for name, value in overall.items() if not np.isnan(value)},
        caveats=caveats(scoring, results.label),
        outdated=len(results.outdated),
        stale=results.folder.why_stale(),
        failures={key: cause for tracker, key, cause in scoring.failures if tracker == results.label},
    )
