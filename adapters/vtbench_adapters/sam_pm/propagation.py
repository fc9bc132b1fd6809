"""Tracking with SAM-PM: a short memory of embeddings and masks prompts SAM on each new frame."""

from collections import deque
from dataclasses import dataclass, field
from itertools import product

import torch
from torch import Tensor

from vtbench.plugins.tracker import Prediction, Prompt
from vtbench_adapters.kernels import to_host
from vtbench_adapters.sam_pm.module import PropagationModule
from vtbench_adapters.sam_pm.sam import MASK_SIZE, Sam, SamFeatures, fitted, small_mask, to_frame

Memory = deque[tuple[Tensor, Tensor]]
"""A track: the image embeddings and the binary low-resolution masks of its last frames."""


@dataclass
class Propagator:
    sam: Sam
    module: PropagationModule
    _warm_shapes: set[tuple[int, int]] = field(default_factory=set)

    def predict(self, current: Tensor, past: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """Three masks' logits and predicted IoUs, from (batch, tokens, 256) and (batch, frames, ...) of both kinds."""
        return self.sam.decode(current, self.module(current, past, self.sam.embed_masks(masks), self.sam.position))

    def warm_up(self, tracks: int, length: int) -> None:
        """Run each batch of up to `tracks` tracks, with up to `length` frames in memory, that has not been run so."""
        blank = SamFeatures((MASK_SIZE, MASK_SIZE), torch.zeros_like(self.sam.position, dtype=torch.float32))
        remembered = blank.embedding, blank.embedding.new_zeros(MASK_SIZE, MASK_SIZE, dtype=torch.bool)
        for count, frames in product(range(1, tracks + 1), range(1, length + 1)):
            if (count, frames) not in self._warm_shapes:
                self.advance([deque([remembered] * frames) for _ in range(count)], [blank] * count)
                self._warm_shapes.add((count, frames))

    def begin(self, features: SamFeatures, prompt: Prompt, length: int) -> tuple[Memory, Prediction]:
        where = prompt.point or prompt.box
        first = Prediction.of_prompt(prompt) if prompt.mask is not None else self.sam.segment(features, where)
        assert first.region is not None
        return deque([(features.embedding, self.sam.runtime.upload(small_mask(first.region.full())))], length), first

    def advance(self, memories: list[Memory], features: list[SamFeatures]) -> list[Prediction]:
        best: dict[int, tuple[Tensor, Tensor]] = {}
        for count in {len(memory) for memory in memories}:
            members = [index for index, memory in enumerate(memories) if len(memory) == count]
            past, masks = (
                torch.stack([torch.stack([item[part] for item in memories[i]]) for i in members]) for part in (0, 1)
            )
            logits, ious = self.predict(torch.stack([features[i].embedding for i in members]), past, masks)
            top, chosen = ious.max(1)
            best.update(
                zip(
                    members,
                    zip(logits[torch.arange(len(members), device=top.device), chosen], top, strict=True),
                    strict=True,
                )
            )
        logits, ious = (torch.stack([best[index][part] for index in range(len(memories))]) for part in (0, 1))
        for memory, item, mask in zip(memories, features, logits, strict=True):
            memory.append((item.embedding, mask > 0))
        predictions = []
        for item, mask, (confidence,) in zip(features, *to_host(logits, ious[:, None]), strict=True):
            height, width = fitted(item.frame_size, MASK_SIZE)
            predictions.append(to_frame(mask, item.frame_size, float(confidence), (4 * height, 4 * width)))
        return predictions
