"""Telling soft edges and compression noise from further objects, and reading a soft mask as one object.

Resizing, blurring and JPEG leave many values in the mask of one object. They give themselves away by where they lie:
in thin lines between something darker and something brighter, and never in an area of their own.
"""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from vtbench.data.masks import Region
from vtbench.io.labels.label_images import MAX_OBJECTS, VOID, unpack_colours
from vtbench.io.labels.mask_image import MaskImage
from vtbench.support.errors import InputError

LOWEST_LEVEL = 32
"""Below this, values are object ids rather than shades: half of id 2 is another object, not an edge."""
_NOISE = 8
"""Bright values this close to each other are one value and its compression noise."""
_RIM_SHARE = 0.1
"""Edges are soft if blended pixels line this share of the outline."""
_SAME_HUE = 0.4
"""The most that a channel's share of the brightest differs within one colour. JPEG bleeds up to a quarter."""
_HALO_WIDTH = 3
"""The widest band, in pixels, that is taken for interpolation between ids rather than for an object."""
_SHORTEST_OUTLINE = 24
"""An object with less outline than this may well lie wholly within the edge of another."""
_ODD_PIXELS = 4
"""Fewer pixels of another colour than this are noise, not a second object."""
_CLEAR_PLATEAU = 25
"""So many pixels of another shade are a second object, even in one file. Fewer must recur in half of the files."""


@dataclass
class Edges:
    """What one file says about its edges. The counters hold pixels by their brightness."""

    path: Path
    is_lossy: bool = False
    """JPEG, or more values than any label image has, or colours that differ only by noise."""
    level: int = 0
    """The brightness inside the brightest object."""
    hue: np.ndarray | None = None
    """Its colour, with the brightest channel as 1."""
    outline: int = 0
    pixels: Counter[int] = field(default_factory=Counter)
    solid: Counter[int] = field(default_factory=Counter)
    """Pixels in a square of 3 x 3 that is all as bright."""
    blended: Counter[int] = field(default_factory=Counter)
    """Other pixels, that have a darker neighbour and a brighter one."""
    sides: set[str] = field(default_factory=set)
    """The sides of brighter areas that blended pixels run along."""
    has_halo: bool = False
    """Whether the highest id is wrapped in a narrow band of lower ones, as interpolated ids are."""


