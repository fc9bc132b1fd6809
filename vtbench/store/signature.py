"""Tells whether a sequence's frames are still those that a result was made on."""

import hashlib
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from vtbench.data.frames import Frames

_BLOCK = 2**20


class Signature(BaseModel):
    content: str
    """A hash of the files' bytes, which is the same for a copy."""
    stamp: str
    """A hash of their sizes and times. While it is the same, the files need not be read."""

    @classmethod
    def of(cls, frames: Frames) -> "Signature":
        stamp = _stamp(frames.files())  # First, so that a change in between is noticed.
        return cls(content=_content(frames), stamp=stamp)


class FramesToday:
    """Compares frames with stored signatures, and reads them at most once to do so."""

    def __init__(self, frames: Frames) -> None:
        self._frames = frames
        self._stamp: str | None = None
        self._content: str | None = None

    def fit(self, signature: Signature) -> bool:
        if files := self._frames.files():
            self._stamp = self._stamp or _stamp(files)
            if self._stamp == signature.stamp:
                return True
        self._content = self._content or _content(self._frames)
        return self._content == signature.content


def _stamp(files: list[Path]) -> str:
    """With the time of the last change, which no program can set back, as it can the modification time."""
    facts = [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino) for stat in map(Path.stat, files)]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _content(frames: Frames) -> str:
    digest = hashlib.sha256()
    if recipe := frames.recipe():
        digest.update(recipe.encode())
    elif files := frames.files():
        for path in files:
            with path.open("rb", buffering=0) as file:
                while block := file.read(_BLOCK):
                    digest.update(block)
    else:  # A plugin's own source of frames.
        with frames.open() as read:
            for index in np.flatnonzero(frames.on_disk()).tolist():
                digest.update(read(index).tobytes())
    return digest.hexdigest()[:16]
