"""Each object's overlap frame by frame, thinned to what a plot can show."""

from dataclasses import dataclass, field

import numpy as np

from vtbench.plugins.protocol import Protocol
from vtbench.scoring.object_tracks import tracks_by_object
from vtbench.scoring.scored import ScoredTrack, Scoring

MAX_POINTS = 300
"""A panel is about this many pixels wide."""


@dataclass
class Series:
    """The trackers on one object. Past `MAX_POINTS` scored frames, a point is the mean of a stretch."""

    key: str
    object: int
    title: str
    lines: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    """By tracker: rising positions on the axis that `frame_axis` names, and overlaps. Both of shape (points,)."""

    @property
    def last(self) -> int:
        return max(1, *(round(frames[-1]) for frames, _ in self.lines.values()))

    @property
    def mean_overlap(self) -> float:
        return float(np.mean([overlaps.mean() for _, overlaps in self.lines.values()]))


def frame_axis(protocol: Protocol) -> str:
    """What the positions of a series count. Tracks from several starts share only the sequence's own frames."""
    return "frames since the sequence began" if protocol.plans_starts else "frames since the prompt"


def overlap_series(scoring: Scoring) -> list[Series]:
    with_several_objects = {scored.info.key for scored in scoring.first_repeats if scored.track.object != 1}
    found: dict[tuple[str, int], Series] = {}
    for tracks in tracks_by_object(scoring):
        first = tracks[0]
        key, number = first.info.key, first.track.object
        title = f"{first.info.sequence}, object {number}" if key in with_several_objects else first.info.sequence
        if scoring.protocol.plans_starts:
            frames, overlaps = _mean_by_frame(tracks, scoring.protocol.overlap)
        else:
            frames, overlaps = first.rows, first.values[scoring.protocol.overlap]
        series = found.setdefault((key, number), Series(key, number, title))
        series.lines[first.tracker] = thinned(frames), thinned(overlaps)
    return list(found.values())


def _mean_by_frame(tracks: list[ScoredTrack], column: str) -> tuple[np.ndarray, np.ndarray]:
    """The rising indices of the frames that any of the tracks is scored on, and the tracks' mean on each."""
    indices = np.concatenate([scored.track.frames[scored.rows] for scored in tracks])
    values = np.concatenate([scored.values[column] for scored in tracks])
    frames, places, counts = np.unique(indices, return_inverse=True, return_counts=True)
    return frames, np.bincount(places, weights=values) / counts


def thinned(values: np.ndarray, points: int = MAX_POINTS) -> np.ndarray:
    """From the shape (frames,) to the means of at most that many even stretches."""
    if len(values) <= points:
        return values.astype(float)
    starts = np.unique(np.linspace(0, len(values), points, endpoint=False).astype(int))
    return np.add.reduceat(values, starts) / np.diff(starts, append=len(values))
