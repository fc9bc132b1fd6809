"""A scene as a video, with the trackers side by side under one legend."""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import cv2
import numpy as np

from vtbench.io.writing import atomic
from vtbench.reporting.drawing import captioned, key_band, picture, tiled
from vtbench.reporting.showing.scene import Scene

_PANEL_WIDTH = 640
_LONE_PANEL_WIDTH = 960
_MAX_PANELS_IN_A_ROW = 3
"""A video with more has them in a square grid."""


def write_film(scene: Scene, indices: list[int], path: Path, fps: float) -> None:
    images = _images(scene, indices)
    first = next(images)
    height, width = first.shape[:2]
    with atomic(path) as scratch, scratch.open("wb") as file, av.open(file, "w", "mp4") as container:
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream("libx264", rate, {"crf": "18", "preset": "veryfast"})
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = height, width, "yuv420p"
        for image in chain([first], images):
            fitted = image if image.shape == first.shape else cv2.resize(image, (width, height))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(fitted, "rgb24")))
        container.mux(stream.encode())


def _images(scene: Scene, indices: list[int]) -> Iterator[np.ndarray]:
    panels = scene.panels(truth_apart=False)
    across = len(panels) if len(panels) <= _MAX_PANELS_IN_A_ROW else math.ceil(math.sqrt(len(panels)))
    width = _PANEL_WIDTH if len(panels) > 1 else _LONE_PANEL_WIDTH
    legend = None
    for shot in scene.shots(indices):
        pictures = []
        for panel in panels:
            title = ", ".join(filter(None, [panel.title, f"frame {shot.name}", scene.remark(panel, shot)]))
            pictures.append(
                captioned(picture(shot.pixels, scene.marks(panel, shot), width, shot.focus), [(title, None)])
            )
        grid = tiled(pictures, across)
        if legend is None:
            legend = key_band([(key.text, key.colour) for key in scene.legend(indices)], grid.shape[1])
        yield np.concatenate([grid, legend])
