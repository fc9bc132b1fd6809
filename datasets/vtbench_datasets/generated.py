"""Datasets that are generated as they are read: the demo, and the sweeps of one factor at a time."""

from dataclasses import replace
from typing import Literal

from pydantic import Field

from vtbench.data.sequence import Sequence, Target
from vtbench.plugins.dataset import Dataset, Entry
from vtbench.plugins.options import Options
from vtbench.support import limits
from vtbench_datasets.scene import SIZE, Scene, SceneFrames

_DEMO = {
    ("slow", "rolling"): Scene(1, speed=0.3, size=36, blur=0.5),
    ("slow", "look-alike"): Scene(2, speed=0.6, size=28, blur=0.4, lookalikes=1),
    ("slow", "hidden"): Scene(3, speed=0.7, size=30, blur=0.3, occlusion=2),
    ("fast", "streak"): Scene(4, speed=1.6, size=26, blur=0.6),
    ("fast", "small"): Scene(5, speed=2, size=12, blur=0.5),
    ("fast", "faint"): Scene(6, speed=1.2, size=30, blur=0.5, camouflage=0.6),
}
# For each factor: its levels from easy to hard, and what else must differ from the plain scene for it to matter.
_SWEEPS: dict[str, tuple[tuple[float, ...], dict[str, float]]] = {
    "speed": ((0.25, 0.5, 1, 2, 4, 8, 16), {"blur": 0.5}),
    "size": ((48, 24, 12, 8, 5, 3), {}),
    "blur": ((0, 0.25, 0.5, 0.75, 1), {"speed": 3}),
    "lookalikes": ((0, 1, 2, 4, 8), {"speed": 1}),
    "occlusion": ((0, 1, 2, 4, 7), {"speed": 0.75}),
    "camouflage": ((0, 0.5, 0.75, 0.9, 1), {}),
}


class GeneratedOptions(Options):
    frames: int = Field(16, ge=1, le=limits.SEQUENCE_FRAMES, description="frames in a clip")
    seed: int = Field(0, ge=0, description="another seed gives other scenes")


class _Generated(Dataset):
    protocols = ("fmox", "davis")
    prompt = "box"
    generated = True

    def load(self, entry: Entry) -> Sequence:
        scene = replace(entry.location, seed=entry.location.seed + 1000 * self.options.seed)
        target = Target.unannotated(1, self.options.frames)
        for frame in range(self.options.frames):
            target.annotate(frame, scene.mask(frame))
        frames = SceneFrames(scene, self.options.frames)
        factors = {entry.subset: getattr(scene, entry.subset)} if entry.subset in _SWEEPS else {}
        return Sequence(
            entry.name, frames, [target], "masks", subset=entry.subset, size=SIZE, factors=factors, content=repr(scene)
        )


class Demo(_Generated):
    """Six short generated clips of motion-blurred balls, with exact boxes and masks. Needs no download."""

    Options = GeneratedOptions

    def scan(self) -> list[Entry]:
        return [Entry(name, subset, scene) for (subset, name), scene in _DEMO.items()]


class SyntheticOptions(GeneratedOptions):
    factor: Literal["all", "speed", "size", "blur", "lookalikes", "occlusion", "camouflage"] = Field(
        "all", description="all, speed, size, blur, lookalikes, occlusion or camouflage"
    )
    clips: int = Field(3, ge=1, le=999, description="clips at each level; every level has the same scenes")


class Synthetic(_Generated):
    """Generated clips that vary one factor at a time, to find where a tracker breaks."""

    Options = SyntheticOptions

    def scan(self) -> list[Entry]:
        return [
            Entry(f"{factor}-{level:g}-{clip}", factor, Scene(clip, **(fixed | {factor: level})))
            for factor, (levels, fixed) in _SWEEPS.items()
            if self.options.factor in ("all", factor)
            for level in levels
            for clip in range(1, self.options.clips + 1)
        ]
