"""The trials of `vtbench trackers check`, on small generated clips. Each returns what it has seen, or raises."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vtbench.data.boxes import Box, Size
from vtbench.data.frames import ArrayFrames
from vtbench.data.masks import Region
from vtbench.plugins.options import Spec
from vtbench.plugins.tracker import Prompt
from vtbench.running.api import follow
from vtbench.running.loading import Loader
from vtbench.running.loop import Clip
from vtbench.running.plan import Setup
from vtbench.running.runners import LocalRunner
from vtbench.running.starts import Start
from vtbench.support.errors import TrackerError

CHECKS = ("shapes", "misses", "repeatability", "leaks", "sharing")
_FRAMES, _SIDE = 4, 24
_Answer = tuple[Box | None, bytes | None]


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

    def answers(self, runner: LocalRunner) -> Iterator[_Answer]:
        frames = []
        for frame in range(_FRAMES):
            frames.append(np.random.default_rng(self.channel).integers(20, 70, (*self.size, 3), np.uint8))
            if truth := self.truth(1, frame, self.size):
                frames[-1][truth.mask, self.channel] = 250
        mask = Region.of_box(self.box(0), self.size).encode() if self.masked else None
        start = Start(1, 0, range(_FRAMES), self.box(0), mask)
        source = ArrayFrames([str(index) for index in range(_FRAMES)], frames)
        for prediction in follow(Clip(source, [start], [], truth=self.truth), runner):
            yield prediction.box, prediction.region.encode() if prediction.region else None

    def track(self, runner: LocalRunner) -> list[_Answer]:
        return list(self.answers(runner))


_WIDE, _OTHER = _Scene((96, 160), 0), _Scene((96, 160), 2)


class Trials:
    _spec: Spec
    _first: LocalRunner

    def __init__(self, setup: Setup) -> None:
        self._loader = Loader(setup)
        self._repeats = False
        self._instances: list[LocalRunner] = []

    def load(self, spec: Spec) -> str:
        """Returns the tracker's label."""
        self._spec = spec
        self._first = self._instance()
        return self._first.label

    def close(self) -> None:
        for runner in self._instances:
            runner.close()

    def _instance(self) -> LocalRunner:
        """A new one. Only the first and the last few are still in use, and the others may hold large models."""
        if len(self._instances) > 3:
            self._instances.pop(1).close()
        self._instances.append(self._loader.load(self._spec))
        return self._instances[-1]

    @cached_property
    def _reference(self) -> list[_Answer]:
        return _WIDE.track(self._first)

    def shapes(self) -> str:
        assert self._reference
        _Scene((131, 77), 1, masked=True).track(self._instance())
        return "valid answers on wide and tall frames, from a box and from a mask"

    def misses(self) -> str:
        found = _Scene((96, 160), 0, hidden=(1, 2)).track(self._instance())
        return f"reports {sum(box is None for box, _ in found[1:3])} of 2 frames without the object as misses"

    def repeatability(self) -> str:
        self._repeats = self._reference == _WIDE.track(self._instance())
        if not self._repeats:
            raise TrackerError(
                "two new instances answer differently; seed the randomness, and keep no state on the class"
            )
        return "two new instances give the same answers"

    def leaks(self) -> str:
        used = self._instance()
        _OTHER.track(used)
        if self._reference != _WIDE.track(used):
            raise TrackerError("the answers depend on the sequence before; `start` must reset all state")
        return "the answers are the same after another sequence"

    def sharing(self) -> str:
        if variables := self._changed_by_an_object(self._instance()):
            raise TrackerError(
                f"state is shared between instances: tracking changes {', '.join(variables[:3])}; "
                "keep it on the instance, and set it in `start`"
            )
        if not self._repeats:
            return "no shared variable changes"
        first = self._instance()
        second = self._instance() if first.one_at_a_time else first
        in_turns = [answer for answer, _ in zip(_WIDE.answers(first), _OTHER.answers(second), strict=True)]
        if in_turns != _WIDE.track(self._instance()):
            raise TrackerError("state is shared between instances: the answers change when a second object is tracked")
        return "the answers are the same while another object is tracked"

    def _changed_by_an_object(self, runner: LocalRunner) -> list[str]:
        """After a first object, so that a cache which has been filled once is not taken for an object's state."""
        if runner.workspace is None:
            return []
        _WIDE.track(runner)
        runner.workspace.remember_state()
        _OTHER.track(runner)
        return runner.workspace.observer.state.changed()
