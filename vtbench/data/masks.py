"""Binary masks, held as the crop around their pixels so that work on them grows with the object, not the frame."""

import warnings
from dataclasses import dataclass

import cv2
import numpy as np
from pycocotools import mask as coco

from vtbench.data.boxes import Box, Size

Window = tuple[int, int, int, int]
"""A half-open box on whole pixels, as (x0, y0, x1, y1)."""

# pycocotools hands its buffers to NumPy 2 through an interface that warns on each call.
warnings.filterwarnings("ignore", "__array__ implementation doesn't accept a copy", DeprecationWarning)


@dataclass(frozen=True, eq=False)
class Region:
    """A mask in a frame of `size`: the bool array `pixels`, cropped tightly, with its corner at (`left`, `top`)."""

    size: Size
    left: int
    top: int
    pixels: np.ndarray

    @classmethod
    def empty(cls, size: Size) -> "Region":
        return cls(size, 0, 0, np.zeros((0, 0), bool))

    @classmethod
    def of(cls, pixels: np.ndarray, size: Size | None = None, left: int = 0, top: int = 0) -> "Region":
        """From a 2-D bool array: the whole frame, or a part at (`left`, `top`) that is cut to a frame of `size`."""
        size = size or (pixels.shape[0], pixels.shape[1])
        frame_height, frame_width = size
        rows = slice(max(-top, 0), max(frame_height - top, 0))
        columns = slice(max(-left, 0), max(frame_width - left, 0))
        inside = pixels[rows, columns]
        if not inside.size:
            return cls.empty(size)
        x, y, width, height = cv2.boundingRect(inside.view(np.uint8))
        if not width:
            return cls.empty(size)
        return cls(size, max(left, 0) + x, max(top, 0) + y, inside[y : y + height, x : x + width].copy())

    @classmethod
    def of_box(cls, box: Box | np.ndarray, size: Size) -> "Region":
        """The filled box. As in the VOT toolkit, its corner and its sides are rounded separately."""
        x0, y0, x1, y1 = box
        if np.isnan(x0):
            return cls.empty(size)
        left, top = round(x0), round(y0)
        # The inner rounding removes the error of the subtraction, which could tip a side that ends in .5.
        width, height = round(round(x1 - x0, 6)), round(round(y1 - y0, 6))
        frame_height, frame_width = size
        right, bottom = min(left + width, frame_width), min(top + height, frame_height)
        left, top = max(left, 0), max(top, 0)
        if right <= left or bottom <= top:
            return cls.empty(size)
        return cls(size, left, top, np.ones((bottom - top, right - left), bool))

    @classmethod
    def decode(cls, code: bytes | None, size: Size) -> "Region":
        """From a COCO run-length code. None is the empty mask."""
        if code is None:
            return cls.empty(size)
        height, _ = size
        edges = np.cumsum(_run_lengths(code))
        starts, stops = edges[:-1:2], edges[1::2]
        filled = stops > starts
        starts, stops = starts[filled], stops[filled]
        if not len(starts):
            return cls.empty(size)
        # COCO's runs go down the columns. One that goes on in the next column touches the frame's top and bottom.
        (first_x, first_y), (last_x, last_y) = np.divmod(starts, height), np.divmod(stops - 1, height)
        top, bottom = (0, height) if (first_x != last_x).any() else (int(first_y.min()), int(last_y.max()) + 1)
        left, rows = int(first_x[0]), bottom - top
        in_crop = np.zeros(2 * len(starts) + 2, np.intp)
        in_crop[1:-1:2] = (first_x - left) * rows + first_y - top
        in_crop[2:-1:2] = in_crop[1:-1:2] + stops - starts
        in_crop[-1] = (last_x[-1] + 1 - left) * rows
        run_values = np.arange(len(in_crop) - 1).astype(np.uint8) & 1
        columns = np.repeat(run_values, np.diff(in_crop)).reshape(-1, rows)
        return cls(size, left, top, cv2.transpose(columns).view(bool))

    def encode(self) -> bytes:
        """The COCO run-length code."""
        height, width = self.size
        edges = np.zeros(0, np.intp)
        if self:
            columns = cv2.transpose(self.pixels.view(np.uint8))  # COCO's runs go down the columns.
            padded = cv2.copyMakeBorder(columns, top=0, bottom=0, left=1, right=1, borderType=cv2.BORDER_CONSTANT)
            x, y = np.divmod(np.flatnonzero(padded[:, 1:] != padded[:, :-1]), padded.shape[1] - 1)
            edges = (x + self.left) * height + y + self.top
            # A run that ends one column and one that begins the next are a single run.
            apart = np.diff(edges, prepend=-1, append=height * width) > 0
            edges = edges[apart[:-1] & apart[1:]]
        runs = np.diff(edges, prepend=0, append=height * width).tolist()
        return coco.frPyObjects({"size": [height, width], "counts": runs}, height, width)["counts"]

    def __bool__(self) -> bool:
        return self.pixels.size > 0

    @property
    def window(self) -> Window:
        return self.left, self.top, self.left + self.pixels.shape[1], self.top + self.pixels.shape[0]

    @property
    def box(self) -> Box | None:
        """The half-open box around the pixels. Every mask in vtbench becomes a box here."""
        return self.window if self else None

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.pixels))

    def within(self, window: Window) -> np.ndarray:
        """The mask as seen through `window`, as a new bool array."""
        x0, y0, x1, y1 = window
        seen = np.zeros((y1 - y0, x1 - x0), bool)
        if shared := intersect(window, self.window):
            seen[slices(shared, x0, y0)] = self.pixels[slices(shared, self.left, self.top)]
        return seen

    def cut(self, window: Window) -> "Region":
        """The part inside `window`. For speed it is not cropped again, so its box may be loose."""
        shared = intersect(window, self.window)
        if shared is None:
            return Region.empty(self.size)
        left, top, _, _ = shared
        return Region(self.size, left, top, self.pixels[slices(shared, self.left, self.top)])

    def full(self) -> np.ndarray:
        """The mask as a new bool array of shape (height, width)."""
        height, width = self.size
        return self.within((0, 0, width, height))

    def shared_area(self, other: "Region") -> int:
        return int(np.count_nonzero(self.cut(other.window).pixels & other.cut(self.window).pixels))

    def iou(self, other: "Region") -> float:
        """Intersection over union; 1 if both are empty."""
        shared = self.shared_area(other)
        union = self.area + other.area - shared
        return shared / union if union else 1.0


