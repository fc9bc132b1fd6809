"""What sets one of transformers' video models apart from the others."""

from dataclasses import dataclass

CONFIGURATION, TENSORS = "config.json", "model.safetensors"


@dataclass(frozen=True)
class Port:
    prefix: str
    """What the names of its classes in transformers begin with."""
    model_types: tuple[str, ...]
    """Those that its config.json may state."""
    repository: str
    gated: bool = False
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    deviation: tuple[float, float, float] = (0.229, 0.224, 0.225)
    """By which RGB from 0 to 1 is normalised; ImageNet's by default."""

    @property
    def advice(self) -> str:
        """How to get the weights, for when the download fails."""
        by_hand = (
            f"run `hf download {self.repository} {CONFIGURATION} {TENSORS} --local-dir FOLDER` where there is a "
            "connection, and give checkpoint=FOLDER"
        )
        if not self.gated:
            return f"To do without the download, {by_hand}"
        return (
            "They are gated: ask for access on that page, and once it is granted run `hf auth login` or set HF_TOKEN. "
            f"With access, you can also {by_hand}"
        )


SAM3 = Port(
    "Sam3TrackerVideo",
    ("sam3_video", "sam3_tracker_video"),  # The published folder also holds the detector.
    "facebook/sam3",
    gated=True,
    mean=(0.5, 0.5, 0.5),
    deviation=(0.5, 0.5, 0.5),
)
EDGETAM = Port("EdgeTamVideo", ("edgetam_video",), "yonigozlan/EdgeTAM-hf")
