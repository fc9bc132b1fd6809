"""Each way to compute the memory's cross-attention, as a function that can be timed and compared."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from vtbench.plugins.runtime import Runtime
from vtbench_adapters.sam2_family.architectures import MEMORY_WIDTH, WIDTH
from vtbench_adapters.sam2_family.attention import POINTER_TOKENS
from vtbench_adapters.sam2_family.averaging import Values, Way
from vtbench_adapters.sam2_family.policy import MEMORY_SLOTS
from vtbench_adapters.sam2_family.stages import BankSize

POINTERS = 16
KERNELS = {
    "flash": SDPBackend.FLASH_ATTENTION,
    "cudnn": SDPBackend.CUDNN_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
}


def ways(runtime: Runtime, tracks: int, image_size: int = 1024) -> dict[str, Callable[[], Tensor]]:
    """One layer's work on a full memory. Each function returns the same (tracks, tokens, 64), up to rounding.

    `stock` is the authors' call, a track at a time. On a GPU, keys such as `wide, flash` force a kernel, and raise
    RuntimeError where it does not take the call.
    """
    tokens, generator = (image_size // 16) ** 2, torch.Generator().manual_seed(0)
    real = MEMORY_SLOTS * tokens + POINTERS * POINTER_TOKENS
    padded = MEMORY_SLOTS * tokens + BankSize.holding(MEMORY_SLOTS, POINTERS).pointers * POINTER_TOKENS

    def drawn(count: int, channels: int) -> Tensor:
        return torch.randn(tracks, count, channels, generator=generator).to(runtime.device, runtime.dtype)

    queries, keys, values = drawn(tokens, WIDTH), drawn(padded, WIDTH), drawn(padded, MEMORY_WIDTH)
    counts = (torch.arange(padded, device=runtime.device) < real).float().expand(tracks, -1)
    stock_values = functional.pad(values[:, :real], (0, WIDTH - MEMORY_WIDTH))

    def stock() -> Tensor:
        each = zip(queries, keys[:, :real], stock_values, strict=True)
        results = [functional.scaled_dot_product_attention(*(part[None, None] for part in own)) for own in each]
        return torch.cat(results)[:, 0, :, :MEMORY_WIDTH]

    def forced(kernel: SDPBackend, way: Callable[[], Tensor]) -> Tensor:
        with sdpa_kernel(kernel):
            return way()

    names: list[Way] = ["masked", "narrow", "wide"]
    found: dict[str, Callable[[], Tensor]] = {"stock": stock}
    for name in names:
        found[name] = partial(Values(values, counts, name, runtime.dtype).average, queries, keys)
        for label, kernel in KERNELS.items() if runtime.on_gpu else ():
            if label != "flash" or name == "wide":  # It takes no other.
                found[f"{name}, {label}"] = partial(forced, kernel, found[name])
    return found