def _run_lengths(code: bytes) -> np.ndarray:
    """Those of a COCO code, from a run of background on. pycocotools gives them only as a whole frame of pixels.

    A number is written five bits to a character, from the lowest bits up. The sixth bit says that more follow, and the
    highest bit of all is the sign. From the fourth run on, the number is the difference from the run before last.
    """
    digits = np.frombuffer(code, np.uint8).astype(np.int64) - ord("0")
    lasts = np.flatnonzero(digits < 32)
    firsts = np.concatenate([[0], lasts[:-1] + 1])
    lengths = lasts + 1 - firsts
    shifts = 5 * (np.arange(len(digits)) - np.repeat(firsts, lengths))
    runs = np.add.reduceat((digits & 31) << shifts, firsts) - ((digits[lasts] & 16) << (5 * lengths - 4))
    runs[1::2], runs[2::2] = np.cumsum(runs[1::2]), np.cumsum(runs[2::2])
    return runs


def slices(window: Window, left: int = 0, top: int = 0) -> tuple[slice, slice]:
    """Rows and columns of `window` in an array whose corner is at (`left`, `top`)."""
    x0, y0, x1, y1 = window
    return slice(y0 - top, y1 - top), slice(x0 - left, x1 - left)


def intersect(a: Window, b: Window) -> Window | None:
    a_x0, a_y0, a_x1, a_y1 = a
    b_x0, b_y0, b_x1, b_y1 = b
    x0, y0 = max(a_x0, b_x0), max(a_y0, b_y0)
    x1, y1 = min(a_x1, b_x1), min(a_y1, b_y1)
    return (x0, y0, x1, y1) if x0 < x1 and y0 < y1 else None


def surround(*regions: Region, margin: int = 0) -> Window:
    """The window around the regions, of which one at least is not empty, widened by `margin` inside the frame."""
    x0, y0, x1, y1 = zip(*(region.window for region in regions if region), strict=True)
    height, width = regions[0].size
    return (
        max(min(x0) - margin, 0),
        max(min(y0) - margin, 0),
        min(max(x1) + margin, width),
        min(max(y1) + margin, height),
    )
