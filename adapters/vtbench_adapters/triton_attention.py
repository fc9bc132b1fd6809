"""Attention with values narrower than the keys, and a bias for each key, as one GPU kernel in half precision.

Torch's fastest kernels take neither. The keys are split over several programs, so that a single track fills the GPU.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

ROWS, KEYS, WARPS, STAGES = 128, 64, 8, 3
_LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit
def _attend_to_part(  # type: ignore[no-untyped-def]
    queries, keys, values, bias, results, totals, query_count, key_count, part_size, scale,
    width: tl.constexpr, value_width: tl.constexpr, rows: tl.constexpr, block: tl.constexpr,
):  # fmt: skip
    """For `rows` queries and one part of the keys: the attention's result, and the log2 of its weights' sum."""
    part, item = tl.program_id(1), tl.program_id(2).to(tl.int64)
    row = tl.program_id(0) * rows + tl.arange(0, rows)
    channels, value_channels = tl.arange(0, width)[None, :], tl.arange(0, value_width)[None, :]
    own = tl.load(queries + (item * query_count + row[:, None]) * width + channels)
    keys += item * key_count * width
    values += item * key_count * value_width
    bias += item * key_count
    top = tl.full([rows], -1e30, tl.float32)
    total = tl.zeros([rows], tl.float32)
    result = tl.zeros([rows, value_width], tl.float32)
    for first in range(part * part_size, tl.minimum((part + 1) * part_size, key_count), block):
        column = first + tl.arange(0, block)
        inside = column < key_count
        seen = tl.load(keys + column[:, None] * width + channels, inside[:, None], 0.0)
        added = tl.load(bias + column, inside, float("-inf")) * _LOG2_E
        scores = tl.dot(own, tl.trans(seen)) * (scale * _LOG2_E) + added[None, :]
        raised = tl.maximum(top, tl.max(scores, 1))
        weights, shrink = tl.exp2(scores - raised[:, None]), tl.exp2(top - raised)
        taken = tl.load(values + column[:, None] * value_width + value_channels, inside[:, None], 0.0)
        result = tl.dot(weights.to(taken.dtype), taken, result * shrink[:, None])
        top, total = raised, total * shrink + tl.sum(weights, 1)
    place = (item * tl.num_programs(1) + part) * query_count + row
    tl.store(results + place[:, None] * value_width + value_channels, result / tl.maximum(total, 1e-30)[:, None])
    tl.store(totals + place, (top + tl.log2(total)) / _LOG2_E)


def attend_narrow(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor, parts: int = 4) -> Tensor:
    """On (batch, tokens, channels), with a multiple of `ROWS` queries. `bias` is (batch, keys), in float32."""
    (batch, count, width), (_, key_count, value_width) = queries.shape, values.shape
    results = queries.new_empty(batch, parts, count, value_width, dtype=torch.float32)
    totals = queries.new_empty(batch, parts, count, dtype=torch.float32)
    inputs = [tensor.contiguous() for tensor in (queries, keys, values.to(keys.dtype), bias)]
    part_size = -(-key_count // (parts * KEYS)) * KEYS
    kernel: Any = _attend_to_part[count // ROWS, parts, batch]
    sizes = count, key_count, part_size, width**-0.5, width, value_width, ROWS, KEYS
    kernel(*inputs, results, totals, *sizes, num_warps=WARPS, num_stages=STAGES)
    return (results * totals.softmax(1)[..., None]).sum(1).to(queries.dtype)
