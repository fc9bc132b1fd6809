"""What the network makes of a box, a point or a mask on the prompt frame."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vtbench.data.boxes import Box, Point
from vtbench.data.masks import Region
from vtbench.plugins.tracker import Prompt
from vtbench_adapters.logits import fill_holes, resize_logits
from vtbench_adapters.sam2_family.network import DecoderOutput, Features, Network
from vtbench_adapters.sam2_family.policy import MISS, Policy

_ON_THE_OBJECT, _TOP_LEFT, _BOTTOM_RIGHT = 1, 2, 3
"""The prompt encoder's labels of a point."""


@dataclass(frozen=True)
class SeedTask:
    """A prompt, with all the options that decide what becomes of it."""

    box: Box
    point: Point | None
    mask: bytes | None
    """As a run-length code."""
    box_becomes_mask: bool
    object_threshold: float
    stability_threshold: float
    stability_delta: float
    max_hole_area: int

    @classmethod
    def of(cls, prompt: Prompt, policy: Policy) -> "SeedTask":
        options = policy.options
        return cls(
            box=prompt.box,
            point=prompt.point,
            mask=None if prompt.mask is None else Region.of(prompt.mask).encode(),
            box_becomes_mask=policy.box_becomes_mask,
            object_threshold=options.object_threshold,
            stability_threshold=options.stability_threshold,
            stability_delta=options.stability_delta,
            max_hole_area=options.max_hole_area,
        )


@dataclass(frozen=True)
class Seed:
    """The first frame of a track. Two are equal if their numbers are."""

    logits: np.ndarray = field(compare=False)
    pointer: Tensor = field(compare=False)
    object_score: float
    confidence: float
    numbers: bytes = b""
    """Of the logits and the pointer."""


def seed(network: Network, features: Features, task: SeedTask) -> Seed:
    if task.mask is not None:
        first = _from_mask(network, features, Region.decode(task.mask, features.frame_size).full(), task)
    else:
        first = _from_point(network, features, task) if task.point else _from_box(network, features, task)
        if task.box_becomes_mask:
            first = _from_mask(network, features, resize_logits(first.logits, features.frame_size)[0].full(), task)
        elif first.object_score <= task.object_threshold:
            first = replace(first, logits=np.full_like(first.logits, MISS))
    logits = fill_holes(first.logits, task.max_hole_area)
    return replace(first, logits=logits, numbers=logits.tobytes() + first.pointer.cpu().numpy().tobytes())


def _from_box(network: Network, features: Features, task: SeedTask) -> Seed:
    decoded = _decode_points(network, features, {_TOP_LEFT: task.box[:2], _BOTTOM_RIGHT: task.box[2:]})
    logits = decoded.logits[0, 0]
    sure, possible = int((logits > task.stability_delta).sum()), int((logits > -task.stability_delta).sum())
    is_stable = not possible or sure / possible >= task.stability_threshold
    return _seed_of(network, decoded, task, mask=0 if is_stable else _best_candidate(decoded), token=0)


def _from_point(network: Network, features: Features, task: SeedTask) -> Seed:
    """A single point is ambiguous, so SAM 2 takes the best of its three candidates, and that one's pointer."""
    assert task.point
    decoded = _decode_points(network, features, {_ON_THE_OBJECT: task.point})
    best = _best_candidate(decoded)
    return _seed_of(network, decoded, task, mask=best, token=best)


def _decode_points(network: Network, features: Features, by_label: dict[int, Point]) -> DecoderOutput:
    model, device = network.model, features.embedding.device
    shares = torch.tensor([list(by_label.values())], dtype=torch.float32) / torch.tensor(features.frame_size[::-1])
    labels = torch.tensor([list(by_label)], device=device)
    points, _ = model.sam_prompt_encoder((shares.to(device) * model.image_size, labels), None, None)
    return network.decode(features.embedding + model.no_mem_embed, *features.details, points=points)


def _best_candidate(decoded: DecoderOutput) -> int:
    return 1 + int(decoded.predicted_ious[0, 1:].argmax())


def _seed_of(network: Network, decoded: DecoderOutput, task: SeedTask, *, mask: int, token: int) -> Seed:
    """From the decoder's mask and token of these indices."""
    pointer = network.point_to(decoded.tokens[:, token], decoded.object_scores[:, 0] > task.object_threshold)
    logits = decoded.logits[0, mask].cpu().numpy()
    return Seed(logits, pointer[0], float(decoded.object_scores), float(decoded.predicted_ious[0, mask]))


def _from_mask(network: Network, features: Features, mask: np.ndarray, task: SeedTask) -> Seed:
    model = network.model
    given = torch.from_numpy(mask).to(features.embedding.device).float()[None, None]
    square = (functional.interpolate(given, model.image_size, mode="bilinear", antialias=True) >= 0.5).float()
    logits = functional.interpolate(square * 20 - 10, model.image_size // 4, mode="bilinear", antialias=True)
    embedded = model.sam_prompt_encoder.mask_downscaling(model.mask_downsample(square))
    decoded = network.decode(features.embedding, *features.details, mask=embedded)
    shown = bool(square.any())
    pointer = network.point_to(decoded.tokens[:, 0], (decoded.object_scores[:, 0] > task.object_threshold) & shown)
    return Seed(logits[0, 0].cpu().numpy(), pointer[0], 10.0 if shown else -10.0, 1.0)
