"""Runs a tracker in a process of its own, its host, where it follows one object at a time.

Nothing that it does there can touch another tracker, and it has no second instance to share state with. Frames are
still decoded once for all trackers, and reach the host through a mapped file.
"""

import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from vtbench.data.boxes import Size
from vtbench.data.frame_files import FrameFile, FrameOrFile
from vtbench.plugins.options import Spec
from vtbench.plugins.program import ProgramTracker
from vtbench.plugins.runtime import Timed
from vtbench.plugins.tracker import Prediction, Prompt, Step, Tracker
from vtbench.plugins.workspace import within
from vtbench.running.child import Child, InProcess
from vtbench.running.faults import Fault
from vtbench.running.loading import Loader
from vtbench.running.plan import Setup, Variant
from vtbench.running.runners import LocalRunner, Runner, Status
from vtbench.running.serving import SAFE_PATH
from vtbench.support.console import say

Host = Child | InProcess
_OUTPUT_BYTES = 2**20
"""The most of a program's output that is kept for one sequence."""


@dataclass(frozen=True)
class Surroundings:
    """The worker's own. When it starts a host, it may be within another tracker's workspace."""

    directory: Path
    path: list[str]


def start_host(setup: Setup, surroundings: Surroundings, *, pristine: bool) -> Host:
    """A `pristine` process has neither torch, nor a tracker's code, nor threads at work, and so is safe to fork."""
    guest = partial(Guest, setup, surroundings)
    if setup.debug:
        return InProcess(guest)
    if sys.platform != "linux":
        method = "spawn"
    else:
        method = "fork" if pristine else "forkserver"
        multiprocessing.set_forkserver_preload([__name__])
    os.environ[SAFE_PATH] = "1"
    try:
        return Child(guest, multiprocessing.get_context(method))
    finally:
        del os.environ[SAFE_PATH]


@dataclass(frozen=True)
class _Mapped:
    """A frame that lies in a file."""

    path: Path
    shape: tuple[int, ...]


@dataclass(frozen=True)
class _Elapsed:
    seconds: float


class Guest:
    """The tracker's side."""

    _runner: LocalRunner
    _track: Any

    def __init__(self, setup: Setup, surroundings: Surroundings) -> None:
        os.chdir(surroundings.directory)
        sys.path[:] = surroundings.path
        self._loader = Loader(setup)
        self._staying = ExitStack()
        self._mapped: dict[_Mapped, np.ndarray] = {}

    def describe_if_plain(self, spec: Spec, shared: dict[str, Any]) -> list[Variant] | None:
        is_plain = issubclass(self._loader.load_class(spec), Tracker)
        return self._loader.describe(spec, shared) if is_plain else None

    def load(self, variant: Variant) -> tuple[bool, bool, Status]:
        """Whether it is a network, whether it is another program, and its status."""
        self._runner = self._loader.load(variant.spec, variant.settings)
        if not self._loader.setup.debug:  # The process is its own, and its threads may need the workspace.
            self._staying.enter_context(within(self._runner.workspace))
        return self._runner.network, isinstance(self._runner.tracker, ProgramTracker), self._runner.status()

    def log_to(self, path: Path) -> None:
        assert isinstance(self._runner.tracker, ProgramTracker)
        self._runner.tracker.log = path

    def _encode(self, frame: np.ndarray | _Mapped) -> tuple[Any, Size, float]:
        if isinstance(frame, _Mapped):
            if frame not in self._mapped:
                self._mapped = {frame: np.asarray(np.memmap(frame.path, np.uint8, "r", shape=frame.shape))}
            frame = self._mapped[frame]
        if isinstance(self._runner.tracker, Tracker):  # It gets a copy of the frame itself.
            return frame, frame.shape[:2], 0
        (features,), time = self._runner.encode([self._runner.prepare(frame.copy())])
        return features, frame.shape[:2], time.seconds

    def begin(self, frame: np.ndarray | _Mapped, prompt: Prompt, length: int) -> tuple[Prediction, float]:
        features, size, seconds = self._encode(frame)
        self._track, prediction, time = self._runner.begin(features, prompt, length, size)
        return prediction, seconds + time.seconds

    def step(self, frame: np.ndarray | _Mapped, truth: Prompt | None) -> tuple[Prediction, float]:
        features, size, seconds = self._encode(frame)
        (prediction,), time = self._runner.advance([Step(self._track, features, truth)], [size], all_own=True)
        return prediction, seconds + time.seconds

    def revise(self, seen: int, size: Size, final: bool) -> tuple[dict[int, Prediction], float]:
        revised, time = self._runner.revise(self._track, seen, size, final=final)
        return dict(revised), time.seconds

    def end(self) -> Status:
        self._runner.end(self._track)
        return self._runner.status()

    def close(self) -> None:
        """The workspace stays, for what the tracker has registered with `atexit`."""
        if hasattr(self, "_runner"):
            self._runner.close()


