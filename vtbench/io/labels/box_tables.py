"""A user's box file as a table: which columns hold the box, in what form, and which say the frame and the object."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from vtbench.io.labels.text import COLUMN_NAMES, Row, TextTable, check_coordinates, read_rows
from vtbench.support.errors import InputError

BoxForm = Literal["xywh", "xyxy", "yolo"]
"""A corner and the sides; two corners; or the centre and the sides."""

_CENTRE_X = ("cx", "xc", "xcenter", "xcentre", "centerx", "centrex", "xmid", "midx")
_CENTRE_Y = tuple(name.replace("x", "y") for name in _CENTRE_X)
_X, _Y, _W, _H, _RIGHT, _BOTTOM = (COLUMN_NAMES[key] for key in ("x", "y", "w", "h", "right", "bottom"))
_HEADERS: list[tuple[BoxForm, tuple[tuple[str, ...], ...]]] = [
    ("xywh", (_X, _Y, _W, _H)),
    ("xyxy", (_X, _Y, _RIGHT, _BOTTOM)),
    ("yolo", (_CENTRE_X, _CENTRE_Y, _W, _H)),
]
FORM_NAMES = {"xywh": "a corner and sides", "xyxy": "two corners", "yolo": "a centre and sides"}
_FRAME = re.compile(r"(frame|image|img|file)s?(id|idx|index|no|nr|num|number|name|file|filename|path)?|path|fid")
_ROW_NUMBER = re.compile(r"|unnamed0|index|idx|no|nr")
"""These say the frame only if no other column does. pandas leaves its index without a name."""
_OBJECT = re.compile(r"(object|obj|track|target|instance)(id|no|number)?|id|tid")
_CLASS = re.compile(r"(class|cls|label|category)(id|name)?")


@dataclass(frozen=True)
class BoxTable:
    path: Path
    rows: list[Row]
    values: np.ndarray
    """Shape (rows, 4), as they are written."""
    form: BoxForm | None
    """What the header or the user says. None if neither does."""
    is_plain: bool
    """Whether nothing says where the first two numbers lie: the header is `x,y,w,h`, or there is none."""
    frames: list[str] | None = None
    """The frame column: numbers or file names."""
    objects: list[str] | None = None
    """The column that tells objects apart, if there are several."""


class _BoxColumns(NamedTuple):
    form: BoxForm
    places: list[int]
    """Of the four numbers, in the form's order."""


def read_table(path: Path, stated: BoxForm | None = None) -> BoxTable:
    """`stated` is the form that the user gave, which a header must agree with."""
    return table_of(path, read_rows(path), stated)


def table_of(path: Path, text: TextTable, stated: BoxForm | None) -> BoxTable:
    """As `read_table`, from the file's rows."""
    header, rows = text
    if not rows:
        raise InputError(f"{path}: holds no boxes")
    width = len(rows[0].fields)
    if header:
        header = _without_preamble(header, width)
    names = [plain_column(field) for field in header.fields] if header else []
    named = _box_columns(names)
    if header and named and max(named.places) < max(len(row.fields) for row in rows) <= len(names):
        return _with_header(header, names, named, rows, stated)
    if header and (named or (len(names) == width and not stated)):
        written = ",".join(header.fields)
        if named:
            raise header.error(f"the header {written!r} has {len(names)} columns, but the rows have {width}")
        raise header.error(f"the header {written!r} names neither x,y,w,h nor x0,y0,x1,y1 nor cx,cy,w,h")
    return _without_header(rows, stated)


def _without_preamble(header: Row, width: int) -> Row:
    """The names in a line such as `# x y w h` or `Format: x y w h`."""
    first = header.fields[0]
    if len(header.fields) > width and (first == "#" or first.endswith(":")):
        return Row(header.path, header.line, header.fields[1:])
    return header


def plain_column(field: str) -> str:
    """A column's name without its unit and punctuation. `x (centre)` keeps its meaning."""
    name = re.sub(r"[(\[](?!cent).*[)\]]|[^a-z0-9]", "", field.lower())
    return re.sub(r"^(bbox|box)(?=.)|(?<=.)(px|norm|normali[sz]ed|rel)$", "", name)


def _box_columns(names: list[str]) -> _BoxColumns | None:
    found = []
    for form, wanted in _HEADERS:
        spelled = [next((name for name in spellings if name in names), None) for spellings in wanted]
        places = [names.index(name) for name in spelled if name is not None]
        if len(set(places)) == 4:
            found.append(_BoxColumns(form, places))
    # Beside corners, `width` and `height` are often the image's.
    corners = [columns for columns in found if columns.form == "xyxy"]
    return next(iter(corners or found), None)


