"""SAM-PM (Meeran et al., 2024), and the SAM baseline of its paper."""

import hashlib
from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import platformdirs
from pydantic import Field

from vtbench.data import boxes
from vtbench.io.download import fetch
from vtbench.plugins.options import Options
from vtbench.plugins.runtime import Runtime
from vtbench.plugins.tracker import Prediction, Prompt, StagedTracker, Step
from vtbench.support.errors import InputError
from vtbench_adapters.weights import cached_file, hub_file, local_file

if TYPE_CHECKING:
    from vtbench_adapters.sam_pm.sam import Sam, SamFeatures

MODULE_URL = "https://raw.githubusercontent.com/SpiderNitt/SAM-PM/583ae5d296b3588da580a9027be9ce8af5998024/ckpt/pm.pth"
MODULE_BLOB = "b94da8288eb5955f0883577a4f2b3014384594a7"
"""Its git blob id."""


def _published_sam(model: str) -> tuple[str, str]:
    return f"facebook/sam-vit-{model}", "model.safetensors"


def _cached_module() -> Path:
    return platformdirs.user_cache_path("vtbench") / "weights" / "pm.pth"


class SamOptions(Options):
    model: Literal["base", "large"] = Field("large", description="SAM's encoder: base or large")
    sam_checkpoint: str | None = Field(None, description="SAM's model.safetensors, instead of the published one")

    def sam_weights(self) -> Path:
        if self.sam_checkpoint:
            return local_file(self.sam_checkpoint)
        return hub_file(*_published_sam(self.model), option="sam_checkpoint")

    def sam_key(self) -> Hashable:
        """Under which a runtime shares this SAM."""
        return "sam", self.model, self.sam_weights().absolute()

    def load_sam(self, runtime: Runtime) -> "Sam":
        from vtbench_adapters.sam_pm.sam import Sam

        return runtime.shared(self.sam_key(), lambda: Sam(self.model, self.sam_weights().absolute(), runtime))


class ModuleOptions(SamOptions):
    checkpoint: str | None = Field(None, description="the propagation module's weights, such as `vtbench train` writes")
    positions: bool = Field(True, description="false is the paper's ablation without position encoding")
    mpam: bool = Field(True, description="false is the paper's ablation without MPAM")


class SamPmOptions(ModuleOptions):
    memory: int = Field(2, ge=1, le=16, description="how many past frames are remembered")


class _OnSam(StagedTracker):
    network = True
    sam: "Sam"

    @classmethod
    def cached_weights(cls) -> list[str]:
        return [f"SAM {model}" for model in ("base", "large") if cached_file(*_published_sam(model))]

    def load(self) -> None:
        self._sam_key = self.options.sam_key()  # Kept, since the file may be gone by the time of `close`.
        self.sam = self.options.load_sam(self.runtime)

    def close(self) -> None:
        if hasattr(self, "sam"):
            del self.sam
            self.runtime.forget(self._sam_key)

    def encoder_key(self) -> Hashable:
        return id(self.sam)

    def prepare(self, frame: np.ndarray) -> Any:
        return self.sam.prepare(frame)

    def encode(self, inputs: list[Any]) -> "list[SamFeatures]":
        return self.sam.encode(inputs)

    def warm_up_shapes(self, frames: int, tracks: int) -> None:
        if self.runtime.on_gpu:
            self.sam.warm_up(frames)


def _is_authors_module(path: Path) -> bool:
    contents = path.read_bytes()
    return hashlib.sha1(b"blob %d\0%b" % (len(contents), contents)).hexdigest() == MODULE_BLOB


def module_weights(options: ModuleOptions) -> Path:
    path = local_file(options.checkpoint) if options.checkpoint else None
    if options.model != "large" and (path is None or _is_authors_module(path)):
        raise InputError(
            f"the authors' pm.pth was trained against SAM's ViT-L and fits no other. For model={options.model}, "
            "train a module with `vtbench train sam-pm`, and give checkpoint=PATH"
        )
    if path is None:
        path = _cached_module()
        try:
            fetch(MODULE_URL, path, _is_authors_module)
        except InputError as error:
            raise InputError(
                f"SAM-PM's weights are missing. {error}, or fetch the file and give checkpoint=PATH"
            ) from error
        if not _is_authors_module(path):
            raise InputError(f"{path}: the cached file is damaged; delete it, and it is downloaded again")
    return path


class SamPm(_OnSam):
    """SAM-PM: frozen SAM, prompted by a small trained module from the last frames and masks."""

    Options = SamPmOptions
    takes_points = True

    @classmethod
    def cached_weights(cls) -> list[str]:
        cached = super().cached_weights()
        if _cached_module().exists():
            cached.append("pm.pth")
        return cached

    def weights(self) -> list[Path]:
        return [module_weights(self.options), self.options.sam_weights()]

    def load(self) -> None:
        from vtbench_adapters.kernels import for_inference
        from vtbench_adapters.sam_pm.module import PropagationModule, load_module
        from vtbench_adapters.sam_pm.propagation import Propagator

        path = module_weights(self.options)
        super().load()
        module = PropagationModule(positions=self.options.positions, mpam=self.options.mpam)
        load_module(module, path, self.sam.identity())
        for_inference(module, self.runtime)
        self.propagator = Propagator(self.sam, module)

    def close(self) -> None:
        if hasattr(self, "propagator"):
            del self.propagator
        super().close()

    def warm_up_shapes(self, frames: int, tracks: int) -> None:
        super().warm_up_shapes(frames, tracks)
        if self.runtime.on_gpu:
            self.propagator.warm_up(tracks, self.options.memory)

    def begin(self, features: "SamFeatures", prompt: Prompt, length: int) -> tuple[Any, Prediction]:
        return self.propagator.begin(features, prompt, self.options.memory)

    def advance(self, steps: list[Step]) -> list[Prediction]:
        return self.propagator.advance([step.track for step in steps], [step.features for step in steps])


class SamOracle(_OnSam):
    """SAM, prompted on every frame with the centre of the true mask. An oracle, not a tracker."""

    Options = SamOptions
    oracle = True

    def weights(self) -> list[Path]:
        return [self.options.sam_weights()]

    def _segment(self, features: "SamFeatures", truth: Prompt | None) -> Prediction:
        if truth is None:
            return Prediction()
        if truth.mask is None:
            x, y = boxes.centres(np.array(truth.box)) - 0.5  # SAM's points are indices of pixels.
        else:
            y, x = np.argwhere(truth.mask).mean(0)
        return self.sam.segment(features, (float(x), float(y)))

    def begin(self, features: "SamFeatures", prompt: Prompt, length: int) -> tuple[Any, Prediction]:
        return None, self._segment(features, prompt)

    def advance(self, steps: list[Step]) -> list[Prediction]:
        return [self._segment(step.features, step.truth) for step in steps]
