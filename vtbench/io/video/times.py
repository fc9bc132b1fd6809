"""When a player shows each frame of a video."""

import numpy as np

from vtbench.io.video.opening import open_video
from vtbench.io.video.source import VideoFrames
from vtbench.support.errors import InputError


def frame_times(video: VideoFrames) -> tuple[np.ndarray, float]:
    """The seconds from the first frame to each, and to the end of the last. Nothing is decoded."""
    with open_video(video.path) as container:
        stream = container.streams[video.stream]
        shown = (packet for packet in container.demux(stream) if packet.size and not packet.is_discard)
        stamps = sorted(packet.pts for packet in shown if packet.pts is not None)
        if len(stamps) < len(video) or stream.time_base is None:
            raise InputError(f"{video.path}: its frames have no times, which its labels go by")
        # A cut may begin with packets that cannot be decoded.
        starts = np.array(stamps[-len(video) :]) * float(stream.time_base)
    starts -= starts[0]
    last_lasts = starts[-1] - starts[-2] if len(starts) > 1 else 0
    return starts, float(starts[-1] + last_lasts)
