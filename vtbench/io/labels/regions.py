"""The VOT toolkit's regions. A line is a code, a box, a polygon or a run-length mask."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vtbench.data import boxes
from vtbench.data.boxes import Size
from vtbench.data.frames import check_size
from vtbench.data.masks import Region
from vtbench.io.labels.text import Row, check_coordinates, read_rows
from vtbench.io.reading import read_text
from vtbench.support import limits
from vtbench.support.errors import InputError

UNKNOWN, INITIALISATION, FAILURE = 0, 1, 2
"""The codes that stand in place of a region."""
NO_CODE = -(2**31)
_CODE, _BOX, _POLYGON, _MASK = range(4)
"""The kinds of region in the binary format."""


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


class _Line(NamedTuple):
    row: Row
    """For messages."""
    is_mask: bool
    values: Any
    """The numbers, as a sequence or an array."""


def read_shapes(path: Path, size: Size | None) -> Shapes:
    """`size` is the frame's; without it, polygons keep only their boxes, and masks cannot be read."""
    is_text = path.suffix.lower() != ".bin"
    lines = _text_lines(path) if is_text else _binary_lines(path)
    if not lines:
        raise InputError(f"{path}: holds no regions")
    is_mask = np.array([line.is_mask for line in lines])
    shapes = Shapes(np.full(len(lines), NO_CODE), boxes.no_boxes(len(lines)), {}, is_mask)
    lengths = np.array([len(line.values) for line in lines])
    for length in np.unique(lengths[~is_mask]):
        indices = np.flatnonzero((lengths == length) & ~is_mask)
        _add_outlines(shapes, indices, [lines[index] for index in indices], size)
    for index in np.flatnonzero(is_mask).tolist():
        region, left = _mask(lines[index], size), lines[index].values[0]
        # From text, the toolkit reads a mask as empty if its pixels all lie in the first column of its window.
        if region and not (is_text and region.left == left and region.pixels.shape[1] == 1):
            shapes.boxes[index], shapes.rasters[index] = region.window, region.encode()
    return shapes


def _text_lines(path: Path) -> list[_Line]:
    lines = []
    for row in read_rows(path).rows:
        if row.fields[0].startswith("m"):
            numbers = Row(path, row.line, [row.fields[0][1:], *row.fields[1:]]).numbers()
            lines.append(_Line(Row(path, row.line, []), is_mask=True, values=np.array(numbers)))
        else:
            lines.append(_Line(row, is_mask=False, values=row.numbers()))
    return lines


def _binary_lines(path: Path) -> list[_Line]:
    """The toolkit's default for results."""
    with path.open("rb") as file:

        def take(layout: str) -> tuple[Any, ...]:
            return struct.unpack(f"<{layout}", file.read(struct.calcsize(f"<{layout}")))

        def line(number: int) -> _Line:
            (kind,) = take("B")
            row = Row(path, number, [])
            if kind == _CODE:
                return _Line(row, is_mask=False, values=take("I"))
            if kind == _BOX:
                return _Line(row, is_mask=False, values=take("4f"))
            if kind == _POLYGON:
                (corners,) = take("H")
                return _Line(row, is_mask=False, values=take(f"{2 * corners}f") or (UNKNOWN,))
            if kind == _MASK:
                *window, runs = take("hhHHH")
                return _Line(row, is_mask=True, values=np.array([*window, *take(f"{runs}H")]))
            raise struct.error(f"unknown kind of region: {kind}")

        try:
            version, count = take("hI")
            if version != 1 or count > limits.SEQUENCE_FRAMES:
                raise InputError(f"{path}: not in version 1 of the VOT toolkit's binary format, or too long")
            return [line(number) for number in range(1, count + 1)]
        except struct.error as error:
            raise InputError(
                f"{path}: truncated, or holds regions other than codes, boxes, polygons and masks"
            ) from error


def _add_outlines(shapes: Shapes, indices: np.ndarray, lines: list[_Line], size: Size | None) -> None:
    """Codes, boxes or polygons, from `lines` of one length, which stand at `indices` in their file."""
    values = np.array([line.values for line in lines], float)
    check_coordinates(values, [line.row for line in lines])
    known, length = ~np.isnan(values).any(1), values.shape[1]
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
    elif known.any():
        first = lines[int(known.argmax())].row
        raise first.error(f"{length} numbers are neither a code (1), a box (4) nor a polygon (6, 8, ...)")


def _mask(line: _Line, size: Size | None) -> Region:
    row, _, values = line
    if size is None:
        raise row.error("a mask needs the frame size, but no frame is on disk")
    numbers = values.astype(int) if np.abs(values).max() < 2**31 else None
    if numbers is None or len(numbers) < 4 or (numbers != values).any() or numbers[2:].min() < 0:
        raise row.error("a mask is m<x>,<y>,<w>,<h>,<runs>, in whole numbers")
    (left, top, width, height), runs = numbers[:4].tolist(), numbers[4:]
    check_size((height, width), f"{row.path}, line {row.line}")
    if not width * height:
        return Region.empty(size)
    covered = int(runs.sum())
    if covered > width * height:
        raise row.error(f"the mask's runs cover {covered} pixels, but it has {width * height}")
    is_object = np.zeros(len(runs), bool)
    is_object[1::2] = True
    pixels = np.zeros(width * height, bool)
    pixels[:covered] = is_object.repeat(runs)
    return Region.of(pixels.reshape(height, width), size, left, top)


def read_values(path: Path) -> list[float | None]:
    """A `.value` file: a number or nothing on each line."""
    values: list[float | None] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        values += Row(path, number, [line]).numbers() if line.strip() else [None]
    return values


def format_mask(region: Region) -> str:
    """A mask of one column gets an empty one to its left, lest the toolkit read it as empty."""
    margin = int(region.pixels.shape[1] == 1)
    pixels = np.pad(region.pixels, ((0, 0), (1, 0))) if margin else region.pixels
    flat = pixels.ravel()
    runs = np.diff(np.flatnonzero(np.diff(flat, prepend=False)), prepend=0, append=flat.size)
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
