"""Frames that are read several times, or against a video's direction."""

import os
import shutil
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from itertools import chain

import numpy as np

from vtbench.data.frames import Frames, ReadFrame

_MEMORY_BYTES = 256 * 2**20
"""Enough for the whole of a usual sequence with several objects: 200 frames at 480p."""
_FILE_BYTES = 16 * 2**30
"""Enough for 2,700 frames at 1080p, more than any of VOT's short-term sequences has."""


class _Spool:
    """Decoded frames in a temporary file."""

    def __init__(self) -> None:
        self.offsets: dict[int, int] = {}
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._room = min(_FILE_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 4)

    def has_room(self) -> bool:
        return self._file.seek(0, os.SEEK_END) < self._room

    def write(self, index: int, frame: np.ndarray) -> None:
        self.offsets[index] = self._file.seek(0, os.SEEK_END)
        np.save(self._file, frame)

    def read(self, index: int) -> np.ndarray:
        self._file.seek(self.offsets[index])
        return np.load(self._file)

    def close(self) -> None:
        self._file.close()


@contextmanager
def open_in_order(frames: Frames, order: Sequence[int]) -> Iterator[ReadFrame]:
    """As `frames.open`, for an `order` that may fall. A video is then decoded once, forwards, into a temporary file."""
    if not frames.sequential or order[0] <= order[-1]:
        with frames.open() as read:
            yield read
        return
    with closing(_Spool()) as file:
        with frames.open() as decode:
            for index in reversed(order):
                file.write(index, decode(index))
        yield file.read


class KeptFrames(Frames):
    """Frames that are read in several passes, one after another, and decoded once as far as there is room.

    A frame that a later pass needs stays in memory or, when that is full, in a temporary file. A video's decoder stays
    open between passes, and goes back to the start only for a frame that it has passed.
    """

    def __init__(self, source: Frames, passes: list[range]) -> None:
        self.names, self._source, self._passes_left = source.names, source, len(passes)
        self.sizes_vary = source.sizes_vary
        self._passes = passes
        self._in_memory: dict[int, np.ndarray] = {}
        self._file: _Spool | None = None
        self._lock = threading.Lock()
        self._opened = ExitStack()
        self._decode: ReadFrame | None = None
        self._position = -1

    @property
    def sequential(self) -> bool:  # type: ignore[override]
        return self._source.sequential

    def where(self, index: int) -> str:
        return self._source.where(index)

    @cached_property
    def _reads_left(self) -> Counter[int]:
        return Counter(chain.from_iterable(self._passes))

    @contextmanager
    def open(self) -> Iterator[ReadFrame]:
        self._passes_left -= 1
        try:
            yield self._read
        finally:
            if self._passes_left <= 0:
                self._release()

    def _release(self) -> None:
        self._in_memory.clear()
        self._reads_left.clear()
        self._opened.close()
        if self._file:
            self._file.close()
        self._decode = self._file = None

    def _read(self, index: int) -> np.ndarray:
        with self._lock:
            self._reads_left[index] -= 1
            if index in self._in_memory:
                return self._in_memory[index] if self._reads_left[index] > 0 else self._in_memory.pop(index)
            if self._file and index in self._file.offsets:
                return self._file.read(index)
            if self._decode is None or (self.sequential and index <= self._position):
                self._opened.close()
                self._decode = self._opened.enter_context(self._source.open())
            decode, self._position = self._decode, index
        frame = decode(index)
        with self._lock:
            self._keep(index, frame)
        return frame

    def _keep(self, index: int, frame: np.ndarray) -> None:
        reads_left = self._reads_left[index]
        if reads_left > 0 and (len(self._in_memory) + 1) * frame.nbytes <= _MEMORY_BYTES:
            self._in_memory[index] = frame
        elif reads_left > 1:  # Writing a frame and reading it once costs about as much as decoding it again.
            self._file = self._file or _Spool()
            if self._file.has_room():
                self._file.write(index, frame)
