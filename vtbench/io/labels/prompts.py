"""Boxes and points as users give them: as text on the command line, or as lists, arrays or tensors in Python."""

import math
from collections.abc import Iterable
from typing import Any

from vtbench.data.boxes import Box, as_lists
from vtbench.support.errors import InputError


def box_list(given: Any) -> Any:
    """From one box or several to a list of (x0, y0, x1, y1), or None. A box is text, four numbers or two corners."""
    return _prompts(given, 4, "a box is the four numbers x0,y0,x1,y1")


def point_list(given: Any) -> Any:
    """From one point or several to a list of (x, y), or None. A point is text or two numbers."""
    return _prompts(given, 2, "a point is the two numbers x,y")


def checked_box(box: Box) -> Box:
    x0, y0, x1, y1 = box
    if x1 <= x0 or y1 <= y0:
        raise InputError(f"the box {box} is empty; it is x0,y0,x1,y1, not x,y,w,h")
    return box


def _prompts(given: Any, count: int, form: str) -> list[tuple[float, ...]] | None:
    if given is None:
        return None
    given = as_lists(given)
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [_numbers(given, _fields(given), count, form)]
    items = [as_lists(item) for item in given]
    if items and all(map(_is_one_number, items)):
        return [_numbers(items, items, count, form)]
    if count == 4 and len(items) == 2 and all(map(_is_corner, items)):
        return [_numbers(items, [*items[0], *items[1]], count, form)]
    return [prompt for item in items for prompt in _prompts(item, count, form) or ()] or None


def _fields(value: Any) -> list[Any]:
    return value.strip("()[] ").replace(",", " ").split() if isinstance(value, str) else [value]


def _is_one_number(value: Any) -> bool:
    return len(_fields(value)) == 1 if isinstance(value, str) else not isinstance(value, Iterable)


def _is_corner(value: Any) -> bool:
    """Text is none: `--box 1,2 --box 3,4` is a mistake for two points."""
    return isinstance(value, list) and len(value) == 2 and all(map(_is_one_number, value))


def _numbers(given: Any, fields: list[Any], count: int, form: str) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, fields))
    except (TypeError, ValueError):
        numbers = ()
    if len(numbers) != count or not all(map(math.isfinite, numbers)):
        raise InputError(f"{form}, not {given!r:.80}")
    return numbers
