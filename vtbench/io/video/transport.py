"""MPEG transport streams (TS, MTS, M2TS): packets of one length, each with a mark and a counter."""

from pathlib import Path

import numpy as np

_MARK = 0x47
"""The sync byte, with which each packet begins."""
_LAYOUTS = ((188, 0), (192, 4))  # A packet's length, and the place of its mark. Camcorders put the time before it.
_MARKS_TO_BE_SURE = 8


def layout_of(path: Path) -> tuple[int, int] | None:
    """A packet's length and the place of its mark, if the file begins with whole packets."""
    with path.open("rb") as file:
        head = file.read(4096)
    for length, mark_at in _LAYOUTS:
        if head[mark_at::length].startswith(bytes([_MARK]) * _MARKS_TO_BE_SURE):
            return length, mark_at
    return None


def lacks_marks(path: Path) -> bool:
    """Whether a packet is garbled. Padding after the last one does not count."""
    is_marked = _headers(path)[:, 0] == _MARK
    return not np.trim_zeros(is_marked, "b").all()


def counter_jumps(path: Path, stream_id: int) -> bool:
    """It does so where packets of the stream are lost, but also where whole recordings were joined."""
    _marks, id_high, id_low, control = _headers(path).astype(np.int16).T
    in_stream = (id_high & 0x1F) * 256 + id_low == stream_id
    has_payload = (control & 0x10) != 0
    counters = control[in_stream & has_payload] & 0x0F
    steps = np.diff(counters) % 16
    return bool((steps > 1).any())  # A step of 0 is a packet that was sent twice.


def _headers(path: Path) -> np.ndarray:
    """Each packet's four bytes from its mark on, with shape (packets, 4). Empty if the layout is not known."""
    layout = layout_of(path)
    if layout is None:
        return np.zeros((0, 4), np.uint8)
    length, mark_at = layout
    packets = np.memmap(path, np.uint8, "r", shape=(path.stat().st_size // length, length))
    return packets[:, mark_at : mark_at + 4]
