"""Text files of numbers, as people save them: any separator, empty rows, and a title or header on top."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vtbench.data import boxes
from vtbench.io.reading import read_text
from vtbench.support import limits
from vtbench.support.errors import InputError

_NUMBER = re.compile(r"m?[-+\u2212]?(\d|\.\d|nan$|inf)", re.IGNORECASE)
_THOUSANDS = re.compile(r"(?:^|[;\t])([1-9]\d{0,2}[.,]\d{3})(?=[;\t]|$)", re.MULTILINE)
COLUMN_NAMES = {
    "x": ("x", "x0", "x1", "xmin", "left", "xtl", "bbleft"),
    "y": ("y", "y0", "y1", "ymin", "top", "ytl", "bbtop"),
    "w": ("w", "width", "bbwidth"),
    "h": ("h", "height", "bbheight"),
    "right": ("x2", "x1", "xmax", "right", "xbr"),
    "bottom": ("y2", "y1", "ymax", "bottom", "ybr"),
}
FARTHEST = 1e7
"""In pixels. No image is this large, so a coordinate beyond it is a mistake."""


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    fields: list[str]

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {cause}")

    def numbers(self) -> list[float]:
        try:
            return [float(field) for field in self.fields]
        except ValueError as error:
            raise self.error(f"expected numbers, but {error}") from None


class TextTable(NamedTuple):
    header: Row | None
    """The last line above the numbers, which may name the columns."""
    rows: list[Row]


def _split(line: str) -> list[str]:
    line = line.replace('"', "").replace("\u2212", "-").strip().rstrip(",;\t ")
    if ";" in line or ("\t" in line and ",\t" not in line):  # Then a comma is a decimal one.
        return [field.strip().replace(",", ".") for field in re.split(r";|\t+", line)]
    return [field.strip() for field in line.split(",")] if "," in line else line.split()


def _is_data(fields: list[str]) -> bool:
    """Whether a line begins with a number, or is mostly numbers, as after a file name."""
    are_numbers = [bool(_NUMBER.match(field)) for field in fields]
    return are_numbers[0] or sum(are_numbers) > len(fields) / 2


def read_rows(path: Path) -> TextTable:
    header = None
    rows: list[Row] = []
    text = read_text(path)
    if re.search(r"\d\.\d", text) and re.search(r"\d,\d", text) and (grouped := _THOUSANDS.search(text)):
        raise InputError(f"{path}: has both commas and points in its numbers, so {grouped[1]} is ambiguous")
    for number, line in enumerate(text.splitlines(), 1):
        fields = _split(line)
        if not fields or (fields[0].startswith("#") and rows):
            continue
        if rows or _is_data(fields):
            rows.append(Row(path, number, fields))
        else:
            header = Row(path, number, fields)
        if len(rows) > limits.SEQUENCE_FRAMES:
            raise InputError(f"{path}: more rows than the limit of {limits.SEQUENCE_FRAMES:,} frames")
    return TextTable(header, rows)


def plain_numbers(path: Path) -> np.ndarray | None:
    """The numbers of a file as programs write it, of shape (lines, columns), many times faster than by `read_rows`.

    None for any other file, which `read_rows` then reads or finds the fault in.
    """
    text = read_text(path)
    lines = text.strip().splitlines()
    if not 0 < len(lines) <= limits.SEQUENCE_FRAMES:
        return None
    try:
        values = np.loadtxt(lines, delimiter="," if "," in text else None, comments=None, ndmin=2)
    except ValueError:
        return None
    return None if (np.abs(values) > FARTHEST).any() else values


def plain_xywh(path: Path) -> np.ndarray | None:
    """As `plain_numbers`, for a file of four columns."""
    values = plain_numbers(path)
    return values if values is not None and values.shape[1] == 4 else None


def check_coordinates(values: np.ndarray, rows: list[Row]) -> None:
    """`values` has the shape (rows, numbers)."""
    too_far = (np.abs(values) > FARTHEST).any(1)
    if too_far.any():
        raise rows[int(too_far.argmax())].error("a coordinate is infinite or far outside any image")


def check_sides(found: np.ndarray, values: np.ndarray, rows: list[Row]) -> None:
    """`found` are the boxes (x0, y0, x1, y1) that the written `values` stand for. Both have the shape (rows, 4)."""
    means_no_box = (values == -1).all(1)  # A common way to write it. Any other negative side is a mistake.
    negative = (boxes.extents(found) < 0).any(1) & ~means_no_box
    if negative.any():
        raise rows[int(negative.argmax())].error("the box has a negative width or height")


def read_boxes(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Read a text file of `x,y,w,h` lines. A header may put the columns in another order, or name the corners instead.

    Args:
        path: The file, with a box on each line. NaN is unknown, and a box without area is no box.

    Returns:
        The boxes, as floats of shape (lines, 4) in the order (x0, y0, x1, y1), with NaN for no box. And for each line,
        as bools of shape (lines,), whether it is known.

    Example:
        >>> boxes, known = vtbench.read_boxes(Path("kite/groundtruth.txt"))
    """
    values = plain_xywh(path)
    if values is None or (values[:, 2:] < 0).any():
        values, found, rows = _box_rows(path)
        check_sides(found, values, rows)
    else:
        found = boxes.from_xywh(values)
    return boxes.without_empty(found), ~np.isnan(values).any(1)


