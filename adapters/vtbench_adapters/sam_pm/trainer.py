"""`vtbench train sam-pm`: its options, with the paper's as defaults."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from vtbench.data.sequence import Sequence
from vtbench.plugins.trainer import Trainer
from vtbench_adapters.sam_pm.tracker import ModuleOptions, SamPmOptions

if TYPE_CHECKING:
    import pandas as pd

WEIGHTS_FILE = "pm.pth"


def _by_stage(first: Any, second: Any, **details: Any) -> Any:
    return Field(default_factory=lambda given: first if given.get("stage") == 1 else second, **details)


class TrainingOptions(ModuleOptions):
    checkpoint: str | None = Field(None, description="a module to start from, such as stage 1's for stage 2")
    stage: int = Field(2, ge=1, le=2, description="1 makes clips from stills; 2 takes neighbouring frames")
    steps: int = _by_stage(7600, 2500, ge=0, description="optimiser steps; 7600 in stage 1")
    learning_rate: float = _by_stage(4e-4, 5e-5, gt=0, description="4e-4 in stage 1")
    halve_at: int = _by_stage(
        3800, 0, ge=0, description="the step from which the rate is halved, or 0; 3800 in stage 1"
    )
    weight_decay: float = Field(0.01, ge=0, description="of AdamW")
    batch_size: int = Field(4, ge=1, description="samples of three frames in a step")
    max_objects: int = Field(2, ge=1, description="objects in a sample")
    augment: bool = Field(True, description="without it, each frame is encoded only once")
    attention_dropout: float = Field(0.1, ge=0, lt=1, description="0 is several times faster on a CPU")
    mlp_dropout: float = Field(0.25, ge=0, lt=1, description="in the two MLPs")
    tie_keys: bool = Field(False, description="start TFMM's keys as a copy of its queries, for short trainings")
    seed: int = Field(0, ge=0, description="of the weights, the samples and the dropout")
    save_every: int = Field(50, ge=1, description="steps between checkpoints")
    validate_every: int = Field(500, ge=1, description="steps between validations")


class SamPmTrainer(Trainer):
    """SAM-PM's propagation module, on frozen SAM."""

    Options = TrainingOptions

    def default_dataset(self) -> str:
        return "cod10k" if self.options.stage == 1 else "moca-mask:split=train"

    def train(
        self, training: list[Sequence], validation: list[Sequence], out: Path, *, overwrite: bool
    ) -> "pd.DataFrame":
        from vtbench_adapters.sam_pm.training import Training

        with self.runtime.placed():
            return Training(self.options, self.runtime, training, validation, out).run(overwrite=overwrite)

    def tracker(self, out: Path) -> str:
        values = {key: getattr(self.options, key) for key in ModuleOptions.model_fields}
        return SamPmOptions(**values | {"checkpoint": str(out / WEIGHTS_FILE)}).label("sam-pm")
