"""Frames that are read several times, or against a video's direction."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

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
    """Frames that are read in several passes. As many as fit `_KEPT_BYTES` are decoded only once."""

    def __init__(self, source: Frames, passes: int) -> None:
        self.names, self._source, self._passes_left = source.names, source, passes
        self._frames: dict[int, np.ndarray] = {}

    @property
    def sequential(self) -> bool:  # type: ignore[override]
        return self._source.sequential

    def where(self, index: int) -> str:
        return self._source.where(index)

    @contextmanager
    def open(self) -> Iterator[ReadFrame]:
        self._passes_left -= 1
        with self._source.open() as decode:

            def read(index: int) -> np.ndarray:
                frame = self._frames[index] if index in self._frames else decode(index)
                if self._passes_left > 0 and len(self._frames) * frame.nbytes < _KEPT_BYTES:
                    self._frames[index] = frame
                return frame

            try:
                yield read
            finally:
                if self._passes_left <= 0:
                    self._frames.clear()
