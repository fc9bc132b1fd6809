"""Frames that are read several times, or against a video's direction."""

import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np

from vtbench.data.frames import Frames, ReadFrame

_KEPT_BYTES = 256 * 2**20
"""Enough for the whole of a usual sequence with several objects: 200 frames at 480p."""


@contextmanager
def open_in_order(frames: Frames, order: Sequence[int]) -> Iterator[ReadFrame]:
    """As `frames.open`, for an `order` that may fall. A video is then decoded once, forwards, into a temporary file."""
    if not frames.sequential or order[0] <= order[-1]:
        with frames.open() as read:
            yield read
        return
    with tempfile.TemporaryFile() as file:
        offsets = {}
        with frames.open() as decode:
            for index in reversed(order):
                offsets[index] = file.tell()
                np.save(file, decode(index))

        def read_back(index: int) -> np.ndarray:
            file.seek(offsets[index])
            return np.load(file)

        yield read_back


class KeptFrames(Frames):
    """Frames that are read in several passes, one after another.

    The latest that fit `_KEPT_BYTES` are not decoded again. A video's decoder stays open between passes, and goes back
    to the start only for a frame that it has passed.
    """

    def __init__(self, source: Frames, passes: int) -> None:
        self.names, self._source, self._passes_left = source.names, source, passes
        self._kept: dict[int, np.ndarray] = {}
        self._lock = threading.Lock()
        self._opened = ExitStack()
        self._decode: ReadFrame | None = None
        self._position = -1

    @property
    def sequential(self) -> bool:  # type: ignore[override]
        return self._source.sequential

    def where(self, index: int) -> str:
        return self._source.where(index)

    @contextmanager
    def open(self) -> Iterator[ReadFrame]:
        self._passes_left -= 1
        try:
            yield self._read
        finally:
            if self._passes_left <= 0:
                self._kept.clear()
                self._opened.close()
                self._decode = None

    def _read(self, index: int) -> np.ndarray:
        with self._lock:
            if index in self._kept:
                return self._kept[index]
            if self._decode is None or (self.sequential and index <= self._position):
                self._opened.close()
                self._decode = self._opened.enter_context(self._source.open())
            decode, self._position = self._decode, index
        frame = decode(index)
        with self._lock:
            if self._passes_left > 0:
                self._kept[index] = frame
                if len(self._kept) * frame.nbytes > _KEPT_BYTES:
                    del self._kept[next(iter(self._kept))]
        return frame
