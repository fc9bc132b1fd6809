"""Frozen SAM (Kirillov et al., 2023), on transformers' modules, with SAM-PM's conventions for frames and masks."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional
from transformers import SamConfig, SamModel

from vtbench.data.boxes import Box, Size
from vtbench.io.reading import sha256
from vtbench.plugins.runtime import Runtime
from vtbench.plugins.tracker import Prediction
from vtbench_adapters.kernels import SkipInitialisation, attend, for_inference, mlp
from vtbench_adapters.logits import predict
from vtbench_adapters.resizing import Resizer
from vtbench_adapters.weights import load_strictly, read_checkpoint

IMAGE_SIZE, MASK_SIZE, GRID = 1024, 256, 64
"""The sides of SAM's input, of its masks and of its grid of tokens."""
ENCODERS: dict[str, dict[str, Any]] = {
    "base": {
        "hidden_size": 768,
        "num_hidden_layers": 12,
        "num_attention_heads": 12,
        "global_attn_indexes": [2, 5, 8, 11],
    },
    "large": {
        "hidden_size": 1024,
        "num_hidden_layers": 24,
        "num_attention_heads": 16,
        "global_attn_indexes": [5, 11, 17, 23],
    },
}
MEAN, _DEVIATION = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
"""ImageNet's, in RGB from 0 to 255, by which SAM normalises its input."""


@dataclass(frozen=True, eq=False)
class SamFeatures:
    frame_size: Size
    embedding: Tensor
    """(tokens, 256)"""


def fitted(size: Size, side: int) -> Size:
    """`size` with its longest side scaled to `side`."""
    height, width = (max(int(length * side / max(size) + 0.5), 1) for length in size)
    return height, width


def small_mask(mask: np.ndarray) -> Tensor:
    """A frame's bool mask as SAM-PM takes it: resized as a 0/1 byte image, and padded to (256, 256)."""
    height, width = fitted(mask.shape, MASK_SIZE)
    small = np.array(Image.fromarray(mask.astype(np.uint8)).resize((width, height), Image.Resampling.BILINEAR))
    return functional.pad(torch.from_numpy(small), (0, MASK_SIZE - width, 0, MASK_SIZE - height)).bool()


def to_frame(logits: np.ndarray, frame_size: Size, confidence: float, crop: Size) -> Prediction:
    """Float32 logits of shape (256, 256) are upsampled to 1024, cut to `crop`, and resized to the frame."""
    large = functional.interpolate(torch.from_numpy(logits)[None, None], IMAGE_SIZE, mode="bilinear")
    height, width = crop
    return predict(large[0, 0, :height, :width].numpy(), frame_size, confidence)


