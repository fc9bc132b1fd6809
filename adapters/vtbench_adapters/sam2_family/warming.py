"""Runs every shape that tracking can give the network, so no kernel plan or compilation falls into a timed frame."""

from typing import Any, NamedTuple

import numpy as np

from vtbench.plugins.runtime import Runtime
from vtbench.plugins.tracker import Prompt
from vtbench_adapters.compiling import padded_count
from vtbench_adapters.sam2_family.network import Features
from vtbench_adapters.sam2_family.policy import MAX_PATHWAYS, MEMORY_SLOTS, Policy
from vtbench_adapters.sam2_family.stages import BankSize, Decision, Stages
from vtbench_adapters.sam2_family.tracks import Node, Query

_SIDE = 32
"""Of the blank frame. After the resizing, no shape depends on it."""
_GRAPH_PASSES = 3
"""A CUDA graph is tried on the first call, recorded on the second, and replayed from the third on."""


class _Encoding(NamedTuple):
    frames: int
    resize: str
    """The filters give images of different types."""


class _Step(NamedTuple):
    tracks: int
    memories: int
    pointers: int


def warm_up(tracker: Any, frames: int, tracks: int) -> None:
    """For an `EngineTracker`'s encoder batches of up to `frames` frames, and steps of up to `tracks` tracks.

    What the engine has run already, for any tracker, is left out. Small batches come first, as a large one may run out
    of memory.
    """
    stages, runtime = tracker.engine.stages, tracker.runtime
    if not stages.fixed_shapes:
        return
    _add_bank_size(tracker)
    own_steps = min(tracks * _pathways(tracker), stages.batch_size(tracks))
    # The trackers before this one can take its bank size too, on their first frames.
    most_steps = max([own_steps, *(shape.tracks for shape in stages.warm if isinstance(shape, _Step))])
    shapes: list[_Encoding | _Step] = [_Encoding(count, tracker.options.resize) for count in _counts(frames, runtime)]
    shapes += [step for count in _counts(most_steps, runtime) for step in _steps(stages, count)]
    cold = sorted((shape for shape in shapes if shape not in stages.warm), key=lambda shape: shape[0])
    if not cold:
        return
    blank = tracker.prepare(np.zeros((_SIDE, _SIDE, 3), np.uint8))
    (features,) = tracker.encode([blank])
    node = _prompt(tracker, features)
    for shape in cold:
        for _ in range(_GRAPH_PASSES if runtime.compiled and runtime.on_gpu else 1):
            if isinstance(shape, _Encoding):
                tracker.encode([blank] * shape.frames)
            else:
                _take_step(stages, features, node, shape)
        stages.warm.add(shape)


def _counts(most: int, runtime: Runtime) -> list[int]:
    """The sizes that batches of up to `most` have for the network."""
    return sorted({padded_count(count) if runtime.compiled else count for count in range(1, most + 1)})


def _pathways(tracker: Any) -> int:
    """The most that one track can have."""
    if tracker.policy.branch is Policy.branch:
        return 1
    stated = getattr(tracker.options, "pathways", None)
    return stated if isinstance(stated, int) else MAX_PATHWAYS


def _add_bank_size(tracker: Any) -> None:
    """The size of the tracker's full memory, and of its batches with each tracker before it."""
    options, sizes = tracker.options, tracker.engine.stages.bank_sizes
    # On the CPU, the padding and so the rounding must not depend on the options of other trackers.
    memories = options.memories if tracker.runtime.on_gpu else MEMORY_SLOTS
    # DAM4SAM's anchors have pointers beside those of the latest frames.
    own = BankSize.holding(memories, options.max_pointers + MEMORY_SLOTS)
    sizes |= {own} | {BankSize(max(own.memories, other.memories), max(own.pointers, other.pointers)) for other in sizes}


def _steps(stages: Stages, tracks: int) -> list[_Step]:
    steps = [_Step(tracks, *size) for size in sorted(stages.bank_sizes)]
    if stages.network.attention.pooling:  # A track's first memory is not pooled while it is the only one.
        steps += [step._replace(memories=1) for step in steps if step.memories > 1]
    return steps


def _prompt(tracker: Any, features: Features) -> Node:
    """Begin a track with a box and one with a mask, and return the first node of the latter."""
    box = (0, 0, _SIDE, _SIDE)
    for prompt in (Prompt(box), Prompt(box, mask=np.ones((_SIDE, _SIDE), bool))):
        track, _ = tracker.engine.begin(features, prompt, Policy(tracker.options, length=1), offline=False)
    return track.pathways[0].past[0]


def _take_step(stages: Stages, features: Features, node: Node, step: _Step) -> None:
    query = Query(
        memories=(node,) * step.memories,
        rows=(0,) * step.memories,
        memory_weights=(1,) * step.memories,
        pointers=(node,) * step.pointers,
        distances=(0,) * step.pointers,
        pointer_weights=(1,) * step.pointers,
    )
    segmentations = stages.segment([(features, query)] * step.tracks)
    stages.remember([(features, Decision(item, 0, present=True, binarise=False)) for item in segmentations])
