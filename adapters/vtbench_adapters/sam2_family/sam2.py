"""SAM 2.1 (Ravi et al., 2024)."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, model_validator

from vtbench_adapters.sam2_family.sizes import hiera_size
from vtbench_adapters.sam2_family.tracker import EngineOptions, EngineTracker
from vtbench_adapters.weights import names_in

Sam2Model = Annotated[
    Literal["tiny", "small", "base-plus", "large"],
    BeforeValidator(lambda name: str(name).lower().replace("_", "-")),
]


def model_field(default: str) -> Any:
    return Field(default, description="tiny, small, base-plus or large; with a checkpoint, by default the file's")


class Sam2Options(EngineOptions):
    model: Sam2Model = model_field("large")

    @model_validator(mode="before")
    @classmethod
    def _with_the_checkpoints_size(cls, given: Any) -> Any:
        """As if it had been given, so that the label, the stored options and the defaults that follow are the same."""
        if not isinstance(given, dict) or "model" in given or not isinstance(given.get("checkpoint"), str):
            return given
        size = hiera_size(names_in(Path(given["checkpoint"]).expanduser()))
        return given | {"model": size} if size else given


class Sam2(EngineTracker):
    """SAM 2.1, as its video predictor runs with post-processing on."""

    Options: ClassVar[type[Sam2Options]] = Sam2Options

    @staticmethod
    def published(model: str) -> tuple[str, str]:
        return f"facebook/sam2.1-hiera-{model}", "model.safetensors"
