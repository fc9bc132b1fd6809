"""Reads a video's packets without decoding them, to choose its stream and to find where data is lost."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vtbench.io.video import transport
from vtbench.io.video.opening import open_video
from vtbench.support.errors import InputError

# These skip damaged data to the next sound frame, and say so only in FFmpeg's log.
_SKIPPING_DEMUXERS = ("matroska,webm", "asf", "flv", "ogg", "nut", "ivf")
_LOG_SETTINGS = threading.Lock()  # FFmpeg has one set of them for the whole process.


class _Packet(NamedTuple):
    position: int
    size: int
    time: int | None
    """When it is decoded, in the stream's time base."""
    is_corrupt: bool


@dataclass
class _Stream:
    index: int
    id: int
    listed: int
    """How many packets the container says that it has, or 0."""
    packets: list[_Packet]


def choose_intact_stream(path: Path) -> int:
    """The index of the first stream of moving pictures. Refuses the file if its container shows that data is lost."""
    with _ffmpeg_errors() as errors, open_video(path) as container:
        demuxer = container.format.name
        streams = _video_streams(container, path)
    # A stream of one picture is a cover too, unless there is no other.
    chosen = next((stream for stream in streams if len(stream.packets) > 1), streams[0])
    complaints = [message.strip() for _level, source, message in errors if source == demuxer]
    if loss := _loss(path, demuxer, chosen, complaints):
        raise InputError(f"{path}: the video is {loss}")
    return chosen.index


def _video_streams(container: Any, path: Path) -> list[_Stream]:
    import av

    videos = [video for video in container.streams.video if not _is_cover(video)]
    if not videos:
        raise InputError(f"{path}: has no video stream")
    streams = {video.index: _Stream(video.index, video.id, _listed(container, video), []) for video in videos}
    try:
        for packet in container.demux(videos):
            if packet.size:
                found = _Packet(packet.pos or 0, packet.size, packet.dts, packet.is_corrupt)
                streams[packet.stream.index].packets.append(found)
    except av.FFmpegError as error:
        raise InputError(f"{path}: the video is damaged: {error.strerror}") from error
    return list(streams.values())


def _listed(container: Any, video: Any) -> int:
    """Unlike the header's number of frames, the index follows edit lists and leaves out the frames that are empty."""
    demuxer = container.format.name
    if demuxer == "avi" or demuxer.startswith("mov"):
        return sum(1 for entry in video.index_entries if entry.size)
    if demuxer == "mxf":  # Its unit of time is a frame.
        return video.duration or 0
    return 0


def _is_cover(stream: Any) -> bool:
    from av.stream import Disposition

    return bool(stream.disposition & (Disposition.attached_pic | Disposition.timed_thumbnails))


def _loss(path: Path, demuxer: str, stream: _Stream, complaints: list[str]) -> str | None:
    """What is wrong with the stream, as the end of the sentence "the video is ..."."""
    packets = stream.packets
    if demuxer == "mpegts":
        # Either alone is healthy: a frame rate that varies, or recordings that were joined.
        has_gap = _skips_time(packets) and transport.counter_jumps(path, stream.id)
        return "damaged: packets are missing" if has_gap or transport.lacks_marks(path) else None
    if any("File ended prematurely" in complaint for complaint in complaints):
        return "truncated: the file ends inside a block"
    if packets and _ends_inside_a_frame(path, demuxer, packets[-1]):
        return "truncated: the file ends inside a frame"
    if complaints and demuxer in _SKIPPING_DEMUXERS:
        return f"damaged: FFmpeg reports '{complaints[0]}'"
    if len(packets) < stream.listed:
        return f"damaged or truncated: it lists {stream.listed:,} frames, but only {len(packets):,} are there"
    return None


def _ends_inside_a_frame(path: Path, demuxer: str, last: _Packet) -> bool:
    if demuxer in ("yuv4mpegpipe", "dv"):  # Nothing but frames, of which FFmpeg drops or pads one that is not whole.
        return last.position + last.size != path.stat().st_size
    return last.is_corrupt


def _skips_time(packets: list[_Packet]) -> bool:
    steps = np.diff([packet.time for packet in packets if packet.time is not None])
    if len(steps) == 0:
        return False
    return bool(steps.max() > 1.5 * np.median(steps))  # Nearer to two frames than to one.


@contextmanager
def _ffmpeg_errors() -> Iterator[list[tuple[int, str, str]]]:
    """The level, source and text of each error that FFmpeg logs in this thread."""
    import av.logging

    with _LOG_SETTINGS, av.logging.Capture() as errors:
        level, skip_repeated = av.logging.get_level(), av.logging.get_skip_repeated()
        av.logging.set_level(av.logging.ERROR)
        av.logging.set_skip_repeated(False)  # Or a damaged file would pass when it is opened a second time.
        try:
            yield errors
        finally:
            av.logging.set_level(level)
            av.logging.set_skip_repeated(skip_repeated)
