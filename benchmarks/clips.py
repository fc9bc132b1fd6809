"""Generated clips on disk, in a layout that vtbench and the stock predictors both read."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

KINDS = {"480p JPEG": ((480, 854), ".jpg"), "1080p JPEG": ((1080, 1920), ".jpg"), "1080p PNG": ((1080, 1920), ".png")}


@dataclass(frozen=True)
class Clip:
    """Coloured discs that circle over a grainy scene. Only the first frame has labels."""

    kind: str
    objects: int
    frames: int

    def labels(self, frame: int) -> np.ndarray:
        height, width = KINDS[self.kind][0]
        labels = np.zeros((height, width), np.uint8)
        for number in range(1, self.objects + 1):
            angle = 2 * np.pi * number / self.objects + frame / 30
            centre = round(width * (0.5 + 0.35 * np.cos(angle))), round(height * (0.5 + 0.3 * np.sin(angle)))
            cv2.circle(labels, centre, height // 10, number, -1)
        return labels

    def write(self, parent: Path) -> Path:
        """A folder with `frames` and `masks`, and in `stock` the same bytes under `.jpg` names."""
        (height, width), suffix = KINDS[self.kind]
        folder = parent / f"{height}p-{suffix[1:]}-{self.objects}-{self.frames}"
        if folder.exists():
            return folder
        _new_folder(folder)
        random = np.random.default_rng(0)
        scene = cv2.resize(
            random.integers(70, 170, (27, 48, 3), np.uint8), (width, height), interpolation=cv2.INTER_CUBIC
        )
        colours = random.permuted(np.tile(np.array([235, 20, 120], np.uint8), (self.objects + 1, 1)), axis=1)
        grain = random.integers(0, 8, scene.shape, np.uint8)

        def write_frame(frame: int) -> None:
            labels, path = self.labels(frame), folder / f"clip/frames/{frame:05d}{suffix}"
            image = scene.copy()
            image[labels > 0] = colours[labels[labels > 0]]
            Image.fromarray(image + np.roll(grain, 7 * frame, 1)).save(path, quality=92, compress_level=1)
            (folder / f"stock/{frame:05d}.jpg").hardlink_to(path)

        with ThreadPoolExecutor() as pool:
            list(pool.map(write_frame, range(self.frames)))
        Image.fromarray(self.labels(0)).save(folder / "clip/masks/00000.png")
        return folder


def copy_clip(frames: Path, first_mask: Path, count: int, parent: Path) -> Path:
    """The first `count` JPEG files of a real clip and its first frame's labels, laid out as by `Clip.write`."""
    folder = _new_folder(parent / f"copy-{count}")
    for frame, path in enumerate(sorted(frames.glob("*.jpg"))[:count]):
        for place in ("clip/frames", "stock"):
            shutil.copy(path, folder / place / f"{frame:05d}.jpg")
    shutil.copy(first_mask, folder / "clip/masks/00000.png")
    return folder


def _new_folder(folder: Path) -> Path:
    for name in ("clip/frames", "clip/masks", "stock"):
        (folder / name).mkdir(parents=True)
    return folder
