"""Resizes frames as each tracker's authors do: on the decoding threads for a CPU, and on the device for a GPU.

Resizing takes twice as long as decoding a JPEG, so a host that did both could not keep a GPU busy.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import PIL
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from vtbench.data.boxes import Size
from vtbench.data.frames import resize_frame
from vtbench.plugins.runtime import Runtime

Filter = Literal["bicubic", "bilinear", "unrounded bilinear"]
"""The first two are Pillow's, and give bytes. The last is torchvision's, and gives float32."""

_WEIGHT_STEPS = 2**22
"""Pillow's weights are fixed-point numbers with 22 binary places."""
_HALVES_UP = 1 + 2**-40
"""Pillow rounds halves up and torch to even. This factor lifts a half, and is too small to move any other sum."""


@dataclass(frozen=True)
class Resizer:
    """Resizing in two calls, of which one does the work. Images have the shape (height, width, 3)."""

    method: Filter
    runtime: Runtime

    def prepare(self, frame: np.ndarray, size: Size) -> Tensor:
        """The host's part, on any thread."""
        if self.runtime.on_gpu:
            return self.runtime.stage(_tensor(frame))
        if self.method == "unrounded bilinear":
            return resize_tensor(_tensor(frame), size, self.method)
        return torch.from_numpy(resize_frame(frame, size, Image.Resampling[self.method.upper()]))

    def finish(self, prepared: Tensor, size: Size) -> Tensor:
        """The resized image on the device, from what `prepare` has returned."""
        image = self.runtime.upload(prepared)
        return resize_tensor(image, size, self.method) if self.runtime.on_gpu else image


def _tensor(frame: np.ndarray) -> Tensor:
    """Torch takes neither read-only arrays nor those with reversed channels."""
    return torch.from_numpy(np.require(frame, requirements=["C_CONTIGUOUS", "WRITEABLE"]))


def resize_tensor(image: Tensor, size: Size, method: Filter) -> Tensor:
    """Resize uint8 RGB of shape (height, width, 3) where it lies. Pillow's filters give exactly Pillow's bytes.

    Pillow resizes one axis and then the other, and rounds to bytes after each. Torch's own filters come within a
    grey level of one such pass, but not of both, so here each pixel is summed with Pillow's weights.
    """
    height, width = size
    if method == "unrounded bilinear":
        channels = image.permute(2, 0, 1).to(torch.float32, memory_format=torch.contiguous_format)
        resized = functional.interpolate(channels[None], size, mode="bilinear", antialias=True)
        return resized[0].permute(1, 2, 0).contiguous()
    if _height_comes_first(image.shape[0] - height, image.shape[1] - width):
        rows = _resize_first_axis(image, height, method)
        resized = _resize_first_axis(rows.transpose(0, 1), width, method).transpose(0, 1)
    else:
        columns = _resize_first_axis(image.transpose(0, 1), width, method)
        resized = _resize_first_axis(columns.transpose(0, 1), height, method)
    return resized.to(torch.uint8, memory_format=torch.contiguous_format)


def _height_comes_first(lost_rows: int, lost_columns: int) -> bool:
    """As the installed Pillow decides, so that a GPU sees the CPU's pixels. Before version 13, the width did."""
    return int(PIL.__version__.partition(".")[0]) >= 13 and lost_rows > max(2 * lost_columns, 0)


def _resize_first_axis(image: Tensor, length: int, method: Filter) -> Tensor:
    """In float64, since a sum has 30 binary digits. An embedding bag is a weighted sum of lines, in one kernel."""
    taps = _taps(len(image), length, method, image.device)
    lines = image.to(torch.float64, memory_format=torch.contiguous_format).flatten(1)
    sums = functional.embedding_bag(taps.lines, lines, taps.firsts, mode="sum", per_sample_weights=taps.weights)
    return sums.round_().clamp_(0, 255).unflatten(1, image.shape[1:])


class _Taps(NamedTuple):
    """Which lines of the source make up each line of the result, one result's after another's."""

    lines: Tensor
    weights: Tensor
    firsts: Tensor
    """Where each result's begin."""


@lru_cache(maxsize=64)
def _taps(source: int, target: int, method: Filter, device: torch.device) -> _Taps:
    scale = source / target
    stretch = max(scale, 1)  # To shrink without aliasing, the filter is widened.
    radius = stretch * (2 if method == "bicubic" else 1)
    centres = (np.arange(target)[:, None] + 0.5) * scale
    lines = np.floor(centres - radius + 0.5).astype(np.int64) + np.arange(int(2 * radius) + 1)
    distances = np.abs(lines + 0.5 - centres) / stretch
    weights = _cubic(distances) if method == "bicubic" else np.maximum(1 - distances, 0)
    weights[(lines < 0) | (lines >= source)] = 0
    weights /= weights.sum(1, keepdims=True)
    weights = np.trunc(weights * _WEIGHT_STEPS + np.copysign(0.5, weights)) / _WEIGHT_STEPS
    arrays = lines.clip(0, source - 1).ravel(), weights.ravel() * _HALVES_UP, np.arange(target) * lines.shape[1]
    return _Taps(*(torch.from_numpy(array).to(device, non_blocking=True) for array in arrays))


def _cubic(distances: np.ndarray) -> np.ndarray:
    """Keys's cubic convolution kernel, with a = -0.5."""
    near = 1.5 * distances**3 - 2.5 * distances**2 + 1
    far = -0.5 * distances**3 + 2.5 * distances**2 - 4 * distances + 2
    return np.select([distances < 1, distances < 2], [near, far], 0.0)
