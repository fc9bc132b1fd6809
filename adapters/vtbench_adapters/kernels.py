"""Linear maps and attention, by the fastest route on each device. All routes compute the same function."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend
from torch.overrides import TorchFunctionMode

from vtbench.plugins.runtime import Runtime
from vtbench.support.errors import TrackerError
from vtbench.support.machine import reuse_freed_memory
from vtbench_adapters import onednn, tiles
from vtbench_adapters.onednn import Activation

WITHOUT_CUDNN = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""All attention kernels but cuDNN's."""
_FEWEST_FOR_TILES = 1024
"""With fewer keys, a call of oneDNN for each head costs more than its faster products save."""


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, activation: Activation = "none") -> Tensor:
    if weight.is_mkldnn or onednn.takes(x, weight, weight if bias is None else bias):
        return onednn.linear(x, weight, bias, activation)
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
        parts = (part @ keys.mT for part in (queries * queries.shape[3] ** -0.5).split(512, 2))
        return torch.cat([functional.dropout(part.softmax(-1), dropout) @ values for part in parts], 2)
    if not dropout and onednn.takes(queries, keys, values):
        if keys.shape[2] >= _FEWEST_FOR_TILES:
            return tiles.attend(queries, keys, values, bias)
        if queries.dtype == torch.bfloat16 and bias is None:
            # Batched products use the processor's bfloat16 instructions. The fused kernel does so only with AMX.
            return ((queries * queries.shape[3] ** -0.5) @ keys.mT).softmax(-1) @ values
    mask = None if bias is None else bias[:, None, None].to(queries.dtype)
    width = values.shape[3]
    if queries.is_cpu and width < keys.shape[3]:  # The CPU's fused kernel takes equal widths only.
        values = functional.pad(values, (0, keys.shape[3] - width))
    return functional.scaled_dot_product_attention(queries, keys, values, mask, dropout)[..., :width]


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
