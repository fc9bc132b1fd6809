"""Decodes a video from its start, and refuses it where the decoder meets damage."""

from collections.abc import Generator, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from vtbench.data.frames import check_size
from vtbench.io.video.opening import open_video
from vtbench.support.errors import InputError


def decode(path: Path, stream_index: int) -> Generator[Any, None, None]:
    """PyAV's frames, in the order in which they are shown."""
    with open_video(path) as container:
        stream = container.streams[stream_index]
        decoder = stream.codec_context
        if decoder is None:
            raise InputError(f"{path}: not a readable video: FFmpeg has no decoder for its codec")
        check_size((decoder.height, decoder.width), path)
        decoder.thread_type = "AUTO"
        try:
            yield from _sound_frames(container.demux(stream), decoder, path)
        finally:
            decoder.flush_buffers()  # Waits for the decoder's threads without the GIL, which they may need to log.


def _sound_frames(packets: Iterator[Any], decoder: Any, path: Path) -> Iterator[Any]:
    import av

    count = 0
    # A cut or a recording may begin between key frames. Up to the first of them, errors are no sign of damage.
    past_key_frame = False
    # An empty packet stands for a frame that the camera dropped. The decoder would take it for the end of the video.
    filled = (packet for packet in packets if packet.size)
    for number, packet in enumerate(chain(filled, [None])):  # None makes the decoder give up the frames that it holds.
        if number == 0 and packet is not None:
            past_key_frame = packet.is_keyframe
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError as error:
            if past_key_frame:
                cause = f"the video is damaged or truncated near frame {count}: {error.strerror}"
                raise InputError(f"{path}: {cause}") from error
            continue
        for frame in frames:
            past_key_frame = past_key_frame or frame.key_frame
            if frame.is_corrupt and past_key_frame:
                raise InputError(f"{path}: the video is damaged or truncated: a part of frame {count} is missing")
            yield frame
            count += 1
