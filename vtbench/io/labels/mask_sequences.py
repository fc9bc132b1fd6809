"""A user's mask files of one sequence, read together: one file alone cannot always say what its values mean."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from vtbench.data.boxes import Size
from vtbench.data.masks import Region
from vtbench.io.labels.label_images import VOID, label_of, read_labels, values_in
from vtbench.io.labels.mask_image import read_mask_image
from vtbench.io.labels.mask_values import Labels, Patch, ids_of_values, measure_white_contact, one_objects_values
from vtbench.io.labels.soft_edges import (
    LOWEST_LEVEL,
    Edges,
    check_one_colour,
    check_one_shade,
    first_soft,
    measure_edges,
    other_shades,
    several_soft_objects,
    upper_half,
)
from vtbench.support.machine import cores

Result = TypeVar("Result")


@dataclass(frozen=True)
class _Survey:
    """What is kept of a file: no pixels, so that a long sequence fits in memory."""

    size: Size
    labels: Labels
    edges: Edges


def _survey(path: Path) -> _Survey:
    image = read_mask_image(path)
    values = values_in(image.values)
    edges = measure_edges(image, values)
    patches: dict[int, Patch] = {}
    contact: Counter[str] = Counter()
    if not edges.is_lossy:
        patches = {label_of(value): Patch.of(image.region(image.values == value)) for value in values}
        if VOID in values and len(values) > 1:
            contact = measure_white_contact(image)
    palette = image.palette
    colours = {} if palette is None else {value: tuple(palette[value].tolist()) for value in values}
    return _Survey(image.size, Labels(path, image.has_palette, patches, contact, colours), edges)


class MaskSequence:
    """The files are in the frames' order, and are read on all cores."""

    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths
        surveys = self._each(_survey)
        self.sizes = [survey.size for survey in surveys]
        self._labels = {survey.labels.path: survey.labels for survey in surveys}
        self._edges = [survey.edges for survey in surveys]
        self.soft_file = first_soft(self._edges)
        """A file that shows soft edges or JPEG noise, if the sequence has any."""

    def _each(self, read: Callable[[Path], Result]) -> list[Result]:
        with ThreadPoolExecutor(cores()) as pool:
            return list(pool.map(read, self.paths))

    @cached_property
    def _brightest(self) -> Edges:
        return max(self._edges, key=lambda edges: edges.level)

    @property
    def has_palette(self) -> bool:
        return all(labels.has_palette for labels in self._labels.values())

    def objects(self) -> list[dict[int, Patch]]:
        """As ground truth: each file's objects by their ids."""
        if self.soft_file is None:
            files = list(self._labels.values())
            ids = ids_of_values(files)
            return [{ids[value]: patch for value, patch in file.patches.items() if value in ids} for file in files]
        self._check_level()
        objects, shades = zip(*self._each(self._soft_object), strict=True)
        check_one_shade(dict(zip(self.paths, shades, strict=True)), self._brightest.level)
        return list(objects)

    def _check_level(self) -> None:
        if self.soft_file and 0 < self._brightest.level < LOWEST_LEVEL:
            raise several_soft_objects(self.soft_file, f"values as low as object ids (up to {self._brightest.level})")

    def _soft_object(self, path: Path) -> tuple[dict[int, Patch], np.ndarray]:
        image, level = read_mask_image(path), self._brightest.level
        check_one_colour(image, self._brightest)
        region = upper_half(image, level)
        return {1: Patch.of(region)} if region else {}, other_shades(image, level)

    def labelled_result(self, path: Path, size: Size) -> dict[int, Region]:
        """As a tracker's answer for several objects, in a file of `size`: the region of each value."""
        labels = self._labels[path]
        if labels.has_palette and labels.patches:  # Indices can be read in one way only, so once is enough.
            return {value: Region.decode(patch.code, size) for value, patch in labels.patches.items()}
        regions, _ = read_labels(path)
        return regions

    @cached_property
    def _result_values(self) -> set[int]:
        return one_objects_values(list(self._labels.values()))

    def single_result(self, path: Path, size: Size) -> Region:
        """As a tracker's answer for one object, in a file of `size`. It may be unsure, or name the object's parts."""
        if any(edges.is_lossy for edges in self._edges):
            self._check_level()
        if self.soft_file and self._brightest.level >= LOWEST_LEVEL:
            return upper_half(read_mask_image(path), self._brightest.level)
        patches = self._labels[path].patches
        parts = [Region.decode(patch.code, size) for value, patch in patches.items() if value in self._result_values]
        if len(parts) > 1:
            return Region.of(np.any([part.full() for part in parts], 0))
        return parts[0] if parts else Region.empty(size)
