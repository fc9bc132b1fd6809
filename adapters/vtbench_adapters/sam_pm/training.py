"""The training loop of SAM-PM's module."""

import hashlib
import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torchvision.ops import sigmoid_focal_loss

from vtbench.data.masks import Region
from vtbench.data.sequence import Sequence
from vtbench.io.reading import sha256
from vtbench.io.writing import atomic
from vtbench.plugins.options import spell
from vtbench.plugins.runtime import Runtime
from vtbench.plugins.tracker import Prompt
from vtbench.support.console import progress_bar, say
from vtbench.support.errors import InputError
from vtbench.support.machine import cores
from vtbench_adapters.sam_pm.embeddings import Embeddings
from vtbench_adapters.sam_pm.module import PropagationModule, load_module
from vtbench_adapters.sam_pm.propagation import Propagator
from vtbench_adapters.sam_pm.sam import MASK_SIZE, fitted, small_mask
from vtbench_adapters.sam_pm.samples import Sample, augment, list_samples
from vtbench_adapters.sam_pm.tracker import SamPmOptions, module_weights
from vtbench_adapters.sam_pm.training_options import WEIGHTS_FILE, TrainingOptions
from vtbench_adapters.weights import read_checkpoint

_FREE_ON_RESUME = {"steps", "save_every", "validate_every", "checkpoint", "sam_checkpoint"}
_LOG_COLUMNS = ["step", "loss", "learning_rate", "validation_iou"]
_LOSS, _VALIDATION_IOU = _LOG_COLUMNS.index("loss"), _LOG_COLUMNS.index("validation_iou")
_SAMPLE_FRAMES = 3
"""The number of the stage is also how many of these frames come with their true masks."""


def mask_losses(logits: Tensor, predicted_ious: Tensor, truth: Tensor) -> Tensor:
    """20 x focal + Dice + squared error of the predicted IoU, for each of (objects, masks, height, width)."""
    target = truth[:, None].float().expand_as(logits)
    soft = logits.sigmoid()
    shared, total = (soft * target).sum((2, 3)), (soft + target).sum((2, 3))
    focal = sigmoid_focal_loss(logits, target, alpha=0.25, gamma=2).mean((2, 3))
    dice = (2 * shared + 1) / (total + 1)
    iou = (shared + 1) / (total - shared + 1)
    return 20 * focal + 1 - dice + (predicted_ious - iou) ** 2