def _without_header(rows: list[Row], stated: BoxForm | None) -> BoxTable:
    width = len(rows[0].fields)
    has_class = stated == "yolo" and width == 5
    if width != 4 and not has_class:
        raise rows[0].error(
            f"a box is four numbers (x, y, w, h), but there are {width}. Name the columns in a first line such as "
            "frame,x,y,w,h or, for YOLO's class,cx,cy,w,h, give boxes=yolo"
        )
    _check_widths(rows, width)
    for row in rows:
        if has_class and row.fields[0] != rows[0].fields[0] and row.fields[0].lower() != "nan":
            raise row.error("the class changes. If the first column is the frame, add the first line frame,cx,cy,w,h")
    values = column_numbers(rows, list(range(width - 4, width)))
    if stated == "yolo" and not has_class and not values[:, 0].any():
        raise rows[0].error("the first number is always 0, as a class would be, but only three numbers follow it")
    return BoxTable(rows[0].path, rows, values, stated, is_plain=not stated)


def _with_header(
    header: Row, names: list[str], named: _BoxColumns, rows: list[Row], stated: BoxForm | None
) -> BoxTable:
    form, columns = named
    is_plain = form == "xywh" and names[columns[0]] == "x"
    if stated and stated != form and not (is_plain and stated == "yolo"):
        raise header.error(f"the header names {FORM_NAMES[form]}, but boxes={stated} says {FORM_NAMES[stated]}")
    if any("%" in header.fields[column] for column in columns):
        raise header.error("the boxes are in percent; write them in pixels, or as shares from 0 to 1")
    rows = [_padded(row, columns, len(names)) for row in rows]
    _check_widths(rows, len(names))
    others = {name: [row.fields[place] for row in rows] for place, name in enumerate(names) if place not in columns}
    frames, objects = _frames_and_objects(header, others)
    values = column_numbers(rows, columns)
    return BoxTable(
        header.path, rows, values, form=stated or form, is_plain=is_plain and not stated, frames=frames, objects=objects
    )


def _padded(row: Row, columns: list[int], width: int) -> Row:
    """Spreadsheets leave cells empty: all four of an unknown box, or the last ones of a row."""
    fields = row.fields + [""] * (width - len(row.fields))
    filled = [bool(fields[column]) for column in columns]
    if not any(filled):
        return Row(row.path, row.line, ["nan" if place in columns else text for place, text in enumerate(fields)])
    return Row(row.path, row.line, fields) if all(filled) else row


def _check_widths(rows: list[Row], width: int) -> None:
    for row in rows:
        if len(row.fields) != width:
            raise row.error(f"expected {width} numbers, but there are {len(row.fields)}")


def column_numbers(rows: list[Row], columns: list[int]) -> np.ndarray:
    values = np.array([Row(row.path, row.line, [row.fields[column] for column in columns]).numbers() for row in rows])
    check_coordinates(values, rows)
    return values


def _frames_and_objects(header: Row, others: dict[str, list[str]]) -> tuple[list[str] | None, list[str] | None]:
    """From the columns that are no part of the box, by their names."""

    def varying(pattern: re.Pattern[str]) -> list[str] | None:
        columns = (cells for name, cells in others.items() if pattern.fullmatch(name))
        return next((cells for cells in columns if len(set(cells) - {""}) > 1), None)

    # A column `file` may name the video in every row, so one that varies comes first.
    frames = varying(_FRAME) or next((cells for name, cells in others.items() if _FRAME.fullmatch(name)), None)
    frames = frames or varying(_ROW_NUMBER)
    objects = varying(_OBJECT)
    counts_rows = objects is not None and len(set(objects)) == len(objects)
    if counts_rows and frames is None:
        return objects, None
    if counts_rows and frames and len(set(frames)) == len(frames):
        objects = None
    objects = objects or varying(_CLASS)
    if frames is None:
        if objects:
            raise header.error("the rows are of several objects, but no column is called frame")
        _check_order(header, others)
    return frames, objects


def _check_order(header: Row, others: dict[str, list[str]]) -> None:
    """Rows without a frame column are in the frames' order. Refuse them if some other column says otherwise."""
    for name, cells in others.items():
        try:
            numbers = np.array(cells, float)
        except ValueError:
            continue
        counts_up = bool((np.diff(np.sort(numbers)) == 1).all()) and len(numbers) > 2
        if (counts_up or name == "t" or name.startswith("time")) and (np.diff(numbers) < 0).any():
            raise header.error(
                f"the column {name} is out of order. Sort the rows or, if it is the frame, call it frame"
            )
