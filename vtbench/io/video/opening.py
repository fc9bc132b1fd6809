"""Which files are videos, and opening them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vtbench.support.errors import InputError

# FFmpeg's demuxers, each with its usual suffixes. The content of a file decides which one reads it.
# None of them opens another file or a host, as those for playlists do.
_DEMUXERS = {
    "mov": (".mp4", ".mov", ".m4v", ".qt", ".3gp", ".3g2", ".f4v", ".mj2"),
    "matroska": (".mkv", ".webm"),
    "avi": (".avi", ".divx"),
    "mpeg": (".mpg", ".mpeg", ".vob"),
    "mpegts": (".ts", ".mts", ".m2ts", ".m2t"),
    "asf": (".wmv", ".asf"),
    "flv": (".flv",),
    "ogg": (".ogv",),
    "mxf": (".mxf",),
    "gif": (".gif",),
    "yuv4mpegpipe": (".y4m",),
    "dv": (".dv",),
    "nut": (".nut",),
    "ivf": (".ivf",),
    "h264": (".h264", ".264"),
    "hevc": (".h265", ".265", ".hevc"),
    "mpegvideo": (".m1v", ".m2v"),
    "m4v": (),  # MPEG-4 without a container shares its suffix with MP4.
}
VIDEO_SUFFIXES = tuple(suffix for suffixes in _DEMUXERS.values() for suffix in suffixes)


@contextmanager
def open_video(path: Path) -> Iterator[Any]:
    """PyAV's container. An error of FFmpeg's inside the block becomes one that names the file."""
    import av

    options = {"format_whitelist": ",".join(_DEMUXERS), "protocol_whitelist": "file"}
    try:
        with av.open(f"file:{path}", options=options) as container:
            yield container
    except av.ArgumentError as error:  # How FFmpeg reports a format that is not on the whitelist.
        raise InputError(
            f"{path}: not a readable video: it is a playlist, or in another format that vtbench does not open"
        ) from error
    except av.FFmpegError as error:
        raise InputError(f"{path}: not a readable video: {error.strerror}") from error
