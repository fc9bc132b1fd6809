"""The VOT toolkit's regions. A line is a code, a box, a polygon or a run-length mask."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vtbench.data import boxes
from vtbench.data.boxes import Box, Size
from vtbench.data.frames import check_size
from vtbench.data.masks import Region
from vtbench.io.labels.text import Row, check_coordinates, read_rows
from vtbench.support import limits
from vtbench.support.errors import InputError

UNKNOWN, INITIALISATION, FAILURE = 0, 1, 2
"""The codes that stand in place of a region."""
_CODE, _BOX, _POLYGON, _MASK = range(4)
"""The kinds of region in the binary format."""


@dataclass(frozen=True)
class Shape:
    """One line. A polygon's box is that of its corners, and its region is its raster."""

    code: int | None = None
    box: Box | None = None
    region: Region | None = None
    is_mask: bool = False


def read_shapes(path: Path, size: Size | None) -> list[Shape]:
    """`size` is the frame's; without it, polygons keep only their boxes, and masks cannot be read."""
    rows = _binary_rows(path) if path.suffix.lower() == ".bin" else read_rows(path).rows
    if not rows:
        raise InputError(f"{path}: holds no regions")
    return [_mask(row, size) if row.fields[0].startswith("m") else _outline(row, size) for row in rows]


def _binary_rows(path: Path) -> list[Row]:
    """The toolkit's default for results, as the lines that its text format would have."""
    with path.open("rb") as file:

        def take(layout: str) -> tuple[Any, ...]:
            return struct.unpack(f"<{layout}", file.read(struct.calcsize(f"<{layout}")))

        def fields() -> list[Any]:
            (kind,) = take("B")
            if kind == _CODE:
                return list(take("I"))
            if kind == _BOX:
                return list(take("4f"))
            if kind == _POLYGON:
                (corners,) = take("H")
                return list(take(f"{2 * corners}f"))
            if kind == _MASK:
                left, top, width, height, runs = take("hhHHH")
                return [f"m{left}", top, width, height, *take(f"{runs}H")]
            raise struct.error(f"unknown kind of region: {kind}")

        try:
            version, count = take("hI")
            if version != 1 or count > limits.SEQUENCE_FRAMES:
                raise InputError(f"{path}: not in version 1 of the VOT toolkit's binary format, or too long")
            return [Row(path, line, list(map(str, fields())) or ["0"]) for line in range(1, count + 1)]
        except struct.error as error:
            raise InputError(
                f"{path}: truncated, or holds regions other than codes, boxes, polygons and masks"
            ) from error


def _outline(row: Row, size: Size | None) -> Shape:
    values = np.array(row.numbers())
    check_coordinates(values[None], [row])
    if np.isnan(values).any():
        return Shape(code=UNKNOWN)
    if len(values) == 1:
        return Shape(code=int(values[0]))
    if len(values) == 4:
        box = boxes.without_empty(boxes.from_xywh(values))
        return Shape(box=boxes.as_box(box) if boxes.present(box) else None)
    if len(values) < 6 or len(values) % 2:
        raise row.error(f"{len(values)} numbers are neither a code (1), a box (4) nor a polygon (6, 8, ...)")
    corners = values.reshape(-1, 2)
    if (np.ptp(corners, axis=0) == 0).any():
        return Shape()
    return Shape(box=boxes.as_box([*corners.min(0), *corners.max(0)]), region=size and rasterise(corners, size))


def _mask(row: Row, size: Size | None) -> Shape:
    if size is None:
        raise row.error("a mask needs the frame size, but no frame is on disk")
    values = np.array(Row(row.path, row.line, [row.fields[0][1:], *row.fields[1:]]).numbers())
    if (
        len(values) < 4
        or not (np.abs(values) < 2**31).all()
        or (values != values.round()).any()
        or (values[2:] < 0).any()
    ):
        raise row.error("a mask is m<x>,<y>,<w>,<h>,<runs>, in whole numbers")
    (left, top, width, height), runs = values[:4].astype(int).tolist(), values[4:].astype(int)
    check_size((height, width), f"{row.path}, line {row.line}")
    if runs.sum() > width * height and width * height:
        raise row.error(f"the mask's runs cover {runs.sum()} pixels, but it has {width * height}")
    pixels = np.zeros(width * height, bool)
    if width * height:
        pixels[: runs.sum()] = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
    region = Region.of(pixels.reshape(height, width), size, left, top)
    return Shape(box=region.box, region=region, is_mask=True)


def format_mask(region: Region) -> str:
    flat = region.pixels.ravel()
    runs = np.diff(np.flatnonzero(np.diff(flat, prepend=False)), prepend=0, append=flat.size)
    return "m" + ",".join(map(str, [region.left, region.top, *region.pixels.shape[::-1], *runs.tolist()]))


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
