"""Turns and mirrors frames as players do."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vtbench.support.errors import InputError

_LEAST_SLANT = np.tan(np.radians(1))  # Writers round a right angle's sine and cosine. FFmpeg also ignores a degree.


class Orientation(NamedTuple):
    """One of the eight ways to lay a frame down. Transposing comes first."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        if self.transpose:
            pixels = pixels.swapaxes(0, 1)
        if self.flip_x:
            pixels = pixels[:, ::-1]
        if self.flip_y:
            pixels = pixels[::-1]
        return np.ascontiguousarray(pixels)


def with_orientations(frames: Iterable[Any], path: Path) -> Iterator[tuple[Any, Orientation]]:
    """Each of PyAV's frames, and how it is shown. A tag inside H.264 or HEVC also holds for the frames after it."""
    from av.sidedata.sidedata import SideDataContainer

    orientation = Orientation()
    for frame in frames:
        # `frame.side_data` is the same, but makes a reference cycle that keeps the frame's memory from being freed.
        matrix = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
        if matrix is not None:
            orientation = _from_matrix(np.frombuffer(bytes(matrix), np.int32).reshape(3, 3), path)
        yield frame, orientation


def _from_matrix(matrix: np.ndarray, path: Path) -> Orientation:
    # The stored pixel (x, y) is shown at (a x + c y, b x + d y), as libavutil/display.h defines it.
    (a, b), (c, d) = matrix[:2, :2].tolist()
    straight, crossed = abs(a) + abs(d), abs(b) + abs(c)
    if crossed <= _LEAST_SLANT * straight:
        return Orientation(transpose=False, flip_x=a < 0, flip_y=d < 0)
    if straight <= _LEAST_SLANT * crossed:
        return Orientation(transpose=True, flip_x=c < 0, flip_y=b < 0)
    degrees = np.degrees(np.arctan2(-b, a))
    raise InputError(f"{path}: its rotation tag is {degrees:.0f} degrees; only multiples of 90 can be followed")
