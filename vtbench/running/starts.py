"""Where each track starts, and from what prompt."""

import zlib
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from vtbench.data import boxes
from vtbench.data.boxes import Box, Size
from vtbench.data.masks import Region
from vtbench.data.sequence import PromptKind, Sequence, Target
from vtbench.plugins.options import Options
from vtbench.plugins.tracker import Prompt
from vtbench.support.errors import InputError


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
    """The beginning of a track: one repeat of one object."""

    object: int
    repeat: int
    frame: int
    box: Box
    mask: bytes | None = None

    def prompt(self, size: Size) -> Prompt:
        """The prompt in a frame of `size`. A box is passed on as labelled, even where it reaches past the edge."""
        x0, y0, x1, y1 = self.box
        if x1 <= 0 or y1 <= 0 or x0 >= size[1] or y0 >= size[0]:
            raise InputError(f"the prompt box {self.box} lies outside the frame of {size[1]} x {size[0]}")
        return Prompt(self.box, None if self.mask is None else Region.decode(self.mask, size).full())


def plan_starts(sequence: Sequence, prompting: Prompting) -> list[Start]:
    """Repeat 0 is the dataset's own prompt. Later repeats start evenly over the first half of the visible frames.

    Jitter moves the boxes of the later repeats or, if there is only one start, of that one.
    """
    starts = []
    for target in sequence.targets:
        visible = target.visible
        for repeat in range(prompting.starts):
            frame = int(visible[repeat * (len(visible) // 2) // prompting.starts])
            box = target.boxes[frame]
            if prompting.jitter and (repeat or prompting.starts == 1):
                seed = [prompting.seed, zlib.crc32(sequence.key.encode()), target.id, repeat]
                box = _jittered(box, prompting.jitter, np.random.default_rng(seed))
            mask = _mask(sequence, target, frame) if prompting.kind == "mask" else None
            starts.append(Start(target.id, repeat, frame, boxes.as_box(box), mask))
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
