"""Frames from video files. PyAV is imported only when a video is opened."""

from vtbench.video.frames import VideoFrames
from vtbench.video.opening import VIDEO_SUFFIXES

__all__ = ["VIDEO_SUFFIXES", "VideoFrames"]
