"""OpenCV's tracker by multiple instance learning (Babenko, Yang and Belongie, 2009)."""

import ctypes

import cv2
import numpy as np
from pydantic import Field

from vtbench.data.boxes import Box
from vtbench.plugins.options import Options
from vtbench.plugins.tracker import Prompt, Tracker
from vtbench.support.errors import TrackerError

_LEAST_SIDE = 6
"""On a smaller box, OpenCV looks without end for features that fit it."""
_MARGIN = 8
"""OpenCV needs this much room around a box for its samples of the background."""


class MilOptions(Options):
    seed: int = Field(0, ge=0, lt=2**31, description="of its random features and samples")


class Mil(Tracker):
    """OpenCV's MIL, a classical box tracker. Needs no weights."""

    Options = MilOptions

    def start(self, frame: np.ndarray, prompt: Prompt) -> None:
        # It draws from OpenCV's generator and from the C library's.
        cv2.setRNGSeed(self.options.seed)
        ctypes.CDLL(None).srand(self.options.seed + 1)
        height, width, _ = frame.shape
        x0, y0, x1, y1 = prompt.box
        (x, box_width), (y, box_height) = _fitted(x0, x1, width), _fitted(y0, y1, height)
        self._tracker = cv2.TrackerMIL.create()
        self._tracker.init(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR), (x, y, box_width, box_height))

    def step(self, frame: np.ndarray) -> Box | None:
        found, (x, y, width, height) = self._tracker.update(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
        return (x, y, x + width, y + height) if found else None


def _fitted(low: float, high: float, limit: int) -> tuple[int, int]:
    """The start and the length of a box's side, on whole pixels and such that OpenCV can work with it."""
    if limit < _LEAST_SIDE + _MARGIN:
        raise TrackerError(f"mil needs frames of at least {_LEAST_SIDE + _MARGIN} pixels a side")
    low, high = max(low, 0), min(high, limit)
    length = min(max(round(high - low), _LEAST_SIDE), limit - _MARGIN)
    return min(max(round((low + high - length) / 2), 0), limit - length), length
