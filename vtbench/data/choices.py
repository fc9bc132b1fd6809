"""How a tracker came to its answer on one frame: its candidates, the one it took, and the frames it recalled."""

from typing import NamedTuple

import cv2
import numpy as np

from vtbench.data.boxes import Size
from vtbench.data.masks import Region, Window


class Candidate(NamedTuple):
    """One of the masks that a tracker could choose from."""

    score: float
    """The tracker's own estimate of its IoU."""
    box: Window | None = None
    """None if it is empty."""
    area: int = 0
    """In pixels of the frame."""
    shape: bytes | None = None
    """A small PNG that, stretched over the box, is the mask. Results keep it only on lost frames."""
    mask_iou: float | None = None
    """With the true mask. It is measured when the sequence ends, and only on lost frames."""

    def region(self, size: Size) -> Region:
        """The mask in a frame of `size`; the filled box if the shape was not kept."""
        if self.box is None:
            return Region.empty(size)
        if self.shape is None:
            return Region.of_box(self.box, size)
        x0, y0, x1, y1 = self.box
        small = cv2.imdecode(np.frombuffer(self.shape, np.uint8), cv2.IMREAD_GRAYSCALE)
        return Region.of(cv2.resize(small, (x1 - x0, y1 - y0)) > 127, size, x0, y0)


class Choice(NamedTuple):
    """What stands behind one answer."""

    candidates: tuple[Candidate, ...]
    """As the network drew them, also on a miss."""
    chosen: int
    present: bool
    """False if the tracker has answered that the object is absent, and so has taken no candidate."""
    object_score: float
    memories: tuple[int, ...]
    pointers: tuple[int, ...]
    """The frames that were recalled. From a tracker, how many steps back they lie; in a result, their indices."""
    notes: str | None = None
    """What the policy has noted, as a JSON object."""

    @property
    def taken(self) -> int | None:
        """The index of the candidate that is the answer."""
        return self.chosen if self.present else None

    def on_frame(self, frame: int, pace: int) -> "Choice":
        """As a result has it, of a tracker that has come to the sequence's `frame` by steps of `pace` frames."""
        memories, pointers = (tuple(frame - age * pace for age in ages) for ages in (self.memories, self.pointers))
        return self._replace(memories=memories, pointers=pointers)

    def boxes(self) -> np.ndarray:
        """The candidates', of shape (candidates, 4). NaN where one is empty."""
        return np.array([candidate.box or (np.nan,) * 4 for candidate in self.candidates], float)
