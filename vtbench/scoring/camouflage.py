"""The metrics of camouflaged object detection, as SLT-Net's MATLAB functions define them.

S-measure: Fan et al., ICCV 2017. Weighted F: Margolin et al., CVPR 2014. E-measure: Fan et al., IJCAI 2018.

Departures: a grey map is scored as it is, where the script first stretches it to the full range; a quadrant
without pixels adds nothing to the S-measure, where the script gives NaN; and where two object pixels are equally
near a background pixel, weighted F may take the other one, which moves it by a few 1e-4.
"""

import math

import cv2
import numpy as np

from vtbench.data.masks import Region, Window, slices, surround

COLUMNS = ("s_measure", "weighted_f", "mae", "e_measure", "dice", "iou", "e_measure_256", "dice_256", "iou_256")
_EPS = float(np.finfo(float).eps)
_BLUR = cv2.getGaussianKernel(7, 5)
"""Weighted F's: 7 pixels wide, with a sigma of 5."""
_BLUR_REACH = 3
_FAR = 150
"""From this distance on, the weight of a false pixel is 2 to within 1e-9."""


def score(found: Region | np.ndarray, truth: Region) -> tuple[float, ...]:
    """The `COLUMNS` for a mask, or for a uint8 grey map of the frame's size. `truth` is not empty."""
    pixels = math.prod(truth.size)
    quadrants = _quadrants(truth)
    # Everything but weighted F follows from how many pixels of each value lie on and off the object, by quadrant.
    if isinstance(found, Region):
        levels, counts = np.array([0.0, 1.0]), np.array([_count_mask(found, truth, part) for part in quadrants])
        lit = np.array([1, 255]) / 256  # The share of the 256 thresholds that turn on each level and those above.
    else:
        levels, counts = np.arange(256) / 255, np.array([_count_map(found, truth, part) for part in quadrants])
        lit = np.full(256, 1 / 256)
    off, on = counts.sum(0)
    hits, false = on[::-1].cumsum()[::-1], off[::-1].cumsum()[::-1]
    area = hits[0]
    by_threshold = np.array(
        [_enhanced_alignment(hits, false, pixels), 2 * hits / (area + hits + false), hits / (area + false)]
    )
    return (
        _structure(counts, levels),
        _weighted_f(found, truth),
        float(off @ levels + on @ (1 - levels)) / pixels,
        *by_threshold[:, len(levels) // 2],
        *(by_threshold @ lit),
    )


def _quadrants(truth: Region) -> list[Window]:
    """The frame, split after the pixel that holds the object's centroid."""
    moments = cv2.moments(truth.pixels.view(np.uint8), binaryImage=True)
    x = truth.left + math.floor(round(moments["m10"]) / moments["m00"] + 1.5)
    y = truth.top + math.floor(round(moments["m01"]) / moments["m00"] + 1.5)
    height, width = truth.size
    return [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]


def _count_mask(found: Region, truth: Region, window: Window) -> list[list[int]]:
    """Pixels in `window`: off and on the object, each as predicted off and on."""
    seen, true = found.cut(window), truth.cut(window)
    hits, lit, area = seen.shared_area(true), seen.area, true.area
    x0, y0, x1, y1 = window
    pixels = (x1 - x0) * (y1 - y0)
    return [[pixels - lit - area + hits, lit - hits], [area - hits, hits]]


def _count_map(grey: np.ndarray, truth: Region, window: Window) -> list[np.ndarray]:
    true = truth.cut(window)
    on = np.bincount(grey[slices(true.window)][true.pixels], minlength=256)
    return [np.bincount(grey[slices(window)].ravel(), minlength=256) - on, on]


def _enhanced_alignment(hits: np.ndarray, false: np.ndarray, pixels: int) -> np.ndarray:
    """The E-measure at each threshold, from its true and false positives. At the first, every pixel is on."""
    area = hits[0]
    if area == pixels:
        return hits / (pixels - 1 + _EPS)
    found = np.array([[1], [1], [0], [0]]) - (hits + false) / pixels
    true = np.array([[1], [0], [1], [0]]) - area / pixels
    counts = np.array([hits, false, area - hits, pixels - area - false])
    return (counts * (2 * found * true / (found**2 + true**2 + _EPS) + 1) ** 2).sum(0) / 4 / (pixels - 1 + _EPS)


def _moments(counts: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """The mean and the sample variance of a histogram."""
    total = int(counts.sum())
    mean = float(values[counts.argmax()] if counts.max() == total else counts @ values / total)
    return mean, float(counts @ (values - mean) ** 2) / max(total - 1, 1)


def _structure(counts: np.ndarray, levels: np.ndarray) -> float:
    off, on = counts.sum(0)
    pixels = int(counts.sum())
    if not off.any():
        return _moments(on, levels)[0]
    objects = 0.0
    for histogram, values in ((on, levels), (off, 1 - levels)):
        mean, variance = _moments(histogram, values)
        objects += int(histogram.sum()) * 2 * mean / (mean**2 + 1 + math.sqrt(variance) + _EPS)
    regions = sum(int(part.sum()) * _similarity(part, levels) for part in counts if part.any())
    return max((objects + regions) / 2 / pixels, 0.0)


def _similarity(counts: np.ndarray, levels: np.ndarray) -> float:
    """The structural similarity of a quadrant. `counts` has the shape (2, levels): off and on the object."""
    off, on = counts
    total, area = int(counts.sum()), int(on.sum())
    x, x_variance = _moments(off + on, levels)
    y, samples = area / total, max(total - 1, 1)
    covariance = float((on * (1 - y) - off * y) @ (levels - x)) / samples
    alike, spread = 4 * x * y * covariance, (x**2 + y**2) * (x_variance + area * (1 - y) / samples)
    return alike / (spread + _EPS) if alike else float(spread == 0)


def _weighted_f(found: Region | np.ndarray, truth: Region) -> float:
    near = surround(truth, margin=_BLUR_REACH)
    true = truth.within(near)
    seen = found.within(near) if isinstance(found, Region) else found[slices(near)] / 255
    x0, y0, x1, y1 = truth.window
    clear_of_the_edges = near == (x0 - _BLUR_REACH, y0 - _BLUR_REACH, x1 + _BLUR_REACH, y1 + _BLUR_REACH)
    if clear_of_the_edges and not seen[true].any():
        return 0.0
    error = 1.0 - seen
    _spread_outwards(error, true)
    blurred = cv2.sepFilter2D(error, -1, _BLUR, _BLUR, borderType=cv2.BORDER_CONSTANT)
    missed = float(np.minimum(error, blurred, out=blurred)[true].sum())
    hits = truth.area - missed
    recall, precision = hits / truth.area, hits / (_EPS + hits + _false_weight(found, truth))
    return 2 * recall * precision / (_EPS + recall + precision)


def _nearby_offsets() -> np.ndarray:
    """Integers of shape (count, 2), as (y, x), out to the blur's corners. The nearest come first, then the leftmost."""
    square = [(y * y + x * x, x, y) for y in range(-4, 5) for x in range(-4, 5)]
    return np.array([(y, x) for squared, x, y in sorted(square) if 0 < squared <= 2 * _BLUR_REACH**2])


_OFFSETS = _nearby_offsets()


def _spread_outwards(error: np.ndarray, true: np.ndarray) -> None:
    """Give each background pixel that the blur carries onto the object the error of the object pixel nearest to it."""
    ring = cv2.dilate(true.view(np.uint8), np.ones((7, 7), np.uint8)).view(bool) & ~true
    rows, columns = np.divmod(np.flatnonzero(ring), true.shape[1])
    padded = np.pad(true, 4)
    around = padded.ravel()[((rows + 4) * padded.shape[1] + columns + 4)[:, None] + _OFFSETS @ (padded.shape[1], 1)]
    nearest = _OFFSETS[around.argmax(1)]
    error[rows, columns] = error[rows + nearest[:, 0], columns + nearest[:, 1]]


def _false_weight(found: Region | np.ndarray, truth: Region) -> float:
    """The predicted mass off the object, weighted from 1 at its edge to 2 far from it."""
    reach = surround(truth, margin=_FAR)
    if isinstance(found, Region):
        window, total = surround(found.cut(reach), truth), float(found.area)
        values = found.within(window)
    else:
        window, total = reach, float(found.sum()) / 255
        values = found[slices(window)] / 255
    outside = ~truth.within(window)
    lit = outside & (values > 0)
    distances = cv2.distanceTransform(outside.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[lit]
    false_mass = total - float(values[~outside].sum())
    discount = float((values[lit] * 0.5 ** (distances.astype(float) / 5)).sum())  # It halves every 5 pixels.
    return 2 * false_mass - discount
