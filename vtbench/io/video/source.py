"""A video file as a source of frames."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from vtbench.data.frames import Frames, ReadFrame
from vtbench.io.video.counting import count_frames
from vtbench.io.video.decoding import decode
from vtbench.io.video.orientation import with_orientations
from vtbench.support.errors import InputError


@dataclass
class VideoFrames(Frames):
    """A video file, decoded from its start without seeking, so that frame numbers are exact."""

    names: list[str]
    path: Path
    stream: int = 0
    """Which of the file's streams holds the video."""
    sequential: ClassVar[bool] = True

    @classmethod
    def of(cls, path: Path) -> "VideoFrames":
        """The frames that decode. Raises `InputError` if the file is truncated, damaged or no video."""
        count = count_frames(path)
        return cls([f"{index:05d}" for index in range(count.frames)], path, count.stream)

    def where(self, index: int) -> str:
        return f"{self.path}, frame {index}"

    def files(self) -> list[Path]:
        return [self.path]

    @contextmanager
    def open(self) -> Iterator[ReadFrame]:
        with closing(decode(self.path, self.stream)) as decoded:
            numbered = enumerate(with_orientations(decoded, self.path))

            def read(index: int) -> np.ndarray:
                for position, (frame, orientation) in numbered:
                    if position == index:
                        return orientation.apply(frame.to_ndarray(format="rgb24"))
                raise InputError(f"{self.path}: the video ends before frame {index}")

            yield read
