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
_FARTHEST = 1e7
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


def check_coordinates(values: np.ndarray, rows: list[Row]) -> None:
    """`values` has the shape (rows, numbers)."""
    too_far = (np.abs(values) > _FARTHEST).any(1)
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
    found = values if corners else boxes.from_xywh(values)
    check_sides(found, values, rows)
    return boxes.without_empty(found), ~np.isnan(values).any(1)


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
    rows = read_rows(path).rows
    values = np.array([value for row in rows for value in row.numbers()])
    if not np.isfinite(values).all():
        raise InputError(f"{path}: a flag is NaN or infinite")
    return values


def format_numbers(values: np.ndarray) -> str:
    """One line. Nine decimals keep the scores, and hide the floating-point error of `x1 - x0`."""
    return ",".join(f"{value:.9f}".rstrip("0").rstrip(".") for value in values.tolist())
