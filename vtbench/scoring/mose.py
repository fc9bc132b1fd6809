"""MOSEv2's scores (Ding et al., 2025), equal to those of `score.py` in its authors' MOSE-api."""

import math

import numpy as np

from vtbench.data import boxes
from vtbench.data.masks import Region
from vtbench.scoring.davis import TOLERANCE, boundary_scores

COLUMNS = ("mose_j", "mose_f_new", "mose_f")
_OBJECT_TOLERANCE = 0.1
"""How far a boundary may be off for the new F, as a share of the square root of the object's area."""


def score(found: Region, truth: Region) -> tuple[float, float, float]:
    """One frame's `COLUMNS`. The official J adds a pixel to the intersection and to the union."""
    shared, true_area = found.shared_area(truth), truth.area
    j = (shared + 1) / (found.area + true_area - shared + 1)
    height, width = truth.size
    by_frame = TOLERANCE * math.sqrt(height**2 + width**2)
    by_object = math.ceil(_OBJECT_TOLERANCE * math.sqrt(true_area))
    if by_object < by_frame:
        f_new, f = boundary_scores(found, truth, [by_object, math.ceil(by_frame)])
        return j, f_new, f
    # For a large object the official program does not round the tolerance up, so its F is not quite DAVIS's.
    (f,) = boundary_scores(found, truth, [by_frame])
    return j, f, f


def mean_of_stretches(values: np.ndarray, truth: np.ndarray, *, visible: bool) -> float:
    """The mean over the stretches in which the object has reappeared, or disappeared, of each one's mean.

    `values` and the true boxes have a row for each scored frame. The stretch with which those begin is neither. NaN
    if there is no such stretch.
    """
    present = boxes.present(truth)
    changes = np.flatnonzero(present[1:] != present[:-1]) + 1
    stretches = np.split(values, changes)[1:]
    means = [stretch.mean() for stretch, first in zip(stretches, changes, strict=True) if present[first] == visible]
    return float(np.mean(means)) if means else np.nan
