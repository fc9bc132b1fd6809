"""Region similarity J and boundary accuracy F (Perazzi et al., CVPR 2016), equal to the official code's."""

import math
from functools import cache

import cv2
import numpy as np

from vtbench.data.masks import Region, surround


def boundary_f(found: Region, truth: Region) -> float:
    """The F-measure of boundary pixels that lie within 0.008 of the frame's diagonal of the other boundary."""
    if not found and not truth:
        return 1.0
    radius = math.ceil(0.008 * math.hypot(*truth.size))
    window = surround(found, truth, margin=1)
    found_edge, true_edge = _boundary(found.within(window)), _boundary(truth.within(window))
    found_points, true_points = np.flatnonzero(found_edge), np.flatnonzero(true_edge)
    if not len(found_points) or not len(true_points):
        return 1.0 if len(found_points) == len(true_points) else 0.0
    precision = _share_near(found_points, true_edge, radius)
    recall = _share_near(true_points, found_edge, radius)
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def _boundary(mask: np.ndarray) -> np.ndarray:
    """Pixels that differ from the one to their right, below, or both. Bool of shape (height, width), as `mask`."""
    edge = np.zeros_like(mask)
    np.not_equal(mask[:, :-1], mask[:, 1:], out=edge[:, :-1])
    edge[:-1] |= mask[:-1] != mask[1:]
    edge[:-1, :-1] |= mask[:-1, :-1] != mask[1:, 1:]
    return edge


@cache
def _disc(radius: int) -> tuple[np.ndarray, np.ndarray]:
    """A disc as one rectangle for each corner of its outline: their half heights and half widths."""
    heights = np.arange(radius + 1)
    widths = np.array([math.isqrt(radius**2 - height**2) for height in range(radius + 1)])
    corners = np.append(widths[:-1] > widths[1:], True)
    return heights[corners], widths[corners]


def _share_near(points: np.ndarray, edge: np.ndarray, radius: int) -> float:
    """The share of `points` (flat indices) with an `edge` pixel within `radius`.

    Dilating the edge would cost the disc's area for each pixel. This counts the edge pixels in the disc's
    rectangles from a summed-area table, at the points only.
    """
    padded = cv2.copyMakeBorder(edge.view(np.uint8), radius, radius, radius, radius, cv2.BORDER_CONSTANT)
    table = cv2.integral(padded)
    stride, sums = table.shape[1], table.ravel()
    rows, columns = np.divmod(points, edge.shape[1])
    centres = (rows + radius) * stride + columns + radius

    def count(at: np.ndarray, height: np.ndarray, width: np.ndarray) -> np.ndarray:
        above, below = at - height * stride, at + (height + 1) * stride
        return sums[below + width + 1] - sums[below - width] - sums[above + width + 1] + sums[above - width]

    heights, widths = _disc(radius)
    middle = len(heights) // 2  # Nearly the inscribed square, which settles most points.
    unsettled = centres[count(centres, heights[middle], widths[middle]) == 0]
    far = np.count_nonzero(~count(unsettled[:, None], heights, widths).any(1))
    return 1 - far / len(points)
