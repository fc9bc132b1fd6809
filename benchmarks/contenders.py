"""Runs one contender on one clip, from image files to stored masks, in a process of its own."""

import pickle
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from PIL import Image
from pycocotools import mask as coco

from vtbench.data.masks import Region
from vtbench.plugins.runtime import Runtime
from vtbench.support.machine import peak_host_bytes

WARM_UP_FRAMES = 20

Masks = list[list[bytes | None]]
"""Run-length codes, by frame and object."""


def mean_iou(first: Masks, second: Masks, size: tuple[int, int]) -> float:
    """After the prompt frame."""
    pairs = [pair for a, b in zip(first[1:], second[1:], strict=True) for pair in zip(a, b, strict=True)]
    return float(np.mean([Region.decode(a, size).iou(Region.decode(b, size)) for a, b in pairs]))


@dataclass(frozen=True)
class Task:
    contender: str
    """`vtbench`, `stock`, `stock-vos`, `transformers`, or `efficienttam` for its authors' package."""
    trackers: tuple[str, ...]
    """As vtbench names them. The others take the weights and the size of the first."""
    folder: Path
    device: str = "cpu"
    precision: str = "auto"
    options: dict[str, Any] = field(default_factory=dict)
    """For `vtbench.run`, or for the stock `init_state`."""


@dataclass(kw_only=True)
class Result:
    ready: float
    """When the imports, the weights and any warm-up were done, in seconds since the launch."""
    done: list[float]
    """When each frame's masks were."""
    end: float
    loading: float
    """The seconds spent on reading frames that the gaps in `done` may not show."""
    masks: Masks
    """Of the first tracker."""
    size: tuple[int, int]
    memories: int | None = None
    """The fewest that a track attended to on the last frame."""
    peak_host_bytes: int = 0
    peak_gpu_bytes: int | None = None

    @property
    def seconds_a_frame(self) -> float:
        """Over the whole clip, without start-up."""
        return (self.end - self.ready) / len(self.done)

    def agreement(self, other: "Result") -> float:
        """The mean mask IoU after the prompt frame."""
        return mean_iou(self.masks, other.masks, self.size)


Clock = Callable[[], float]


def measure(task: Task) -> Result:
    """Run it in a new process."""
    (task.folder / "task").write_bytes(pickle.dumps((vars(task), time.time())))
    command = [sys.executable, "-m", "benchmarks.contenders", str(task.folder)]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode:
        raise RuntimeError(f"{task} failed:\n{process.stderr[-3000:]}")
    return Result(**pickle.loads((task.folder / "result").read_bytes()))


def stored_masks(run: Path, tracker: str) -> tuple[Any, Masks]:
    """The one record of a tracker in a run folder, and its masks."""
    from vtbench.store.results import read_results

    name = tracker.partition(":")[0]
    results = next(item for item in read_results([run]) if item.manifest.settings.adapter == name)
    record = results.with_masks(next(iter(results.records)))
    return record, [list(codes) for codes in zip(*(track.masks for track in record.tracks), strict=True)]


def _vtbench(task: Task, clock: Clock) -> Result:
    import vtbench
    from vtbench.commands import conclusion
    from vtbench.running.drafts import Draft
    from vtbench.running.worker import Worker
    from vtbench_adapters.sam2_family.tracks import Pathway

    ready, ticks, memories = [], [], []
    add, warm_up, recall = Draft.add, Worker._warm_up, Pathway.query

    def timed_add(draft: Draft, event: Any) -> None:
        add(draft, event)
        ticks.append(clock())

    def timed_warm_up(*arguments: Any) -> None:
        warm_up(*arguments)
        ready.append(clock())

    def counted_recall(pathway: Pathway, frame: int) -> Any:
        memories.append(len((recalled := recall(pathway, frame)).memories))
        return recalled

    out = task.folder / f"run-{time.time_ns()}"
    with (
        patch.object(Draft, "add", timed_add),
        patch.object(Worker, "_warm_up", timed_warm_up),
        patch.object(Pathway, "query", counted_recall),
        patch.object(conclusion, "conclude", lambda *_, **__: vtbench.Tables()),
    ):
        where = {"device": task.device, "precision": task.precision, "data_root": task.folder / "clip", "out": out}
        # With `debug` the worker is in this process, where its frames can be timed.
        failed = vtbench.run(task.trackers, prompt="box", debug=True, **where, **task.options).failed
    end = clock()
    if len(failed):
        raise RuntimeError(failed["cause"][0])
    (record, masks), count = stored_masks(out, task.trackers[0]), len(task.trackers)
    loading = sum(float(track.decode_seconds.sum()) for track in record.tracks) + end - ticks[-1]
    assert record.info.size
    fewest = min(memories[-count * len(record.tracks) :])
    return Result(
        ready=ready[0],
        done=ticks[count - 1 :: count],
        end=end,
        loading=loading,
        masks=masks,
        size=record.info.size,
        memories=fewest,
    )


def _prompts(task: Task) -> tuple[list[Any], tuple[int, int]]:
    labels = np.asarray(Image.open(task.folder / "clip/masks/00000.png"))
    return [Region.of(labels == number).window for number in np.unique(labels)[1:]], labels.shape


