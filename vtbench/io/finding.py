"""Finds files and folders, in any letter case and in natural order."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vtbench.io.names import DIGITS, natural_key
from vtbench.support.errors import InputError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
_DIGITS_AS_ZERO = str.maketrans("123456789", "0" * 9)


@dataclass(frozen=True)
class PathsIn(Sequence[Path]):
    """Files of one folder. Each path is made when it is asked for, since that takes longer than scoring its frame."""

    folder: Path
    names: list[str]

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: Any) -> Any:
        picked = self.names[index]
        return PathsIn(self.folder, picked) if isinstance(index, slice) else self.folder / picked


def _listing(folder: Path | None, *, folders: bool) -> list[str]:
    if folder is None or not folder.is_dir():
        return []
    with os.scandir(folder) as entries:
        names = [e.name for e in entries if e.is_dir() == folders and not e.name.startswith((".", "__MACOSX"))]
    # Frames mostly differ only in digits at the same places. Their plain order is then natural, and far quicker.
    forms = set("\0".join(names).translate(_DIGITS_AS_ZERO).split("\0"))
    return sorted(names) if len(forms) == 1 else sorted(names, key=natural_key)


def subfolders(folder: Path | None) -> list[Path]:
    """List the folders in a folder, without hidden ones.

    Args:
        folder: The folder to list. None, or one that does not exist, is empty.

    Returns:
        The paths, in natural order: `clip9` comes before `clip10`.

    Example:
        >>> names = [folder.name for folder in vtbench.subfolders(Path("data"))]
    """
    return [folder / name for name in _listing(folder, folders=True) if folder]


def files_by_stem(folder: Path | None, suffixes: tuple[str, ...]) -> dict[str, Path]:
    """The files with one of the suffixes, by their names without it, in natural order."""
    return {stem: folder / name for stem, name in _names_by_stem(folder, suffixes).items() if folder}


def _names_by_stem(folder: Path | None, suffixes: tuple[str, ...]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name in _listing(folder, folders=False):
        stem, dot, suffix = name.rpartition(".")
        if dot + suffix.lower() in suffixes:
            if stem in found:
                raise InputError(f"{folder}: both {found[stem]} and {name} exist; remove one")
            found[stem] = name
    return found


def images_in(folder: Path | None) -> dict[str, Path]:
    """List the frames in a folder, without strays such as `cover.jpg` among numbered ones.

    Args:
        folder: The folder of images. None, or one that does not exist, is empty.

    Returns:
        The paths in natural order, by their names without the suffix.

    Example:
        >>> images = vtbench.images_in(Path("kite/frames"))
        >>> frames = vtbench.ImageFrames(list(images), list(images.values()))
    """
    return {stem: folder / name for stem, name in image_names_in(folder).items() if folder}


def image_names_in(folder: Path | None) -> dict[str, str]:
    """As `images_in`, with the files' names for their paths."""
    images = _names_by_stem(folder, IMAGE_SUFFIXES)
    return {stem: name for stem, name in images.items() if stem.isdigit() or DIGITS.search(stem)} or images


def find(folder: Path | None, *paths: str) -> Path | None:
    """The first of the relative `paths` that exists under `folder`, in any letter case. `..` leads nowhere."""
    for path in paths:
        here = folder
        for part in path.split("/"):
            here = _child(here, part)
        if here is not None:
            return here
    return None


def _child(folder: Path | None, name: str) -> Path | None:
    if folder is None or name in ("", "..") or "\\" in name or not folder.is_dir():
        return None
    if (folder / name).exists():
        return folder / name
    return next((path for path in folder.iterdir() if path.name.casefold() == name.casefold()), None)


def require(folder: Path, *paths: str) -> Path:
    """As `find`, for a file that must be there."""
    found = find(folder, *paths)
    if found is None:
        raise InputError(f"{folder}: {' or '.join(paths)} is missing")
    return found
