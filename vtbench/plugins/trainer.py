"""What `vtbench train` asks of a trainer."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING

from vtbench.data.sequence import Sequence
from vtbench.plugins.base import Plugin
from vtbench.plugins.runtime import Runtime

if TYPE_CHECKING:
    import pandas as pd


class Trainer(Plugin, ABC):
    """Registered in the entry-point group `vtbench.trainers`. It has `self.options` and `self.runtime`."""

    runtime: Runtime

    @abstractmethod
    def default_dataset(self) -> str:
        """The dataset to train on if none is given."""

    @abstractmethod
    def train(
        self, training: list[Sequence], validation: list[Sequence], out: Path, *, overwrite: bool
    ) -> "pd.DataFrame":
        """Train into the folder `out`, going on from the checkpoint there if there is one.

        Returns the log: a row for each step, with `step`, `loss` and, where it was measured, `validation_iou`.
        """

    @abstractmethod
    def tracker(self, out: Path) -> str:
        """How to name the result in `--tracker`."""
