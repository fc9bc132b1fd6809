"""File names: their order, their numbers, and safe ones for any text."""

import hashlib
import re
from typing import Any, TypeVar

from vtbench.support.errors import InputError

Item = TypeVar("Item")


DIGITS = re.compile(r"([0-9]+)")


def natural_key(name: str) -> list[Any]:
    """Sorts `frame_9` before `frame_10`, whatever the letter case."""
    parts: list[Any] = DIGITS.split(name.casefold())
    parts[1::2] = map(int, parts[1::2])
    return parts


def last_number(name: str) -> int | None:
    numbers = DIGITS.findall(name)
    return int(numbers[-1]) if numbers else None


def pair_by_name(names: list[str], items: dict[str, Item]) -> dict[int, Item]:
    """Items by the index of their frame: the one of the same name, else the one of the same number."""
    by_name = {name.casefold(): index for index, name in enumerate(names)}
    paired = {by_name[stem.casefold()]: item for stem, item in items.items() if stem.casefold() in by_name}
    by_number = {last_number(name): index for index, name in enumerate(names)}
    if paired or len(by_number) < len(names):
        return paired
    numbered = ((last_number(stem), item) for stem, item in items.items())
    return {by_number[number]: item for number, item in numbered if number is not None and number in by_number}


def slug(name: str) -> str:
    """A file name for any text. Different texts get different names, also where letter case is ignored."""
    plain = re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-")[:80]
    if plain and plain == name:
        return plain
    return f"{plain or 'x'}.{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"


def plain_name(name: str) -> str:
    """`name` itself, for formats that fix a file's name. Refuses one that would lead to another folder."""
    if name in ("", ".", "..") or re.search(r"[/\\\0]|^[A-Za-z]:", name):
        raise InputError(f"{name!r} cannot be used as a file name")
    return name
