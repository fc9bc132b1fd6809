"""SAM 3 (Carion et al., 2025) and EdgeTAM (Zhou et al., 2025): their options, weights and place in the runner."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import BaseModel, Field

from vtbench.io.reading import read_json, validate
from vtbench.plugins.options import Options
from vtbench.plugins.tracker import Prediction, Prompt, StagedTracker, Step
from vtbench.support.errors import InputError
from vtbench_adapters.ports.port import CONFIGURATION, EDGETAM, SAM3, TENSORS, Port
from vtbench_adapters.weights import cached_file, hub_file

if TYPE_CHECKING:
    from vtbench_adapters.ports.streaming import Features, Stream, VideoModel


class PortOptions(Options):
    checkpoint: str | None = Field(None, description="a folder as transformers saves it, instead of the published one")


class _Configuration(BaseModel):
    """What is checked of config.json before transformers is imported."""

    model_type: str
    vision_config: dict[str, Any] | None = None

    @property
    def needs_timm(self) -> bool:
        return "timm_wrapper" in str(self.vision_config)


class PortTracker(StagedTracker):
    """One of transformers' video models with SAM 2's interface. All objects share a frame's encoder pass."""

    Options = PortOptions
    network = True
    takes_points = True
    port: ClassVar[Port]
    model: "VideoModel"

    @classmethod
    def cached_weights(cls) -> list[str]:
        repository = cls.port.repository
        return [repository] if all(cached_file(repository, name) for name in (CONFIGURATION, TENSORS)) else []

    def weights(self) -> list[Path]:
        """The configuration, and then the tensors."""
        if self.options.checkpoint:
            files = _saved_files(Path(self.options.checkpoint).expanduser())
            self._check(files[0])
            return files
        configuration = hub_file(self.port.repository, CONFIGURATION, advice=self.port.advice)
        self._check(configuration)
        return [configuration, hub_file(self.port.repository, TENSORS, advice=self.port.advice)]

    def _check(self, file: Path) -> None:
        configuration = validate(_Configuration, read_json(file), file)
        if configuration.model_type not in self.port.model_types:
            wanted = " or ".join(self.port.model_types)
            raise InputError(f"{file}: is of a {configuration.model_type!r} model, but {self.name} takes {wanted}")
        if configuration.needs_timm and not find_spec("timm"):
            raise InputError(f"{self.name} needs timm for its image encoder: pip install 'vtbench[edgetam]'")

    def load(self) -> None:
        from vtbench_adapters.ports.streaming import VideoModel

        self.model = VideoModel(self.port, self.weights()[0].parent, self.runtime)

    def close(self) -> None:
        vars(self).pop("model", None)

    def prepare(self, frame: np.ndarray) -> Any:
        return self.model.resize(frame), frame.shape[:2]

    def encode(self, inputs: list[Any]) -> "list[Features]":
        return [self.model.encode(image, frame_size) for image, frame_size in inputs]

    def begin(self, features: "Features", prompt: Prompt, length: int) -> "tuple[Stream, Prediction]":
        stream = self.model.stream(prompt, features.frame_size)
        return stream, stream.step(features)

    def advance(self, steps: list[Step]) -> list[Prediction]:
        return [step.track.step(step.features) for step in steps]


def _saved_files(folder: Path) -> list[Path]:
    if not folder.exists():
        raise InputError(f"{folder}: the checkpoint does not exist")
    configuration, tensors = folder / CONFIGURATION, sorted(folder.glob("model*.safetensors"))
    if not (configuration.is_file() and tensors):
        raise InputError(
            f"{folder}: the checkpoint must be a folder with {CONFIGURATION} and {TENSORS}, as transformers' "
            "save_pretrained writes it; the authors' .pt files are not read"
        )
    return [configuration, *tensors]


class Sam3(PortTracker):
    """SAM 3's tracker, without its detector and text prompts, as ported by transformers."""

    port = SAM3


class EdgeTam(PortTracker):
    """EdgeTAM, a SAM 2 for phones, as ported by transformers."""

    port = EDGETAM
