"""The numbers in the VOT toolkit's files: regions as text or in its binary format, and `.value` files."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from vtbench.io.labels.text import Row, read_rows
from vtbench.io.reading import read_text
from vtbench.support import limits
from vtbench.support.errors import InputError

_CODE, _BOX, _POLYGON, _MASK = range(4)
"""The kinds of region in the binary format."""
_FIXED_PARTS = {
    _CODE: struct.Struct("<xI"),
    _BOX: struct.Struct("<x4f"),
    _POLYGON: struct.Struct("<xH"),
    _MASK: struct.Struct("<xhhHHH"),
}
"""After the byte of the kind. The last number of the last two says how many corners or runs follow."""
_HEAD = struct.Struct("<hI")


@dataclass(frozen=True)
class Lines:
    """A file's regions, as the numbers of each line."""

    path: Path
    is_text: bool
    values: np.ndarray
    """Of all lines, one after another."""
    counts: np.ndarray
    """How many numbers each line has."""
    is_mask: np.ndarray
    line_numbers: Sequence[int]
    """In the file, for messages."""

    @cached_property
    def firsts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    def row(self, index: int) -> Row:
        """For an error on that line."""
        return Row(self.path, self.line_numbers[index], [])

    def refuse(self, indices: np.ndarray, cause: str) -> None:
        """Raise for the first of these lines, if there are any."""
        if len(indices):
            raise self.row(indices[0]).error(cause)


def read_lines(path: Path) -> Lines:
    lines = _binary(path) if path.suffix.lower() == ".bin" else _plain_text(path) or _any_text(path)
    if not len(lines.counts):
        raise InputError(f"{path}: holds no regions")
    return lines


def _plain_text(path: Path) -> Lines | None:
    """Text as the toolkit writes it, many times faster than `_any_text`. None for any other."""
    texts = read_text(path).rstrip().splitlines()
    numbers = ",".join([text.removeprefix("m") for text in texts])
    if not numbers or len(texts) > limits.SEQUENCE_FRAMES:
        return None
    try:
        values = np.loadtxt([numbers], delimiter=",", comments=None, ndmin=1)
    except ValueError:
        return None
    is_mask = np.array([text.startswith("m") for text in texts])
    counts = np.array([text.count(",") + 1 for text in texts])
    return Lines(path, True, values, counts, is_mask, range(1, len(texts) + 1))


def _any_text(path: Path) -> Lines:
    rows = read_rows(path).rows
    is_mask = np.array([row.fields[0].startswith("m") for row in rows], bool)
    numbers = (Row(path, row.line, [row.fields[0].removeprefix("m"), *row.fields[1:]]).numbers() for row in rows)
    values = np.fromiter(chain.from_iterable(numbers), float)
    counts = np.array([len(row.fields) for row in rows], int)
    return Lines(path, True, values, counts, is_mask, [row.line for row in rows])


def _binary(path: Path) -> Lines:
    """The toolkit's default for results."""
    if path.stat().st_size > limits.TEXT_BYTES:
        raise InputError(f"{path}: is larger than the limit of {limits.TEXT_BYTES // 2**20} MB")
    data, place = path.read_bytes(), _HEAD.size
    kinds: list[int] = []
    numbers: list[Any] = []
    try:
        version, count = _HEAD.unpack_from(data)
        if version != 1 or count > limits.SEQUENCE_FRAMES:
            raise InputError(f"{path}: not in version 1 of the VOT toolkit's binary format, or too long")
        for _ in range(count):
            kinds.append(kind := data[place])
            fixed = _FIXED_PARTS[kind].unpack_from(data, place)
            place += _FIXED_PARTS[kind].size
            if kind in (_CODE, _BOX):
                numbers.append(fixed)
                continue
            layout, length = ("<u2", fixed[-1]) if kind == _MASK else ("<f4", 2 * fixed[-1])
            rest = np.frombuffer(data, layout, length, place)
            numbers.append(np.concatenate([fixed[:-1], rest]))
            place += rest.nbytes
    except (struct.error, LookupError, ValueError) as error:
        raise InputError(f"{path}: truncated, or holds regions other than codes, boxes, polygons and masks") from error
    is_mask = np.array(kinds) == _MASK
    values = np.concatenate(numbers, dtype=float) if is_mask.any() else np.fromiter(chain.from_iterable(numbers), float)
    return Lines(path, False, values, np.array(list(map(len, numbers)), int), is_mask, range(1, count + 1))


def read_value_file(path: Path) -> np.ma.MaskedArray:
    """A `.value` file: a number on each line, which is masked where the line is empty."""
    lines = [line.strip() for line in read_text(path).splitlines()]
    try:
        values = [float(line or 0) for line in lines]
    except ValueError as error:
        raise InputError(f"{path}: expected a number or nothing on each line, but {error}") from None
    return np.ma.masked_array(values, [not line for line in lines], dtype=float)
