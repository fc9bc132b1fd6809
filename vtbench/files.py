"""Finding, reading and writing files."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from vtbench import limits
from vtbench.errors import InputError

Item = TypeVar("Item")
Model = TypeVar("Model", bound=BaseModel)

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
_DIGITS = re.compile(r"([0-9]+)")


def natural_key(name: str) -> list[Any]:
    """Sorts `frame_9` before `frame_10`, whatever the letter case."""
    parts: list[Any] = _DIGITS.split(name.casefold())
    parts[1::2] = map(int, parts[1::2])
    return parts


def last_number(name: str) -> int | None:
    numbers = _DIGITS.findall(name)
    return int(numbers[-1]) if numbers else None


def _listing(folder: Path | None, *, folders: bool) -> list[str]:
    if folder is None or not folder.is_dir():
        return []
    with os.scandir(folder) as entries:
        names = [e.name for e in entries if e.is_dir() == folders and not e.name.startswith((".", "__MACOSX"))]
    return sorted(names, key=natural_key)


def subfolders(folder: Path | None) -> list[Path]:
    """The folders in `folder` in natural order, without hidden ones."""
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
    """The frames in a folder, without strays such as `cover.jpg` among numbered frames."""
    images = files_by_stem(folder, IMAGE_SUFFIXES)
    return {stem: path for stem, path in images.items() if _DIGITS.search(stem)} or images


def pair_by_name(names: list[str], items: dict[str, Item]) -> dict[int, Item]:
    """Items by the index of their frame: the one of the same name, else the one of the same number."""
    by_name = {name.casefold(): index for index, name in enumerate(names)}
    paired = {by_name[stem.casefold()]: item for stem, item in items.items() if stem.casefold() in by_name}
    by_number = {last_number(name): index for index, name in enumerate(names)}
    if paired or len(by_number) < len(names):
        return paired
    numbered = ((last_number(stem), item) for stem, item in items.items())
    return {by_number[number]: item for number, item in numbered if number is not None and number in by_number}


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


def read_text(path: Path) -> str:
    if path.stat().st_size > limits.TEXT_BYTES:
        raise InputError(f"{path}: larger than the limit of {limits.TEXT_BYTES >> 20} MiB for text and JSON files")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text ({error.reason} at byte {error.start}); save it as UTF-8") from error


def read_names(path: Path) -> list[str]:
    """The lines of a list file, without empty ones."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from error


def validate(model: type[Model], data: Any, source: Path | str) -> Model:
    """Check `data` against a schema. The error names the source and the first faulty field."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        cause = first["msg"].removeprefix("Value error, ")
        given = f" (got {first['input']!r:.60})" if isinstance(first["input"], str | int | float) else ""
        raise InputError(f"{source}: {place + ': ' if place else ''}{cause}{given}") from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block ends well. Readers never see half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {os.strerror(error.errno) if error.errno else error}") from error
    finally:
        if scratch.exists():
            scratch.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def slug(name: str) -> str:
    """A file name for any text. Different texts get different names, also where letter case is ignored."""
    plain = re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-")[:80]
    if plain and plain == name:
        return plain
    return f"{plain or 'x'}.{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"


def plain_name(name: str) -> str:
    """`name` itself, for formats that fix a file's name. Refuses one that would lead to another folder."""
    if name in ("", ".", "..") or re.search(r"[/\\\0]|^[A-Za-z]:", name):
        raise InputError(f"{name!r} cannot be used as a file name")
    return name


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
