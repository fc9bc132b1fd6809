"""Where each track starts, from what prompt, and which frames it follows."""

import zlib
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import islice, takewhile

import numpy as np
from pydantic import Field

from vtbench.data import boxes
from vtbench.data.boxes import Box, Point, Size
from vtbench.data.masks import Region
from vtbench.data.sequence import PromptKind, Sequence, Target
from vtbench.plugins.options import Options
from vtbench.plugins.protocol import Protocol
from vtbench.plugins.tracker import Prompt
from vtbench.support import limits
from vtbench.support.errors import InputError, explain


class Prompting(Options):
    """How a run prompts its trackers."""

    kind: PromptKind = "box"
    starts: int = Field(1, ge=1, le=100)
    jitter: float = Field(0, ge=0, le=1)
    seed: int = Field(0, ge=0)

    def __str__(self) -> str:
        repeats = f", {self.starts} starts, jitter {self.jitter:g}, seed {self.seed}"
        return self.kind + (repeats if self.starts > 1 or self.jitter else "")


@dataclass(frozen=True)
class Start:
    """An object, a prompt, and the frames to follow from it. Repeats and tracking backwards are starts too."""

    object: int
    repeat: int
    """Numbers the starts of one object."""
    frames: range
    """In the order in which they are followed. The prompt is on the first."""
    box: Box
    mask: bytes | None = None
    beyond: int = 0
    """How many more frames an offline tracker gets to see, though its answers on them are not kept."""

    group: Hashable = 0
    """Where a pixel can belong to one object only, the starts of one group compete for it."""
    point: Point | None = None
    """If the prompt is a point. The box is then the pixel there."""
    whole: range | None = None
    """If the object is followed both ways: the frames of the one track that its two starts fill."""

    @property
    def stored(self) -> range:
        """The frames of the track that holds its answers, a row each."""
        return self.whole or self.frames

    def shown(self, *, offline: bool) -> range:
        """The frames that the tracker is given."""
        step = self.frames.step
        return range(self.frames.start, self.frames[-1] + step * (1 + (self.beyond if offline else 0)), step)

    def remaining(self, video_length: int) -> int:
        """The frames from the prompt to the video's end, in this direction and at this pace."""
        return len(range(self.frames.start, video_length if self.frames.step > 0 else -1, self.frames.step))

    def prompt(self, size: Size, video_length: int) -> Prompt:
        """The prompt in a frame of `size`. A box is passed on as labelled, even where it reaches past the edge."""
        x0, y0, x1, y1 = self.box
        if x1 <= 0 or y1 <= 0 or x0 >= size[1] or y0 >= size[0] or (self.point and min(self.point) < 0):
            what = f"point {self.point}" if self.point else f"box {self.box}"
            raise InputError(f"the prompt {what} lies outside the frame of {size[1]} x {size[0]}")
        first, step = self.frames.start, self.frames.step
        before = (first if step > 0 else video_length - 1 - first) // abs(step)
        mask = None if self.mask is None else Region.decode(self.mask, size).full()
        return Prompt(self.box, mask, before, point=self.point)


def cannot_take_points(tracker: str) -> InputError:
    return InputError(f"{tracker} cannot start from a point; give it a box, or use a tracker that can, such as sam2")


def plan_starts(sequence: Sequence, prompting: Prompting, protocol: Protocol | None = None) -> list[Start]:
    """Those that the protocol plans, if it does. Otherwise one for each object, which `prompting` may repeat."""
    has_points = any(target.prompt_point for target in sequence.targets)
    if protocol and protocol.plans_starts:
        if has_points or sequence.both_ways:
            raise InputError(f"the protocol {protocol.label} plans its own starts, so it takes no --point or --at")
        return _planned(sequence, prompting, protocol)
    if has_points and prompting.jitter:
        raise InputError("--jitter moves boxes, so it cannot go with --point")
    starts = _repeated(sequence, prompting)
    return [half for start in starts for half in _both_ways(start)] if sequence.both_ways else starts


def _both_ways(forwards: Start) -> list[Start]:
    """Neither direction knows what the other has seen."""
    whole = range(forwards.frames.stop)
    backwards = replace(forwards, frames=range(forwards.frames.start, -1, -1), beyond=0, group=(forwards.group, -1))
    return [replace(start, whole=whole) for start in (forwards, backwards)]


def _repeated(sequence: Sequence, prompting: Prompting) -> list[Start]:
    """Repeat 0 is the dataset's own prompt. Later repeats start evenly over the first half of the visible frames.

    Jitter moves the boxes of the later repeats or, if there is only one start, of that one.
    """
    stop, starts = sequence.span.stop, []
    # The frames after the last annotation, as far as they are on disk.
    beyond = sum(1 for _ in takewhile(bool, sequence.frames.on_disk()[stop:]))
    for target in sequence.targets:
        visible = target.visible
        for repeat in range(prompting.starts):
            frame = int(visible[repeat * (len(visible) // 2) // prompting.starts])
            box = target.boxes[frame]
            if prompting.jitter and (repeat or prompting.starts == 1):
                seed = [prompting.seed, zlib.crc32(sequence.key.encode()), target.id, repeat]
                box = _jittered(box, prompting.jitter, np.random.default_rng(seed))
            mask = _mask(sequence, target, frame) if prompting.kind == "mask" else None
            start = Start(target.id, repeat, range(frame, stop), boxes.as_box(box), mask, beyond, group=repeat)
            starts.append(replace(start, point=target.prompt_point))
    return starts


def _planned(sequence: Sequence, prompting: Prompting, protocol: Protocol) -> list[Start]:
    whose, starts = f"the protocol {protocol.label}", []
    for target in sequence.targets:
        with explain(f"{whose} cannot plan {sequence.name}"):
            ranges = list(islice(protocol.starts(sequence, target), limits.STARTS + 1))
        if len(ranges) > limits.STARTS:
            raise InputError(f"{whose} plans more than the limit of {limits.STARTS:,} starts for {sequence.name}")
        visible, times_planned = set(target.visible.tolist()), Counter[range]()
        for repeat, frames in enumerate(ranges):
            if not isinstance(frames, range) or not frames or frames.start not in visible:
                raise InputError(
                    f"{whose} plans {frames!r:.60} for object {target.id} of {sequence.name}; a start is a range "
                    "of frames, on the first of which the object has a box"
                )
            inside = range(frames.start, min(max(frames.stop, -1), len(sequence.frames)), frames.step)
            mask = _mask(sequence, target, frames.start) if prompting.kind == "mask" else None
            box = boxes.as_box(target.boxes[frames.start])
            times_planned[inside] += 1
            starts.append(Start(target.id, repeat, inside, box, mask, group=(inside, times_planned[inside])))
    if not starts:
        raise InputError(f"{whose} plans no start for {sequence.name}; leave it out with --sequence")
    return starts


def _mask(sequence: Sequence, target: Target, frame: int) -> bytes:
    mask = target.prompt_mask if target.prompt_mask and frame == target.visible[0] else target.masks.get(frame)
    if mask is None:
        raise InputError(f"{sequence.name} has no mask on frame {sequence.frames.names[frame]}; use --prompt box")
    return mask


def _jittered(box: np.ndarray, jitter: float, random: np.random.Generator) -> np.ndarray:
    """Shifted by up to `jitter` of each side, and scaled by a factor of up to `1 + jitter` either way."""
    sides = boxes.extents(box)
    centre = boxes.centres(box) + sides * random.uniform(-jitter, jitter, 2)
    half = sides * (1 + jitter) ** random.uniform(-1, 1, 2) / 2
    return np.concatenate([centre - half, centre + half])
