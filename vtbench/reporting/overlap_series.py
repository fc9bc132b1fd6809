"""Each object's overlap frame by frame, thinned to what a plot can show."""

from dataclasses import dataclass, field

import numpy as np

from vtbench.scoring.scored import Scoring

MAX_POINTS = 300


@dataclass
class Series:
    """The trackers on one object. Past `MAX_POINTS` scored frames, a point is the mean of a stretch."""

    key: str
    object: int
    title: str
    lines: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    """By tracker: frames since the prompt, and overlaps."""

    @property
    def last(self) -> int:
        return max(1, *(round(frames[-1]) for frames, _ in self.lines.values()))

    @property
    def mean_overlap(self) -> float:
        return float(np.mean([overlaps.mean() for _, overlaps in self.lines.values()]))


def overlap_series(scoring: Scoring) -> list[Series]:
    several = {scored.info.key for scored in scoring.first_repeats if scored.track.object != 1}
    found: dict[tuple[str, int], Series] = {}
    for scored in scoring.first_repeats:
        key, number = scored.info.key, scored.track.object
        title = scored.info.sequence + (f", object {number}" if key in several else "")
        starts = np.unique(np.linspace(0, len(scored.rows), MAX_POINTS, endpoint=False).astype(int))
        counts = np.diff(starts, append=len(scored.rows))
        frames, overlaps = (
            np.add.reduceat(v, starts) / counts for v in (scored.rows, scored.values[scoring.protocol.overlap])
        )
        found.setdefault((key, number), Series(key, number, title)).lines[scored.tracker] = frames, overlaps
    return list(found.values())