class Training:
    """Every random draw is seeded by the step's number, so a resumed training equals an unbroken one."""

    def __init__(
        self,
        options: TrainingOptions,
        runtime: Runtime,
        training: list[Sequence],
        validation: list[Sequence],
        out: Path,
    ) -> None:
        if options.stage == 1 and not options.augment:
            raise InputError("stage 1 makes its clips by augmenting stills, so it cannot have augment=false")
        self.options, self.runtime, self.sequences, self.validation = options, runtime, training, validation
        self.file = out / WEIGHTS_FILE
        self.samples = list_samples(training, options.stage)
        start = module_weights(options) if options.checkpoint else None
        self.sam = options.load_sam(runtime)
        torch.manual_seed(options.seed)
        self.module = PropagationModule(
            **options.model_dump(include={"positions", "mpam", "attention_dropout", "mlp_dropout"})
        )
        if options.tie_keys:
            self.module.tfmm["k_proj"].load_state_dict(self.module.tfmm["q_proj"].state_dict())
        if start:
            load_module(self.module, start, self.sam.identity())
        self.propagator = Propagator(self.sam, self.module.to(runtime.device))
        self.optimiser = torch.optim.AdamW(
            self.module.parameters(), options.learning_rate, weight_decay=options.weight_decay
        )
        self.scaler = torch.amp.GradScaler("cuda" if runtime.on_gpu else "cpu", enabled=runtime.precision == "float16")
        self.embeddings = Embeddings(self.sam, out / "embeddings")
        self.log: list[list[float]] = []
        data = " ".join(f"{sequence.digest} {sequence.frames.names}" for sequence in training)
        self.settings = (
            options.model_dump(exclude=_FREE_ON_RESUME)
            | self.sam.identity()
            | {
                "precision": runtime.precision,
                "start": sha256(start) if start else None,
                "data": hashlib.sha256(data.encode()).hexdigest()[:16],
            }
        )

    def run(self, *, overwrite: bool) -> pd.DataFrame:
        options = self.options
        if self.file.exists() and not overwrite:
            self._resume()
        cached = self.validation + ([] if options.augment else self.sequences)
        if cached and (len(self.log) < options.steps or not self.file.exists()):
            self.embeddings.fill(cached)
        with progress_bar("steps") as progress, ThreadPoolExecutor(cores()) as pool:
            task = progress.add_task("training", total=options.steps, completed=len(self.log))
            upcoming = self._load(len(self.log), pool)
            for step in range(len(self.log) + 1, options.steps + 1):
                batch, upcoming = list(upcoming), self._load(step, pool)
                self.log.append([step, *self._step(step, batch), np.nan])
                if self.validation and (step % options.validate_every == 0 or step == options.steps):
                    self.log[-1][_VALIDATION_IOU] = self._validate()
                    say(f"step {step}: validation IoU {self.log[-1][_VALIDATION_IOU]:.3f}")
                if step % options.save_every == 0 and step < options.steps:
                    self._save()
                recent_loss = np.mean([row[_LOSS] for row in self.log[-20:]])
                progress.update(task, advance=1, description=f"loss {recent_loss:.3f}")
        self._save()
        return pd.DataFrame(self.log, columns=_LOG_COLUMNS)

    def _resume(self) -> None:
        try:
            stored = read_checkpoint(self.file)
        except InputError as error:
            raise InputError(f"{error}. Give --overwrite to start anew") from error
        before = stored.get("trained_with", {})
        changed = [f"{k}: {spell(before.get(k))} -> {spell(v)}" for k, v in self.settings.items() if before.get(k) != v]
        if changed:
            raise InputError(
                f"{self.file}: was trained otherwise ({'; '.join(changed)}). Give --overwrite or another --out"
            )
        self.module.load_state_dict(stored["model_state_dict"])
        self.optimiser.load_state_dict(stored["optimizer_state_dict"])
        self.scaler.load_state_dict(stored["scaler_state_dict"])
        self.log = stored["log"]
        say(f"Going on from step {len(self.log)}")

    def _save(self) -> None:
        contents = {
            "model_state_dict": self.module.state_dict(),
            "optimizer_state_dict": self.optimiser.state_dict(),
            "scaler_state_dict": self.scaler.state_dict(),
            "trained_with": self.settings,
            "log": self.log,
        }
        buffer = io.BytesIO()  # Written in one piece, so that a full disk is an ordinary error.
        torch.save(contents, buffer)
        with atomic(self.file) as scratch:
            scratch.write_bytes(buffer.getvalue())

    def _load(self, done: int, pool: ThreadPoolExecutor) -> Iterator[tuple[Any, Tensor]]:
        """The samples of the step after `done` steps. Each pass over them has an order of its own."""
        size, seed = self.options.batch_size, self.options.seed

        def load(position: int) -> tuple[Any, Tensor]:
            epoch, place = divmod(position, len(self.samples))
            sample = self.samples[np.random.default_rng([seed, 0, epoch]).permutation(len(self.samples))[place]]
            return self._read(sample, np.random.default_rng([seed, 1, position]))

        return pool.map(load, range(done * size, (done + 1) * size))

    def _read(self, sample: Sample, random: np.random.Generator) -> tuple[Any, Tensor]:
        """Three frames (prepared, or as features), and masks of shape (objects, frames, 256, 256)."""
        sequence = self.sequences[sample.sequence]
        assert sequence.size is not None
        targets = [sequence.targets[i] for i in random.permutation(sample.targets)[: self.options.max_objects]]
        masks = np.array(
            [[target.region(frame, sequence.size).full() for target in targets] for frame in sample.frames]
        )
        inputs: list[Any]
        if self.options.augment:
            with sequence.frames.open() as read:
                by_index = {frame: read(frame) for frame in sorted(set(sample.frames))}
            frames, masks = augment([by_index[frame] for frame in sample.frames], masks, self.options.stage, random)
            inputs = [self.sam.prepare(frame) for frame in frames]
        else:
            inputs = [self.embeddings.get(sequence, frame) for frame in sample.frames]
        return inputs, torch.stack([torch.stack([small_mask(mask) for mask in frame]) for frame in masks], 1)

    def _step(self, step: int, batch: list[tuple[Any, Tensor]]) -> tuple[float, float]:
        options = self.options
        torch.manual_seed(options.seed * 1_000_003 + step)  # Far apart, so that no two seeds share a step's draws.
        rate = options.learning_rate / (2 if 0 < options.halve_at < step else 1)
        self.optimiser.param_groups[0]["lr"] = rate
        self.optimiser.zero_grad()
        self.module.train()
        predictions = sum(len(masks) for _, masks in batch) * (_SAMPLE_FRAMES - options.stage)
        total = torch.zeros((), device=self.runtime.device)
        for inputs, masks in batch:  # One sample at a time, which bounds the memory.
            with self.runtime.autocast():
                loss = self._loss(inputs, self.runtime.upload(masks)) / predictions
            self.scaler.scale(loss).backward()
            total += loss.detach()
        if not total.isfinite() and not self.scaler.is_enabled():
            raise InputError(
                f"the loss is {float(total)} at step {step}; lower the learning rate. {self.file} is unchanged"
            )
        self.scaler.step(self.optimiser)
        self.scaler.update()
        return float(total), rate

    def _loss(self, inputs: list[Any], truth: Tensor) -> Tensor:
        """Stage 1 is given one mask and predicts two, the last from its own. Stage 2 is given two."""
        with torch.no_grad():
            features = self.sam.encode(inputs) if self.options.augment else inputs
        embeddings = torch.stack([item.embedding for item in features]).expand(len(truth), -1, -1, -1)
        height, width = fitted(features[0].frame_size, MASK_SIZE)
        masks, total = truth[:, : self.options.stage], torch.zeros((), device=truth.device)
        for frame in range(self.options.stage, _SAMPLE_FRAMES):
            logits, ious = self.propagator.predict(embeddings[:, frame], embeddings[:, :frame], masks)
            losses, best = mask_losses(logits[..., :height, :width], ious, truth[:, frame, :height, :width]).min(1)
            chosen = logits[torch.arange(len(best), device=best.device), best]
            masks, total = torch.cat([masks, chosen[:, None] > 0], 1), total + losses.sum()
        return total

    def _validate(self) -> float:
        """The mean over objects of the mask IoU, each tracked from its first mask through the annotated frames."""
        self.module.eval()
        scores = []
        with torch.no_grad(), self.runtime.autocast():
            for sequence in self.validation:
                for target in sequence.targets:
                    first, *rest = (frame for frame in sequence.annotated_frames if frame >= target.visible[0])
                    features = self.embeddings.get(sequence, first)
                    region = target.region(first, features.frame_size)
                    memory, _ = self.propagator.begin(
                        features, Prompt(region.window, region.full()), SamPmOptions().memory
                    )
                    ious = []
                    for frame in rest:
                        found = self.propagator.advance([memory], [self.embeddings.get(sequence, frame)])[0].region
                        ious.append(target.region(frame, region.size).iou(found or Region.empty(region.size)))
                    if ious:
                        scores.append(np.mean(ious))
        return float(np.mean(scores)) if scores else np.nan
