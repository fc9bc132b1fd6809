"""Renders a seeded clip of a motion-blurred ball over a textured scene, with exact masks."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import lru_cache

import cv2
import numpy as np

from vtbench.data.frames import Frames, ReadFrame
from vtbench.data.masks import Region, Window, slices

SIZE = HEIGHT, WIDTH = 270, 480
_SUBFRAMES = 24
"""The instants of an exposure that are averaged into its blur."""
_HIDES_AT = 5
"""The frame from which a panel hides the object, once a tracker has had a few frames of it."""


@dataclass(frozen=True)
class Scene:
    seed: int
    speed: float = 0.5
    """In object widths a frame."""
    size: float = 24
    """The object's width in pixels."""
    blur: float = 0.3
    """The share of a frame's time in which the shutter is open."""
    lookalikes: float = 0
    occlusion: float = 0
    """For how many frames a panel hides the object."""
    camouflage: float = 0
    """0 is a bright ball; 1 is a patch of the scene's own texture."""

    def centres(self, ball: int, times: np.ndarray) -> np.ndarray:
        """Where a ball is at `times`, which count frames: pixels as (x, y), of shape (times, 2).

        The object is ball 0. It starts at the left, and bounces off the edges.
        """
        random = np.random.default_rng([self.seed, ball])
        margin = self.size / 2 + 2
        room = np.array([WIDTH, HEIGHT]) - 2 * margin
        is_lookalike = ball > 0
        across = random.uniform(0.3, 0.9) if is_lookalike else random.uniform(0.02, 0.08)
        down = random.uniform(0.25, 0.75)
        heading = np.array([-1.0 if is_lookalike else 1.0, random.uniform(-0.5, 0.5)])
        room_across, room_down = room
        x, y = room_across * across, room_down * down
        if is_lookalike:  # They come towards the object, at about its height.
            ((_, object_y),) = self.centres(0, np.zeros(1))
            y = np.clip(object_y + (down - 0.5) * 6 * self.size, 0, room_down)
        start = np.array([x, y])
        travelled = start + times[:, None] * heading / np.hypot(*heading) * self.speed * self.size
        return margin + room - np.abs(travelled % (2 * room) - room)

    def _exposure(self, ball: int, frame: int) -> tuple[Window, np.ndarray, np.ndarray]:
        """The ball's window, and for each instant of the exposure the pixels' offsets from it and which it covers."""
        centres = self.centres(ball, frame + np.linspace(0, self.blur, _SUBFRAMES if self.blur else 1))
        x0, y0 = np.floor(centres.min(0) - self.size / 2).astype(int).tolist()
        x1, y1 = np.ceil(centres.max(0) + self.size / 2).astype(int).tolist()
        grid = np.stack(np.meshgrid(np.arange(x0, x1) + 0.5, np.arange(y0, y1) + 0.5), -1)
        offsets = grid - centres[:, None, None]
        return (x0, y0, x1, y1), offsets, (offsets**2).sum(-1) <= (self.size / 2) ** 2

    def _panel(self) -> slice:
        """The columns of the panel that hides the object."""
        if not self.occlusion:
            return slice(0, 0)
        windows = [self._exposure(0, frame)[0] for frame in range(_HIDES_AT, _HIDES_AT + int(self.occlusion))]
        lefts, _, rights, _ = zip(*windows, strict=True)
        return slice(min(lefts), max(rights))

    def mask(self, frame: int) -> Region:
        """Every pixel in which the object shows during the exposure."""
        window, _, covered = self._exposure(0, frame)
        pixels = np.zeros(SIZE, bool)
        pixels[slices(window)] = covered.any(0)
        pixels[:, self._panel()] = False
        return Region.of(pixels)

    def render(self, frame: int) -> np.ndarray:
        """Uint8 RGB of shape (height, width, 3)."""
        image = _texture(self.seed).copy()
        hue = np.random.default_rng([self.seed, 99]).permutation([245.0, 40.0, 20.0 + 200 * (self.seed % 2)])
        for ball in reversed(range(int(self.lookalikes) + 1)):
            window, offsets, covered = self._exposure(ball, frame)
            shaded = hue * (1 - 0.35 * ((offsets / self.size + 0.15) ** 2).sum(-1, keepdims=True) / 0.5)
            spots = (offsets + np.array([WIDTH, HEIGHT]) / 2).astype(int)
            skin = _texture(self.seed)[spots[..., 1] % HEIGHT, spots[..., 0] % WIDTH]
            colours = shaded * (1 - self.camouflage) + skin * self.camouflage
            image[slices(window)] = np.where(covered[..., None], colours, image[slices(window)]).mean(0)
        image[:, self._panel()] = _texture(self.seed + 1)[:, self._panel()] * 0.3 + 40
        return image.round().clip(0, 255).astype(np.uint8)


@lru_cache(maxsize=8)
def _texture(seed: int) -> np.ndarray:
    """Noise at several scales, in muted colours."""
    random = np.random.default_rng([seed, 98])
    image = np.full((*SIZE, 3), random.uniform(95, 140, 3))
    for cell, strength in ((90, 22), (30, 14), (10, 11), (4, 9)):
        shape = HEIGHT // cell + 2, WIDTH // cell + 2
        noise = random.normal(size=(*shape, 1)) + 0.35 * random.normal(size=(*shape, 3))
        image += strength * cv2.resize(noise, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    return image


@dataclass
class SceneFrames(Frames):
    scene: Scene
    count: int
    names: list[str] = field(init=False)

    def __post_init__(self) -> None:
        self.names = [f"{index:05d}" for index in range(self.count)]

    def open(self) -> AbstractContextManager[ReadFrame]:
        return nullcontext(self.scene.render)

    def recipe(self) -> str:
        return repr((self.scene, self.count))
