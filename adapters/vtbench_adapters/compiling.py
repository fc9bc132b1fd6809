"""Compilation on fixed shapes, which on a GPU also captures CUDA graphs."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Stage = Callable[..., tuple[Tensor, ...]]
"""From tensors of one batch size to others. Keyword arguments are no tensors, and each value is compiled apart."""


def padded_count(count: int) -> int:
    """Batches are padded to a power of two, since each size takes a compilation."""
    return 2 ** (count - 1).bit_length()


def compiled(stage: Stage) -> Stage:
    optimised = torch.compile(stage, mode="reduce-overhead", fullgraph=True, dynamic=False)

    def call(*tensors: Tensor, **settings: Any) -> tuple[Tensor, ...]:
        count = len(tensors[0])
        spare = padded_count(count) - count
        # Copied even if nothing is spare, since other strides would take a compilation too.
        padded = [torch.cat([t, t[-1:].expand(spare, *t.shape[1:])]).contiguous() for t in tensors]
        torch.compiler.cudagraph_mark_step_begin()
        # Engines of several models share these functions, and each has a few batch sizes.
        with torch._dynamo.config.patch(recompile_limit=64):
            results = optimised(*padded, **settings)
        return tuple(result[:count].clone() for result in results)  # A graph writes each result over the one before.

    return call