def _store(task: Task, ready: float, loading: float, frames: Iterator[Any], clock: Clock) -> Result:
    """From logits of shape (objects, 1, height, width) to run-length codes in a file, as vtbench stores them."""
    masks, done = [], []
    for logits in frames:
        positive = logits[:, 0] > 0 if len(logits) == 1 else ((logits > 0) & (logits == logits.amax(0)))[:, 0]
        masks.append([code["counts"] for code in coco.encode(positive.mT.contiguous().byte().cpu().numpy().T)])
        done.append(clock())
    (task.folder / "stock-masks").write_bytes(pickle.dumps(masks))
    return Result(ready=ready, done=done, end=clock(), loading=loading, masks=masks, size=tuple(positive.shape[1:]))


def _tracker(task: Task) -> Any:
    from vtbench.plugins.options import Spec
    from vtbench.running.loading import Loader
    from vtbench.running.plan import Setup

    return Loader(Setup(task.device, task.precision)).create(Spec.parse(task.trackers[0]))


_predictors: dict[tuple[str, ...], Any] = {}
"""By `Task.trackers`, so that the tasks of one process share a predictor's compilation and warm-up."""


def _efficienttam_predictor(task: Task, tracker: Any) -> Any:
    from efficient_track_anything.build_efficienttam import build_efficienttam_video_predictor

    configuration = f"configs/efficienttam/efficienttam_{tracker.options.model}.yaml"
    return build_efficienttam_video_predictor(configuration, tracker.weights()[0], task.device)


def _predictor(task: Task, tracker: Any) -> Any:
    from sam2.build_sam import build_sam2_video_predictor
    from sam2.sam2_video_predictor import SAM2VideoPredictor

    from vtbench_adapters.sam2_family.architectures import build
    from vtbench_adapters.sam2_family.checkpoints import read_tensors

    model, size = tracker.options.model, tracker.options.image_size
    if letter := {"tiny": "t", "small": "s", "base-plus": "b+", "large": "l"}.get(model):
        predictor = build_sam2_video_predictor(
            f"configs/sam2.1/sam2.1_hiera_{letter}.yaml",
            device=task.device,
            hydra_overrides_extra=[f"++model.image_size={size}"],
            vos_optimized=task.contender == "stock-vos",
        )
    else:
        stability = {"dynamic_multimask_via_stability": True}
        settings = {"sam_mask_decoder_extra_args": stability, "binarize_mask_from_pts_for_mem_enc": True}
        predictor = build(model, size, SAM2VideoPredictor, **settings).to(task.device).eval()
    predictor.load_state_dict(read_tensors(tracker.weights()[0]))
    return predictor


def _stock(task: Task, clock: Clock) -> Result:
    tracker, (prompts, _), loaded = _tracker(task), _prompts(task), []

    def timed_loading(**options: Any) -> Any:
        video = load_video_frames(**options)
        loaded.append(clock())
        return video

    def begin(**options: Any) -> Any:
        state = predictor.init_state(str(task.folder / "stock"), **options)
        for number, box in enumerate(prompts, 1):
            predictor.add_new_points_or_box(state, 0, number, box=np.array(box, np.float32))
        return state

    cold = task.trackers not in _predictors
    build = _efficienttam_predictor if task.contender == "efficienttam" else _predictor
    predictor = _predictors[task.trackers] = build(task, tracker) if cold else _predictors[task.trackers]
    module = sys.modules[type(predictor).__module__]
    load_video_frames = module.load_video_frames
    with tracker.runtime.inference():
        for _ in range(2 if cold and tracker.runtime.on_gpu else 0):  # Compiled graphs are recorded on a second pass.
            list(predictor.propagate_in_video(begin(), max_frame_num_to_track=WARM_UP_FRAMES))
        ready = clock()
        with patch.object(module, "load_video_frames", timed_loading):
            state = begin(**task.options)
        frames = (logits for _, _, logits in predictor.propagate_in_video(state))
        return _store(task, ready, loaded[0] - ready, frames, clock)


def _transformers(task: Task, clock: Clock) -> Result:
    import torch
    from transformers import Sam2VideoModel, Sam2VideoProcessor

    tracker, (prompts, size) = _tracker(task), _prompts(task)
    repository = tracker.published(tracker.options.model)[0]
    model, processor = Sam2VideoModel.from_pretrained(repository), Sam2VideoProcessor.from_pretrained(repository)
    ready = clock()
    with torch.inference_mode():
        images = [Image.open(path).convert("RGB") for path in sorted((task.folder / "stock").iterdir())]
        session = processor.init_video_session(video=images)
        loading = clock() - ready
        numbers = list(range(1, len(prompts) + 1))
        processor.add_inputs_to_inference_session(session, 0, numbers, input_boxes=[[list(box) for box in prompts]])
        outputs = model.propagate_in_video_iterator(session, start_frame_idx=0)
        frames = (processor.post_process_masks([item.pred_masks], [size], binarize=False)[0] for item in outputs)
        return _store(task, ready, loading, frames, clock)


def contend(task: Task, clock: Clock) -> Result:
    """Run one task in this process. The first call of `clock` is the moment at which the contender is ready."""
    contender = {"vtbench": _vtbench, "transformers": _transformers}.get(task.contender, _stock)
    result = contender(task, clock)
    return replace(result, peak_host_bytes=peak_host_bytes(), peak_gpu_bytes=Runtime(task.device).peak_gpu_bytes())


def main(folder: Path) -> None:
    warnings.simplefilter("ignore")
    values, launched = pickle.loads((folder / "task").read_bytes())
    result = contend(Task(**values), lambda: time.time() - launched)
    (folder / "result").write_bytes(pickle.dumps(vars(result)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
