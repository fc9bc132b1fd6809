"""SAM 2.1 (Ravi et al., 2024)."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from vtbench_adapters.sam2_family.tracker import EngineOptions, EngineTracker

Sam2Model = Annotated[
    Literal["tiny", "small", "base-plus", "large"],
    BeforeValidator(lambda name: str(name).lower().replace("_", "-")),
]


def model_field(default: str) -> Any:
    return Field(default, description="SAM 2.1's size: tiny, small, base-plus or large")


class Sam2Options(EngineOptions):
    model: Sam2Model = model_field("large")


class Sam2(EngineTracker):
    """SAM 2.1, as its video predictor runs with post-processing on."""

    Options: ClassVar[type[Sam2Options]] = Sam2Options

    @staticmethod
    def published(model: str) -> tuple[str, str]:
        return f"facebook/sam2.1-hiera-{model}", "model.safetensors"
