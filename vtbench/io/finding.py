"""Finds files and folders, in any letter case and in natural order."""

import os
from pathlib import Path

from vtbench.io.names import DIGITS, natural_key
from vtbench.support.errors import InputError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")


def _listing(folder: Path | None, *, folders: bool) -> list[str]:
    if folder is None or not folder.is_dir():
        return []
    with os.scandir(folder) as entries:
        names = [e.name for e in entries if e.is_dir() == folders and not e.name.startswith((".", "__MACOSX"))]
    return sorted(names, key=natural_key)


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
    found: dict[str, Path] = {}
    for name in _listing(folder, folders=False):
        stem, dot, suffix = name.rpartition(".")
        if folder and dot + suffix.lower() in suffixes:
            if stem in found:
                raise InputError(f"{folder}: both {found[stem].name} and {name} exist; remove one")
            found[stem] = folder / name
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
    images = files_by_stem(folder, IMAGE_SUFFIXES)
    return {stem: path for stem, path in images.items() if DIGITS.search(stem)} or images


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
