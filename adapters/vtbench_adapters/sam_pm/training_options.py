"""The options of `vtbench train sam-pm`, with the paper's as defaults."""

from typing import Any

from pydantic import Field

from vtbench_adapters.sam_pm.tracker import ModuleOptions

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
