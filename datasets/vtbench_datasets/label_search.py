"""Which labels are a sequence's: by where they lie, by their file's name, or by the video that a tool has recorded."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from vtbench.io.finding import find, subfolders
from vtbench.io.labels.box_tables import BoxForm
from vtbench.io.labels.exports import Export
from vtbench.io.labels.mask_image import mask_files
from vtbench.io.video import VIDEO_SUFFIXES
from vtbench.support.console import say
from vtbench.support.errors import InputError
from vtbench_datasets import tool_files
from vtbench_datasets.folder_layout import (
    LABEL_FOLDERS,
    TEXT_SUFFIXES,
    find_labels,
    holds_masks,
    other_files,
    videos_in_folder,
)
from vtbench_datasets.object_files import box_files_among, named_as_labels, of_any_name
from vtbench_datasets.sequence_names import SequenceNames
from vtbench_datasets.shared_labels import SharedLabels, label_folders
from vtbench_datasets.tool_files import KNOWN_FORMATS, STRUCTURED, Found

_NAMED = 3
"""How many files a message names."""


@dataclass(frozen=True)
class BoxFiles:
    """One for the sequence, or one for each object."""

    paths: list[Path]

    @property
    def path(self) -> Path:
        return self.paths[0]


@dataclass(frozen=True)
class MaskFolder:
    path: Path


Labels = BoxFiles | MaskFolder | Export


class LabelSearch:
    """`sources` are the videos and folders of the sequences under `root`, by name."""

    def __init__(self, root: Path, sources: dict[str, Path], form: BoxForm | None, skipped: set[Path]) -> None:
        """`skipped` are the files that are read in another way."""
        self._root, self._form, self._skipped = root, form, skipped
        self._folder = root.parent if root.is_file() else root
        self._is_one_folder = root.is_dir() and root in sources.values()
        if root.is_file():  # An export that names no video is not simply this one's, if there are others beside it.
            sources = {path.stem: path for path in videos_in_folder(self._folder)} | sources
        self._sources = sources
        self.names = SequenceNames(sources)
        self._to_close = ExitStack()
        self._found_at: dict[Path, Found] = {}
        self._listings: dict[Path, dict[str, Path]] = {}

    def close(self) -> None:
        self._to_close.close()

    def labels(self, name: str) -> Labels:
        """Box files and masks under their usual names come first. Of other labels, there must be just one set."""
        usual, own = self._usual(name), self._own(name)
        candidates = self._candidates(name, own.exports, has_usual=usual is not None)
        if usual:
            for rival in candidates:
                if rival.path != usual.path:
                    say(f"{rival.path} is not read, since {usual.path} labels {name}.")
            candidates = [usual]
        elif not candidates and self._sole_export:
            candidates = [self._sole_export]
        elif not candidates:
            zipped = self._zipped(name)
            if not zipped.exports:
                raise InputError(self._why_none(name, own.faults + zipped.faults))
            candidates = [*zipped.exports]
        if own.faults:
            say(f"Not read as labels: {first_few(own.faults, '. ')}.")
        return _only(name, candidates)

    def given(self, path: Path, name: str) -> Labels:
        """The labels that the user has pointed to."""
        path.stat()  # Raises if it is not there.
        if path.is_file() and path.suffix.lower() not in (*STRUCTURED, ".zip"):
            return BoxFiles([path])
        found = self.exports_at(path)
        if len(found.exports) == 1 and (len(self._sources) == 1 or self._root.is_file()):
            return found.exports[0]
        if fitting := self._recording(name, found.exports):
            return _only(name, [*fitting])
        if found.exports:
            others = first_few(export.video or export.title or "a video without a name" for export in found.exports)
            raise InputError(f"{path}: has no labels for {name}, but for {others}")
        if mask_files(path):
            return MaskFolder(path)
        if texts := box_files_among(other_files(path)):
            return BoxFiles(texts)
        causes = found.faults or [f"{path}: holds no labels in a known format"]
        raise InputError(f"{first_few(causes, '. ')}. {KNOWN_FORMATS}")

    def exports_at(self, path: Path) -> Found:
        """In a file, folder or zip file that may serve many sequences, and so is read once."""
        if path not in self._found_at:
            if path.is_dir():
                self._found_at[path] = tool_files.in_folder(path, self._form)
            elif path.suffix.lower() == ".zip":
                self._found_at[path] = tool_files.in_zip(path, self._form, self._to_close)
            else:
                self._found_at[path] = tool_files.in_files([path])
            self._mention_missing_videos(path, self._found_at[path].exports)
        return self._found_at[path]

    def _mention_missing_videos(self, path: Path, exports: list[Export]) -> None:
        missing = [export.video for export in exports if export.video and not self.names.recorded_in(export)]
        if missing and len(exports) > 1 and self._root.is_dir():
            say(f"{path}: also labels videos that are not here, and that are left out: {first_few(missing)}")

    @property
    def unplaced(self) -> list[Export]:
        """The exports beside the sequences that are for none of them."""
        return [export for export in self._shared.unplaced if export is not self._sole_export]

    @property
    def faults(self) -> list[str]:
        return self._shared.faults

    @property
    def placed_paths(self) -> set[Path]:
        """Of the labels beside the sequences that are for one of them, though they have another name."""
        exports = [*(export for own in self._shared.exports.values() for export in own), self._sole_export]
        texts = [path for own in self._shared.texts.values() for path in own]
        return {export.path for export in exports if export} | set(texts)

    def _usual(self, name: str) -> BoxFiles | MaskFolder | None:
        path = find_labels(self._root, self._sources[name], name)
        if path is None or not path.is_dir():
            return BoxFiles([path]) if path else None
        if not mask_files(path):
            return None
        # A folder with a video's name may also hold its frames, and an export beside them.
        is_for_masks = holds_masks(path) or holds_masks(path.parent)
        return MaskFolder(path) if is_for_masks or not tool_files.in_folder(path, self._form).exports else None

    def _candidates(self, name: str, own: list[Export], *, has_usual: bool) -> list[Labels]:
        exports, folders = list(own), self._folders(name)
        texts = next(filter(None, (named_as_labels(folder, name) for folder in folders)), [])
        if not (texts or has_usual or own):
            loose = (of_any_name(folder, holds_frames=folder == self._sources[name]) for folder in folders)
            texts = next(filter(None, loose), self._namesakes(name, *TEXT_SUFFIXES)[:1])
        if self._root.is_dir() or not has_usual:  # The folder around a single video may hold anything.
            exports += self._shared.exports.get(name, [])
            texts = texts or box_files_among(self._shared.texts.get(name, []))
        # A text file that has been read as MOT's, or as YOLO's, is no box file.
        if not texts or any(export.path in (texts[0], texts[0].parent) for export in exports):
            return [*exports]
        return [*exports, BoxFiles(texts)]

    def _namesakes(self, name: str, *suffixes: str) -> list[Path]:
        """All that has the sequence's name and one of these suffixes: beside it, or in a folder of labels."""
        found = []
        for folder in dict.fromkeys([self._folder, self._sources[name].parent, *self._label_folders]):
            if folder not in self._listings:
                entries = other_files(folder) + subfolders(folder) if os.access(folder, os.R_OK) else []
                self._listings[folder] = {path.name.casefold(): path for path in entries}
            found += [path for suffix in suffixes if (path := self._listings[folder].get(name.casefold() + suffix))]
        return found

    def _folders(self, name: str) -> list[Path]:
        places = [self._sources[name], *([] if self._is_one_folder else self._namesakes(name, ""))]
        return [folder for folder in dict.fromkeys(places) if folder.is_dir()]

    def _own(self, name: str) -> Found:
        """The exports in files of the sequence's name, in its own folders, and one level down in those."""
        namesakes = [path for path in self._namesakes(name, *STRUCTURED) if path not in self._skipped]
        searches = [tool_files.in_files(namesakes)]
        for folder in self._folders(name):
            searches.append(tool_files.in_folder(folder, self._form))
            for child in subfolders(folder):
                if child.name.lower() not in LABEL_FOLDERS and os.access(child, os.R_OK | os.X_OK):
                    searches.append(Found(tool_files.in_folder(child, self._form).exports))
        exports: list[Export] = []
        for found in searches:  # Two may come upon the same file. But one file's exports all count, however alike.
            seen = {export.path for export in exports}
            exports += [export for export in found.exports if export.path not in seen]
        if len({export.path for export in exports}) == 1:  # It may be a whole project's.
            exports = self._recording(name, exports) or exports
        return Found(exports, [fault for found in searches for fault in found.faults])

    def _recording(self, name: str, exports: list[Export]) -> list[Export]:
        return [export for export in exports if self.names.recorded_in(export) == name]

    def _zipped(self, name: str) -> Found:
        """Last, since an export that has been unpacked often lies beside its zip file."""
        owners = {path: self.names.beginning(path.stem) for path in _zips_in(self._folder)}
        owners |= {path: name for folder in self._folders(name) for path in _zips_in(folder)}
        found = Found()
        for path in (path for path, owner in owners.items() if owner in (name, None)):
            inside = self.exports_at(path)
            fitting = self._recording(name, inside.exports)
            if len(inside.exports) == 1 and (owners[path] or (len(self._sources) == 1 and not inside.exports[0].video)):
                fitting = inside.exports
            found += Found(fitting, inside.faults)
            if inside.exports and not fitting:
                found.faults.append(f"{path}: does not say that it is for {name}; if it is, call it {name}.zip")
        return found

    @cached_property
    def _label_folders(self) -> list[Path]:
        return label_folders(self._folder)

    @cached_property
    def _shared(self) -> SharedLabels:
        shared = SharedLabels(self.names)
        if not self._is_one_folder:
            shared.search(self._folder, self._form, self._skipped)
        return shared

    @cached_property
    def _sole_export(self) -> Export | None:
        """The only export, if it names no other video than that of the only sequence, which has no other labels."""
        unplaced = self._shared.unplaced
        if len(self._sources) != 1 or len(unplaced) != 1 or self._shared.exports:
            return None
        ((name, source),) = self._sources.items()
        names_another = unplaced[0].video and source.is_file()
        return None if names_another or self._usual(name) or self._own(name).exports else unplaced[0]

    def _why_none(self, name: str, faults: list[str]) -> str:
        """Why a sequence has no labels, with all that might have been meant as such."""
        known = {*VIDEO_SUFFIXES, *STRUCTURED, ".zip", ".md", ".ini"}
        folders = [*self._folders(name), *(find(own, inner) for own in self._folders(name) for inner in LABEL_FOLDERS)]
        files = [path for folder in folders for path in other_files(folder)]
        files += [path for path in other_files(self._folder) if self.names.beginning(path.stem) in (name, None)]
        odd = [f"{path}: is not understood as its labels" for path in files if path.suffix.lower() not in known]
        misplaced = [unplaced_cause(export) for export in self._shared.unplaced]
        causes = list(dict.fromkeys([*faults, *misplaced, *self._shared.faults, *odd]))
        reasons = f"{first_few(causes, '. ')}. " if causes else ""
        return f"{self._sources[name]}: has no labels. {reasons}{KNOWN_FORMATS}. Without labels, give --box x0,y0,x1,y1"


def unplaced_cause(export: Export) -> str:
    if export.video:
        return f"{export.path}: labels the video {export.video}, which is not here; add it, or give it that name"
    return f"{export.path}: does not say which video it labels; give it, or its folder, that video's name"


def _only(name: str, candidates: list[Labels]) -> Labels:
    first, *others = candidates
    if not others:
        return first
    if first.path == others[0].path:
        raise InputError(f"{first.path}: has several sets of labels that could be for {name}; export only one")
    raise InputError(f"{first.path} and {others[0].path} both label {name}; move one away, or give folder:labels=PATH")


def _zips_in(folder: Path) -> list[Path]:
    return [path for path in other_files(folder) if path.suffix.lower() == ".zip"]


def first_few(items: Iterable[str], separator: str = ", ") -> str:
    texts = list(items)
    more = [f"and {len(texts) - _NAMED} more"] if len(texts) > _NAMED else []
    return separator.join(texts[:_NAMED] + more)