def read_published_boxes(path: Path) -> np.ndarray:
    """A benchmark's labels as they are written, with any empty or negative sides: (x0, y0, x1, y1) for each line."""
    values = plain_xywh(path)
    if values is not None:
        return boxes.from_xywh(values)
    _, found, _ = _box_rows(path)
    return found


def _box_rows(path: Path) -> tuple[np.ndarray, np.ndarray, list[Row]]:
    """The written numbers, the boxes that they stand for, and the rows that they are from."""
    header, rows = read_rows(path)
    if not rows:
        raise InputError(f"{path}: holds no boxes")
    width = len(rows[0].fields)
    columns, corners = _columns(header) if header and len(header.fields) == width else ([0, 1, 2, 3], False)
    if width != 4 and not (header and len(header.fields) == width):
        raise rows[0].error(f"a box is four numbers (x, y, w, h), but there are {width}")
    for row in rows:
        if len(row.fields) != width:
            raise row.error(f"expected {width} numbers, but there are {len(row.fields)}")
    values = np.array([Row(path, row.line, [row.fields[c] for c in columns]).numbers() for row in rows])
    check_coordinates(values, rows)
    return values, values if corners else boxes.from_xywh(values), rows


def _columns(header: Row) -> tuple[list[int], bool]:
    """Where a header puts the four numbers, and whether they are corners."""
    names = [re.sub(r"\(.*\)|[^a-z0-9]", "", field.lower()) for field in header.fields]
    for keys in (("x", "y", "w", "h"), ("x", "y", "right", "bottom")):
        places = [next((names.index(name) for name in COLUMN_NAMES[key] if name in names), None) for key in keys]
        if None not in places and len(set(places)) == 4:
            return [place for place in places if place is not None], "right" in keys
    raise header.error(f"the header {','.join(header.fields)!r} names neither x,y,w,h nor x0,y0,x1,y1")


def read_flags(path: Path) -> np.ndarray:
    """Whole numbers, one a line or all on one."""
    values = plain_numbers(path)
    if values is None:
        values = np.array([value for row in read_rows(path).rows for value in row.numbers()])
    if not np.isfinite(values).all():
        raise InputError(f"{path}: a flag is NaN or infinite")
    return values.ravel()


def format_rows(values: np.ndarray) -> list[str]:
    """A line for each row. Nine decimals keep the scores, and hide the floating-point error of `x1 - x0`."""
    rows, columns = values.shape
    line = ",".join(["%.15g"] * columns) + "\n"
    return (line * rows % tuple(values.round(9).ravel().tolist())).splitlines()
