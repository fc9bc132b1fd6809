"""The tracker `trax`."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import Field

from vtbench.data.frame_files import FrameFile, FrameOrFile
from vtbench.plugins.options import Options
from vtbench.plugins.program import ProgramTracker
from vtbench.plugins.tracker import Prediction, Prompt
from vtbench.support.errors import InputError, TrackerError
from vtbench_adapters.trax.files import files_of
from vtbench_adapters.trax.process import TrackerProcess, describe_end

_OUR_PYTHON = ("PYTHONPATH", "PYTHONHOME", "PYTHONSAFEPATH", "VIRTUAL_ENV")
"""These would lead the tracker's Python to our packages."""
_OF_TRAX_3 = "unexpected keyword argument 'customMetadata'"
"""How vot-trax 4 refuses the older wrappers, which many published trackers ship."""


class TraxOptions(Options):
    command: str = Field(min_length=1, description="starts the wrapper, as in /envs/stark/bin/python wrapper.py")
    folder: str | None = Field(None, description="the folder that it runs in; by default the working folder")


class Trax(ProgramTracker):
    """Any tracker with a VOT wrapper, in its own environment. Needs the extra `trax`."""

    Options = TraxOptions

    def __init__(self) -> None:
        if find_spec("trax") is None:
            raise InputError("the tracker trax needs the library vot-trax: pip install vot-trax")
        self._folder = Path(self.options.folder or ".").expanduser().absolute()
        self._process: TrackerProcess | None = None
        self._client: Any = None
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._frame_numbers = count(1)

    @cached_property
    def _command(self) -> list[str]:
        """Split as a shell would, but run without one. It is looked for only where it is to run."""
        if not self._folder.is_dir():
            raise InputError(f"{self._folder}: the tracker's folder does not exist")
        try:
            program, *arguments = (os.path.expanduser(word) for word in shlex.split(self.options.command))  # noqa: PTH111
        except ValueError as error:
            raise InputError(f"trax: the command {self.options.command!r} cannot be read: {error}") from None
        found = shutil.which(self._folder / program if os.sep in program else program)
        if found is None:
            raise InputError(f"trax: {program} is not a program that can be run from {self._folder}")
        return [str(found), *arguments]

    def weights(self) -> list[Path]:
        """With its code, so that an edit makes its results stale."""
        program, *arguments = self._command
        is_own_program = os.sep in shlex.split(self.options.command)[0]
        named = [program, *arguments] if is_own_program else arguments
        return files_of(named, self._folder, whole_folder=self.options.folder is not None)

    def start(self, frame: FrameOrFile, prompt: Prompt) -> None:
        """VOT's wrappers follow one object and then end, so each track has a process of its own."""
        from trax.client import Client

        from vtbench_adapters.trax.regions import region_of

        self.stop()
        self._scratch = tempfile.TemporaryDirectory(prefix="vtbench-trax-")
        log = self.log or Path(self._scratch.name, "log")
        self._process = TrackerProcess(self._command, self._folder, self._environment(), log)
        with self._talking():
            self._client = Client(self._process.streams, log=lambda _: None)
        if self._client.channels != ["color"] or "path" not in self._client.image_formats:
            wanted = ", ".join([*self._client.channels, *self._client.image_formats])
            self.stop()
            raise TrackerError(f"it asks for {wanted}, but vtbench gives the paths of colour images")
        with self._talking():
            self._client.initialize(self._images(frame), [(region_of(prompt), {})], {})

    def step(self, frame: FrameOrFile) -> Prediction:
        from vtbench_adapters.trax.regions import prediction_of

        with self._talking():
            objects, _ = self._client.frame(self._images(frame), {}, [])
        if len(objects) != 1:
            raise TrackerError(f"it reported {len(objects)} objects, but was given one")
        ((region, properties),) = objects
        return prediction_of(region, properties, (frame.shape[0], frame.shape[1]))

    def _environment(self) -> dict[str, str]:
        """As if the environment of the program were active."""
        inherited = {name: value for name, value in os.environ.items() if name not in _OUR_PYTHON}
        path = os.pathsep.join([str(Path(self._command[0]).parent), os.environ.get("PATH", os.defpath)])
        return inherited | {"PATH": path, "TRAX": "1", "PYTHONUNBUFFERED": "1"}

    def _images(self, frame: FrameOrFile) -> dict[str, Any]:
        from trax import FileImage

        return {"color": FileImage.create(str(frame.path if isinstance(frame, FrameFile) else self._written(frame)))}

    def _written(self, frame: Any) -> Path:
        """Without loss or compression. The first frame stays, since a wrapper reads it after it has answered."""
        assert self._scratch
        path = Path(self._scratch.name, f"{next(self._frame_numbers):08d}.ppm")
        for earlier in sorted(path.parent.glob("*.ppm"))[1:]:
            earlier.unlink()
        height, width, _ = frame.shape
        with path.open("wb") as file:  # Pillow would take three times as long.
            file.write(f"P6 {width} {height} 255\n".encode())
            frame.tofile(file)
        return path

    @contextmanager
    def _talking(self) -> Iterator[None]:
        from trax import TraxException

        try:
            yield
        except TraxException:
            process = self._process
            assert process
            cause, last_words = describe_end(self._end_process()), process.last_words()
            if _OF_TRAX_3 in last_words:
                cause += ", since its wrapper is for TraX 3: run pip install 'vot-trax<4' in its environment"
            raise TrackerError(f"{cause}; its last output: {last_words}" if last_words else cause) from None

    def _end_process(self) -> int | None:
        """The client quits first, lest it write to the pipe's descriptor when that has become another file's."""
        client, process, self._client, self._process = self._client, self._process, None, None
        if client:
            client.quit()
        return process.end() if process else None

    def stop(self) -> None:
        self._end_process()
        if self._scratch:
            self._scratch.cleanup()
        self._scratch = None

    def close(self) -> None:
        self.stop()
