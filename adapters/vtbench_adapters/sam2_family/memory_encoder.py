"""From a frame's embedding and a mask to the memory of them."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from vtbench.plugins.runtime import Runtime
from vtbench_adapters.layers import Convolution, Dense, Mlp, Norm, constant

_ABSENT, _PRESENT = -10.0, 10.0
"""What the encoder takes a probability of 0 and of 1 as."""


class _MixingBlock:
    """A ConvNeXt block."""

    def __init__(self, block: Any, runtime: Runtime) -> None:
        self.mix, self.norm = Convolution(block.dwconv, runtime), Norm(block.norm, runtime)
        self.mlp, self.scale = Mlp([block.pwconv1, block.pwconv2], "gelu", runtime), constant(block.gamma, runtime)

    def __call__(self, x: Tensor) -> Tensor:
        return torch.addcmul(x, self.scale, self.mlp(self.norm(self.mix(x))))


class MemoryEncoder:
    def __init__(self, model: Any, runtime: Runtime) -> None:
        encoder, self.dtype = model.memory_encoder, runtime.dtype
        *halvings, widening = encoder.mask_downsampler.encoder
        self.halvings = [
            (Convolution(convolution, runtime), Norm(norm, runtime))
            for convolution, norm in zip(halvings[0::3], halvings[1::3], strict=True)  # Each third is a GELU.
        ]
        self.widen, self.from_embedding = Dense.of(widening, runtime), Dense.of(encoder.pix_feat_proj, runtime)
        self.blocks = [_MixingBlock(block, runtime) for block in encoder.fuser.layers]
        self.output = Dense.of(encoder.out_proj, runtime)
        self.lowest = constant(torch.tensor([_ABSENT]), runtime, torch.float32)
        absence = model.no_obj_embed_spatial
        self.absence = None if absence is None else constant(absence, runtime)

    def __call__(self, for_memory: Tensor, logits: Tensor, binarise: Tensor, absent: Tensor) -> Tensor:
        """Memories (batch, tokens, 64) in bfloat16, from low-resolution logits (batch, height, width).

        `for_memory` is what `from_embedding` has made of the embedding. The last two hold a flag for each item.
        """
        large = functional.interpolate(logits[:, None], scale_factor=4, mode="bilinear")[:, 0, :, :, None]
        probability = torch.where(binarise[:, None, None, None], large > 0, large.sigmoid())
        x = torch.add(self.lowest, probability, alpha=_PRESENT - _ABSENT).to(self.dtype)
        for halve, norm in self.halvings:
            x = functional.gelu(norm(halve(x)))
        x = self.widen(x).add_(for_memory.view(x.shape))
        for block in self.blocks:
            x = block(x)
        memory = self.output(x).flatten(1, 2)
        if self.absence is not None:
            memory = torch.addcmul(memory, absent[:, None, None], self.absence)
        return memory.to(torch.bfloat16)
