"""Frames from a video file."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from vtbench import limits
from vtbench.errors import InputError
from vtbench.frames import Frames, Reader, check_size

VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".avi", ".webm", ".m4v", ".mpg", ".mpeg")


@dataclass
class VideoFrames(Frames):
    """A video file, decoded from its start without seeking, so that frame numbers are exact."""

    names: list[str]
    path: Path
    sequential: ClassVar[bool] = True

    @classmethod
    def of(cls, path: Path) -> "VideoFrames":
        with _open_video(path) as (container, stream):
            check_size((stream.codec_context.height, stream.codec_context.width), path)
            count = sum(1 for packet in container.demux(stream) if packet.size and not packet.is_discard)
        if not 0 < count <= limits.SEQUENCE_FRAMES:
            raise InputError(f"{path}: has {count:,} frames; a sequence has 1 to {limits.SEQUENCE_FRAMES:,}")
        return cls([f"{index:05d}" for index in range(count)], path)

    def where(self, index: int) -> str:
        return f"{self.path}, frame {index}"

    def files(self) -> list[Path]:
        return [self.path]

    @contextmanager
    def open(self) -> Iterator[Reader]:
        with closing(self._decode()) as decoded:

            def read(index: int) -> np.ndarray:
                for position, frame in decoded:
                    if position == index:  # Turned as players show it.
                        return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), frame.rotation // 90))
                raise InputError(f"{self.path}: the video ends before frame {index}")

            yield read

    def _decode(self) -> Generator[tuple[int, Any], None, None]:
        with _open_video(self.path) as (container, stream):
            stream.codec_context.thread_type = "AUTO"
            yield from enumerate(container.decode(stream))


@contextmanager
def _open_video(path: Path) -> Iterator[tuple[Any, Any]]:
    import av

    try:
        # Playlists can name other files and hosts; only plain containers are opened.
        with av.open(f"file:{path}", options={"format_whitelist": "mov,matroska,avi,mpeg,mpegts"}) as container:
            if not container.streams.video:
                raise InputError(f"{path}: has no video stream")
            yield container, container.streams.video[0]
    except av.FFmpegError as error:
        raise InputError(f"{path}: not a readable video: {error.strerror}") from error
