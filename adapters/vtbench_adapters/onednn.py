"""Matrix products by oneDNN, which torch ships but uses for `linear` only when compiling.

It fuses the activation, and unlike torch's default BLAS it uses AVX-512 on AMD processors too. The operations are
private to torch, so this module alone calls them, and only after `works` has tried them.
"""

import platform
from functools import cache
from typing import Literal, get_args

import torch
from torch import Tensor
from torch.nn import functional

Activation = Literal["none", "relu", "gelu"]

_USUAL_ROWS = 1024
"""oneDNN lays a weight out for inputs of this many rows. Others work too."""


def pack(weight: Tensor) -> Tensor:
    """A weight of shape (outputs, inputs) in oneDNN's own layout, which only `linear` below can read."""
    return torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _USUAL_ROWS)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, activation: Activation = "none") -> Tensor:
    """A weight that is not packed is packed anew on each call."""
    scalars: list[float] = []  # Neither activation has a parameter.
    approximation = "none" if activation == "gelu" else ""
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, activation, scalars, approximation)


def takes(*tensors: Tensor) -> bool:
    """Whether products of these tensors can go through oneDNN, which has no gradients here."""
    dtype = tensors[0].dtype
    return (
        not torch.compiler.is_compiling()
        and all(tensor.is_cpu and tensor.dtype == dtype for tensor in tensors)
        and not (torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors))
        and not (torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu") != dtype)
        and works(dtype)
    )


@cache
def works(dtype: torch.dtype) -> bool:
    """Whether this torch and this processor have the operations, and they give what torch's public ones do."""
    if platform.machine().lower() not in ("x86_64", "amd64") or dtype not in (torch.float32, torch.bfloat16):
        return False
    numbers = torch.arange(32 * 24, dtype=torch.float32, device="cpu").sin().to(dtype).view(32, 24)
    x, weight, bias = numbers[:16].view(2, 8, 24), numbers[16:], numbers[:16, 0].contiguous()
    tolerance = 100 * torch.finfo(dtype).eps if dtype == torch.float32 else 0.05
    try:
        with torch.autocast("cpu", enabled=False):
            exact = functional.linear(x.float(), weight.float(), bias.float())
            expected = {"none": exact, "relu": exact.relu(), "gelu": functional.gelu(exact)}
            return all(
                torch.allclose(linear(x, form, bias, activation).float(), expected[activation], tolerance, tolerance)
                for form in (weight, pack(weight))
                for activation in get_args(Activation)
            )
    except Exception:  # Whatever another version has changed, the public operations compute the same.
        return False
