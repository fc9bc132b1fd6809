"""Sources of frames: image files and arrays. Nothing is decoded until it is asked for."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Literal, Self

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from vtbench.data.boxes import Size
from vtbench.support import limits
from vtbench.support.errors import InputError

Rotation = Literal["refuse", "apply", "ignore"]
ReadFrame = Callable[[int], np.ndarray]
_TURNED_OR_MIRRORED = range(2, 9)
"""EXIF's orientations, other than 1, which is upright."""

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # `check_size` has a lower limit.


def check_size(size: Size, source: Path | str) -> None:
    height, width = size
    if height * width > limits.IMAGE_PIXELS:
        raise InputError(f"{source}: {dimensions(size)} is past the limit of {limits.IMAGE_PIXELS:,} pixels")


def dimensions(size: Sequence[int]) -> str:
    """A size or an image's shape as people write it, with the width first."""
    height, width = size[:2]
    return f"{width} x {height}"


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Open an image. Any failure to decode it inside the block becomes an error that names the file."""
    try:
        with Image.open(path, formats=("JPEG", "PNG", "BMP", "TIFF", "WEBP")) as image:
            check_size((image.height, image.width), path)
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"{path}: past the limit of {limits.IMAGE_PIXELS:,} pixels") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{path}: not a readable image: {getattr(error, 'strerror', None) or error}") from error


def read_frame(path: Path, rotation: Rotation = "refuse") -> np.ndarray:
    """An image as a uint8 RGB array of shape (height, width, 3)."""
    with open_image(path) as image:
        image.load()
        if rotation != "ignore" and image.getexif().get(ExifTags.Base.Orientation, 1) in _TURNED_OR_MIRRORED:
            if rotation == "refuse":
                raise InputError(
                    f"{path}: has an EXIF rotation tag, and labels may or may not follow it. Give the option "
                    "rotation=apply (labels are on the image as viewers show it) or rotation=ignore (as it is stored)"
                )
            ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey instead of scaling it.
            return np.repeat((np.asarray(image) >> 8).astype(np.uint8)[..., None], 3, axis=2)
        return _pixels(image if image.mode == "RGB" else image.convert("RGB"))


def _sharing(array: np.ndarray) -> Image.Image:
    """An image on the memory of an array with four channels, which is how Pillow holds RGB."""
    height, width, _ = array.shape
    packed_rows, top_first = 0, 1
    image = Image.frombuffer("RGBX", (width, height), array, "raw", "RGBX", packed_rows, top_first)
    image.readonly = 0
    return image


def _pixels(image: Image.Image) -> np.ndarray:
    """As `np.asarray`, which holds Python's global lock for milliseconds and stalls the thread that feeds a GPU."""
    padded = np.empty((image.height, image.width, 4), np.uint8)
    # `Image.paste` would first convert RGB to RGBX, which is a copy of the same bytes.
    _sharing(padded).im.paste(image.im, (0, 0, *image.size))
    return cv2.cvtColor(padded, cv2.COLOR_RGBA2RGB)


def resize_frame(frame: np.ndarray, size: Size, method: Image.Resampling) -> np.ndarray:
    """Uint8 RGB of shape (height, width, 3), to `size`. With Pillow's filters, which the trackers' authors use."""
    return _pixels(_sharing(cv2.cvtColor(frame, cv2.COLOR_RGB2RGBA)).resize(size[::-1], method))


class Frames(ABC):
    """The frames of a sequence. Implementations are picklable, so that workers can be sent them."""

    names: list[str]
    """One name a frame, without a suffix."""
    sequential: ClassVar[bool] = False
    """Whether frames must be read one at a time, and in rising order."""
    sizes_vary: bool = False
    """Whether frames may differ in size, as in some published sequences. Each is then tracked at its own."""

    def __len__(self) -> int:
        return len(self.names)

    @abstractmethod
    def open(self) -> AbstractContextManager[ReadFrame]:
        """A function from a frame's index to its uint8 RGB array of shape (height, width, 3)."""

    def where(self, index: int) -> str:
        """The frame, as an error message names it."""
        return f"frame {self.names[index]}"

    def on_disk(self) -> np.ndarray:
        """For each frame, whether it can be read. Labels can be loaded, and results imported, without frames."""
        return np.ones(len(self), bool)

    def file_names(self) -> list[str]:
        return [f"{name}.png" for name in self.names]

    def files(self) -> list[Path]:
        """The files that the frames are decoded from, if they come from files."""
        return []

    def recipe(self) -> str | None:
        """For frames that are generated: a text that determines them."""
        return None

    def size(self) -> Size | None:
        """The size of the first frame on disk."""
        readable = np.flatnonzero(self.on_disk())
        if not len(readable):
            return None
        with self.open() as read:
            height, width = read(readable[0]).shape[:2]
        return height, width

    def select(self, indices: Sequence[int]) -> "Frames":
        return _Selection([self.names[i] for i in indices], self, list(indices))


@dataclass
class _Selection(Frames):
    names: list[str]
    source: Frames
    indices: list[int]

    @property
    def sequential(self) -> bool:  # type: ignore[override]
        return self.source.sequential

    @contextmanager
    def open(self) -> Iterator[ReadFrame]:
        with self.source.open() as read:
            yield lambda index: read(self.indices[index])

    def files(self) -> list[Path]:
        return self.source.files()


@dataclass
class ImageFrames(Frames):
    """Image files. A path is None where the labels name a frame that is not on disk."""

    names: list[str]
    paths: Sequence[Path | None]
    rotation: Rotation = "refuse"
    suffix: str = ".png"
    """What frames that are not on disk are called."""
    sizes_vary: bool = False

    def open(self) -> AbstractContextManager[ReadFrame]:
        return nullcontext(self._read)

    def _read(self, index: int) -> np.ndarray:
        path = self.paths[index]
        if path is None:
            raise InputError(f"frame {self.names[index]} is not on disk")
        return read_frame(path, self.rotation)

    def where(self, index: int) -> str:
        return str(self.paths[index] or super().where(index))

    def on_disk(self) -> np.ndarray:
        return np.array([path is not None for path in self.paths], bool)

    def file_names(self) -> list[str]:
        return [path.name if path else name + self.suffix for name, path in zip(self.names, self.paths, strict=True)]

    def files(self) -> list[Path]:
        return [path for path in self.paths if path is not None]

    def select(self, indices: Sequence[int]) -> Self:
        return replace(self, names=[self.names[i] for i in indices], paths=[self.paths[i] for i in indices])


@dataclass
class ArrayFrames(Frames):
    names: list[str]
    arrays: Sequence[np.ndarray]

    def open(self) -> AbstractContextManager[ReadFrame]:
        return nullcontext(self._read)

    def _read(self, index: int) -> np.ndarray:
        return checked_frame(self.arrays[index], index)


def checked_frame(array: object, index: int) -> np.ndarray:
    frame = np.asarray(array)
    if frame.dtype != np.uint8 or frame.ndim != 3 or frame.shape[2] != 3:
        raise InputError(f"frame {index} is {frame.dtype} of shape {frame.shape}, not uint8 (height, width, 3)")
    return frame
