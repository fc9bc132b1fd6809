"""Sorts the frames on which a tracker has lost its object by cause."""

from typing import Any

import numpy as np

from vtbench.data import boxes
from vtbench.store.record import Track

LOST_BELOW = 0.5
CAUSES = ("reported_absent", "wrong_object", "loose_box", "reported_present")
"""No answer; one that does not touch the truth; one that does, but too little; one where there is no object."""


def causes(track: Track, rows: np.ndarray, overlaps: np.ndarray) -> np.ndarray:
    """For each of the scored `rows`, an index into `CAUSES`, or -1 if it is not lost. The prompt frame never is."""
    found, truth = track.boxes[rows], track.truth[rows]
    answered, visible = boxes.present(found), boxes.present(truth)
    cause = np.select([~visible, ~answered, boxes.iou(found, truth) == 0], [3, 0, 1], 2)
    return np.where(np.where(visible, overlaps < LOST_BELOW, answered) & (rows > 0), cause, -1)


def summarise(track: Track, rows: np.ndarray, cause: np.ndarray) -> dict[str, Any]:
    """Lost frames by cause, the first of them, and the frames from there until the object is held again."""
    summary: dict[str, Any] = dict(zip(CAUSES, np.bincount(cause + 1, minlength=5)[1:].tolist(), strict=True))
    summary |= {"first_failure": None, "first_cause": None, "frames_to_recover": np.nan}
    for first in np.flatnonzero(cause >= 0)[:1]:
        summary |= {"first_failure": str(track.names[rows[first]]), "first_cause": CAUSES[cause[first]]}
        held = rows[first:][(cause[first:] < 0) & boxes.present(track.truth[rows[first:]])]
        if len(held):
            summary["frames_to_recover"] = int(held[0] - rows[first])
    return summary
