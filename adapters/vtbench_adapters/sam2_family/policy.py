"""A policy decides which candidate mask a track takes and which past frames it remembers. It needs no network.

Frames are numbered from the prompt frame, which is 0. The base class is SAM 2's own policy.
"""

import copy
import json
from collections import deque
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from vtbench.data.boxes import Size
from vtbench.data.masks import Region
from vtbench.support.errors import TrackerError
from vtbench_adapters.logits import resize_logits

MEMORY_SLOTS = 7
"""The network has this many temporal rows: 0 for the newest memory, and the last one for prompts."""
PROMPT_ROW = MEMORY_SLOTS - 1
CANDIDATES = 3
MISS = -1024.0
"""The logit of every pixel when the object is absent."""
MAX_PATHWAYS = 32
MAX_NOTES = 10_000
"""Characters of JSON a frame: room for hundreds of numbers, but not for a mask."""


@dataclass
class Candidates:
    """The decoder's three masks for one frame. On a miss all three are empty."""

    frame: int
    logits: np.ndarray
    """Shape (3, image_size / 4, image_size / 4), before holes are filled."""
    predicted_ious: np.ndarray
    """Shape (3,): the decoder's estimate of each mask's IoU, from 0 to 1. It has them on a miss too."""
    object_score: float
    """The logit that the object is there. At or below the option `object_threshold`, the frame is a miss."""
    frame_size: Size
    """Height and width."""
    _regions: dict[tuple[int, Size], Region] = field(default_factory=dict, repr=False)

    @property
    def input_size(self) -> Size:
        """The square that the network sees."""
        return 4 * self.logits.shape[1], 4 * self.logits.shape[2]

    def region(self, index: int, size: Size | None = None) -> Region:
        """A candidate's mask at `size`, by default the frame's."""
        key = index, size or self.frame_size
        if key not in self._regions:
            self._regions[key] = resize_logits(self.logits[index], key[1])[0]
        return self._regions[key]

    def visible(self, index: int) -> bool:
        """Whether a candidate has any pixel."""
        return bool((self.logits[index] > 0).any())


@dataclass(frozen=True)
class Recall:
    """What a frame attends to."""

    memories: list[tuple[int, int]]
    """Frame and temporal row of each memory; at least one."""
    pointers: list[int]
    """The frames whose object pointers are used."""
    pointer_scale: int
    """Distances to the pointers' frames are divided by this."""
    pointer_distances: list[float] | None = None
    """One for each pointer. By default, how many frames back it lies."""
    memory_weights: list[float] | None = None
    """One for each memory, by default 1. It multiplies the memory and its position before they become keys."""
    pointer_weights: list[float] | None = None
    """Likewise for each pointer."""

    @property
    def frames(self) -> set[int]:
        return {frame for frame, _ in self.memories} | set(self.pointers)


class Policy:
    """One instance serves one pathway of a track, and most tracks have only one.

    On each frame the engine calls `recall` on every pathway, `branch` on the best, and then `observe` and `keep` on
    each that goes on.
    """

    box_becomes_mask = False
    """Whether a box prompt is first decoded into a mask at the frame's size, which is then the prompt."""
    _noted: str | None = None
    """This frame's notes, as JSON."""

    def __init__(self, options: Any, length: int) -> None:
        """`length` bounds the pointers' reach: the frames from the prompt to the video's end, or for SAM2Long all."""
        self.options = options
        self.length = length

    @property
    def pointer_reach(self) -> int:
        """How many pointers a frame attends to, beside the prompt's."""
        return min(self.length, self.options.max_pointers) - 1

    def recall(self, frame: int) -> Recall:
        """The memories and pointers for `frame`, out of the frames that `keep` has kept."""
        reach = self.pointer_reach
        recent = self.recent(frame)[: self.options.memories - 1]
        return Recall(
            memories=[(0, PROMPT_ROW), *((past, row) for row, past in enumerate(recent))],
            pointers=[0, *range(frame - 1, max(frame - reach - 1, 0), -1)],
            pointer_scale=reach,
        )

    def recent(self, frame: int) -> list[int]:
        """The frames for the memory slots beside the prompt's, newest first."""
        return list(range(frame - 1, max(frame - MEMORY_SLOTS, 0), -1))

    def branch(self, pathways: list[Self], candidates: list[Candidates]) -> list[tuple[int, int]]:
        """The pathways of the next frame, best first: for each, the index of its parent and of the parent's candidate.

        `pathways` are the policies of this frame, this one first, and `candidates` has each one's. A parent that is
        named several times is forked, and one that is not named ends.
        """
        return [(0, self.choose(candidates[0]))]

    def choose(self, candidates: Candidates) -> int:
        """The index of the candidate that a sole pathway takes."""
        return int(np.argmax(candidates.predicted_ious))

    def fork(self) -> Self:
        """A copy that goes its own way from here."""
        return copy.deepcopy(self, {id(self.options): self.options})

    def observe(self, candidates: Candidates, chosen: int) -> bool | None:
        """Take note of the result. Return True to encode this frame's memory from its binarised mask."""
        return False

    def keep(self, frame: int) -> set[int]:
        """The frames up to `frame` that any later `recall` can name. The engine drops all others."""
        return self.recall(frame + 1).frames

    def note(self, **values: Any) -> None:
        """Store values with this frame's result, for `vtbench explain` and the page to show.

        Args:
            values: Numbers, booleans, text or None; or short lists, arrays or dictionaries of those. A name that is
                noted twice on a frame keeps its last value.

        Example:
            >>> self.note(area_ratio=area / usual, remembered=area / usual < 2)
        """
        self._noted = _to_json(json.loads(self._noted) | values if self._noted else values)
        if len(self._noted) > MAX_NOTES:
            raise TrackerError(f"the policy's notes on one frame are past the limit of {MAX_NOTES:,} characters")


def take_notes(policy: Policy) -> str | None:
    """What the policy has noted since the last call, as a JSON object."""
    return vars(policy).pop("_noted", None)


def _plain(value: Any) -> Any:
    """For what JSON has no type of its own for."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, deque | set | frozenset | range):
        return list(value)
    raise TrackerError(f"the policy notes a {type(value).__name__}; note numbers, text, or lists or arrays of them")


_to_json = json.JSONEncoder(default=_plain).encode


def pixel_span(region: Region) -> np.ndarray:
    """`(xmin, ymin, xmax, ymax)` of the pixels, or zeros. SAMURAI and DAM4SAM take this for a box, a pixel short."""
    return np.subtract(region.window, (0, 0, 1, 1), dtype=float) if region else np.zeros(4)
