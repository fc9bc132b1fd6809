"""The ways to average a memory's values by attention, and which of them a device takes.

The values have 64 channels beside keys of 256, and a batch has padding. Torch's flash kernel takes neither unequal
widths nor a mask, so on a GPU no mask is used. Instead each key's values are multiplied by how often the key counts,
which is 0 for padding, and that number goes into a spare channel. The average of the first 64 channels, divided by the
average of that one, is the average over the keys that count. A padding key repeats a real one, so the divisor is
never small.
"""

import os
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from vtbench.plugins.runtime import Runtime
from vtbench_adapters.kernels import attend

Way = Literal["masked", "narrow", "wide"]

CHANNELS: dict[Way, int] = {"narrow": 128, "wide": 256}
"""To which the values are padded. The kernels work on 64, 128 or 256, and the count is a 65th."""
_AMPERE, _HOPPER = (8, 0), (9, 0)
_PREFERRED_CUDNN = 91501
"""From this version of cuDNN on, torch tries it first on Hopper."""


def chosen_way(runtime: Runtime) -> Way:
    """By the card and the precision alone, so that runs repeat. The rules are those of torch's `sdp_utils.cpp`.

    `wide` is the very call that stock SAM 2 makes, so it gets the same kernel. `narrow` is a quarter less work, and is
    taken only where it gets that kernel too: cuDNN's on Hopper, and the memory-efficient one where there is no other.
    """
    if not runtime.on_gpu:
        return "masked"
    capability = torch.cuda.get_device_capability(runtime.device)
    if torch.version.hip:  # Both of ROCm's fused kernels take equal widths only.
        return "wide"
    if runtime.dtype == torch.float32 or capability < _AMPERE:
        return "narrow"
    return "narrow" if capability == _HOPPER and _cudnn_comes_first() else "wide"


def _cudnn_comes_first() -> bool:
    return (
        torch.backends.cuda.cudnn_sdp_enabled()
        and (torch.backends.cudnn.version() or 0) >= _PREFERRED_CUDNN
        and os.environ.get("TORCH_CUDNN_SDPA_DEPRIORITIZED") != "1"
        and not torch.are_deterministic_algorithms_enabled()
    )


class Values:
    """The values of one frame's memory, made ready once for all layers."""

    def __init__(self, values: Tensor, counts: Tensor | None, way: Way, dtype: torch.dtype) -> None:
        """`values` is (batch, keys, channels). `counts`, (batch, keys), is how often each key counts, or None."""
        self.way, self.width, self.counted = way, values.shape[2], counts is not None
        self.bias = None
        if way == "masked":
            self.values = values.to(dtype)
            self.bias = None if counts is None else counts.log()
            return
        self.values = values.new_zeros(*values.shape[:2], CHANNELS[way], dtype=dtype)
        if counts is None:
            self.values[..., : self.width] = values
        else:
            self.values[..., : self.width] = values * counts[..., None]
            self.values[..., self.width] = counts

    def average(self, queries: Tensor, keys: Tensor) -> Tensor:
        """From (batch, queries, 256) and (batch, keys, 256) to (batch, queries, channels)."""
        queries, keys, values = queries[:, None], keys[:, None], self.values[:, None]
        if self.way == "masked":
            return attend(queries, keys, values, self.bias)[:, 0]
        averages = functional.scaled_dot_product_attention(queries, keys, values)[:, 0]
        if not self.counted:
            return averages[..., : self.width]
        return averages[..., : self.width] / averages[..., self.width, None]