def _new_log() -> Path:
    with tempfile.NamedTemporaryFile(prefix="vtbench-", suffix=".log", delete=False) as file:
        return Path(file.name)


class HostedRunner(Runner):
    """The loop's side. After a fault, or an object that has changed shared state, the next object gets a new host."""

    one_at_a_time = True
    _status: Status

    def __init__(self, variant: Variant, host: Host, new_host: Callable[[], Host], *, quiet: bool = False) -> None:
        """`quiet` is for a tracker whose user has been told already that it shares state."""
        self.label, self.oracle, self.offline = variant.label, variant.settings.oracle, variant.settings.offline
        self.encoder_key, self.batch_key = "the frame itself", id(self)
        self._variant, self._new_host = variant, new_host
        self._host: Host | None = host
        self._file: BinaryIO | None = None
        self._cannot_load: Fault | None = None
        self._has_told = quiet
        self.network, self.is_program, self._status = self._call("load", variant)
        self._log: Path | None = None
        """A program's output on the current sequence. It is kept on this side, so that it outlasts the host."""

    def _call(self, method: str, *arguments: Any) -> Any:
        assert self._host
        try:
            return self._host.call(method, *arguments)
        except Exception:
            self.close()
            raise

    def _renew(self) -> None:
        if self._cannot_load is None:
            self._host = self._new_host()
            try:
                self._call("load", self._variant)
            except Exception as error:
                self._cannot_load = Fault.of(error)
        if self._cannot_load:
            raise replace(self._cannot_load, killed=False)

    def _hand_over(self, frame: FrameOrFile) -> FrameOrFile | _Mapped:
        assert self._host
        if self._host.scratch is None or isinstance(frame, FrameFile):
            return frame
        path = self._host.scratch / "frame"
        self._file = self._file or path.open("wb")
        self._file.seek(0)
        self._file.write(np.ascontiguousarray(frame).data)
        self._file.flush()
        return _Mapped(path, frame.shape)

    def prepare(self, frame: np.ndarray) -> np.ndarray:
        return frame

    def encode(self, inputs: list[np.ndarray]) -> tuple[list[np.ndarray], Timed]:
        return inputs, _Elapsed(0)

    def begin(self, features: np.ndarray, prompt: Prompt, length: int, size: Size) -> tuple[None, Prediction, Timed]:
        if self._host is None:
            self._renew()
        if self.is_program:
            self._log = self._log or _new_log()
            self._call("log_to", self._log)
        prediction, seconds = self._call("begin", self._hand_over(features), prompt, length)
        return None, prediction, _Elapsed(seconds)

    def advance(self, steps: list[Step], sizes: list[Size], *, all_own: bool) -> tuple[list[Prediction], Timed]:
        (step,) = steps
        prediction, seconds = self._call("step", self._hand_over(step.features), step.truth)
        return [prediction], _Elapsed(seconds)

    def revise(self, track: None, seen: int, size: Size, *, final: bool) -> tuple[Mapping[int, Prediction], Timed]:
        revised, seconds = self._call("revise", seen, size, final)
        return revised, _Elapsed(seconds)

    def end(self, track: None) -> None:
        if self._host is None:
            return
        status: Status = self._call("end")
        self._status = replace(status, code=self._status.code | status.code, changed_state=[])
        if status.changed_state:
            self.close()
            if not self._has_told:
                say(
                    f"{self.label} changes {status.changed_state[0]}, which outlasts an object. So it is loaded "
                    "anew for each. To save that time, keep the state on `self`, and set it in `start`."
                )
            self._has_told = True

    def status(self) -> Status:
        return self._status

    def take_output(self) -> str:
        """What a program has printed since the last call, or the end of that."""
        path, self._log = self._log, None
        if path is None:
            return ""
        with path.open("rb") as log:
            log.seek(max(path.stat().st_size - _OUTPUT_BYTES, 0))
            output = log.read().decode(errors="replace")
        path.unlink()
        return output

    def close(self) -> None:
        if self._file:
            self._file.close()
        if self._host:
            self._host.close()
        self._host = self._file = None
