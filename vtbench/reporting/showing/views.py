"""Draws a part of a frame into a figure, with its boxes and masks as vectors. Lengths are in inches."""

from dataclasses import dataclass
from typing import Any

import contourpy
import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Affine2D, Bbox, TransformedBbox

from vtbench.data import boxes
from vtbench.data.masks import Region, Window, slices
from vtbench.reporting.drawing import INSET_SHARE, MASK_OPACITY, TRUTH_COLOUR, Magnifier, Mark

DPI = 300
"""What publishers ask of photographs."""
_BOX_WEIGHT, _MASK_WEIGHT = 1.1, 0.6
"""The widths of their outlines, in points."""
_FAR = 10
"""A box is cut off this many windows away, since a renderer cannot draw a line of any length."""


@dataclass(frozen=True)
class Place:
    left: float
    top: float
    width: float
    height: float

    def corner(self, lens: Magnifier) -> "Place":
        """The square in this place that a close-up goes into."""
        side = min(self.width, self.height) * INSET_SHARE
        left = self.left + self.width - side if lens.at_right else self.left
        top = self.top + self.height - side if lens.at_bottom else self.top
        return Place(left, top, side, side)


def line_look(colour: str, dashes: tuple[float, ...], weight: float) -> dict[str, Any]:
    """A dark edge lets a line show on any frame. The truth's is thin, so that an answer under it shows too."""
    if colour == TRUTH_COLOUR:
        edge = withStroke(linewidth=weight * 0.7, foreground="black")
        return {"color": colour, "linewidth": weight * 0.4, "path_effects": [edge]}
    edge = withStroke(linewidth=weight * 1.45, foreground="black", alpha=0.55)
    return {"color": colour, "linewidth": weight, "linestyle": (0, dashes) if dashes else "-", "path_effects": [edge]}


def _line(path: Path, mark: Mark, weight: float) -> PathPatch:
    return PathPatch(path, fill=False, **line_look(mark.colour, mark.dashes, weight))


class View:
    """A window of a frame, shrunk once for all the rows that show it at the size of `place`."""

    def __init__(self, frame: np.ndarray, window: Window, place: Place) -> None:
        self._window = window
        crop = frame[slices(window)]
        rows, columns = crop.shape[:2]
        self._shape = min(columns, max(round(place.width * DPI), 2)), min(rows, max(round(place.height * DPI), 2))
        self._image = cv2.resize(crop, self._shape, interpolation=cv2.INTER_AREA)

    def draw(self, axes: Axes, place: Place, marks: list[Mark], *, inset: bool = False) -> None:
        layer = 3 if inset else 1
        right, bottom = place.left + place.width, place.top + place.height
        extent = place.left, right, bottom, place.top
        axes.imshow(self._image, extent=extent, aspect="auto", interpolation="none", zorder=layer)
        x0, y0, x1, y1 = self._window
        to_inches = Affine2D().translate(-x0, -y0).scale(place.width / (x1 - x0), place.height / (y1 - y0))
        on_frame = {
            "transform": to_inches.translate(place.left, place.top) + axes.transData,
            "zorder": layer + 1,
            "joinstyle": "round",
        }
        inside = TransformedBbox(Bbox([[place.left, place.top], [right, bottom]]), axes.transData)
        for mark in marks:
            for patch in self._patches(mark):
                patch.set(**on_frame)
                axes.add_artist(patch).set_clip_box(inside)
        if inset:
            border = Rectangle((place.left, place.top), place.width, place.height, fill=False, zorder=layer + 2)
            border.set(edgecolor="black", linewidth=0.5)
            axes.add_artist(border)

    def _patches(self, mark: Mark) -> list[PathPatch]:
        has_box, patches = boxes.present(mark.box), []
        if mark.region and (outline := self._outline(mark.region)):
            if mark.filled:
                patches.append(PathPatch(outline, facecolor=to_rgba(mark.colour, MASK_OPACITY), linewidth=0))
            if not has_box:
                patches.append(_line(outline, mark, _MASK_WEIGHT))
        if has_box:
            reach = _FAR * max(self._window[2:])
            x0, y0, x1, y1 = np.clip(mark.box, -reach, reach)
            corners = Path([(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)], closed=True)
            patches.append(_line(corners, mark, _BOX_WEIGHT))
        return patches

    def _outline(self, region: Region) -> Path | None:
        """In the frame's pixels, with no more detail than the image has. None if nothing of it is in view."""
        cover = cv2.resize(region.within(self._window).astype(np.float32), self._shape, interpolation=cv2.INTER_AREA)
        if not cover.any():
            return None
        # A mask that is thinner than the image's pixels still gets an outline.
        level = 0.5 * cover.max()
        contours = contourpy.contour_generator(z=np.pad(cover, 1), fill_type="ChunkCombinedCode")
        chunks: Any = contours.filled(level, np.inf)
        [points], [codes] = chunks
        x0, y0, x1, y1 = self._window
        pixel = np.array([x1 - x0, y1 - y0]) / self._shape
        # The padding has moved each point by one, and a pixel's centre lies half a pixel past its index.
        return Path((points - 0.5) * pixel + (x0, y0), codes)
