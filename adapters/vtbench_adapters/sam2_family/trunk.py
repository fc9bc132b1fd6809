"""Runs the transformer blocks of an image encoder, with less work and memory traffic than their own `forward`."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from vtbench_adapters.kernels import mlp

_BAND_BYTES = 12 * 2**20


def run_block(block: Any, x: Tensor) -> Tensor:
    """One of `sam2`'s `MultiScaleBlock`s on (batch, height, width, channels).

    Windows do not see each other, so on the CPU a large map goes through in bands that stay in the cache.
    """
    if not block.window_size or x.device.type != "cpu":
        return _block(block, x)
    row_bytes = 4 * x.shape[0] * x.shape[2] * 4 * block.dim_out
    rows = max(_BAND_BYTES // row_bytes // block.window_size, 1) * block.window_size
    if 2 * rows >= x.shape[1] and x.shape[1] * row_bytes < 2 * _BAND_BYTES:
        return _block(block, x)
    return torch.cat([_block(block, band) for band in x.split(rows, 1)], 1)


def _block(block: Any, x: Tensor) -> Tensor:
    normed = block.norm1(x)
    if block.dim != block.dim_out:
        x = _pool(block.proj(normed))
    x = x + block.attn.proj(_attention(block, normed)[:, : x.shape[1], : x.shape[2]])
    widen, narrow = block.mlp.layers
    return x.add_(mlp(block.norm2(x), widen, narrow, "gelu"))


def _pool(x: Tensor) -> Tensor:
    return functional.max_pool2d(x.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)


def _attention(block: Any, x: Tensor) -> Tensor:
    """Attention within windows, before the output projection and still padded to whole windows."""
    batch, height, width, _ = x.shape
    window = (block.window_size or height, block.window_size or width)
    down, across = -(-height // window[0]), -(-width // window[1])
    qkv = block.attn.qkv(x)
    if (down * window[0], across * window[1]) != (height, width):
        # The authors pad the input with zeros, whose projection is just the bias.
        padded = block.attn.qkv.bias.to(qkv.dtype).repeat(batch, down * window[0], across * window[1], 1)
        padded[:, :height, :width] = qkv
        qkv = padded
    windows = qkv.view(batch, down, window[0], across, window[1], -1).transpose(2, 3).flatten(0, 2)
    queries, keys, values = windows.chunk(3, -1)
    if block.q_stride:
        queries = _pool(queries)
    heads = (
        part.flatten(1, 2).unflatten(2, (block.attn.num_heads, -1)).transpose(1, 2) for part in (queries, keys, values)
    )
    attended = (
        functional.scaled_dot_product_attention(*heads).transpose(1, 2).reshape(batch, down, across, *queries.shape[1:])
    )
    return attended.transpose(2, 3).flatten(3, 4).flatten(1, 2)
