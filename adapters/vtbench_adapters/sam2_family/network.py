"""The network's stages as functions of tensors. They hold no tracking state, and never wait for the device."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from sam2.modeling.sam2_utils import LayerNorm2d
from torch import Tensor, nn
from torch.nn import functional

from vtbench.data.boxes import Size
from vtbench.plugins.runtime import Runtime
from vtbench_adapters.kernels import for_inference, linear, mlp
from vtbench_adapters.sam2_family.attention import Bank, MemoryAttention
from vtbench_adapters.sam2_family.policy import MISS
from vtbench_adapters.sam2_family.trunk import run_block


@dataclass(frozen=True, eq=False)
class Features:
    """One frame as all tracks see it. Tensors have a batch size of 1."""

    frame_size: Size
    embedding: Tensor
    """(1, tokens, 256)"""
    attended: Tensor
    """The embedding after the first self-attention."""
    for_memory: Tensor
    """The embedding as the memory encoder takes it."""
    details: tuple[Tensor, ...]
    """The decoder's two high-resolution maps; EfficientTAM has none."""


class DecoderOutput(NamedTuple):
    """The decoder's four masks: the first for unambiguous prompts, the others the three candidates."""

    logits: Tensor
    predicted_ious: Tensor
    tokens: Tensor
    object_scores: Tensor


class _ChannelNorm(LayerNorm2d):
    """The same normalisation as one fused kernel on channels-last maps."""

    def forward(self, x: Tensor) -> Tensor:
        normed = functional.layer_norm(
            x.permute(0, 2, 3, 1).float(), self.weight.shape, self.weight, self.bias, self.eps
        )
        return normed.permute(0, 3, 1, 2)


def _pointwise(convolution: Any, x: Tensor) -> Tensor:
    """A 1 x 1 convolution on channels in the last dimension."""
    return linear(x, convolution.weight.flatten(1), convolution.bias)


