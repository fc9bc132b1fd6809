"""The state of one object on the engine: its pathways, and the nodes that they remember."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from torch import Tensor

from vtbench.data.boxes import Size
from vtbench.data.choices import Choice
from vtbench.data.masks import Region, Window, slices, surround
from vtbench.plugins.tracker import Prediction
from vtbench.support.errors import TrackerError
from vtbench_adapters.logits import predict
from vtbench_adapters.sam2_family.policy import MEMORY_SLOTS, MISS, Policy


@dataclass(frozen=True, eq=False)
class Node:
    """What is remembered of one choice on one frame. All pathways, of any track, that make that choice share it."""

    memory: Tensor
    """(tokens, 64)"""
    pointer: Tensor
    """(256,)"""


class Query(NamedTuple):
    """All that decides a step besides the frame. Equal queries on one frame are computed once."""

    memories: tuple[Node, ...]
    rows: tuple[int, ...]
    memory_weights: tuple[float, ...]
    pointers: tuple[Node, ...]
    distances: tuple[float, ...]
    pointer_weights: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class PendingAnswer:
    """A pathway's answer on one frame. It holds only the low-resolution logits around the object."""

    frame: int
    confidence: float
    frame_size: Size
    side: int
    window: Window
    logits: np.ndarray
    choice: Choice | None

    @classmethod
    def of(
        cls, frame: int, logits: np.ndarray, confidence: float, frame_size: Size, choice: Choice | None = None
    ) -> "PendingAnswer":
        positive = Region.of(logits > 0)
        # A pixel of the enlarged mask lies between four of these, of which one at least is positive.
        window = surround(positive, margin=1) if positive else (0, 0, 0, 0)
        return cls(frame, confidence, frame_size, len(logits), window, logits[slices(window)].copy(), choice)

    def prediction(self) -> Prediction:
        logits = np.full((self.side, self.side), MISS, np.float32)
        logits[slices(self.window)] = self.logits
        prediction = predict(logits, self.frame_size, self.confidence)
        prediction.choice = self.choice
        return prediction


@dataclass(eq=False)
class Pathway:
    """One hypothesis about the object: a chain of choices, and the policy that has seen them."""

    policy: Policy
    past: dict[int, Node]
    """By frame, as far as the policy keeps them."""
    unsettled: deque[PendingAnswer] = field(default_factory=deque)
    """In an offline track: its choices since all pathways last agreed."""
    recalled_memories: tuple[int, ...] = ()
    recalled_pointers: tuple[int, ...] = ()
    """Those of its latest query, by how many frames back they lie."""

    def fork(self) -> "Pathway":
        return replace(self, policy=self.policy.fork(), past=dict(self.past), unsettled=self.unsettled.copy())

    def query(self, frame: int) -> Query:
        recall = self.policy.recall(frame)
        if lost := recall.frames - self.past.keys():
            were_tracked = all(0 <= past < frame for past in lost)
            cause = "which its `keep` has let go" if were_tracked else f"but only 0 to {frame - 1} have been tracked"
            raise TrackerError(f"the policy recalls frames {sorted(lost)}, {cause}")
        if not recall.memories or not all(0 <= row < MEMORY_SLOTS for _, row in recall.memories):
            raise TrackerError(f"the policy must recall at least one memory, in rows 0 to {MEMORY_SLOTS - 1}")
        self.recalled_memories = tuple(frame - int(past) for past, _ in recall.memories)
        self.recalled_pointers = tuple(frame - int(past) for past in recall.pointers)
        ages = [frame - past for past in recall.pointers]
        distances = _one_each(recall.pointer_distances, ages, "pointer_distances")
        return Query(
            memories=tuple(self.past[past] for past, _ in recall.memories),
            rows=tuple(row for _, row in recall.memories),
            memory_weights=_one_each(recall.memory_weights, [1] * len(recall.memories), "memory_weights"),
            pointers=tuple(self.past[past] for past in recall.pointers),
            distances=tuple(distance / recall.pointer_scale for distance in distances),
            pointer_weights=_one_each(recall.pointer_weights, [1] * len(recall.pointers), "pointer_weights"),
        )

    def remember(self, frame: int, node: Node) -> None:
        self.past[frame] = node
        kept = self.policy.keep(frame)
        self.past = {past: item for past, item in self.past.items() if past in kept}


def _one_each(given: list[float] | None, default: list[int], name: str) -> tuple[float, ...]:
    values = tuple(map(float, default if given is None else given))
    if len(values) != len(default) or not all(0 <= value < np.inf for value in values):
        raise TrackerError(f"the policy's `{name}` must be {len(default)} numbers of 0 or more, not {given!r:.80}")
    return values


@dataclass(eq=False)
class TrackState:
    """All the state of one object in one sequence."""

    pathways: list[Pathway]
    """The best comes first, and gives the answers."""
    offline: bool
    frame: int = 0
    answered: deque[PendingAnswer] = field(default_factory=deque)
    """In an offline track: the answers that were given on the frames that are not settled."""

    def revisions(self, *, final: bool) -> Mapping[int, Prediction]:
        """The answers that have turned out otherwise, on the frames on which all pathways now agree, or on all."""
        best, revised = self.pathways[0], {}
        while best.unsettled and (final or all(p.unsettled[0] is best.unsettled[0] for p in self.pathways)):
            answer = best.unsettled[0]
            for pathway in self.pathways:
                pathway.unsettled.popleft()
            if answer is not self.answered.popleft():
                revised[answer.frame] = answer
        return _Enlarged(revised)


@dataclass
class _Enlarged(Mapping[int, Prediction]):
    """Brings each answer to the frame's size only when it is read, as thousands may be revised at once."""

    answers: dict[int, PendingAnswer]

    def __getitem__(self, frame: int) -> Prediction:
        return self.answers[frame].prediction()

    def __iter__(self) -> Iterator[int]:
        return iter(self.answers)

    def __len__(self) -> int:
        return len(self.answers)
