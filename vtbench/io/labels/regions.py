"""The VOT toolkit's regions. A line is a code, a box, a polygon or a run-length mask."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vtbench.data import boxes
from vtbench.data.boxes import Size
from vtbench.data.masks import Region
from vtbench.io.labels.region_files import Lines, read_lines
from vtbench.io.labels.row_runs import AT_ONCE, RowRuns, ramps, to_coco
from vtbench.io.labels.text import check_coordinates
from vtbench.support import limits

UNKNOWN, INITIALISATION, FAILURE = 0, 1, 2
"""The codes that stand in place of a region."""
NO_CODE = -(2**31)
_MOST_ROWS = 2**15
"""Of a mask. One number can fill them all, and each takes memory."""


@dataclass(frozen=True)
class Shapes:
    """The lines of one file. Each array has a row for each."""

    codes: np.ndarray
    """`NO_CODE` where the line is a region."""
    boxes: np.ndarray
    """NaN for a code or a region without area. A polygon's box is that of its corners."""
    rasters: dict[int, bytes]
    """COCO run-length codes by line, of the masks and polygons that have a box."""
    is_mask: np.ndarray

    def __len__(self) -> int:
        return len(self.codes)


def read_shapes(path: Path, size: Size | None) -> Shapes:
    """`size` is the frame's; without it, polygons keep only their boxes, and masks cannot be read."""
    lines = read_lines(path)
    count, is_mask = len(lines.counts), lines.is_mask
    shapes = Shapes(np.full(count, NO_CODE), boxes.no_boxes(count), {}, is_mask)
    for length in np.unique(lines.counts[~is_mask]).tolist():
        _add_outlines(shapes, lines, np.flatnonzero((lines.counts == length) & ~is_mask), length, size)
    masks = np.flatnonzero(is_mask)
    for first in range(0, len(masks), AT_ONCE):
        if size is None:
            raise lines.row(masks[0]).error("a mask needs the frame size, but no frame is on disk")
        _add_masks(shapes, lines, masks[first : first + AT_ONCE], size)
    return shapes


