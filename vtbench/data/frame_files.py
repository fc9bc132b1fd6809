"""Frames as the files that they are in, for a tracker that decodes them itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags

from vtbench.data.frames import Frames, ImageFrames, open_image


@dataclass(frozen=True)
class FrameFile:
    path: Path
    shape: tuple[int, int, int]
    """That of the array which it stands for."""


class FilesOf(Frames):
    """Reading a frame gives its `FrameFile`. One with a rotation tag is decoded, since programs differ on that tag."""

    def __init__(self, source: ImageFrames) -> None:
        self.names, self.sizes_vary, self._source = source.names, source.sizes_vary, source

    def where(self, index: int) -> str:
        return self._source.where(index)

    @contextmanager
    def open(self) -> Iterator[Any]:
        with self._source.open() as decode:
            yield lambda index: self._file(index) or decode(index)

    def _file(self, index: int) -> FrameFile | None:
        path = self._source.paths[index]
        if path is None:
            return None
        with open_image(path) as image:
            # Of a PNG, `getexif` would decode the pixels, to look for a tag after them.
            has_tags = image.format != "PNG" or "exif" in image.info
            if has_tags and image.getexif().get(ExifTags.Base.Orientation, 1) > 1:
                return None
            return FrameFile(path.absolute(), (image.height, image.width, 3))


FrameOrFile = np.ndarray | FrameFile