class Network:
    def __init__(self, model: Any, pooling: str | None, runtime: Runtime) -> None:
        self.model = model.eval().requires_grad_(False).to(runtime.device)
        self.side = model.image_size // 16
        self.attention = MemoryAttention(model, pooling)
        self.trunk, self.neck = model.image_encoder.trunk, model.image_encoder.neck
        self.patch_position = self.trunk._get_pos_embed(
            (model.image_size // self.trunk.patch_embed.proj.stride[0],) * 2
        )
        self.patch_position = self.patch_position.contiguous()
        self.mean = torch.tensor([0.485, 0.456, 0.406], device=runtime.device)
        self.deviation = torch.tensor([0.229, 0.224, 0.225], device=runtime.device)
        prompts, decoder = model.sam_prompt_encoder, model.sam_mask_decoder
        self.decoder_position = prompts.get_dense_pe()
        self.no_points = prompts.not_a_point_embed.weight.expand(1, 2, -1)
        self.no_mask = prompts.no_mask_embed.weight[..., None, None]
        # The neck's two finest levels feed only the decoder's narrow projections, so each pair is one linear map.
        self.detail_maps = [
            (narrow.weight.flatten(1) @ wide.weight.flatten(1), _pointwise(narrow, wide.bias[None])[0])
            for narrow, wide in (
                [(decoder.conv_s0, self.neck.convs[3].conv), (decoder.conv_s1, self.neck.convs[2].conv)]
                if model.use_high_res_features_in_sam
                else []
            )
        ]
        for module in model.modules():
            if isinstance(module, LayerNorm2d):
                module.__class__ = _ChannelNorm
            if isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
                module.to(memory_format=torch.channels_last)
        for_inference(model, runtime)

    def encode(self, images: Tensor) -> tuple[Tensor, ...]:
        """From RGB of shape (batch, size, size, 3) and range 0 to 255 to the tensors of `Features`, in their order."""
        x = self.trunk.patch_embed(((images / 255 - self.mean) / self.deviation).permute(0, 3, 1, 2))
        x = x + self.patch_position
        levels = []
        for index, block in enumerate(self.trunk.blocks):
            x = run_block(block, x)
            if index in self.trunk.stage_ends:
                levels.append(x)
        details = [
            linear(level, *detail_map).permute(0, 3, 1, 2)
            for level, detail_map in zip(levels, self.detail_maps, strict=False)
        ]
        if details:
            coarse = _pointwise(self.neck.convs[0].conv, x).float().repeat_interleave(2, 1).repeat_interleave(2, 2)
            embedding = (_pointwise(self.neck.convs[1].conv, levels[2]) + coarse).flatten(1, 2)
        else:
            embedding = self.neck.convs[0](x.permute(0, 3, 1, 2)).flatten(2).transpose(1, 2)
        for_memory = _pointwise(self.model.memory_encoder.pix_feat_proj, embedding)
        return embedding, self.attention.begin(embedding), for_memory, *details

    def decode(
        self, tokens: Tensor, *details: Tensor, points: Tensor | None = None, mask: Tensor | None = None
    ) -> DecoderOutput:
        """Decode (batch, tokens, 256), with prompt embeddings if there is a prompt."""
        outputs = self.model.sam_mask_decoder.predict_masks(
            image_embeddings=self._grid(tokens),
            image_pe=self.decoder_position,
            sparse_prompt_embeddings=self.no_points.expand(len(tokens), -1, -1) if points is None else points,
            dense_prompt_embeddings=self.no_mask if mask is None else mask,
            repeat_image=False,
            high_res_features=list(details),
        )
        return DecoderOutput(*(output.float() for output in outputs))

    def _grid(self, tokens: Tensor) -> Tensor:
        return tokens.unflatten(1, (self.side, self.side)).permute(0, 3, 1, 2)

    def point_to(self, tokens: Tensor, present: Tensor) -> Tensor:
        """Object pointers (batch, 256) from the chosen masks' tokens."""
        return torch.where(present[:, None], self.model.obj_ptr_proj(tokens).float(), self.model.no_obj_ptr)

    def memorise(self, for_memory: Tensor, logits: Tensor, binarise: Tensor, absent: Tensor) -> Tensor:
        """Memories (batch, tokens, 64) in bfloat16, from low-resolution logits (batch, height, width)."""
        encoder = self.model.memory_encoder
        large = functional.interpolate(logits[:, None], scale_factor=4, mode="bilinear")
        mask = torch.where(binarise[:, None, None, None], large > 0, large.sigmoid()).mul_(20).sub_(10)
        *downsampling, widening = encoder.mask_downsampler.encoder
        for layer in downsampling:
            mask = layer(mask)
        x = for_memory + _pointwise(widening, mask.flatten(2).transpose(1, 2))
        for block in encoder.fuser.layers:
            mixed = block.norm(block.dwconv(self._grid(x))).flatten(2).transpose(1, 2)
            x = x + block.gamma * mlp(mixed, block.pwconv1, block.pwconv2, "gelu")
        memory = _pointwise(encoder.out_proj, x)
        if self.model.no_obj_embed_spatial is not None:
            memory = memory + absent[:, None, None] * self.model.no_obj_embed_spatial
        return memory.to(torch.bfloat16)

    def segment(
        self,
        memories: Tensor,
        rows: Tensor,
        pointers: Tensor,
        distances: Tensor,
        weights: Tensor,
        attended: Tensor,
        *details: Tensor,
        padded: bool,
        pooled: bool,
    ) -> tuple[Tensor, ...]:
        """From a bank and a frame to the three candidates.

        The bank comes in its parts, because a compiled stage takes only tensors.
        """
        bank = Bank(memories, rows, pointers, distances, weights)
        output = self.decode(self.attention.finish(attended, bank, padded=padded, pooled=pooled), *details)
        return output.logits[:, 1:], output.predicted_ious[:, 1:], output.tokens[:, 1:], output.object_scores

    def remember(
        self,
        for_memory: Tensor,
        logits: Tensor,
        tokens: Tensor,
        present: Tensor,
        binarise: Tensor,
        marked_empty: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """The memories and the pointers of a batch of chosen candidates."""
        masks = torch.where(present[:, None, None], logits, MISS)
        return self.memorise(for_memory, masks, binarise, marked_empty), self.point_to(tokens, present)
