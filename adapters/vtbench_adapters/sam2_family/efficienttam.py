"""EfficientTAM (Xiong et al., 2024)."""

from typing import Literal

from pydantic import Field

from vtbench_adapters.sam2_family.tracker import EngineOptions, EngineTracker, image_size_field


class EfficientTamOptions(EngineOptions):
    model: Literal["s", "s_512x512", "s_1", "s_2", "ti", "ti_512x512", "ti_1", "ti_2"] = Field(
        "s", description="s or ti, each also as _512x512, _1 and _2"
    )
    image_size: int = image_size_field(default_factory=lambda given: 512 if "512" in given.get("model", "") else 1024)


class EfficientTam(EngineTracker):
    """EfficientTAM: SAM 2's policy on a plain ViT, in two variants with pooled memories."""

    Options = EfficientTamOptions

    @staticmethod
    def published(model: str) -> tuple[str, str]:
        return "yunyangx/efficient-track-anything", f"efficienttam_{model}.pt"
