"""The transformer blocks of an image encoder, with less work and memory traffic than their own `forward`."""

from typing import Any

import torch
from torch import Tensor

from vtbench.plugins.runtime import Runtime
from vtbench_adapters.kernels import attend
from vtbench_adapters.layers import CACHE_BYTES, Dense, Mlp, Norm


class Block:
    """One of `sam2`'s `MultiScaleBlock`s, on (batch, height, width, channels)."""

    def __init__(self, block: Any, runtime: Runtime) -> None:
        self.window, self.heads, self.pools = block.window_size, block.attn.num_heads, bool(block.q_stride)
        self.attention_norm, self.mlp_norm = Norm(block.norm1, runtime), Norm(block.norm2, runtime)
        self.shortcut = Dense.of(block.proj, runtime) if block.dim != block.dim_out else None
        self.qkv, self.output = Dense.of(block.attn.qkv, runtime), Dense.of(block.attn.proj, runtime)
        self.mlp = Mlp(block.mlp.layers, "gelu", runtime)

    def __call__(self, x: Tensor) -> Tensor:
        """Windows do not see each other, so on the CPU a large map goes through in bands that stay in the cache."""
        batch, height, width, _ = x.shape
        if self.window and x.is_cpu and not torch.compiler.is_compiling():
            row_bytes = batch * width * self.mlp.width * x.element_size()
            rows = max(CACHE_BYTES // row_bytes // self.window, 1) * self.window
            if rows < height:
                return torch.cat([self._run(band) for band in x.split(rows, 1)], 1)
        return self._run(x)

    def _run(self, x: Tensor) -> Tensor:
        normed = self.attention_norm(x)
        if self.shortcut:
            x = _pool(self.shortcut(normed))
        unpadded = self._attend(normed)[:, : x.shape[1], : x.shape[2]]
        x = self.output(unpadded.contiguous()).add_(x)
        return x.add_(self.mlp(self.mlp_norm(x)))

    def _attend(self, x: Tensor) -> Tensor:
        """Attention within windows, before the output projection and still padded to whole windows."""
        batch, height, width, _ = x.shape
        tall, wide = self.window or height, self.window or width
        down, across = -(-height // tall), -(-width // wide)

        def windows(whole: Tensor) -> Tensor:
            return whole.reshape(batch, down, tall, across, wide, -1).transpose(2, 3).flatten(0, 2)

        if (down * tall, across * wide) == (height, width):
            qkv = self.qkv(windows(x))
        else:  # The authors pad the input with zeros, whose projection is just the bias.
            assert self.qkv.bias is not None
            padded = self.qkv.bias.expand(batch, down * tall, across * wide, -1).contiguous()
            padded[:, :height, :width] = self.qkv(x)
            qkv = windows(padded)
        queries, keys, values = qkv.chunk(3, -1)
        if self.pools:
            queries = _pool(queries)
        heads = [part.flatten(1, 2).unflatten(2, (self.heads, -1)).transpose(1, 2) for part in (queries, keys, values)]
        attended = attend(heads[0], heads[1], heads[2]).transpose(1, 2).reshape(batch, down, across, *queries.shape[1:])
        return attended.transpose(2, 3).flatten(3, 4).flatten(1, 2)


def _pool(x: Tensor) -> Tensor:
    """The maximum of each 2 x 2 pixels. `max_pool2d` would also write out where each lies."""
    rows = torch.maximum(x[:, 0::2], x[:, 1::2])
    return torch.maximum(rows[:, :, 0::2], rows[:, :, 1::2])
