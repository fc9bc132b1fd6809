"""`vtbench trackers check`: tries an adapter on small generated clips."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from vtbench.boxes import Box, Size
from vtbench.errors import TrackerError, describe
from vtbench.frames import ArrayFrames
from vtbench.masks import Region
from vtbench.reporting.tables import Display, Tables
from vtbench.running.api import follow, load_tracker
from vtbench.running.loop import Clip
from vtbench.running.prompts import Start
from vtbench.tracker import BaseTracker, Prompt

_FRAMES, _SIDE = 4, 24


@dataclass(frozen=True)
class _Scene:
    """A bright square that moves over noise."""

    size: Size
    channel: int
    masked: bool = False
    hidden: tuple[int, ...] = ()

    def box(self, frame: int) -> Box:
        x, y = 10 + 8 * self.channel + 5 * frame, 12 + 3 * frame
        return x, y, x + _SIDE, y + _SIDE

    def truth(self, _object: int, frame: int, size: Size) -> Prompt | None:
        return None if frame in self.hidden else Prompt(self.box(frame), Region.of_box(self.box(frame), size).full())

    def track(self, tracker: BaseTracker) -> list[tuple[Box | None, bytes | None]]:
        frames = []
        for frame in range(_FRAMES):
            frames.append(np.random.default_rng(self.channel).integers(20, 70, (*self.size, 3), np.uint8))
            if truth := self.truth(1, frame, self.size):
                frames[-1][truth.mask, self.channel] = 250
        start = Start(1, 0, 0, self.box(0), Region.of_box(self.box(0), self.size).encode() if self.masked else None)
        source = ArrayFrames([str(index) for index in range(_FRAMES)], frames)
        predictions = follow(Clip(source, range(_FRAMES), [start], [tracker], truth=self.truth))
        return [(p.box, p.region.encode() if p.region else None) for p in predictions]


_WIDE, _OTHER = _Scene((96, 160), 0), _Scene((96, 160), 2)


def check_tracker(name: str, *, device: str = "auto", precision: str = "auto", echo: bool = False) -> Tables:
    """Return the tables `checks` and `failed`."""
    first = load_tracker(name, device, precision)
    reference = cache(lambda: _WIDE.track(first))

    def shapes() -> str:
        reference()
        _Scene((131, 77), 1, masked=True).track(load_tracker(name, device, precision))
        return "valid answers on wide and tall frames, from a box and from a mask"

    def misses() -> str:
        found = _Scene((96, 160), 0, hidden=(1, 2)).track(load_tracker(name, device, precision))
        return f"reports {sum(box is None for box, _ in found[1:3])} of 2 frames without the object as misses"

    def repeatability() -> str:
        if reference() != _WIDE.track(load_tracker(name, device, precision)):
            raise TrackerError(
                "two new instances answer differently; seed the randomness, and keep no state on the class"
            )
        return "two new instances give the same answers"

    def leaks() -> str:
        used = load_tracker(name, device, precision)
        _OTHER.track(used)
        if reference() != _WIDE.track(used):
            raise TrackerError("the answers depend on the sequence before; `start` must reset all state")
        return "the answers are the same after another sequence"

    rows = [_attempt(check) for check in (shapes, misses, repeatability, leaks)]
    if echo:
        cells = [["ok" if passed else "FAIL", check, detail] for check, passed, detail in rows]
        Display("checks", first.label, ["result", "check", "detail"], cells).print()
    checks = pd.DataFrame(rows, columns=["check", "passed", "detail"])
    return Tables(checks=checks, failed=checks[~checks["passed"]])


def _attempt(check: Callable[[], str]) -> tuple[str, bool, str]:
    try:
        return check.__name__, True, check()
    except Exception as error:
        return check.__name__, False, describe(error)
