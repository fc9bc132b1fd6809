"""The network's stages as functions of tensors. They hold no tracking state, and never wait for the device."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import sdpa_kernel

from vtbench.data.boxes import Size
from vtbench.plugins.runtime import Runtime
from vtbench_adapters.kernels import WITHOUT_CUDNN, for_inference
from vtbench_adapters.layers import Mlp, constant
from vtbench_adapters.sam2_family.attention import Bank, MemoryAttention
from vtbench_adapters.sam2_family.decoder import Decoder, DecoderOutput
from vtbench_adapters.sam2_family.image_encoder import ImageEncoder
from vtbench_adapters.sam2_family.memory_encoder import MemoryEncoder
from vtbench_adapters.sam2_family.policy import MISS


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
    """The decoder's two high-resolution maps, with their channels last; EfficientTAM has none."""


class Network:
    """Takes the weights out of a `sam2` model. `model` keeps only the modules that embed prompts."""

    def __init__(self, model: Any, pooling: str | None, runtime: Runtime) -> None:
        """`model` is in float32 on the CPU, so that what is derived from its weights is the same on every device."""
        self.side, self.dtype = model.image_size // 16, runtime.dtype
        self._device_type = "cuda" if runtime.on_gpu else "cpu"
        model.requires_grad_(False)
        with self._own_precision():
            self.image_encoder = ImageEncoder(model, runtime)
            self.attention = MemoryAttention(model, pooling, runtime)
            self.decoder = Decoder(model, runtime)
            self.memory_encoder = MemoryEncoder(model, runtime)
            self.pointer = Mlp(model.obj_ptr_proj.layers, "relu", runtime)
        self.no_pointer = constant(model.no_obj_ptr, runtime, torch.float32)
        self.miss = constant(torch.tensor(MISS), runtime, torch.float32)
        del model.image_encoder, model.memory_attention, model.sam_mask_decoder, model.memory_encoder
        for_inference(model, runtime)
        self.model = model

    def _own_precision(self) -> AbstractContextManager[Any]:
        """The layers have their precision built in, so a caller's autocast would only add conversions."""
        return torch.autocast(self._device_type, enabled=False)

    def encode(self, images: Tensor) -> tuple[Tensor, ...]:
        """From RGB of shape (batch, size, size, 3) and range 0 to 255 to the tensors of `Features`, in their order."""
        with self._own_precision():
            grid, *details = self.image_encoder(images)
            embedding = grid.flatten(1, 2)
            return embedding, self.attention.begin(embedding), self.memory_encoder.from_embedding(embedding), *details

    def decode(
        self, tokens: Tensor, *details: Tensor, points: Tensor | None = None, mask: Tensor | None = None
    ) -> DecoderOutput:
        """Decode (batch, tokens, 256) with a prompt, as the prompt encoder has embedded it. It may have any shape."""
        if points is not None:
            points = points.to(self.dtype)
        if mask is not None:
            mask = mask.flatten(2).transpose(1, 2).to(self.dtype)
        with self._own_precision(), sdpa_kernel(WITHOUT_CUDNN):  # cuDNN would build a plan for each new shape.
            return self.decoder(tokens.to(self.dtype), details, points, mask)

    def point_to(self, tokens: Tensor, present: Tensor) -> Tensor:
        """Object pointers (batch, 256) in float32, from the chosen masks' tokens."""
        with self._own_precision():
            return torch.where(present[:, None], self.pointer(tokens), self.no_pointer)

    def memorise(self, for_memory: Tensor, logits: Tensor, binarise: Tensor, absent: Tensor) -> Tensor:
        """Memories (batch, tokens, 64) in bfloat16, from low-resolution logits (batch, height, width)."""
        with self._own_precision():
            return self.memory_encoder(for_memory, logits, binarise, absent)

    def segment(self, attended: Tensor, *tensors: Tensor, padded: bool, pooled: bool) -> tuple[Tensor, ...]:
        """From a frame and a bank to the three candidates.

        `tensors` are the bank's parts and then the frame's details, because a compiled stage takes only tensors.
        """
        parts = len(Bank._fields)
        bank, details = Bank(*tensors[:parts]), tensors[parts:]
        with self._own_precision():
            output = self.decoder(self.attention.finish(attended, bank, padded=padded, pooled=pooled), details)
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
        masks = torch.where(present[:, None, None], logits, self.miss)
        return self.memorise(for_memory, masks, binarise, marked_empty), self.point_to(tokens, present)
