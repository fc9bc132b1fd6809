"""Attention on the CPU as oneDNN products, on tiles of scores that stay in the cache.

A softmax takes each row's maximum first, so that nothing overflows. That costs more than the exponentials, and trained
networks seldom need it. So the powers are taken as they are, and only if a row's sum shows that they have left
float32's range is the work done again with the maximum.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from vtbench_adapters import onednn

ROWS, KEYS = 1024, 1024
"""Of a tile. They do not depend on the number of threads, so that the order of the sums does not either."""
_SAFE_SUMS = 2.0**-90, 2.0**110
"""Within these, powers that underflow are below the rounding error, and values of up to 100,000 do not overflow."""


class KeyBlock(NamedTuple):
    """Some of the keys of one head, with all its queries. Scores are logarithms to the base 2."""

    queries: Tensor
    """(queries, channels), multiplied by `query_scale`."""
    keys: Tensor
    """(keys, channels)"""
    values: Tensor
    """(keys, any number of channels)"""
    bias: Tensor | None = None
    """(keys,)"""


def query_scale(channels: int) -> float:
    """Attention's own scale, and the change to the base 2, whose powers are the quickest."""
    return math.log2(math.e) / math.sqrt(channels)


def attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None) -> Tensor:
    """As `kernels.attend`, for tensors that oneDNN takes."""
    batch, heads, count, channels = queries.shape
    result = values.new_empty(batch, count, heads, values.shape[3]).transpose(1, 2)

    def attend_head(item: int, head: int) -> Tensor:
        scaled = (queries[item, head] * query_scale(channels)).contiguous()
        offsets = None if bias is None else (bias[item] * math.log2(math.e)).to(queries.dtype)
        parts = [slice(first, first + KEYS) for first in range(0, keys.shape[2], KEYS)]
        blocks = [
            KeyBlock(
                scaled, keys[item, head, part], values[item, head, part], None if offsets is None else offsets[part]
            )
            for part in parts
        ]
        return average(lambda: blocks)

    for item in range(batch):
        for head in range(heads):
            result[item, head] = attend_head(item, head)
    return result


def average(blocks: Callable[[], Iterable[KeyBlock]]) -> Tensor:
    """The values' average for each query, in float32. `blocks` may be called again, and may make each as it is read."""
    sums, totals = _weighted_sums(blocks(), None)
    lowest, highest = _SAFE_SUMS
    if not lowest < totals.min() <= totals.max() < highest:
        maxima = [torch.cat([scores.amax(1, keepdim=True) for scores in _scores(block)]) for block in blocks()]
        sums, totals = _weighted_sums(blocks(), torch.stack(maxima).amax(0))
    return sums.div_(totals)


def _scores(block: KeyBlock) -> Iterator[Tensor]:
    keys = onednn.pack(block.keys)
    return (onednn.linear(tile, keys, block.bias) for tile in block.queries.split(ROWS))


def _weighted_sums(blocks: Iterable[KeyBlock], maxima: Tensor | None) -> tuple[Tensor, Tensor]:
    """For each query, the sum of the weighted values and the sum of the weights."""
    for number, block in enumerate(blocks):
        if number == 0:
            sums = block.values.new_zeros(len(block.queries), block.values.shape[1], dtype=torch.float32)
            totals = sums.new_zeros(len(sums), 1)
        values = onednn.pack(block.values.T)
        for tile, scores in enumerate(_scores(block)):
            rows = slice(tile * ROWS, (tile + 1) * ROWS)
            weights = (scores if maxima is None else scores.sub_(maxima[rows])).exp2_()
            totals[rows].add_(weights.sum(1, keepdim=True))
            sums[rows].add_(onednn.linear(weights, values, None))
    return sums, totals
