"""SAM 2's memory attention, rearranged to give the same result for less work.

- The first self-attention does not depend on the memory, so it is done once a frame for all tracks.
- There is one head, so the projections of the values and of the output are one linear map.
- The memory's values are a linear map of 64 channels: attention averages those 64, and the map is applied afterwards.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import torch
from sam2.modeling.position_encoding import compute_axial_cis
from torch import Tensor
from torch.nn import functional

from vtbench.plugins.runtime import Runtime
from vtbench_adapters import tiles
from vtbench_adapters.kernels import attend
from vtbench_adapters.layers import Dense, Mlp, Norm, chained, constant, has_onednn
from vtbench_adapters.sam2_family.architectures import MEMORY_WIDTH, WIDTH
from vtbench_adapters.sam2_family.averaging import Values, chosen_way

POINTER_TOKENS = WIDTH // MEMORY_WIDTH
_POOLED = 4
"""EfficientTAM's variants average this many of a memory's tokens into one."""


class Bank(NamedTuple):
    """What a batch of tracks attends to. Each is padded to one size, by repeating its first memory and pointer."""

    memories: Tensor
    """(batch, memories, tokens, 64)"""
    rows: Tensor
    """(batch, memories): the temporal row of each."""
    pointers: Tensor
    """(batch, pointers, 256)"""
    distances: Tensor
    """(batch, pointers): frames back, scaled."""
    weights: Tensor
    """(batch, memories + pointers): what the input to each one's keys is multiplied by."""
    counts: Tensor
    """(batch, memories + pointers): 1, or 0 for padding."""


def sine_positions(encoding: Any, side: int) -> Tensor:
    """A sine position encoding as (tokens, channels)."""
    return encoding(torch.empty(1, 0, side, side))[0].flatten(1).T


def _rotate(x: Tensor, rotation: Tensor) -> None:
    """The rotary position encoding, in place on (..., tokens, 256) in float32. `rotation` is (tokens, 128, 2)."""
    pairs = x.unflatten(-1, (-1, 2))
    if torch.compiler.is_compiling():  # The compiler does not generate code for complex numbers.
        (a, b), (cos, sin) = pairs.unbind(-1), rotation.unbind(-1)
        pairs.copy_(torch.stack([a * cos - b * sin, a * sin + b * cos], -1))
    else:
        torch.view_as_complex(pairs).mul_(torch.view_as_complex(rotation))


class _Layer:
    def __init__(self, layer: Any, runtime: Runtime) -> None:
        own, cross = layer.self_attn, layer.cross_attn_image
        self.own_norm, self.cross_norm = Norm(layer.norm1, runtime), Norm(layer.norm2, runtime)
        value_weight, value_bias = chained(own.v_proj, own.out_proj)
        self.own_projections = Dense(
            torch.cat([own.q_proj.weight, own.k_proj.weight, value_weight]),
            torch.cat([own.q_proj.bias, own.k_proj.bias, value_bias]),
            runtime,
        )
        self.queries, self.keys = Dense.of(cross.q_proj, runtime), Dense.of(cross.k_proj, runtime)
        self.output = Dense(*chained(cross.v_proj, cross.out_proj), runtime)
        self.mlp_norm, self.mlp = Norm(layer.norm3, runtime), Mlp([layer.linear1, layer.linear2], "relu", runtime)


