"""What the trackers of the SAM 2 family share: their options, and their place in the runner."""

from abc import abstractmethod
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, get_args

import numpy as np
from pydantic import Field

from vtbench.plugins.options import Options
from vtbench.plugins.tracker import Prediction, Prompt, StagedTracker, Step
from vtbench_adapters.sam2_family.policy import MEMORY_SLOTS, Policy
from vtbench_adapters.weights import cached_file, hub_file, local_file

if TYPE_CHECKING:
    from vtbench_adapters.sam2_family.engine import Engine
    from vtbench_adapters.sam2_family.network import Features
    from vtbench_adapters.sam2_family.tracks import TrackState


def image_size_field(**default: Any) -> Any:
    return Field(**default, ge=64, le=2048, multiple_of=32, description="side of the square that frames are resized to")


Resize = Literal["bicubic", "bilinear"]


def resize_field(default: Resize) -> Any:
    return Field(default, description="SAM 2's bicubic or DAM4SAM's bilinear; only equal filters share an encoder pass")


def max_hole_area_field(default: int) -> Any:
    return Field(default, ge=0, description="holes of up to this many low-resolution pixels are filled")


def object_threshold_field(default: float) -> Any:
    return Field(default, description="an object score at or below this is a miss")


class EngineOptions(Options):
    model: str
    checkpoint: str | None = Field(None, description="a weights file of that model, instead of the published one")
    image_size: int = image_size_field(default=1024)
    resize: Resize = resize_field("bicubic")
    max_hole_area: int = max_hole_area_field(8)
    object_threshold: float = object_threshold_field(0)
    stability_threshold: float = Field(0.98, ge=0, le=1, description="a less stable box mask yields to the best of 3")
    stability_delta: float = Field(0.05, ge=0, description="logit margin by which that stability is measured")
    memories: int = Field(MEMORY_SLOTS, ge=1, le=MEMORY_SLOTS, description="memory slots, the prompt's included")
    max_pointers: int = Field(16, ge=2, le=64, description="object pointers reach back this many frames, less one")


class EngineTracker(StagedTracker):
    """A policy on the engine. Trackers on the same weights and size share one network and its batches.

    Those that also resize frames with the same filter share the encoder's features.
    """

    network = True
    takes_points = True
    policy: ClassVar[type[Policy]] = Policy
    engine: "Engine"

    @staticmethod
    @abstractmethod
    def published(model: str) -> tuple[str, str]:
        """The Hugging Face repository and the file of a model's weights."""

    @classmethod
    def cached_weights(cls) -> list[str]:
        return [
            model
            for model in get_args(cls.Options.model_fields["model"].annotation)
            if cached_file(*cls.published(model))
        ]

    def weights(self) -> list[Path]:
        options = self.options
        return [local_file(options.checkpoint) if options.checkpoint else hub_file(*self.published(options.model))]

    def load(self) -> None:
        from vtbench_adapters.resizing import Filter, Resizer
        from vtbench_adapters.sam2_family.engine import Engine

        # DAM4SAM's authors resize floats. Rounding to bytes, as Pillow does, would give other pixels.
        method: Filter = "unrounded bilinear" if self.options.resize == "bilinear" else self.options.resize
        self._resizer = Resizer(method, self.runtime)
        self._square = self.options.image_size, self.options.image_size
        self._engine_key = key = self.options.model, self.options.image_size, self.weights()[0].absolute()
        self.engine = self.runtime.shared(key, lambda: Engine.load(*key, self.runtime))

    def close(self) -> None:
        if vars(self).pop("engine", None):
            self.runtime.forget(self._engine_key)

    def encoder_key(self) -> Hashable:
        return id(self.engine), self.options.resize

    def batch_key(self) -> Hashable:
        return id(self.engine)

    def warm_up_shapes(self, frames: int, tracks: int) -> None:
        from vtbench_adapters.sam2_family.warming import warm_up

        warm_up(self, frames, tracks)

    def prepare(self, frame: np.ndarray) -> Any:
        return self._resizer.prepare(frame, self._square), frame.shape[:2]

    def encode(self, inputs: list[Any]) -> "list[Features]":
        return self.engine.encode([(self._resizer.finish(image, self._square), size) for image, size in inputs])

    def begin(self, features: "Features", prompt: Prompt, length: int) -> "tuple[TrackState, Prediction]":
        return self.engine.begin(features, prompt, self.policy(self.options, length), offline=type(self).offline)

    def advance(self, steps: list[Step]) -> list[Prediction]:
        return self.engine.advance([step.track for step in steps], [step.features for step in steps])

    def revise(self, track: "TrackState", final: bool) -> Mapping[int, Prediction]:
        return track.revisions(final=final)
