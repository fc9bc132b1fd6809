"""The user's files that a tracker has used, and the rules for which of them count."""

import os
import tempfile
import time
import weakref
from itertools import pairwise
from pathlib import Path
from types import CodeType

from vtbench.plugins import user_code
from vtbench.plugins.user_code import ABSENT, WRITTEN, is_users

CODE = (".py", ".pyx", ".so", ".pyd", ".dll", ".dylib", ".cu", ".cpp", ".sh")
_SETTINGS = (".yaml", ".yml", ".json", ".toml", ".cfg", ".ini", ".gin", ".prototxt")
_WEIGHTS = (".pt", ".pth", ".ckpt", ".tar", ".bin", ".npy", ".npz", ".pkl", ".onnx", ".safetensors")
_READ_NATIVELY = (".pt", ".pth", ".safetensors", ".onnx", ".engine", ".caffemodel", ".prototxt", ".yaml", ".yml")
"""Compiled libraries read these, unseen by Python. They count where the user's code or an option names them."""
_LONGEST_NAME = 255
"""Longer texts are no file names, and upset `stat`."""
_PATH_PARTS = 3
"""A path may be written in this many texts, as in `HERE / "weights" / "best.pt"`."""


class UsedFiles:
    def __init__(self, folder: Path | None) -> None:
        """`folder` is that of the tracker's script, if it has one."""
        self.folder = folder
        self.setting_up = False
        """While the tracker is imported or loaded, whatever it reads from its folder counts."""
        self._began = time.time()
        self._digests: dict[Path, str] = {}
        self._ignored: set[Path] = set()
        self._perhaps_written: set[Path] = set()
        # Processes that the tracker forks, such as a DataLoader's, list here what they use.
        self._process = os.getpid()
        self._from_forks = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._from_forks.close)

    def digests(self) -> dict[Path, str]:
        """That of each file when it was first used, or `WRITTEN` if the run itself has changed it since."""
        self._from_forks.seek(0)
        for name in set(self._from_forks.read().split(b"\0")[:-1]):
            self.add(os.fsdecode(name))
        return {
            path: WRITTEN if self._has_been_written(path) else digest
            for path, digest in sorted(self._digests.items())
            if path not in self._ignored
        }

    def _has_been_written(self, path: Path) -> bool:
        """Saving a file as it was is no change."""
        could_be = path in self._perhaps_written and self._digests[path] != WRITTEN
        if could_be and user_code.digest(path) != self._digests[path]:
            self._digests[path] = WRITTEN
        return self._digests[path] == WRITTEN

    def add(self, file: Path | str) -> str:
        """Count a file, and return its digest."""
        path = _absolute(file)
        if path not in self._digests:
            self._digests[path] = ABSENT  # First, because reading the file leads here again.
            if os.getpid() == self._process:
                self._digests[path] = user_code.digest(path)
            else:
                self._from_forks.write(os.fsencode(path) + b"\0")
        return self._digests[path]

    def ignore(self, file: Path | str) -> None:
        self._ignored.add(_absolute(file))

    def executed(self, file: str) -> None:
        path = _absolute(file)
        if is_users(file) and path.is_file() and not self._is_generated(path):
            self.add(path)

    def read(self, file: Path | str) -> None:
        """Code, settings and weights count, also if they are looked for in vain. What the run has made does not."""
        path = _absolute(file)
        if not path.name.lower().endswith(CODE + _SETTINGS + _WEIGHTS) and not self._is_part_of_setup(path):
            return
        if (
            path not in self._ignored
            and is_users(str(path))
            and not self._is_generated(path)
            and not self._is_new(path)
        ):
            self.add(path)

    def opened_to_write(self, file: Path | str) -> None:
        """A file that is written before it is read is the tracker's output."""
        path = _absolute(file)
        (self._perhaps_written if path in self._digests else self._ignored).add(path)

    def named_in(self, code: CodeType) -> None:
        """Count the files that texts in the user's code name, from its own folder or the working directory."""
        texts = [constant for constant in code.co_consts if isinstance(constant, str)]
        for index, text in enumerate(texts):
            if text.lower().endswith(_READ_NATIVELY):
                for first in range(max(index + 1 - _PATH_PARTS, 0), index + 1):
                    self.named("/".join(texts[first : index + 1]), Path(code.co_filename).parent)
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                self.named_in(constant)

    def named(self, text: str, folder: Path) -> None:
        if text.lower().endswith(_READ_NATIVELY):
            for path in self._existing(text, [folder, Path()]):
                self.read(path)
                self._perhaps_written.add(_absolute(path))  # It may as well be where the tracker saves something.

    def started(self, words: list[str], directory: Path) -> None:
        """Count the scripts and libraries that a command names. It may change to the tracker's folder first."""
        modules = [f"{after.replace('.', '/')}.py" for before, after in pairwise(words) if before == "-m"]
        for word in [*words, *modules]:
            if word.endswith(CODE):
                for path in self._existing(word, [directory, self.folder or directory]):
                    self.read(path)

    @staticmethod
    def _existing(text: str, folders: list[Path]) -> list[Path]:
        return [folder / text for folder in folders if len(text) < _LONGEST_NAME and (folder / text).is_file()]

    def _is_part_of_setup(self, path: Path) -> bool:
        in_folder = self.folder is not None and self.folder.name != "" and path.is_relative_to(self.folder)
        return self.setting_up and in_folder and "__pycache__" not in path.parts and path.is_file()

    def _is_generated(self, path: Path) -> bool:
        """Whether a library has made it: it lies in a hidden cache or a compiler's, or is a new temporary file."""
        own = self.folder or Path.cwd()
        folders = set(path.parent.parts) - set(own.parts)
        if any(name.startswith((".", "torchinductor_")) for name in folders):
            return True
        return path.is_relative_to(tempfile.gettempdir()) and not path.is_relative_to(own) and self._is_new(path)

    def _is_new(self, path: Path) -> bool:
        return path.is_file() and self._began < path.stat().st_mtime <= time.time()


def _absolute(file: Path | str) -> Path:
    return Path(os.path.normpath(Path(file).absolute()))