class MemoryAttention:
    def __init__(self, model: Any, pooling: str | None, runtime: Runtime) -> None:
        """`pooling` is EfficientTAM's variant `1` or `2`, or None."""
        self.pooling, self.dtype, self.way = pooling, runtime.dtype, chosen_way(runtime)
        self.side = side = model.image_size // 16
        self.streams_keys = has_onednn(runtime) and self.way == "masked" and side**2 >= tiles.KEYS
        self.layers = [_Layer(layer, runtime) for layer in model.memory_attention.layers]
        self.norm = Norm(model.memory_attention.norm, runtime)
        self.image_position = constant(0.1 * sine_positions(model.image_encoder.neck.position_encoding, side), runtime)

        def exact(tensor: Tensor) -> Tensor:
            return constant(tensor, runtime, torch.float32)

        self.rotation = exact(torch.view_as_real(compute_axial_cis(WIDTH, side, side)))
        # For each temporal row, (tokens, 64).
        self.positions = exact(
            sine_positions(model.memory_encoder.position_encoding, side) + model.maskmem_tpos_enc[:, 0]
        )
        self.pointer_time: tuple[Tensor, Tensor] | None = None
        if model.add_tpos_enc_to_obj_ptrs:
            self.pointer_time = exact(model.obj_ptr_tpos_proj.weight), exact(model.obj_ptr_tpos_proj.bias)
        half = WIDTH // 2
        self.pointer_frequencies = exact((10000 ** (-2 * (torch.arange(half) // 2) / half)).repeat(2))
        self.pointer_phases = exact(torch.tensor([0, math.pi / 2]).repeat_interleave(half))  # Sines, then cosines.

    def begin(self, embedding: Tensor) -> Tensor:
        """The part that needs no memory, on (batch, tokens, 256)."""
        return self._self_attend(self.layers[0], embedding + self.image_position)

    def finish(self, x: Tensor, bank: Bank, *, padded: bool, pooled: bool) -> Tensor:
        """From the result of `begin` to the features that the decoder takes."""
        slots, placed = bank.rows.shape[1], self._placed(bank)
        memories = self._pool(bank.memories.float()) if pooled else bank.memories
        pointers = bank.pointers.unflatten(2, (POINTER_TOKENS, MEMORY_WIDTH))
        tokens = torch.cat([memories.flatten(1, 2), pointers.flatten(1, 2)], 1)
        values = Values(tokens, self._counts(bank, padded=padded, pooled=pooled), self.way, self.dtype)
        for index, layer in enumerate(self.layers):
            x = self._self_attend(layer, x) if index else x
            queries = self._rotated(layer.queries(layer.cross_norm(x)), 1)
            if self.streams_keys and len(x) == 1 and not padded and not pooled:
                blocks = partial(self._key_blocks, layer, placed[0], values.values[0], slots)
                averages = tiles.average(queries[0], blocks).to(self.dtype)[None]
            else:
                keys = self._rotated(layer.keys(placed), slots)
                averages = values.average(queries, self._pool_keys(keys, slots) if pooled else keys)
            x = layer.output(averages).add_(x)
            x = x.add_(layer.mlp(layer.mlp_norm(x)))
        return self.norm(x)

    def _key_blocks(self, layer: _Layer, placed: Tensor, values: Tensor, slots: int) -> Iterator[tiles.KeyBlock]:
        """For the CPU: one track's keys, made a block at a time, so that they never leave the cache."""
        tokens = self.side**2
        for slot, first in product(range(slots), range(0, tokens, tiles.KEYS)):
            memory, part = slice(slot * tokens, (slot + 1) * tokens), slice(first, first + tiles.KEYS)
            keys = layer.keys(placed[memory][part]).float()
            _rotate(keys, self.rotation[part])
            yield tiles.KeyBlock(keys.to(self.dtype), values[memory][part])
        yield tiles.KeyBlock(layer.keys(placed[slots * tokens :]), values[slots * tokens :])

    def _self_attend(self, layer: _Layer, x: Tensor) -> Tensor:
        projected = layer.own_projections(layer.own_norm(x)).unflatten(2, (3, WIDTH)).transpose(1, 2)
        asking = projected[:, :2].float()
        _rotate(asking, self.rotation)
        queries, keys = asking.to(self.dtype).chunk(2, 1)
        return x + attend(queries, keys, projected[:, 2:])[:, 0]

    def _rotated(self, x: Tensor, grids: int) -> Tensor:
        """(batch, tokens, 256), whose first tokens are `grids` whole frames. Pointers, after those, have no place."""
        x = x.float()
        _rotate(x[:, : grids * self.side**2].unflatten(1, (grids, -1)), self.rotation)
        return x.to(self.dtype)

    def _placed(self, bank: Bank) -> Tensor:
        """The input to the keys: the memories' tokens and then the pointers', with their positions and weights."""
        memory_weights, pointer_weights = bank.weights[..., None, None].tensor_split([bank.rows.shape[1]], 1)
        memories = self.positions[bank.rows].add_(bank.memories).mul_(memory_weights)
        pointers = bank.pointers.unflatten(2, (POINTER_TOKENS, MEMORY_WIDTH))
        if self.pointer_time:
            waves = torch.addcmul(self.pointer_phases, bank.distances[..., None], self.pointer_frequencies).sin_()
            pointers = pointers + functional.linear(waves, *self.pointer_time)[:, :, None]
        return torch.cat([memories.flatten(1, 2), (pointers * pointer_weights).flatten(1, 2)], 1).to(self.dtype)

    def _pool(self, x: Tensor) -> Tensor:
        """Average 2 x 2 tokens of (..., tokens, channels)."""
        grid = x.reshape(-1, self.side, self.side, x.shape[-1]).permute(0, 3, 1, 2)
        return functional.avg_pool2d(grid, 2).permute(0, 2, 3, 1).reshape(*x.shape[:-2], -1, x.shape[-1])

    def _pool_keys(self, keys: Tensor, slots: int) -> Tensor:
        memories, pointers = keys.tensor_split([slots * self.side**2], 1)
        memories = self._pool(memories.unflatten(1, (slots, -1))).flatten(1, 2)
        return torch.cat([memories + math.log(_POOLED) if self.pooling == "2" else memories, pointers], 1)

    def _counts(self, bank: Bank, *, padded: bool, pooled: bool) -> Tensor | None:
        """How often each key counts, unless all count once. In variant 1, a pooled key counts for those it replaces."""
        weighted = pooled and self.pooling == "1"
        if not padded and not weighted:
            return None
        memories, pointers = bank.counts.tensor_split([bank.rows.shape[1]], 1)
        if weighted:
            memories = memories * _POOLED
        tokens = self.side**2 // (_POOLED if pooled else 1)
        return torch.cat([memories.repeat_interleave(tokens, 1), pointers.repeat_interleave(POINTER_TOKENS, 1)], 1)
