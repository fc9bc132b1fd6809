"""Finds the failures that last, among the frames on which a tracker has lost its object."""

from dataclasses import dataclass

import numpy as np

from vtbench.scoring.losses import CAUSES, HELD, causes, split
from vtbench.scoring.object_tracks import tracks_by_object
from vtbench.scoring.scored import ScoredTrack, Scoring

IN_A_ROW = 3
"""A failure begins with this many lost frames in a row, and ends with as many that are held. Fewer are a flicker."""


@dataclass(frozen=True, eq=False)
class LastingFailure:
    """A stretch of one track. Places count its scored frames, and so index `scored.rows` and `scored.values`."""

    scored: ScoredTrack
    lost: np.ndarray
    """The rising places of its lost frames."""
    cause: str
    """That of the first, out of `CAUSES`."""
    split: np.ndarray | None
    """For each lost frame, an index into `SPLIT`. None for a tracker without candidates."""

    @property
    def first(self) -> int:
        return int(self.lost[0])

    @property
    def last(self) -> int:
        return int(self.lost[-1])

    @property
    def recovers(self) -> bool:
        return self.last + 1 < len(self.scored.rows)

    def row(self, place: int) -> int:
        return int(self.scored.rows[place])

    def name(self, place: int) -> str:
        """The frame's."""
        return str(self.scored.track.names[self.row(place)])


def stretches(is_lost: np.ndarray) -> list[np.ndarray]:
    """From a bool for each frame to the indices of the lost frames of each lasting failure."""
    lost = np.flatnonzero(is_lost)
    reach = IN_A_ROW - 1
    beginnings = np.flatnonzero(lost[reach:] - lost[:-reach] == reach)
    if not len(beginnings):
        return []
    ends = np.append(np.flatnonzero(np.diff(lost) > IN_A_ROW) + 1, len(lost))
    own_ends, firsts = np.unique(ends[np.searchsorted(ends, beginnings, side="right")], return_index=True)
    return [lost[first:end] for first, end in zip(beginnings[firsts].tolist(), own_ends.tolist(), strict=True)]


def lasting_failures(scoring: Scoring) -> list[LastingFailure]:
    """By sequence, tracker and track, and in the order of following."""
    overlap, found = scoring.protocol.overlap, []
    for tracks in tracks_by_object(scoring):
        for scored in tracks:
            cause = causes(scored.track, scored.rows, scored.values[overlap])
            kinds = split(scored, overlap)
            for lost in stretches(cause != HELD):
                own = None if kinds is None else kinds[lost]
                found.append(LastingFailure(scored, lost, CAUSES[cause[lost[0]]], own))
    return found