class Sam:
    def __init__(self, size: str, path: Path, runtime: Runtime) -> None:
        # Meta's decoder has torch's default epsilon in its LayerNorms, where transformers' default is 1e-6.
        config = SamConfig(vision_config=ENCODERS[size], mask_decoder_config={"layer_norm_eps": 1e-5})
        config._attn_implementation = "sdpa"
        with SkipInitialisation(), torch.device("meta"):
            self.model = SamModel(config)
        tensors = read_checkpoint(path)
        if (shared := tensors.get("shared_image_embedding.positional_embedding")) is not None:
            tensors["prompt_encoder.shared_embedding.positional_embedding"] = shared
        load_strictly(self.model, tensors, path, f"SAM {size} under transformers' tensor names")
        for_inference(self.model, runtime)
        self.runtime, self.size, self.path = runtime, size, path
        self._resizer = Resizer("bilinear", runtime)
        self._largest_warm_batch = 0
        self.grid_position = self.model.get_image_wide_positional_embeddings()
        self.position = self.grid_position[0].flatten(1).T.contiguous()
        self.mean, self.deviation = (torch.tensor(values, device=runtime.device) for values in (MEAN, _DEVIATION))

    def identity(self) -> dict[str, Any]:
        """What a trained module records, so that it is never run on another encoder."""
        return {"model": self.size, "sam": sha256(self.path)}

    def prepare(self, frame: np.ndarray) -> tuple[Tensor, Size]:
        size = frame.shape[:2]
        return self._resizer.prepare(frame, fitted(size, IMAGE_SIZE)), size

    def encode(self, inputs: list[tuple[Tensor, Size]]) -> list[SamFeatures]:
        images = torch.zeros(len(inputs), IMAGE_SIZE, IMAGE_SIZE, 3, device=self.runtime.device)
        for padded, (prepared, size) in zip(images, inputs, strict=True):
            image = self._resizer.finish(prepared, fitted(size, IMAGE_SIZE))
            padded[: image.shape[0], : image.shape[1]] = (image - self.mean) / self.deviation
        encoder = self.model.vision_encoder
        x = encoder.patch_embed(images.permute(0, 3, 1, 2)) + encoder.pos_embed
        for layer in encoder.layers:
            x = x + _attention(layer, layer.layer_norm1(x))
            x = x + mlp(layer.layer_norm2(x), layer.mlp.lin1, layer.mlp.lin2, "gelu")
        embeddings = encoder.neck(x).float().flatten(2).transpose(1, 2)
        return [SamFeatures(size, embedding.clone()) for (_, size), embedding in zip(inputs, embeddings, strict=True)]

    def warm_up(self, frames: int) -> None:
        """Run each batch of up to `frames` frames, and each kind of prompt, that has not been run this way."""
        blank = self.prepare(np.zeros((IMAGE_SIZE, IMAGE_SIZE, 3), np.uint8))
        for count in range(self._largest_warm_batch + 1, frames + 1):
            features = self.encode([blank] * count)[0]
            for prompt in ((0, 0, GRID, GRID), (0, 0)):
                self.segment(features, prompt)
            self._largest_warm_batch = count

    def embed_masks(self, masks: Tensor) -> Tensor:
        """From bool masks (..., 256, 256) to (..., tokens, 256)."""
        embedded = self.model.prompt_encoder.mask_embed(masks.flatten(0, -3)[:, None].float())
        return embedded.flatten(2).transpose(1, 2).unflatten(0, masks.shape[:-2])

    def decode(
        self, embeddings: Tensor, dense: Tensor, sparse: Tensor | None = None, *, several: bool = True
    ) -> tuple[Tensor, Tensor]:
        """Logits (batch, masks, 256, 256) and predicted IoUs, of three masks or one, from (batch, tokens, 256)."""
        images, prompts = (x.transpose(1, 2).unflatten(2, (GRID, GRID)) for x in (embeddings, dense))
        logits, ious = self.model.mask_decoder(images, self.grid_position, sparse, prompts, several)[:2]
        return logits[:, 0].float(), ious[:, 0].float()

    def segment(self, features: SamFeatures, prompt: Box | tuple[float, float]) -> Prediction:
        """SAM's own mask: the only one for a box, or the best of three for a point."""
        size, crop = features.frame_size, fitted(features.frame_size, IMAGE_SIZE)
        (height, width), (crop_height, crop_width) = size, crop
        scale = torch.tensor([crop_width / width, crop_height / height])
        scaled = (torch.tensor(prompt).view(-1, 2) * scale).to(self.runtime.device)
        is_point = len(prompt) == 2
        sparse, dense = self.model.prompt_encoder(
            input_points=scaled.view(1, 1, 1, 2) if is_point else None,
            input_labels=torch.ones(1, 1, 1, device=self.runtime.device) if is_point else None,
            input_boxes=None if is_point else scaled.view(1, 1, 4),
            input_masks=None,
        )
        logits, ious = self.decode(features.embedding[None], dense.flatten(2).transpose(1, 2), sparse, several=is_point)
        best = int(ious.argmax())
        return to_frame(logits[0, best].cpu().numpy(), size, float(ious[0, best]), crop)


def _attention(layer: Any, x: Tensor) -> Tensor:
    """A layer's attention on (batch, height, width, channels), without a table of biases for every pair of tokens.

    The relative position bias is a sum of a term for the key's row and one for its column. So it is the product of
    extra query channels, which hold those terms, with extra key channels, which hold the row and column one-hot.
    """
    attention, side = layer.attn, layer.window_size or x.shape[1]
    tokens, padded = layer.window_partition(x, side) if layer.window_size else (x, None)
    queries, keys, values = (
        attention.qkv(tokens).unflatten(-1, (3, attention.num_attention_heads, -1)).permute(3, 0, 4, 1, 2, 5)
    )
    steps = torch.arange(side, device=x.device)
    offsets = steps[:, None] - steps + side - 1
    by_row = torch.einsum("bnyxc,ykc->bnyxk", queries, attention.rel_pos_h[offsets])
    by_column = torch.einsum("bnyxc,xkc->bnyxk", queries, attention.rel_pos_w[offsets])
    one_hot = torch.eye(side, device=x.device, dtype=keys.dtype)
    shape = (*keys.shape[:-1], side)
    spare = keys.new_zeros(*keys.shape[:-1], -2 * side % 8)  # GPU kernels want a multiple of 8 channels.
    queries = torch.cat([queries * attention.scale, by_row, by_column, spare], -1)
    keys = torch.cat([keys, one_hot[:, None].expand(shape), one_hot.expand(shape), spare], -1)
    attended = attend(queries.flatten(2, 3) * queries.shape[-1] ** 0.5, keys.flatten(2, 3), values.flatten(2, 3))
    attended = attended.transpose(1, 2).reshape(tokens.shape)
    return attention.proj(layer.window_unpartition(attended, side, padded, x.shape[1:3]) if padded else attended)
