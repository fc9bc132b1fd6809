"""Which frames SA-V's evaluator, `sav_evaluator.py` in facebookresearch/sam2, scores."""

import numpy as np

from vtbench.data import boxes
from vtbench.store.record import Info, Track


def scored_rows(track: Track, info: Info) -> np.ndarray:
    """For each of the track's rows, whether it is scored.

    The evaluator drops an object's first and last label file. Of the others it passes over those before the first on
    which the truth or the answer has a pixel. So the prompt frame counts if empty labels come before it.
    """
    rows = track.annotated.copy()
    if labelled := info.requested.get(track.object):
        rows &= (track.names != labelled[0]) & (track.names != labelled[-1])
    else:  # One label image holds all objects.
        rows &= (track.frames > 0) & (track.frames < info.length - 1)
    if track.repeat:
        rows[0] = False
    visible = rows & boxes.present(track.truth)
    if not visible.any():  # The evaluator has no score for such an object.
        return visible
    return rows & np.logical_or.accumulate(visible | (rows & boxes.present(track.boxes)))
