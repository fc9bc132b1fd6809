"""A policy decides which candidate mask a track takes and which past frames it remembers. It needs no network.

Frames are numbered from the prompt frame, which is 0. The base class is SAM 2's own policy.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vtbench.data.boxes import Size
from vtbench.data.masks import Region
from vtbench_adapters.logits import resize_logits

MEMORY_SLOTS = 7
"""The network has this many temporal rows: 0 for the newest memory, and the last one for prompts."""
PROMPT_ROW = MEMORY_SLOTS - 1


@dataclass
class Candidates:
    """The decoder's three masks for one frame. On a miss all three are empty."""

    frame: int
    logits: np.ndarray
    """Shape (3, image_size / 4, image_size / 4), before holes are filled."""
    predicted_ious: np.ndarray
    object_score: float
    frame_size: Size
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

    @property
    def frames(self) -> set[int]:
        return {frame for frame, _ in self.memories} | set(self.pointers)


class Policy:
    """One instance serves one track. On each frame the engine calls `recall`, `choose`, `observe` and `keep`."""

    box_becomes_mask = False
    """Whether a box prompt is first decoded into a mask at the frame's size, which is then the prompt."""

    def __init__(self, options: Any, length: int) -> None:
        """`length` counts the frames from the prompt to the video's end."""
        self.options = options
        self.length = length

    def recall(self, frame: int) -> Recall:
        """The memories and pointers for `frame`, out of the frames that `keep` has kept."""
        reach = min(self.length, self.options.max_pointers) - 1
        recent = self.recent(frame)[: self.options.memories - 1]
        return Recall(
            memories=[(0, PROMPT_ROW), *((past, row) for row, past in enumerate(recent))],
            pointers=[0, *range(frame - 1, max(frame - reach - 1, 0), -1)],
            pointer_scale=reach,
        )

    def recent(self, frame: int) -> list[int]:
        """The frames for the memory slots beside the prompt's, newest first."""
        return list(range(frame - 1, max(frame - MEMORY_SLOTS, 0), -1))

    def choose(self, candidates: Candidates) -> int:
        return int(np.argmax(candidates.predicted_ious))

    def observe(self, candidates: Candidates, chosen: int) -> bool | None:
        """Take note of the result. Return True to encode this frame's memory from its binarised mask."""
        return False

    def keep(self, frame: int) -> set[int]:
        """The frames up to `frame` that any later `recall` can name. The engine drops all others."""
        return self.recall(frame + 1).frames


def pixel_span(region: Region) -> np.ndarray:
    """`(xmin, ymin, xmax, ymax)` of the pixels, or zeros. SAMURAI and DAM4SAM take this for a box, a pixel short."""
    return np.subtract(region.window, (0, 0, 1, 1), dtype=float) if region else np.zeros(4)
