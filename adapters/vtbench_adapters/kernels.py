"""Linear maps and attention, by the fastest route on each device. All routes compute the same function.

On x86 CPUs in float32, matrix products go through oneDNN, which torch ships but uses for `linear` only when
compiling. It fuses the activation, and unlike torch's default BLAS it uses AVX-512 on AMD processors too.
"""

import platform
from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from vtbench.plugins.runtime import Runtime
from vtbench.support.errors import TrackerError
from vtbench.support.machine import reuse_freed_memory

Activation = Literal["none", "relu", "gelu"]

_HAS_ONEDNN = torch.backends.mkldnn.is_available() and platform.machine().lower() in ("x86_64", "amd64")
_TILE_BYTES = 8 * 2**20
"""Scores are computed in tiles of this size, which stay in the cache between the two products."""


def _use_onednn(*tensors: Tensor) -> bool:
    return (
        _HAS_ONEDNN
        and all(t.device.type == "cpu" and t.dtype == torch.float32 for t in tensors)
        and not torch.is_grad_enabled()
        and not torch.is_autocast_enabled("cpu")
        and not torch.compiler.is_compiling()
    )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, activation: Activation = "none") -> Tensor:
    if _use_onednn(x, weight):
        scalars: list[float] = []  # Neither activation has a parameter.
        approximation = "none" if activation == "gelu" else ""
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, activation, scalars, approximation)
    y = functional.linear(x, weight, bias)
    return y if activation == "none" else getattr(functional, activation)(y)


def mlp(x: Tensor, first: Any, second: Any, activation: Activation) -> Tensor:
    return linear(linear(x, first.weight, first.bias, activation), second.weight, second.bias)


def attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None = None, dropout: float = 0.0) -> Tensor:
    """Scaled dot-product attention on (batch, heads, tokens, channels). Values may be narrower than keys.

    `bias`, of shape (batch, keys), is added to the scores; minus infinity masks a key out.
    """
    if queries.requires_grad and queries.is_cpu and queries.dtype == torch.bfloat16 and bias is None:
        # Keeping the scores for the backward pass is four times faster than the CPU's fused kernel.
        tiles = (tile @ keys.mT for tile in (queries * queries.shape[3] ** -0.5).split(512, 2))
        return torch.cat([functional.dropout(tile.softmax(-1), dropout) @ values for tile in tiles], 2)
    if not _use_onednn(queries, keys, values) or keys.shape[2] < 1024 or dropout:
        mask = None if bias is None else bias[:, None, None].to(queries.dtype)
        width = values.shape[3]
        if queries.is_cpu and width < keys.shape[3]:  # The CPU's fused kernel takes equal widths only.
            values = functional.pad(values, (0, keys.shape[3] - width))
        return functional.scaled_dot_product_attention(queries, keys, values, mask, dropout)[..., :width]
    rows = max(_TILE_BYTES // (4 * keys.shape[2]) // 128, 1) * 128
    pack = torch.ops.mkldnn._reorder_linear_weight
    result = values.new_empty(queries.shape[0], queries.shape[2], queries.shape[1], values.shape[3]).transpose(1, 2)
    for item in range(queries.shape[0]):
        for head in range(queries.shape[1]):
            packed_keys = pack(keys[item, head].contiguous(), rows)
            packed_values = pack(values[item, head].T.contiguous(), rows)
            scaled = queries[item, head] * queries.shape[3] ** -0.5
            for tile, out in zip(scaled.split(rows), result[item, head].split(rows), strict=True):
                scores = linear(tile, packed_keys, None if bias is None else bias[item])
                out.copy_(linear(torch.softmax(scores, -1, out=scores), packed_values, None))
    return result


class _Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


def for_inference(model: nn.Module, runtime: Runtime) -> None:
    """Freeze `model`, move it to the device, and route its linear layers through `linear`.

    In half precision, weights that autocast would convert on every call are converted once.
    """
    model.eval().requires_grad_(False).to(runtime.device)
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = _Linear
        if isinstance(module, nn.Linear | nn.Conv2d | nn.ConvTranspose2d):
            module.to(runtime.dtype)
    if not runtime.on_gpu:
        reuse_freed_memory()


class SkipInitialisation(TorchFunctionMode):
    """Leaves new parameters unfilled: drawing random numbers for them takes longer than loading the real ones."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__module__", None) == "torch.nn.init":
            return args[0] if args else kwargs["tensor"]
        return func(*args, **(kwargs or {}))


def to_host(*tensors: Tensor) -> list[Any]:
    """Tensors of one batch size as float32 NumPy arrays, in one transfer, and so with one wait for the device."""
    flat = torch.cat([tensor.float().flatten(1) for tensor in tensors], 1).cpu()
    if flat.isnan().any():
        raise TrackerError("the network's output is NaN; check the weights, or use --precision float32")
    parts = flat.split([tensor[0].numel() for tensor in tensors], 1)
    return [part.numpy().reshape(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]
