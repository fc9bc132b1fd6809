"""Compilation on fixed shapes, which on a GPU also captures CUDA graphs."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

BACKEND = "inductor"


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function from batched tensors to one or several. Batches are padded to a power of two.

    Keyword arguments must not be tensors; each value of theirs is compiled separately.
    """
    graphs = {"mode": "reduce-overhead"} if BACKEND == "inductor" else {}
    optimised = torch.compile(function, backend=BACKEND, fullgraph=True, dynamic=False, **graphs)  # type: ignore[call-overload]

    def call(*tensors: Tensor, **settings: Any) -> Any:
        count = len(tensors[0])
        spare = (1 << (count - 1).bit_length()) - count
        padded = [torch.cat([t, t[-1:].expand(spare, *t.shape[1:])]) if spare else t for t in tensors]
        torch.compiler.cudagraph_mark_step_begin()
        # Engines of several models share these functions, and each has a few batch sizes.
        with torch._dynamo.config.patch(recompile_limit=64):
            result = optimised(*padded, **settings)
        # Copied, because a graph writes each result over the one before.
        return result[:count].clone() if isinstance(result, Tensor) else tuple(t[:count].clone() for t in result)

    return call
