"""A tracker that is another program, which reads its frames from files and prints to a log."""

from abc import ABC, abstractmethod
from pathlib import Path

from vtbench.plugins.tracker import Tracker


class ProgramTracker(Tracker, ABC):
    """Where the frames are image files, `start` and `step` get a `FrameFile` and no array, and nothing is decoded."""

    log: Path | None = None
    """The file to add the program's output to, which is stored beside the result. It is set after `load`, if at all."""

    @abstractmethod
    def stop(self) -> None:
        """End the program. Called when a track ends."""
