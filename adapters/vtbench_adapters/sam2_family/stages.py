"""The engine's work on the device: from queries to candidates, and from choices to nodes, each in batches."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vtbench.plugins.runtime import Runtime
from vtbench_adapters.compiling import Stage, compiled
from vtbench_adapters.kernels import to_host
from vtbench_adapters.sam2_family.attention import Bank
from vtbench_adapters.sam2_family.checkpoints import load_model
from vtbench_adapters.sam2_family.network import Features, Network
from vtbench_adapters.sam2_family.policy import MEMORY_SLOTS
from vtbench_adapters.sam2_family.tracks import Node, Query

_GPU_BATCH = 8
"""Steps that a GPU takes at once even for fewer tracks, so that the pathways of one share a batch."""
_POINTER_BLOCK = 32
"""With fixed shapes, pointers are padded to a multiple of this: their 128 tokens are one tile of a GPU's kernel."""


class BankSize(NamedTuple):
    """How many memories and pointers each track of a batch is padded to."""

    memories: int
    pointers: int

    @classmethod
    def holding(cls, memories: int, pointers: int) -> "BankSize":
        return cls(memories, -(-pointers // _POINTER_BLOCK) * _POINTER_BLOCK)


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The decoder's three candidates for one query."""

    logits: Tensor
    """(3, side, side), on the device, as are the tokens."""
    tokens: Tensor
    """(3, 256)"""
    host_logits: np.ndarray
    predicted_ious: np.ndarray
    object_score: float


class Decision(NamedTuple):
    """All that decides a node besides the frame. Equal decisions on one frame are computed once."""

    segmentation: Segmentation
    chosen: int
    present: bool
    """Whether the object score is above the tracker's threshold. Otherwise the mask is empty."""
    binarise: bool


class Stages:
    def __init__(self, network: Network, runtime: Runtime) -> None:
        self.network, self.runtime = network, runtime
        self.fixed_shapes = runtime.on_gpu or runtime.compiled
        """Whether each new shape would cost a kernel plan or a compilation."""
        self.bank_sizes: set[BankSize] = set()
        """Those that the warm-up has prepared."""
        self.warm: set[Hashable] = set()
        """What the warm-up has run."""
        stages: list[Stage] = [network.encode, network.segment, network.remember]
        self._encode, self._segment, self._remember = map(compiled, stages) if runtime.compiled else stages

    @classmethod
    def load(cls, model: str, image_size: int, path: Path, runtime: Runtime) -> "Stages":
        pooling = model[-1] if model.endswith(("_1", "_2")) else None
        with runtime.placed(), torch.no_grad():
            return cls(Network(load_model(model, image_size, path), pooling, runtime), runtime)

    def batch_size(self, tracks: int) -> int:
        """The most steps that are taken at once, when this many tracks advance together."""
        # On a CPU, larger batches than the runner's gain nothing, and would make rounding depend on what is shared.
        return max(tracks, _GPU_BATCH) if self.runtime.on_gpu else tracks

    def encode(self, images: list[Tensor]) -> list[tuple[Tensor, ...]]:
        """For each image, the tensors of `Features`."""
        outputs = self._encode(torch.stack([self.runtime.upload(image) for image in images]))
        return list(zip(*(output.split(1) for output in outputs), strict=True))

    def segment(self, work: list[tuple[Features, Query]]) -> list[Segmentation]:
        """Waits for the device, once."""
        # EfficientTAM pools only with two memories or more, so such queries cannot share a pass with new tracks'.
        is_pooled = [self.network.attention.pooling is not None and len(query.memories) > 1 for _, query in work]
        order, outputs = sorted(range(len(work)), key=is_pooled.__getitem__), []
        for pooled, indices in groupby(order, key=is_pooled.__getitem__):
            features, queries = zip(*(work[index] for index in indices), strict=True)
            bank, padded = self._bank(queries)
            attended = _joined([item.attended for item in features])
            details = map(_joined, zip(*(item.details for item in features), strict=True))
            outputs.append(self._segment(attended, *bank, *details, padded=padded, pooled=pooled))
        logits, predicted_ious, tokens, object_scores = map(_joined, zip(*outputs, strict=True))
        host_logits, host_ious, host_scores = to_host(logits, predicted_ious, object_scores)
        return [
            Segmentation(logits[row], tokens[row], host_logits[row], host_ious[row], float(host_scores[row, 0]))
            for row in np.argsort(order).tolist()
        ]

    def remember(self, work: list[tuple[Features, Decision]]) -> list[Node]:
        """Does not wait for the device, so that the host can make the masks meanwhile."""
        features, decisions = zip(*work, strict=True)
        logits = _joined([item.segmentation.logits[item.chosen][None] for item in decisions])
        tokens = _joined([item.segmentation.tokens[item.chosen][None] for item in decisions])
        # The memory is marked as without an object by SAM 2's own threshold of 0, whatever the tracker's is.
        flags = [(item.present, item.binarise, item.segmentation.object_score <= 0) for item in decisions]
        present, binarise, marked_empty = self._upload(flags, torch.bool).unbind(1)
        for_memory = _joined([item.for_memory for item in features])
        memories, pointers = self._remember(for_memory, logits, tokens, present, binarise, marked_empty)
        if len(work) == 1:
            return [Node(memories[0], pointers[0])]
        # Copies, since a view would keep the whole batch alive.
        return [Node(memory.clone(), pointer.clone()) for memory, pointer in zip(memories, pointers, strict=True)]

    def remember_prompt(self, features: Features, logits: np.ndarray, pointer: Tensor, *, absent: bool) -> Node:
        binarise, is_absent = self._upload([[True], [absent]], torch.bool)
        mask = self.runtime.upload(torch.tensor(logits))[None]
        return Node(self.network.memorise(features.for_memory, mask, binarise, is_absent)[0], pointer)

    def _upload(self, rows: list[Any], dtype: torch.dtype) -> Tensor:
        return self.runtime.upload(torch.tensor(rows, dtype=dtype))

    def _bank_size(self, queries: tuple[Query, ...]) -> BankSize:
        memories = max(len(query.memories) for query in queries)
        pointers = max(1, *(len(query.pointers) for query in queries))
        if not self.fixed_shapes:
            return BankSize(memories, pointers)
        large_enough = [size for size in self.bank_sizes if size.memories >= memories and size.pointers >= pointers]
        return min(large_enough, default=BankSize.holding(max(memories, MEMORY_SLOTS), pointers))

    def _bank(self, queries: tuple[Query, ...]) -> tuple[Bank, bool]:
        """The queries' memories and pointers, and whether there may be padding among them."""
        slots, reach = size = self._bank_size(queries)
        memories, rows, pointers, numbers = [], [], [], []
        for query in queries:
            memories += [node.memory for node in _padded(query.memories, slots)]
            pointers += [node.pointer for node in _padded(query.pointers or query.memories[:1], reach)]
            rows.append(_padded(query.rows, slots))
            distances = _padded(query.distances or (0,), reach)
            weights = _padded(query.memory_weights, slots) + _padded(query.pointer_weights or (0,), reach)
            counts = _counts(query.memories, slots) + _counts(query.pointers, reach)
            numbers.append(distances + weights + counts)
        with torch.autocast("cpu", enabled=False):  # In float16, it refuses to stack the bfloat16 memories.
            stacked = torch.stack(memories)
        uploaded = self._upload(numbers, torch.float32)
        all_distances, all_weights, all_counts = uploaded.split([reach, slots + reach, slots + reach], 1)
        bank = Bank(
            memories=stacked.unflatten(0, (len(queries), slots)),
            rows=self._upload(rows, torch.long),
            pointers=torch.stack(pointers).unflatten(0, (len(queries), reach)),
            distances=all_distances,
            weights=all_weights,
            counts=all_counts,
        )
        return bank, self.fixed_shapes or any((len(query.memories), len(query.pointers)) != size for query in queries)


def _padded(items: tuple[Any, ...], length: int) -> list[Any]:
    """With repeats of the first."""
    return [*items, *[items[0]] * (length - len(items))]


def _counts(items: tuple[Any, ...], length: int) -> list[int]:
    return [1] * len(items) + [0] * (length - len(items))


def _joined(tensors: Any) -> Tensor:
    return tensors[0] if len(tensors) == 1 else torch.cat(tensors)
