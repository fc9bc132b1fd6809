"""Compilation on fixed shapes, which on a GPU also captures CUDA graphs."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Stage = Callable[..., tuple[Tensor, ...]]
"""From tensors of one batch size to others. Keyword arguments are no tensors, and each value is compiled apart."""


def compiled(stage: Stage) -> Stage:
    """Batches are padded to a power of two, since each size takes a compilation."""
    optimised = torch.compile(stage, mode="reduce-overhead", fullgraph=True, dynamic=False)

    def call(*tensors: Tensor, **settings: Any) -> tuple[Tensor, ...]:
        count = len(tensors[0])
        power_of_two = 2 ** (count - 1).bit_length()
        spare = power_of_two - count
        padded = [torch.cat([t, t[-1:].expand(spare, *t.shape[1:])]) if spare else t for t in tensors]
        torch.compiler.cudagraph_mark_step_begin()
        # Engines of several models share these functions, and each has a few batch sizes.
        with torch._dynamo.config.patch(recompile_limit=64):
            results = optimised(*padded, **settings)
        return tuple(result[:count].clone() for result in results)  # A graph writes each result over the one before.

    return call
