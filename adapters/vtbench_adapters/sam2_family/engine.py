"""The streaming engine: moves batches of tracks through the network, as their policies direct."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from vtbench.data.boxes import Size
from vtbench.data.frames import resize_frame
from vtbench.plugins.runtime import Runtime
from vtbench.plugins.tracker import Prediction, Prompt
from vtbench.support.errors import TrackerError
from vtbench_adapters.compiling import Stage, compiled
from vtbench_adapters.kernels import to_host
from vtbench_adapters.logits import fill_holes, predict
from vtbench_adapters.sam2_family.attention import Bank
from vtbench_adapters.sam2_family.checkpoints import load_model
from vtbench_adapters.sam2_family.network import Features, Network
from vtbench_adapters.sam2_family.policy import MEMORY_SLOTS, Candidates, Policy, Recall
from vtbench_adapters.sam2_family.prompting import MISS, seed


class Remembered(NamedTuple):
    memory: Tensor
    pointer: Tensor


@dataclass(eq=False)
class Track:
    """All the state of one object in one sequence."""

    policy: Policy
    frame: int = 0
    past: dict[int, Remembered] = field(default_factory=dict)

    def recall(self) -> Recall:
        recall = self.policy.recall(self.frame + 1)
        if lost := recall.frames - self.past.keys():
            raise TrackerError(f"the policy recalls frames {sorted(lost)}, which its `keep` has let go")
        if not recall.memories or not all(0 <= row < MEMORY_SLOTS for _, row in recall.memories):
            raise TrackerError(f"the policy must recall at least one memory, in rows 0 to {MEMORY_SLOTS - 1}")
        return recall


class Engine:
    """One loaded network. It keeps no state between calls."""

    def __init__(self, network: Network, runtime: Runtime) -> None:
        self.network, self.runtime = network, runtime
        stages: list[Stage] = [network.encode, self._attend, self._memorise]
        self._encode, self._segment, self._remember = map(compiled, stages) if runtime.compiled else stages

    @classmethod
    def load(cls, model: str, image_size: int, path: Path, runtime: Runtime) -> "Engine":
        pooling = model[-1] if model.endswith(("_1", "_2")) else None
        with runtime.placed(), torch.no_grad():
            return cls(Network(load_model(model, image_size, path), pooling, runtime), runtime)

    def prepare(self, frame: np.ndarray, resize: str) -> tuple[Tensor, Size]:
        side = self.network.model.image_size
        if resize == "bicubic":
            square = torch.from_numpy(resize_frame(frame, (side, side), Image.Resampling.BICUBIC))
        else:
            # DAM4SAM's authors resize floats. Rounding to bytes, as Pillow does, would give other pixels.
            channels = torch.from_numpy(np.ascontiguousarray(frame.transpose(2, 0, 1), np.float32))[None]
            square = functional.interpolate(channels, side, mode="bilinear", antialias=True)[0].permute(1, 2, 0)
        return self.runtime.stage(square.contiguous()), frame.shape[:2]

    def encode(self, inputs: list[tuple[Tensor, Size]]) -> list[Features]:
        outputs = self._encode(torch.stack([self.runtime.upload(image) for image, _ in inputs]))
        return [
            Features(size, embedding, attended, for_memory, tuple(details))
            for (_, size), (embedding, attended, for_memory, *details) in zip(
                inputs, zip(*(output.split(1) for output in outputs), strict=True), strict=True
            )
        ]

    def begin(self, features: Features, prompt: Prompt, policy: Policy) -> tuple[Track, Prediction]:
        first = seed(self.network, features, prompt, policy)
        logits = fill_holes(first.logits, policy.options.max_hole_area)
        binarise, absent = self.runtime.upload(torch.tensor([[True], [first.object_score <= 0]]))
        memory = self.network.memorise(
            features.for_memory, self.runtime.upload(torch.tensor(logits))[None], binarise, absent
        )
        track = Track(policy, past={0: Remembered(memory[0], first.pointer)})
        return track, predict(logits, features.frame_size, first.confidence)

    def advance(self, tracks: list[Track], features: list[Features]) -> list[Prediction]:
        """Waits for the device once, for the candidates. The memories are encoded while the host makes the masks."""
        logits, predicted_ious, tokens, object_scores = self._decode(tracks, features)
        host_logits, host_ious, host_scores = to_host(logits, predicted_ious, object_scores)
        decisions, results = [], []
        for index, track in enumerate(tracks):
            track.frame += 1
            score, policy = float(host_scores[index, 0]), track.policy
            present = score > policy.options.object_threshold
            masks = host_logits[index] if present else np.full_like(host_logits[index], MISS)
            candidates = Candidates(track.frame, masks, host_ious[index], score, features[index].frame_size)
            chosen = policy.choose(candidates)
            if not isinstance(chosen, int | np.integer) or not -len(masks) <= chosen < len(masks):
                raise TrackerError(f"the policy's `choose` returned {chosen!r:.40}, not 0, 1 or 2")
            binarise = bool(policy.observe(candidates, chosen))  # One that returns nothing means no.
            decisions.append((chosen, present, binarise, score <= 0))
            results.append((masks[chosen], float(host_ious[index, chosen]) if present else 0.0))
        for_memory = _joined([item.for_memory for item in features])
        memories, pointers = self._remember(for_memory, logits, tokens, self._upload(decisions, torch.long))
        for track, memory, pointer in zip(tracks, memories, pointers, strict=True):
            # Copies, since a view would keep the whole batch alive.
            track.past[track.frame] = Remembered(memory.clone(), pointer.clone())
            kept = track.policy.keep(track.frame)
            track.past = {frame: item for frame, item in track.past.items() if frame in kept}
        return [
            predict(fill_holes(mask, track.policy.options.max_hole_area), item.frame_size, confidence)
            for (mask, confidence), track, item in zip(results, tracks, features, strict=True)
        ]

    def _upload(self, rows: list[Any], dtype: torch.dtype) -> Tensor:
        return self.runtime.upload(torch.tensor(rows, dtype=dtype))

    def _decode(self, tracks: list[Track], features: list[Features]) -> tuple[Tensor, ...]:
        recalls = [track.recall() for track in tracks]
        # EfficientTAM pools only with two memories or more, so such tracks cannot share a pass with new ones.
        pooled = [self.network.attention.pooling is not None and len(recall.memories) > 1 for recall in recalls]
        outputs: dict[int, tuple[Tensor, ...]] = {}
        for kind in sorted(set(pooled)):
            members = [index for index in range(len(tracks)) if pooled[index] == kind]
            bank, padded = self._bank([tracks[i] for i in members], [recalls[i] for i in members])
            inputs = zip(*((features[i].attended, *features[i].details) for i in members), strict=True)
            result = self._segment(*bank, *map(_joined, inputs), padded=padded, pooled=kind)
            if len(members) == len(tracks):
                return result
            outputs.update(zip(members, zip(*(tensor.split(1) for tensor in result), strict=True), strict=True))
        return tuple(map(_joined, zip(*(outputs[index] for index in range(len(tracks))), strict=True)))

    def _bank(self, tracks: list[Track], recalls: list[Recall]) -> tuple[Bank, bool]:
        """The tracks' memories and pointers, and whether there is padding among them."""
        counts = {(len(recall.memories), len(recall.pointers)) for recall in recalls}
        slots, reach = (max(column) for column in zip(*counts, strict=True))
        if self.runtime.compiled:
            slots, reach = max(slots, MEMORY_SLOTS), max(-(-reach // 20) * 20, 20)
        reach = max(reach, 1)
        memories, rows, pointers, distances = [], [], [], []
        for track, recall in zip(tracks, recalls, strict=True):
            filler = track.past[recall.memories[0][0]]
            spare_slots, spare_reach = slots - len(recall.memories), reach - len(recall.pointers)
            memories += [track.past[frame].memory for frame, _ in recall.memories] + [filler.memory] * spare_slots
            rows.append([row for _, row in recall.memories] + [-1] * spare_slots)
            pointers += [track.past[frame].pointer for frame in recall.pointers] + [filler.pointer] * spare_reach
            back = [(track.frame + 1 - frame) / recall.pointer_scale for frame in recall.pointers]
            distances.append(back + [-1] * spare_reach)
        with torch.autocast("cpu", enabled=False):  # In float16, it refuses to stack the bfloat16 memories.
            stacked = torch.stack(memories)
        bank = Bank(
            stacked.unflatten(0, (len(tracks), slots)),
            self._upload(rows, torch.long),
            torch.stack(pointers).unflatten(0, (len(tracks), reach)),
            self._upload(distances, torch.float32),
        )
        return bank, self.runtime.compiled or counts != {(slots, reach)}

    def _attend(self, *tensors: Tensor, padded: bool, pooled: bool) -> tuple[Tensor, ...]:
        """From a bank, the attended embedding and the details to the three candidates."""
        tokens = self.network.attention.finish(tensors[4], Bank(*tensors[:4]), padded=padded, pooled=pooled)
        decoded = self.network.decode(tokens, *tensors[5:])
        return decoded.logits[:, 1:], decoded.predicted_ious[:, 1:], decoded.tokens[:, 1:], decoded.object_scores

    def _memorise(self, for_memory: Tensor, logits: Tensor, tokens: Tensor, decisions: Tensor) -> tuple[Tensor, Tensor]:
        chosen = torch.arange(len(logits), device=logits.device), decisions[:, 0]
        present, binarise, absent = decisions[:, 1:].bool().unbind(1)
        masks = torch.where(present[:, None, None], logits[chosen], MISS)
        return self.network.memorise(for_memory, masks, binarise, absent), self.network.point_to(
            tokens[chosen], present
        )


def _joined(tensors: Any) -> Tensor:
    return tensors[0] if len(tensors) == 1 else torch.cat(tensors)
