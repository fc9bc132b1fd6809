"""Tells the user's files from libraries', and names them so that they are found again after the project has moved.

A tracker's `Code` is stored with each result, which is reused only while all those files are the same.
"""

import csv
import os
import sys
import sysconfig
from collections.abc import Sequence
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

from vtbench.io.reading import sha256

Code = dict[str, str]
"""A digest for each file, by a key: its path from the tracker's folder, or `import:` and its path in a package."""

ABSENT = ""
"""The digest of a file that does not exist."""
WRITTEN = "written"
"""Stands for the digest of a file that the tracker changes itself, and that is therefore not compared."""
ADAPTERS = "vtbench_adapters"
"""The package of the built-in trackers."""
_LARGE_BYTES = 2**20
_IMPORT = "import:"
_VTBENCH = ("vtbench", ADAPTERS, "vtbench_datasets")


def digest(path: Path) -> str:
    return file_hash(path)[:16] if path.is_file() else ABSENT


def file_hash(path: Path) -> str:
    """A large file is read again only if it has been touched."""
    status = path.stat()
    return _hash_at(path, status.st_ctime_ns, status.st_size) if status.st_size > _LARGE_BYTES else sha256(path)


@cache
def _hash_at(path: Path, *_stamp: int) -> str:
    return sha256(path)


@cache
def is_users(file: str) -> bool:
    """Whether a file belongs neither to Python, nor to vtbench, nor to a package that came from a registry."""
    if file.startswith("<"):  # As in `<frozen importlib._bootstrap>`.
        return False
    path = Path(os.path.realpath(file))
    if not _vtbench_folders().isdisjoint(path.parents):
        return False
    library = _library_of(path)
    return library is None or path.relative_to(library).parts[0] in _installed_by_user(library)


def _library_of(path: Path) -> Path | None:
    return next((folder for folder in path.parents if _is_library(folder)), None)


@cache
def _is_library(folder: Path) -> bool:
    """Whether packages are installed into the folder, or it is Python's own."""
    if folder.name in ("site-packages", "dist-packages") or folder == Path(sysconfig.get_path("stdlib")).resolve():
        return True
    return str(folder) in _installation_targets()


@cache
def _installation_targets() -> set[str]:
    """The folders on the import path that `pip install --target` or the like has filled."""
    return {os.path.realpath(entry) for entry in sys.path if entry and any(Path(entry).glob("*.dist-info/RECORD"))}


@cache
def _vtbench_folders() -> set[Path]:
    return {Path(folder).resolve() for name in _VTBENCH for folder in _locations(name)}


@cache
def _installed_by_user(library: Path) -> set[str]:
    """The top-level files and folders of tracker plugins, and of what pip installed from a folder or a repository."""
    names = set()
    for info in library.glob("*.dist-info"):
        origin = _text(info / "direct_url.json")
        from_source = '"dir_info"' in origin or '"vcs_info"' in origin
        by_conda = _text(info / "INSTALLER").strip() == "conda"  # Its packages name the folder that they were built in.
        if (from_source and not by_conda) or "[vtbench.trackers]" in _text(info / "entry_points.txt"):
            names |= {row[0].partition("/")[0] for row in csv.reader(_text(info / "RECORD").splitlines()) if row}
    return {name for name in names if not name.startswith("__editable__")}


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


def _locations(name: str, path: Sequence[str] | None = None) -> list[str]:
    """The folders of a top-level package, or the file of a top-level module, on the import path.

    Nothing is imported, and what has been imported has no say.
    """
    for finder in sys.meta_path:
        if getattr(finder, "observes", False):
            continue
        spec = PathFinder.find_spec(name, path) if finder is PathFinder else finder.find_spec(name, None)
        if spec:
            return list(spec.submodule_search_locations or filter(None, [spec.origin]))
    return []


def file_of(module: ModuleType) -> str | None:
    """Read from the module's dictionary, since lazy modules import something for any attribute that they lack."""
    file = getattr(module, "__dict__", {}).get("__file__")
    return file if isinstance(file, str) and _exists(file) else None


@cache
def _exists(file: str) -> bool:
    """Some of torch's modules name a file that does not."""
    return Path(file).is_file()


def folder_of(package: str) -> Path:
    """The folder that holds an installed package."""
    return Path(next(iter(_locations(package)), package)).absolute().parent


def adapters_code() -> Code:
    """The loaded modules of the built-in trackers, if they lie in a checkout and so can change between releases."""
    found = [_adapter_entry(name) for name in list(sys.modules) if name.startswith(ADAPTERS)]
    return dict(entry for entry in found if entry)


@cache
def _adapter_entry(name: str) -> tuple[str, str] | None:
    file = file_of(sys.modules[name])
    if file is None or _library_of(Path(file).resolve()) or (key := import_key(name, file)) is None:
        return None
    return key, digest(Path(file))


def is_adapter_key(key: str) -> bool:
    return key.startswith(f"{_IMPORT}{ADAPTERS}/")


@cache
def import_key(name: str, file: str, path: tuple[str, ...] | None = None) -> str | None:
    """The key of a module that is found by its name on the import `path`, else None."""
    depth = name.count(".") + (2 if Path(file).stem == "__init__" else 1)
    key = _IMPORT + "/".join(Path(file).parts[-depth:])
    if not key.startswith(_IMPORT + name.replace(".", "/")):  # It was loaded from its file, under another name.
        return None
    found = _importable(key, path)
    return key if found and found.resolve() == Path(file).resolve() else None


def names_a_library(name: str) -> bool:
    return any(not is_users(place) for place in _locations(name)) or name in sys.stdlib_module_names


def is_importable(name: str, place: str, path: tuple[str, ...]) -> bool:
    """Whether a module's name leads to its file, or to its folder if it has no file, on the import `path`."""
    if Path(place).suffix:
        return import_key(name, place, path) is not None
    top, *rest = name.split(".")
    return any(Path(folder, *rest).resolve() == Path(place) for folder in _locations(top, path))


def _importable(key: str, path: Sequence[str] | None) -> Path | None:
    first, *rest = key.removeprefix(_IMPORT).split("/")
    candidates = [Path(place, *rest) for place in _locations(first.partition(".")[0], path)]
    return next((file for file in candidates if file.is_file()), None)


def path_key(path: Path, home: Path) -> str:
    return Path(os.path.relpath(path, home)).as_posix() if path.drive == home.drive else str(path)


def locate(key: str, home: Path) -> Path | None:
    """The file that a key stands for today, for a tracker in the folder `home`."""
    return _importable(key, None) if key.startswith(_IMPORT) else Path(os.path.normpath(home / key))


def code_today(keys: set[str], home: Path) -> Code:
    paths = {key: locate(key, home) for key in sorted(keys)}
    return {key: digest(path) if path else ABSENT for key, path in paths.items()}


def changed_files(old: Code, new: Code) -> list[str]:
    """The names of the files of `old` that are not the same in `new`."""
    return [
        key.removeprefix(_IMPORT) for key in old if new.get(key) != old[key] and WRITTEN not in (old[key], new.get(key))
    ]
