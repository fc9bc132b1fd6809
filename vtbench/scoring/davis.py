"""Region similarity J and boundary accuracy F (Perazzi et al., CVPR 2016), equal to the official code's."""

import math
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from vtbench.data.masks import Region, surround

TOLERANCE = 0.008
"""How far a boundary may be off, as a share of the frame's diagonal."""


def boundary_f(found: Region, truth: Region) -> float:
    """The F-measure of boundary pixels that lie within 0.008 of the frame's diagonal of the other boundary."""
    (score,) = boundary_scores(found, truth, [math.ceil(TOLERANCE * math.hypot(*truth.size))])
    return score


def boundary_scores(found: Region, truth: Region, radii: list[float]) -> list[float]:
    """The F-measure of the boundaries for each of several tolerances, in pixels."""
    if not found and not truth:
        return [1.0] * len(radii)
    window = surround(found, truth, margin=1)
    found_edge, true_edge = _boundary(found.within(window)), _boundary(truth.within(window))
    found_points, true_points = np.flatnonzero(found_edge), np.flatnonzero(true_edge)
    if not len(found_points) or not len(true_points):
        return [1.0 if len(found_points) == len(true_points) else 0.0] * len(radii)
    discs = [_disc(radius) for radius in radii]
    precisions = _shares_near(found_points, true_edge, discs)
    recalls = _shares_near(true_points, found_edge, discs)
    return [2 * p * r / (p + r) if p + r else 0.0 for p, r in zip(precisions, recalls, strict=True)]


def _boundary(mask: np.ndarray) -> np.ndarray:
    """Pixels that differ from the one to their right, below, or both. Bool of shape (height, width), as `mask`."""
    edge = np.zeros_like(mask)
    np.not_equal(mask[:, :-1], mask[:, 1:], out=edge[:, :-1])
    edge[:-1] |= mask[:-1] != mask[1:]
    edge[:-1, :-1] |= mask[:-1, :-1] != mask[1:, 1:]
    return edge


@dataclass(frozen=True)
class _Disc:
    """A disc as one rectangle for each corner of its outline. They are half-open, and relative to the centre."""

    top: np.ndarray
    bottom: np.ndarray
    left: np.ndarray
    right: np.ndarray
    reach: int
    """No pixel of it is further from the centre along an axis."""


@cache
def _disc(radius: float) -> _Disc:
    """The one that the official programs dilate with: scikit-image's, anchored as OpenCV does.

    With a radius that is not whole, as MOSEv2 uses, it is a little off centre.
    """
    steps = np.arange(-radius, radius + 1)
    inside = steps[:, None] ** 2 + steps**2 <= radius**2
    if not inside.any():  # In a tiny frame. OpenCV then takes the first element.
        inside[0, 0] = True
    widths, centre, rectangles = inside.sum(1), len(steps) // 2, []
    for width in np.unique(widths[widths > 0]):
        rows, columns = np.flatnonzero(widths >= width), np.flatnonzero(inside[np.argmax(widths == width)])
        rectangles.append((rows[0], rows[-1] + 1, columns[0], columns[-1] + 1))
    top, bottom, left, right = np.transpose(rectangles) - centre
    return _Disc(top, bottom, left, right, reach=centre)


def _shares_near(points: np.ndarray, edge: np.ndarray, discs: list[_Disc]) -> list[float]:
    """For each disc, the share of `points` (flat indices) that have an `edge` pixel in the disc around them.

    Dilating the edge would cost the disc's area for each pixel. This counts the edge pixels in the disc's
    rectangles from a summed-area table, at the points only.
    """
    margin = max(disc.reach for disc in discs)
    padded = cv2.copyMakeBorder(edge.view(np.uint8), margin, margin, margin, margin, cv2.BORDER_CONSTANT)
    table = cv2.integral(padded)
    stride, sums = table.shape[1], table.ravel()
    rows, columns = np.divmod(points, edge.shape[1])
    centres = (rows + margin) * stride + columns + margin

    def count(at: np.ndarray, disc: _Disc, rectangles: int | slice) -> np.ndarray:
        above, below = at + disc.top[rectangles] * stride, at + disc.bottom[rectangles] * stride
        left, right = disc.left[rectangles], disc.right[rectangles]
        return sums[below + right] - sums[below + left] - sums[above + right] + sums[above + left]

    shares: list[float] = []
    for disc in discs:
        middle = len(disc.top) // 2  # Nearly the inscribed square, which settles most points.
        unsettled = centres[count(centres, disc, middle) == 0]
        far = np.count_nonzero(~count(unsettled[:, None], disc, slice(None)).any(1))
        shares.append(1 - far / len(points))
    return shares
