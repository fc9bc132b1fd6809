"""What the network makes of a box or a mask on the prompt frame."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vtbench.data.boxes import Box
from vtbench.plugins.tracker import Prompt
from vtbench_adapters.logits import resize_logits
from vtbench_adapters.sam2_family.network import Features, Network
from vtbench_adapters.sam2_family.policy import Policy

MISS = -1024.0
"""The logit of every pixel when the object is absent."""


class Seed(NamedTuple):
    """The first frame of a track."""

    logits: np.ndarray
    pointer: Tensor
    object_score: float
    confidence: float


def seed(network: Network, features: Features, prompt: Prompt, policy: Policy) -> Seed:
    if prompt.mask is not None:
        return _from_mask(network, features, prompt.mask, policy.options)
    first = _from_box(network, features, prompt.box, policy.options)
    if policy.box_becomes_mask:
        return _from_mask(network, features, resize_logits(first.logits, features.frame_size)[0].full(), policy.options)
    if first.object_score <= policy.options.object_threshold:
        return first._replace(logits=np.full_like(first.logits, MISS))
    return first


def _from_box(network: Network, features: Features, box: Box, options: Any) -> Seed:
    model, device = network.model, features.embedding.device
    corners = torch.tensor(box, dtype=torch.float32).view(1, 2, 2) / torch.tensor(features.frame_size[::-1])
    labels = torch.tensor([[2, 3]], device=device)  # The top left and the bottom right corner.
    points, _ = model.sam_prompt_encoder((corners.to(device) * model.image_size, labels), None, None)
    decoded = network.decode(features.embedding + model.no_mem_embed, *features.details, points=points)
    logits, ious = decoded.logits[0].cpu().numpy(), decoded.predicted_ious[0].cpu().numpy()
    sure, possible = (logits[0] > options.stability_delta).sum(), (logits[0] > -options.stability_delta).sum()
    chosen = 0 if not possible or sure / possible >= options.stability_threshold else 1 + int(ious[1:].argmax())
    pointer = network.point_to(decoded.tokens[:, 0], decoded.object_scores[:, 0] > options.object_threshold)
    return Seed(logits[chosen], pointer[0], float(decoded.object_scores), float(ious[chosen]))


def _from_mask(network: Network, features: Features, mask: np.ndarray, options: Any) -> Seed:
    model = network.model
    given = torch.from_numpy(mask).to(features.embedding.device).float()[None, None]
    square = (functional.interpolate(given, model.image_size, mode="bilinear", antialias=True) >= 0.5).float()
    logits = functional.interpolate(square * 20 - 10, model.image_size // 4, mode="bilinear", antialias=True)
    embedded = model.sam_prompt_encoder.mask_downscaling(model.mask_downsample(square))
    decoded = network.decode(features.embedding, *features.details, mask=embedded)
    shown = bool(square.any())
    pointer = network.point_to(decoded.tokens[:, 0], (decoded.object_scores[:, 0] > options.object_threshold) & shown)
    return Seed(logits[0, 0].cpu().numpy(), pointer[0], 10.0 if shown else -10.0, 1.0)
