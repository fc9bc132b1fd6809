"""Frames from video files. PyAV is imported only when a video is opened."""

from vtbench.io.video.opening import VIDEO_SUFFIXES
from vtbench.io.video.source import VideoFrames

__all__ = ["VIDEO_SUFFIXES", "VideoFrames"]
