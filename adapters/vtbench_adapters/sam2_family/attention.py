"""SAM 2's memory attention, rearranged to give the same result for less work.

- The first self-attention does not depend on the memory, so it is done once a frame for all tracks.
- Values are a linear map of 64 channels: attention averages those 64, and the map is applied afterwards.
"""

import math
from typing import Any, NamedTuple

import torch
from sam2.modeling.position_encoding import compute_axial_cis
from torch import Tensor
from torch.nn import functional

from vtbench_adapters.kernels import attend, linear, mlp
from vtbench_adapters.sam2_family.architectures import MEMORY_WIDTH, WIDTH

POINTER_TOKENS = WIDTH // MEMORY_WIDTH


class Bank(NamedTuple):
    """What a batch of tracks attends to, padded to the same number of memories and pointers."""

    memories: Tensor
    """(batch, memories, tokens, 64)"""
    rows: Tensor
    """(batch, memories): the temporal row of each; -1 is padding."""
    pointers: Tensor
    """(batch, pointers, 256)"""
    distances: Tensor
    """(batch, pointers): frames back, scaled; -1 is padding."""
    weights: Tensor
    """(batch, memories + pointers): what the input to each one's keys is multiplied by."""


def sine_positions(encoding: Any, side: int, device: torch.device) -> Tensor:
    """A sine position encoding as (tokens, channels)."""
    return encoding(torch.empty(1, 0, side, side, device=device))[0].flatten(1).T.contiguous()


class MemoryAttention:
    def __init__(self, model: Any, pooling: str | None) -> None:
        """`model` is still in float32. `pooling` is EfficientTAM's variant `1` or `2`, or None."""
        self.model, self.pooling = model, pooling
        self.layers = model.memory_attention.layers
        self.side = side = model.image_size // 16
        device = model.no_mem_embed.device
        self.rotation = torch.view_as_real(compute_axial_cis(WIDTH, side, side)).to(device)
        self.image_position = 0.1 * sine_positions(model.image_encoder.neck.position_encoding, side, device)
        self.memory_position = sine_positions(model.memory_encoder.position_encoding, side, device)
        self.pointer_periods = 10000 ** (2 * (torch.arange(WIDTH // 2, device=device) // 2) / (WIDTH // 2))
        self.outputs = [
            (cross.out_proj.weight @ cross.v_proj.weight, cross.out_proj(cross.v_proj.bias))
            for cross in (layer.cross_attn_image for layer in self.layers)
        ]

    def _rotate(self, x: Tensor) -> Tensor:
        """The rotary position encoding, on (..., tokens, 256)."""
        pairs = x.float().unflatten(-1, (-1, 2))
        if torch.compiler.is_compiling():  # The compiler does not generate code for complex numbers.
            (a, b), (cos, sin) = pairs.unbind(-1), self.rotation.unbind(-1)
            rotated = torch.stack([a * cos - b * sin, a * sin + b * cos], -1)
        else:
            rotated = torch.view_as_real(torch.view_as_complex(pairs) * torch.view_as_complex(self.rotation))
        return rotated.flatten(-2).to(x.dtype)

    def _self_attend(self, layer: Any, x: Tensor) -> Tensor:
        normed, own = layer.norm1(x)[:, None], layer.self_attn
        attended = attend(self._rotate(own.q_proj(normed)), self._rotate(own.k_proj(normed)), own.v_proj(normed))
        return x + own.out_proj(attended[:, 0])

    def begin(self, embedding: Tensor) -> Tensor:
        """The part that needs no memory, on (batch, tokens, 256)."""
        return self._self_attend(self.layers[0], embedding + self.image_position)

    def finish(self, x: Tensor, bank: Bank, *, padded: bool, pooled: bool) -> Tensor:
        """From the result of `begin` to the features that the decoder takes."""
        memories = bank.memories.float()
        memory_weights, pointer_weights = bank.weights[..., None, None].tensor_split([bank.rows.shape[1]], 1)
        placed = memories + (self.memory_position + self.model.maskmem_tpos_enc[bank.rows, 0])
        placed *= memory_weights
        parts = placed.split(1, 1) if placed.is_cpu else [placed]  # One memory at a time stays in a CPU's cache.
        pointers = bank.pointers.unflatten(2, (POINTER_TOKENS, MEMORY_WIDTH))
        placed_pointers = ((pointers + self._pointer_times(bank.distances)) * pointer_weights).flatten(1, 2)
        values = (self._pool(memories) if pooled else memories).flatten(1, 2)
        values = torch.cat([values, pointers.flatten(1, 2)], 1)
        bias = self._bias(bank, padded=padded, pooled=pooled)
        for index, (layer, output) in enumerate(zip(self.layers, self.outputs, strict=True)):
            x = self._self_attend(layer, x) if index else x
            cross = layer.cross_attn_image
            queries = self._rotate(cross.q_proj(layer.norm2(x)))
            keys = [self._keys(cross, part, pooled=pooled).flatten(1, 2) for part in parts]
            all_keys = torch.cat([*keys, cross.k_proj(placed_pointers)], 1)
            x = x + linear(attend(queries[:, None], all_keys[:, None], values[:, None], bias)[:, 0], *output)
            x = x + mlp(layer.norm3(x), layer.linear1, layer.linear2, "relu")
        return self.model.memory_attention.norm(x)

    def _keys(self, cross: Any, memory: Tensor, *, pooled: bool) -> Tensor:
        keys = self._rotate(cross.k_proj(memory))
        if pooled:
            return self._pool(keys) + (math.log(4) if self.pooling == "2" else 0)
        return keys

    def _pointer_times(self, distances: Tensor) -> Tensor | int:
        if not self.model.add_tpos_enc_to_obj_ptrs:
            return 0
        angles = distances[..., None] / self.pointer_periods
        return self.model.obj_ptr_tpos_proj(torch.cat([angles.sin(), angles.cos()], -1))[:, :, None]

    def _pool(self, x: Tensor) -> Tensor:
        """Average 2 x 2 tokens of (..., tokens, channels)."""
        grid = x.reshape(-1, self.side, self.side, x.shape[-1]).permute(0, 3, 1, 2)
        return functional.avg_pool2d(grid, 2).permute(0, 2, 3, 1).reshape(*x.shape[:-2], -1, x.shape[-1])

    def _bias(self, bank: Bank, *, padded: bool, pooled: bool) -> Tensor | None:
        weighted = pooled and self.pooling == "1"
        if not padded and not weighted:
            return None
        memories = torch.where(bank.rows < 0, -math.inf, math.log(4) if weighted else 0.0)
        pointers = torch.where(bank.distances < 0, -math.inf, 0.0)
        tokens = self.side**2 // (4 if pooled else 1)
        return torch.cat([memories.repeat_interleave(tokens, 1), pointers.repeat_interleave(POINTER_TOKENS, 1)], 1)
