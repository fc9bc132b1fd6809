"""Lets a parent see which tracker its child is calling, and for how long, even if the child can no longer answer.

The child writes each call into a small file. The parent reads it while it waits.
"""

import itertools
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

_LAYOUT = struct.Struct("<QId")


class Call(NamedTuple):
    number: int
    """Counts the calls. It is 0 between them."""
    caller: int
    seconds: float
    """How long it may take."""


IDLE = Call(0, 0, float("inf"))
_file: BinaryIO | None = None
_numbers = itertools.count(1)


def mark(label: str | None) -> int:
    """A number for a tracker's label. None, for several trackers, is 0."""
    return zlib.crc32(label.encode(errors="replace")) if label else 0


def report_to(path: Path) -> None:
    """In the child: write its calls into this file from now on."""
    global _file
    _file = path.open("wb", buffering=0)


@contextmanager
def watched(label: str | None, seconds: float) -> Iterator[None]:
    """In the child: the block is a call of the tracker `label`. In any other process this does nothing."""
    _write(Call(next(_numbers), mark(label), seconds))
    try:
        yield
    finally:
        _write(IDLE)


def _write(call: Call) -> None:
    if _file:
        _file.seek(0)
        _file.write(_LAYOUT.pack(*call))


def current_call(path: Path) -> Call:
    """In the parent."""
    data = path.read_bytes() if path.exists() else b""
    return Call(*_LAYOUT.unpack(data)) if len(data) == _LAYOUT.size else IDLE
