"""Runs the network's stages on fixed shapes: as CUDA graphs on a GPU, and compiled first if that is asked for."""

from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor

from vtbench.runtime import Runtime

Stage = Callable[..., tuple[Tensor, ...]]
"""From tensors of one batch size to others. Keyword arguments are no tensors, and choose a variant."""


def has_fixed_shapes(runtime: Runtime) -> bool:
    return runtime.on_gpu or runtime.compiled


def accelerated(stage: Stage, runtime: Runtime) -> Stage:
    if runtime.compiled:
        stage = _compiled(stage)
    return runtime.shared("graphs", _Graphs).wrap(stage) if runtime.on_gpu else stage


def _compiled(stage: Stage) -> Stage:
    """Batches are padded to a power of two, since each size takes a compilation."""
    optimised = torch.compile(stage, fullgraph=True, dynamic=False)

    def call(*tensors: Tensor, **settings: Any) -> tuple[Tensor, ...]:
        count = len(tensors[0])
        spare = (1 << (count - 1).bit_length()) - count
        padded = [torch.cat([t, t[-1:].expand(spare, *t.shape[1:])]) if spare else t for t in tensors]
        # Engines of several models share these functions, and each has a few batch sizes.
        with torch._dynamo.config.patch(recompile_limit=64):
            return tuple(result[:count] for result in optimised(*padded, **settings))

    return call


class _Graphs:
    """A stage is some hundred small kernels, which take longer to launch than to run. A graph launches them at once.

    All graphs of a device share their scratch memory. That is safe because they run one after the other, and each
    result is copied out before the next graph runs.
    """

    def __init__(self) -> None:
        self._captured: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Tensor], tuple[Tensor, ...]]] = {}
        self._pool = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream()

    def wrap(self, stage: Stage) -> Stage:
        def call(*tensors: Tensor, **settings: Any) -> tuple[Tensor, ...]:
            key = stage, *((tensor.shape, tensor.dtype) for tensor in tensors), *settings.items()
            try:
                if key not in self._captured:
                    self._capture(key, stage, [tensor.clone() for tensor in tensors], settings)
                graph, inputs, outputs = self._captured[key]
                for fixed, tensor in zip(inputs, tensors, strict=True):
                    fixed.copy_(tensor)
                graph.replay()
                return tuple(output.clone() for output in outputs)
            except torch.OutOfMemoryError:  # Smaller batches will follow, and need the memory of these graphs.
                self._captured, self._pool = {}, torch.cuda.graph_pool_handle()
                raise

        return call

    def _capture(self, key: Hashable, stage: Stage, inputs: list[Tensor], settings: dict[str, Any]) -> None:
        graph = torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            stage(*inputs, **settings)  # Libraries set themselves up on a first call, which cannot be captured.
        # The decoding threads go on pinning memory meanwhile.
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            outputs = stage(*inputs, **settings)
        self._captured[key] = graph, inputs, outputs
