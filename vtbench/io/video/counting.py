"""Counts a video's frames by decoding them, since packets and headers give other numbers. Slow counts are cached."""

import hashlib
import time
from contextlib import closing, suppress
from pathlib import Path

import platformdirs
from pydantic import BaseModel, ValidationError

from vtbench.data.frames import dimensions
from vtbench.io.video.decoding import decode
from vtbench.io.video.orientation import with_orientations
from vtbench.io.video.packets import choose_intact_stream
from vtbench.io.video.structure import check_structure
from vtbench.support import limits
from vtbench.support.errors import InputError
from vtbench.support.hands_off import is_dry_run

_SECONDS_WORTH_CACHING = 0.1  # Less is not felt, and would fill the cache with files for tiny clips.
_RULES_VERSION = 1  # Raise this when other frames are counted or other files refused.


class Count(BaseModel):
    stream: int
    frames: int


def count_frames(path: Path) -> Count:
    """Which stream holds the video, and how many frames it has. Refuses a truncated or damaged file."""
    cached = _cache_file(path)
    with suppress(OSError, ValidationError):  # Not cached, or only half written.
        return Count.model_validate_json(cached.read_bytes())
    began = time.perf_counter()
    check_structure(path)
    stream = choose_intact_stream(path)
    count = Count(stream=stream, frames=_decodable_frames(path, stream))
    if time.perf_counter() - began >= _SECONDS_WORTH_CACHING and not is_dry_run():
        with suppress(OSError):  # A cache that cannot be written costs only time.
            cached.parent.mkdir(parents=True, exist_ok=True)
            cached.write_text(count.model_dump_json())
    return count


def _cache_file(path: Path) -> Path:
    """Its name changes with any write to the video, even one that restores the modification time."""
    import av

    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"{path}: not a readable video: {error.strerror}") from error
    file = (path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    key = repr((file, av.__version__, av.library_versions, _RULES_VERSION))
    return platformdirs.user_cache_path("vtbench") / "frame-counts" / hashlib.sha256(key.encode()).hexdigest()


def _decodable_frames(path: Path, stream: int) -> int:
    count, first_size = 0, None
    with closing(decode(path, stream)) as frames:
        for frame, orientation in with_orientations(frames, path):
            size = (frame.width, frame.height) if orientation.transpose else (frame.height, frame.width)
            first_size = first_size or size
            if size != first_size:
                change = f"from {dimensions(first_size)} to {dimensions(size)}"
                raise InputError(f"{path}: the size changes at frame {count}, {change}")
            count += 1
            if count > limits.SEQUENCE_FRAMES:
                raise InputError(f"{path}: past the limit of {limits.SEQUENCE_FRAMES:,} frames")
    if count == 0:
        raise InputError(f"{path}: has no frame that decodes")
    return count
