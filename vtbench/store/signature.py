"""Tells whether a sequence's frames are still those that a result was made on."""

import hashlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import platformdirs
from pydantic import BaseModel

from vtbench.data.frames import Frames
from vtbench.io.writing import write_text
from vtbench.support.errors import InputError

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

    def fit(self, signature: Signature) -> bool:
        return (self._stamp is not None and self._stamp == signature.stamp) or self._content == signature.content

    @cached_property
    def _stamp(self) -> str | None:
        files = self._frames.files()
        return _stamp(files) if files else None

    @cached_property
    def _content(self) -> str:
        """Kept in the user's cache under the stamp, so that a copied dataset is read once, and not by every run."""
        if self._stamp is None:
            return _content(self._frames)
        note = platformdirs.user_cache_path("vtbench") / "signatures" / self._stamp
        with suppress(OSError):
            return note.read_text()
        content = _content(self._frames)
        with suppress(InputError, OSError):
            write_text(note, content)
        return content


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
