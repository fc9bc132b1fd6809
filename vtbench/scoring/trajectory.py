"""Trajectory IoU (Kotera et al., 2019), derived from boxes as the FMOX repository does it."""

import numpy as np

from vtbench.data import boxes

_DRIFT = 0.15
"""The last frame has no successor, so the repository moves its centre on by this, and grows its radius."""


def trajectory_iou(found: np.ndarray, truth: np.ndarray, samples: int) -> np.ndarray:
    """For each of the annotated frames, the mean IoU of two discs that move from its centre to the next one's.

    The discs have the true box's longer side for a diameter, and the better of both directions counts. A miss
    stands at (1, 1). `found` and `truth` have the shape (frames, 4), as (x0, y0, x1, y1). The result has the shape
    (frames,), from 0 to 1.
    """
    along = np.linspace(0, 1, samples)[:, None]

    def paths(centres: np.ndarray) -> np.ndarray:
        following = np.concatenate([centres[1:], centres[-1:] + _DRIFT])
        return centres[:, None] * (1 - along) + following[:, None] * along

    radii = boxes.extents(truth).max(1) / 2
    radii = np.maximum(np.round(np.maximum(radii, np.append(radii[1:], radii[-1] + _DRIFT * (samples - 1)))), 1)
    true, seen = paths(boxes.centres(truth)), paths(np.nan_to_num(boxes.centres(found), nan=1.0))
    gaps = np.linalg.norm(true - np.stack([seen, seen[:, ::-1]]), axis=-1)
    angles = 2 * np.arccos(np.minimum(gaps / (2 * radii[:, None]), 1))
    lenses = angles - np.sin(angles)
    return (lenses / (2 * np.pi - lenses)).mean(-1).max(0)
