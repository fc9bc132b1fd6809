"""Layers for inference. Each holds its own copy of a module's weights, on the device and in the runtime's precision.

They take and give tensors of that precision, and are called without autocast, which would convert each tensor to
float32 and back around every normalisation. Maps have their channels last: (batch, height, width, channels).
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from vtbench.plugins.runtime import Runtime
from vtbench_adapters import onednn
from vtbench_adapters.kernels import linear

CACHE_BYTES = 12 * 2**20
"""On the CPU, work is split so that its widest tensor takes no more, and stays in the cache."""


def constant(
    tensor: Tensor,
    runtime: Runtime,
    dtype: torch.dtype | None = None,
    layout: torch.memory_format = torch.contiguous_format,
) -> Tensor:
    """A copy on the device, by default in the runtime's precision. It keeps no checkpoint file mapped.

    It is a parameter, because a CUDA graph would copy any other tensor in on every call.
    """
    copy = tensor.to(runtime.device, dtype or runtime.dtype, copy=True, memory_format=layout)
    return torch.nn.Parameter(copy, requires_grad=False)


def has_onednn(runtime: Runtime) -> bool:
    """Whether weights can be packed. The compiler chooses its own kernels."""
    return runtime.device == "cpu" and not runtime.compiled and onednn.works(runtime.dtype)


class Dense:
    """A linear map on the last dimension. `weight` has the shape (outputs, inputs)."""

    def __init__(self, weight: Tensor, bias: Tensor | None, runtime: Runtime) -> None:
        self.weight = onednn.pack(weight.to(runtime.dtype)) if has_onednn(runtime) else constant(weight, runtime)
        self.bias = None if bias is None else constant(bias, runtime)

    @classmethod
    def of(cls, module: Any, runtime: Runtime) -> "Dense":
        """From a linear layer or a 1 x 1 convolution."""
        return cls(module.weight.flatten(1), module.bias, runtime)

    @classmethod
    def side_by_side(cls, modules: list[Any], runtime: Runtime) -> "Dense":
        """Linear layers of one input, as one whose output has theirs in a row."""
        return cls(torch.cat([item.weight for item in modules]), torch.cat([item.bias for item in modules]), runtime)

    def __call__(self, x: Tensor, activation: onednn.Activation = "none") -> Tensor:
        return linear(x, self.weight, self.bias, activation)


def chained(first: Any, second: Any) -> tuple[Tensor, Tensor]:
    """The weight and the bias of two linear layers or 1 x 1 convolutions with nothing between them."""
    outer = second.weight.flatten(1)
    return outer @ first.weight.flatten(1), outer @ first.bias + second.bias


class Mlp:
    """Linear layers with an activation between each two."""

    def __init__(self, modules: Any, activation: onednn.Activation, runtime: Runtime) -> None:
        *self.hidden, self.last = (Dense.of(module, runtime) for module in modules)
        self.activation, self.width = activation, max(module.out_features for module in modules)

    def __call__(self, x: Tensor) -> Tensor:
        if x.is_cpu and not torch.compiler.is_compiling():
            rows, most = x.flatten(0, -2), CACHE_BYTES // (self.width * x.element_size())
            if len(rows) > 2 * most:
                return torch.cat([self._run(part) for part in rows.split(most)]).unflatten(0, x.shape[:-1])
        return self._run(x)

    def _run(self, x: Tensor) -> Tensor:
        for layer in self.hidden:
            x = layer(x, self.activation)
        return self.last(x)


class Norm:
    """A layer normalisation on the last dimension. Its kernels take their sums in float32 in any precision."""

    def __init__(self, module: Any, runtime: Runtime) -> None:
        self.weight, self.bias, self.eps = constant(module.weight, runtime), constant(module.bias, runtime), module.eps

    def __call__(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, self.weight.shape, self.weight, self.bias, self.eps)


class Convolution:
    """A two-dimensional convolution."""

    def __init__(self, module: Any, runtime: Runtime) -> None:
        self.weight = constant(module.weight, runtime, layout=torch.channels_last)
        self.bias = None if module.bias is None else constant(module.bias, runtime)
        self.stride, self.padding, self.groups = module.stride, module.padding, module.groups

    def __call__(self, x: Tensor) -> Tensor:
        y = functional.conv2d(x.permute(0, 3, 1, 2), self.weight, self.bias, self.stride, self.padding, 1, self.groups)
        return y.permute(0, 2, 3, 1)
