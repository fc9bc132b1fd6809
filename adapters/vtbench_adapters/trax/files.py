"""The files that a program's results depend on, as far as that can be told from outside."""

import os
from collections.abc import Iterator
from pathlib import Path

from vtbench.io.finding import IMAGE_SUFFIXES

_CODE = (".py", ".m", ".sh", ".yaml", ".yml")
_WEIGHTS = (".pt", ".pth", ".pth.tar", ".ckpt", ".safetensors", ".onnx")
_NOT_CODE = {"pyvenv.cfg", "conda-meta", "predictions"}
"""A folder with one of these is an environment or a run folder."""
_DEPTH = 6
_IMAGES_OF_A_SEQUENCE = 20
"""A folder is taken for frames, and read no further, once it has shown this many images and nothing else."""


def files_of(command: list[str], folder: Path, *, whole_folder: bool) -> list[Path]:
    """The files that the command names, and the code and weights under its scripts' folders, or under `folder` too."""
    named = [path for word in command if (path := _existing_file(folder, word.rpartition("=")[2]))]
    roots = {path.parent for path in named if path.name.endswith(_CODE)}
    if whole_folder or (not roots and "-m" in command):
        roots.add(folder)
    return sorted({*named, *(path for root in roots for path in _code_and_weights(root, _DEPTH))})


def _existing_file(folder: Path, word: str) -> Path | None:
    """An interpreter is not counted, or each update of the system's would make all results stale."""
    path = Path(os.path.normpath(folder / word))
    return path if os.path.isfile(path) and not path.name.startswith("python") else None  # noqa: PTH113


def _code_and_weights(folder: Path, depth: int) -> Iterator[Path]:
    others, images = [], 0
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if not entry.name.lower().endswith(IMAGE_SUFFIXES):
                    others.append(entry)
                elif (images := images + 1) >= _IMAGES_OF_A_SEQUENCE and depth < _DEPTH and len(others) < 2:
                    return
    except OSError:
        return
    if depth < _DEPTH and any(entry.name in _NOT_CODE for entry in others):
        return
    for entry in others:
        if entry.name.startswith("."):
            continue
        if entry.is_dir(follow_symlinks=False) and depth:
            yield from _code_and_weights(Path(entry.path), depth - 1)
        elif entry.name.endswith(_CODE + _WEIGHTS) and entry.is_file():
            yield Path(entry.path)
