"""From pixels to the embedding and the decoder's high-resolution maps."""

from typing import Any

import torch
from torch import Tensor

from vtbench.plugins.runtime import Runtime
from vtbench_adapters.layers import Convolution, Dense, Norm, chained, constant
from vtbench_adapters.sam2_family.trunk import Block

_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
"""Of ImageNet's red, green and blue."""


class ImageEncoder:
    """SAM 2's Hiera or EfficientTAM's ViT, each with its neck."""

    def __init__(self, model: Any, runtime: Runtime) -> None:
        trunk, self.dtype = model.image_encoder.trunk, runtime.dtype
        mean, deviation = torch.tensor(_MEAN), torch.tensor(_DEVIATION)
        self.pixel_scale = constant(1 / (255 * deviation), runtime, torch.float32)
        self.pixel_offset = constant(-mean / deviation, runtime, torch.float32)
        self.patches = Convolution(trunk.patch_embed.proj, runtime)
        side = model.image_size // trunk.patch_embed.proj.stride[0]
        self.position = constant(trunk._get_pos_embed((side, side)), runtime)
        self.blocks, self.stage_ends = [Block(block, runtime) for block in trunk.blocks], trunk.stage_ends
        self.neck = (_PyramidNeck if model.use_high_res_features_in_sam else _PlainNeck)(model, runtime)

    def __call__(self, images: Tensor) -> list[Tensor]:
        """From RGB of shape (batch, size, size, 3) and range 0 to 255. All results have their channels last."""
        x = self.patches(torch.addcmul(self.pixel_offset, images, self.pixel_scale).to(self.dtype)) + self.position
        levels = []
        for index, block in enumerate(self.blocks):
            x = block(x)
            if index in self.stage_ends:
                levels.append(x)
        return self.neck(levels)


class _PyramidNeck:
    def __init__(self, model: Any, runtime: Runtime) -> None:
        coarsest, coarse, fine, finest = (level.conv for level in model.image_encoder.neck.convs)
        decoder = model.sam_mask_decoder
        # The two finest levels feed only the decoder's narrow projections, so each pair is one linear map.
        self.maps = [
            Dense(*chained(finest, decoder.conv_s0), runtime),
            Dense(*chained(fine, decoder.conv_s1), runtime),
            Dense.of(coarse, runtime),
            Dense.of(coarsest, runtime),
        ]

    def __call__(self, levels: list[Tensor]) -> list[Tensor]:
        finest, fine, coarse, coarsest = (project(level) for project, level in zip(self.maps, levels, strict=True))
        squares = coarse.unflatten(2, (-1, 2)).unflatten(1, (-1, 2))
        embedding = squares + coarsest[:, :, None, :, None]
        return [embedding.reshape(coarse.shape), finest, fine]


class _PlainNeck:
    def __init__(self, model: Any, runtime: Runtime) -> None:
        narrow, first_norm, mix, second_norm = model.image_encoder.neck.convs[0]
        self.narrow, self.first_norm = Dense.of(narrow, runtime), Norm(first_norm, runtime)
        self.mix, self.second_norm = Convolution(mix, runtime), Norm(second_norm, runtime)

    def __call__(self, levels: list[Tensor]) -> list[Tensor]:
        return [self.second_norm(self.mix(self.first_norm(self.narrow(levels[0]))))]