def _extremes(levels: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest level in the square around each pixel."""
    square = np.ones((side, side), np.uint8)
    return cv2.erode(levels, square), cv2.dilate(levels, square)


def grown(pixels: np.ndarray, by: int) -> np.ndarray:
    square = np.ones((2 * by + 1, 2 * by + 1), np.uint8)
    return cv2.dilate(pixels.view(np.uint8), square).view(bool)


def shrunk(pixels: np.ndarray, by: int) -> np.ndarray:
    return ~grown(~pixels, by)


def _count(levels: np.ndarray, where: np.ndarray) -> Counter[int]:
    bins = np.iinfo(levels.dtype).max + 1
    counts = cv2.calcHist([levels], [0], where.view(np.uint8), [bins], [0, bins]).ravel()
    return Counter({level: int(counts[level]) for level in np.flatnonzero(counts).tolist() if level})


def _hues(colours: np.ndarray) -> np.ndarray:
    return colours / np.maximum(colours.max(-1, keepdims=True), 1)


def _other_hue(hues: np.ndarray, hue: np.ndarray) -> np.ndarray:
    return np.abs(hues - hue).max(-1) > _SAME_HUE


def measure_edges(image: MaskImage, values: list[int]) -> Edges:
    """`values` are those in the image, without the background's."""
    edges = Edges(image.path, is_lossy=image.is_jpeg or len(values) > MAX_OBJECTS)
    levels = image.brightness
    if image.is_exact or not levels.any():
        return edges
    darkest, brightest = _extremes(levels, 3)
    drawn = levels > 0
    solid = grown(darkest == brightest, 1)
    blended = (darkest < levels) & (levels < brightest) & ~solid
    if image.colours is not None:
        _, neighbours = _extremes(image.colours, 3)
        blended[blended] = ~_other_hue(_hues(image.colours[blended]), _hues(neighbours[blended]))
        edges.hue = _hues(image.colours.reshape(-1, 3)[levels.argmax()])
        if not edges.is_lossy and not image.has_palette:
            edges.is_lossy = _has_twin_colours(unpack_colours(values))
    edges.outline = int(np.count_nonzero(drawn & (darkest == 0)))
    edges.pixels, edges.solid, edges.blended = (_count(levels, where) for where in (drawn, solid, blended))
    edges.level = _inner_level(edges.pixels, int(darkest.max()))
    edges.sides = _lined_sides(levels, blended)
    edges.has_halo = len(values) > 1 and edges.level < LOWEST_LEVEL and _has_halo(levels, darkest)
    return edges


def _inner_level(pixels: Counter[int], core: int) -> int:
    """`core` is the level of the brightest 3 x 3 square. Brighter pixels are a filter's overshoot, or a thin object."""
    peak = max(pixels)
    bright = sorted(level for level in pixels if level > peak / 2)
    running = np.cumsum([pixels[level] for level in bright])
    ninth_decile = bright[int(np.searchsorted(running, 0.9 * running[-1]))]
    return core if core > 0.75 * ninth_decile else ninth_decile


def _lined_sides(levels: np.ndarray, blended: np.ndarray) -> set[str]:
    if not blended.any():
        return set()
    padded = np.pad(levels, 1, mode="edge")
    rows, columns = np.nonzero(blended)
    steps = {"left": (0, 1), "right": (0, -1), "top": (1, 0), "bottom": (-1, 0)}
    return {
        side
        for side, (down, right) in steps.items()
        if (padded[rows + 1 + down, columns + 1 + right] > levels[rows, columns]).mean() > _RIM_SHARE
    }


def _has_halo(levels: np.ndarray, darkest: np.ndarray) -> bool:
    """`darkest` is the lowest level next to each pixel."""
    outline = (levels == levels.max()) & (darkest < levels)
    wrapped = outline & (darkest > 0) & grown(levels == 0, _HALO_WIDTH + 1)
    length = np.count_nonzero(outline)
    return bool(length >= _SHORTEST_OUTLINE and np.count_nonzero(wrapped) > 0.6 * length)


def _has_twin_colours(colours: np.ndarray) -> bool:
    bright = colours[colours.max(1) > MAX_OBJECTS].astype(int)
    distances = np.abs(bright[:, None] - bright[None]).max(2)
    return bool(((distances > 0) & (distances <= _NOISE)).any())


def total(counters: list[Counter[int]]) -> Counter[int]:
    summed: Counter[int] = Counter()
    for counter in counters:
        summed.update(counter)
    return summed


def first_soft(files: list[Edges]) -> Path | None:
    """A file that shows a sequence's edges to be soft, or None if each value is a label.

    The whole sequence decides: an object that is a sliver in one frame has an area of its own in another.
    """
    if lossy := next((file for file in files if file.is_lossy), None):
        return lossy.path
    pixels = total([file.pixels for file in files])
    solid = total([file.solid for file in files])
    blended = total([file.blended for file in files])
    thin = {level for level in pixels if solid[level] < pixels[level] / 2}
    rims = {level for level in thin if blended[level] > pixels[level] / 2}
    noise = {level for level in thin if _is_noise(level, pixels, solid)}
    if len(rims) == 1 and not _lie_on_opposite_sides(files):  # A thin object along another, or along void.
        blended.pop(rims.pop())
    haloed = [file for file in files if file.has_halo]
    if len(haloed) > len(files) / 2:
        return haloed[0].path
    for file in files:
        rim_pixels = sum(file.blended[level] for level in rims)
        if noise & file.pixels.keys() or rim_pixels > _RIM_SHARE * file.outline:
            return file.path
    # Resized ids leave a rim of id 1 around object 2, and id 1 is an object too.
    if blended.total() > _RIM_SHARE * sum(file.outline for file in files):
        return max(files, key=lambda file: file.blended.total()).path
    return None


def _lie_on_opposite_sides(files: list[Edges]) -> bool:
    """As soft edges do. Beside 255, object ids are not shades of it."""
    levels = {level for file in files for level in file.pixels}
    if VOID in levels and all(level < LOWEST_LEVEL for level in levels - {VOID}):
        return False
    sides = {side for file in files for side in file.sides}
    return {"left", "right"} <= sides or {"top", "bottom"} <= sides


def _is_noise(level: int, pixels: Counter[int], solid: Counter[int]) -> bool:
    near = range(level - _NOISE, level + _NOISE + 1)
    return MAX_OBJECTS < level <= 255 and any(solid[other] > pixels[level] for other in near)


def upper_half(image: MaskImage, level: int) -> Region:
    """The pixels that an object of brightness `level` covers more than half of."""
    levels = image.brightness
    if levels.max() == 1 and not image.is_jpeg and levels.min() == 0:  # A 0/1 file among 0/255 ones.
        return image.region(levels > 0)
    return image.region(levels > level // 2)


def check_one_colour(image: MaskImage, brightest: Edges) -> None:
    """Refuse a soft mask that has an area of another colour than the object in `brightest`."""
    if image.colours is not None:
        inside = shrunk(image.brightness > brightest.level // 2, 1)
        hue = np.ones(3) if brightest.hue is None else brightest.hue
        if np.count_nonzero(_other_hue(_hues(image.colours[inside]), hue)) >= _ODD_PIXELS:
            raise several_soft_objects(image.path, "areas of several colours")


def several_soft_objects(path: Path, evidence: str) -> InputError:
    return InputError(
        f"{path}: has soft edges or JPEG noise, and {evidence}, so its objects cannot be told apart. Save the masks "
        "as PNG with one value for each object, and resize them only by nearest neighbour"
    )


def other_shades(image: MaskImage, level: int) -> np.ndarray:
    """The levels of the pixels in areas that are neither background nor object, and wider than the image's edges."""
    levels = image.brightness
    darkest, brightest = _extremes(levels, 3)
    steepest = int((brightest - darkest).max())  # Over two pixels.
    half_edge = round(int(levels.max()) / steepest) if steepest else 1
    from_either_end = np.minimum(levels, cv2.subtract(np.full_like(levels, level), levels))
    plateau = np.zeros(levels.shape, bool)
    # Ringing stays near the two ends, so an area there must be flatter or wider to count.
    for reach, least_distance, most_slope in ((0, 0.3, 0.3), (0, 0.15, 0.15), (2, 0.09, 0.3)):
        darkest, brightest = _extremes(levels, 2 * (half_edge + reach) + 1)
        apart = from_either_end > int(least_distance * level)
        plateau[apart] |= (brightest - darkest)[apart] < most_slope * from_either_end[apart]
    if image.colours is not None:  # JPEG keeps colours in coarse blocks, whose brightness strays further.
        plateau &= levels < 0.7 * level
    return levels[plateau]


def check_one_shade(shades: dict[Path, np.ndarray], level: int) -> None:
    """Refuse a sequence's `other_shades` if they are an object. Fine texture shrinks to a little grey now and then."""
    having = [path for path, levels in shades.items() if len(levels)]
    worst = max(shades, key=lambda path: len(shades[path]))
    if len(shades[worst]) >= _CLEAR_PLATEAU or len(having) > len(shades) / 2:
        raise several_soft_objects(worst, f"areas of the levels {int(np.median(shades[worst]))} and {level}")
