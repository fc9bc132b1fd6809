"""Training samples: three frames and their masks, with the augmentations of SAM-PM's authors."""

from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torchvision.transforms import InterpolationMode
from torchvision.transforms import functional as transforms

from vtbench.data.sequence import Sequence
from vtbench.support.errors import InputError
from vtbench_adapters.sam_pm.sam import MEAN

_FILL = [round(channel) for channel in MEAN]


@dataclass(frozen=True)
class Sample:
    """Frames of one sequence, and the targets (by index) that are visible in the first."""

    sequence: int
    frames: tuple[int, int, int]
    targets: tuple[int, ...]


def list_samples(sequences: list[Sequence], stage: int) -> list[Sample]:
    """Stage 1: each annotated frame, three times. Stage 2: each run of three annotated frames, both ways."""
    samples = []
    for number, sequence in enumerate(sequences):
        annotated = sequence.annotated_frames
        runs = list(zip(annotated, annotated[1:], annotated[2:], strict=False))
        backwards = [(third, second, first) for first, second, third in runs]
        triples = [(frame, frame, frame) for frame in annotated] if stage == 1 else runs + backwards
        for frames in triples:
            if visible := tuple(i for i, target in enumerate(sequence.targets) if frames[0] in target.masks):
                samples.append(Sample(number, frames, visible))
    if not samples:
        raise InputError("stage 2 needs sequences with three annotated frames or more; train on stills with stage=1")
    return samples


@dataclass(frozen=True)
class _Warp:
    degrees: tuple[float, float]
    shear: tuple[float, float]
    shift: float = 0
    scale: tuple[float, float] = (1, 1)


@dataclass(frozen=True)
class _Jitter:
    brightness: float
    contrast: float
    saturation: float
    hue: float = 0
    grey: float = 0


_FIRST_STILL_WARP = _Warp(degrees=(0, 5), shear=(0, 5), shift=0.1, scale=(0.2, 0.7))
_LATER_STILL_WARP = _Warp(degrees=(0, 15), shear=(0, 10), shift=0.2, scale=(0.2, 0.7))
_STILL_WARPS = (_FIRST_STILL_WARP, _LATER_STILL_WARP, _LATER_STILL_WARP)
_VIDEO_WARPS = (_Warp(degrees=(-15, 15), shear=(-10, 10)),) * 3
_STILL_JITTER, _VIDEO_JITTER = _Jitter(0.2, 0.2, 0.2, hue=0.15, grey=0.1), _Jitter(0.1, 0.03, 0.03, grey=0.05)
_FLICKER = _Jitter(0.01, 0.01, 0.01)


def augment(
    frames: list[np.ndarray], masks: np.ndarray, stage: int, random: np.random.Generator
) -> tuple[list[np.ndarray], np.ndarray]:
    """Colour and flip are drawn once, and a warp for each frame. `masks` is (frames, objects, height, width)."""
    images = _recolour(
        [Image.fromarray(frame) for frame in frames], _STILL_JITTER if stage == 1 else _VIDEO_JITTER, random
    )
    if random.random() < 0.5:
        images, masks = [transforms.hflip(image) for image in images], masks[..., ::-1].copy()
    warped_frames, warped_masks = [], []
    for image, mask, warp in zip(images, masks, _STILL_WARPS if stage == 1 else _VIDEO_WARPS, strict=True):
        shift = (random.uniform(-warp.shift, warp.shift, 2) * image.size).round().tolist()
        drawn = random.uniform(*warp.degrees), shift, random.uniform(*warp.scale), [random.uniform(*warp.shear), 0.0]
        image = transforms.affine(image, *drawn, InterpolationMode.BILINEAR, _FILL)
        if stage == 1:
            image = transforms.gaussian_blur(image, [3, 3], [random.uniform(0.1, 2)] * 2)
        else:
            image = _recolour([image], _FLICKER, random)[0]
        warped_frames.append(np.asarray(image))
        warped_masks.append(transforms.affine(torch.from_numpy(mask.view(np.uint8)), *drawn).numpy() > 0)
    return warped_frames, np.stack(warped_masks)


def _recolour(images: list[Image.Image], jitter: _Jitter, random: np.random.Generator) -> list[Image.Image]:
    changes = [
        (transforms.adjust_brightness, 1 + random.uniform(-1, 1) * jitter.brightness),
        (transforms.adjust_contrast, 1 + random.uniform(-1, 1) * jitter.contrast),
        (transforms.adjust_saturation, 1 + random.uniform(-1, 1) * jitter.saturation),
    ]
    if jitter.hue:
        changes.append((transforms.adjust_hue, random.uniform(-1, 1) * jitter.hue))
    for index in random.permutation(len(changes)):
        change, amount = changes[index]
        images = [change(image, amount) for image in images]
    return [image.convert("L").convert("RGB") for image in images] if random.random() < jitter.grey else images