def _add_outlines(shapes: Shapes, lines: Lines, indices: np.ndarray, length: int, size: Size | None) -> None:
    """Codes, boxes or polygons, from the lines that have `length` numbers."""
    values = lines.values[lines.firsts[indices, None] + np.arange(length)]
    farthest = np.nan_to_num(np.abs(values)).max(1, initial=0).argmax()
    check_coordinates(values[[farthest]], [lines.row(indices[farthest])])
    known = ~np.isnan(values).any(1)
    shapes.codes[indices[~known]] = UNKNOWN
    indices, values = indices[known], values[known]
    if length == 1:
        shapes.codes[indices] = values[:, 0]
    elif length == 4:
        shapes.boxes[indices] = boxes.without_empty(boxes.from_xywh(values))
    elif length >= 6 and length % 2 == 0:
        polygons = values.reshape(len(values), length // 2, 2)
        shapes.boxes[indices] = boxes.without_empty(np.concatenate([polygons.min(1), polygons.max(1)], 1))
        for index, corners in zip(indices.tolist(), polygons, strict=True):
            if size and boxes.present(shapes.boxes[index]):
                shapes.rasters[index] = rasterise(corners, size).encode()
    else:
        lines.refuse(indices, f"{length} numbers are neither a code (1), a box (4) nor a polygon (6, 8, ...)")


def _add_masks(shapes: Shapes, lines: Lines, indices: np.ndarray, size: Size) -> None:
    masks = _row_runs(lines, indices)
    found, codes = to_coco(masks, size)
    if lines.is_text:  # From text, the toolkit reads a mask as empty if it all lies in its window's first column.
        found[(found[:, 0] == masks.windows[:, 0]) & (boxes.extents(found)[:, 0] == 1)] = np.nan
    shapes.boxes[indices] = found
    for place in np.flatnonzero(boxes.present(found)).tolist():
        shapes.rasters[int(indices[place])] = codes[place]


def _row_runs(lines: Lines, indices: np.ndarray) -> RowRuns:
    malformed = "a mask is m<x>,<y>,<w>,<h>,<runs>, in whole numbers"
    lines.refuse(indices[lines.counts[indices] < 4], malformed)
    firsts, counts = lines.firsts[indices], lines.counts[indices] - 4
    windows = lines.values[firsts[:, None] + np.arange(4)]
    runs = lines.values[np.repeat(firsts + 4, counts) + ramps(counts)]
    lines.refuse(indices[~_is_whole(windows).all(1) | (windows[:, 2:] < 0).any(1)], malformed)
    if not (is_length := _is_whole(runs) & (runs >= 0)).all():
        lines.refuse(np.repeat(indices, counts)[~is_length], malformed)
    windows, runs = windows.astype(np.int64), runs.astype(np.int64)
    areas = windows[:, 2] * windows[:, 3]
    too_large = (areas > limits.IMAGE_PIXELS) | (windows[:, 3] > _MOST_ROWS)
    lines.refuse(
        indices[too_large], f"the mask is past the limit of {limits.IMAGE_PIXELS:,} pixels or {_MOST_ROWS:,} rows"
    )
    covered = np.diff(np.append(0, np.cumsum(runs))[np.append(0, np.cumsum(counts))])
    lines.refuse(indices[(covered > areas) & (areas > 0)], "the mask's runs cover more pixels than it has")
    if (covered > areas).any():  # A window without area is an empty mask, whatever its runs.
        runs[np.repeat(areas == 0, counts)] = 0
    return RowRuns(windows, runs, counts)


def _is_whole(values: np.ndarray) -> np.ndarray:
    return (np.abs(values) < 2**31) & (values == values.round())


def format_mask(region: Region) -> str:
    """A mask of one column gets an empty one to its left, lest the toolkit read it as empty."""
    margin = int(region.pixels.shape[1] == 1)
    pixels = np.pad(region.pixels, ((0, 0), (1, 0))) if margin else region.pixels
    flat = pixels.ravel()
    edges = np.flatnonzero(flat[1:] != flat[:-1]) + 1
    ends = np.concatenate([[0, 0] if flat[:1].any() else [0], edges, [flat.size]])
    runs = ends[1:] - ends[:-1]
    return "m" + ",".join(map(str, [region.left - margin, region.top, *pixels.shape[::-1], *runs.tolist()]))


def rasterise(corners: np.ndarray, size: Size) -> Region:
    """A polygon's pixels as the toolkit counts them: corners rounded, and both ends of each row's span included.

    `corners` are floats of shape (corners, 2), as (x, y).
    """
    start = np.round(corners.astype(np.float32)).astype(float)
    end = np.roll(start, 1, axis=0)
    (left, top), (right, bottom) = np.maximum(start.min(0), 0), np.minimum(start.max(0) + 1, size[::-1])
    left, top, right, bottom = int(left), int(top), int(right), int(bottom)
    if right <= left or bottom <= top:
        return Region.empty(size)
    y = np.arange(top, bottom)[:, None]
    rise = end[:, 1] - start[:, 1]
    along = np.divide(y - start[:, 1], rise, out=np.zeros((len(y), len(rise))), where=rise != 0)
    crossings = np.trunc(start[:, 0] + along * (end[:, 0] - start[:, 0])).astype(int) - left
    crossed = (np.minimum(start[:, 1], end[:, 1]) <= y) & (y <= np.maximum(start[:, 1], end[:, 1]))
    pixels = np.zeros((bottom - top, right - left), bool)
    for line, places, which in zip(pixels, crossings.tolist(), crossed.tolist(), strict=True):
        pending = sorted((place for place, is_crossed in zip(places, which, strict=True) if is_crossed), reverse=True)
        while len(pending) > 1:
            first = pending.pop()
            if first != pending[-1] or len(pending) == 1:  # A corner is crossed twice, and opens one span.
                line[max(first, 0) : max(pending.pop() + 1, 0)] = True
    return Region.of(pixels, size, left, top)
