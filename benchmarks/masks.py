"""SA-V, MOSEv2 and YouTube-VOS at the size of their validation sets: time and memory, and the official programs' time.

    python -m benchmarks.masks [DATASET ...] [--share 0.1 ...]

The videos are hard links to a few generated files. Each command is a process on one core, and its CPU time includes
starting it and its children. The official programs are timed if sam2's `sav_dataset` and MOSE-api's
`MOSEv2/sam2_rcms/tools` are on PYTHONPATH, after `make peers`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from vtbench.io.labels.label_images import PALETTE

VIDEOS = {"sa-v": 155, "mose": 433, "youtube-vos": 507}
FRAMES = {"sa-v": 336, "mose": 154, "youtube-vos": 135}
"""About the datasets' means."""
SIZES = {"sa-v": (1080, 1920), "mose": (1080, 1920), "youtube-vos": (720, 1280)}
SHARES = 0.005, 0.05
"""Of the frame, for a video's two objects: one below and one above the size at which MOSEv2's tolerances meet."""
DIFFERENT_FILES = 8


def label_images(size: tuple[int, int]) -> list[tuple[np.ndarray, np.ndarray]]:
    """True and predicted labels of two ragged objects. In the last, the small one is absent."""
    random, pairs = np.random.default_rng(0), []
    y, x = np.mgrid[: size[0], : size[1]] / size[0]
    for number in range(DIFFERENT_FILES):
        truth, found = np.zeros((2, *size), np.uint8)
        for object_id, share in enumerate(SHARES, 1):
            if object_id == 1 and number == DIFFERENT_FILES - 1:
                continue
            field = np.hypot(y - random.uniform(0.3, 0.7), x - 0.6 * object_id)
            field += cv2.resize(random.normal(size=(40, 40)), size[::-1], interpolation=cv2.INTER_CUBIC) * 0.01
            error = cv2.resize(random.normal(size=(30, 30)), size[::-1]) * 0.015
            level = np.quantile(field[::4, ::4], share)
            truth[field < level], found[field + error < level] = object_id, object_id
        pairs.append((truth, found))
    return pairs


def saved(images: Iterable[np.ndarray], folder: Path, *, palette: bool = True) -> list[Path]:
    folder.mkdir(parents=True)
    paths = []
    for number, pixels in enumerate(images):
        image = Image.fromarray(pixels.view(np.uint8) if palette else pixels)
        if palette:
            image.putpalette(PALETTE.tobytes())
        paths.append(folder / f"{number}.png")
        image.save(paths[-1])
    return paths


def link(sources: list[Path], folder: Path, frames: range) -> None:
    folder.mkdir(parents=True)
    for frame, source in zip(frames, cycle(sources)):
        (folder / f"{frame:05d}{source.suffix}").hardlink_to(source)


def build(dataset: str, videos: int, home: Path) -> None:
    """Makes the dataset in `data`, and results in `theirs`."""
    every, size = range(FRAMES[dataset]), SIZES[dataset]
    truths, answers = zip(*label_images(size), strict=True)
    blanks = [home / f"{number}.jpg" for number in range(DIFFERENT_FILES)]  # A file can have only so many links.
    for path in blanks:
        Image.new("RGB", size[::-1]).save(path)
    names, data = [f"video{number}" for number in range(videos)], home / "data"
    if dataset == "sa-v":
        for number in (0, 1):
            true_files = saved((labels == number + 1 for labels in truths), home / f"true{number}", palette=False)
            found_files = saved((labels == number + 1 for labels in answers), home / f"found{number}")
            for name in names:
                link(true_files, data / f"Annotations_6fps/{name}/{number:03d}", every[::4])
                link([path for path in found_files for _ in range(4)], home / f"theirs/{name}/{number:03d}", every)
        for name in names:
            link(blanks, data / "JPEGImages_24fps" / name, every)
        return
    true_files, found_files = saved(truths, home / "true"), saved(answers, home / "found")
    submitted = every if dataset == "mose" else every[::5]
    for name in names:
        link(blanks, data / "valid/JPEGImages" / name, submitted)
        link(true_files, data / "valid/Annotations" / name, every if dataset == "mose" else every[:1])
        link(found_files, home / "theirs" / name, submitted)
        if dataset == "youtube-vos":
            link(blanks, data / "valid_all_frames/JPEGImages" / name, every)
    if dataset == "mose":
        video = {"objects": [1, 2], "length": len(every), "height": size[0], "width": size[1]}
    else:
        video = {"objects": {number: {"frames": [f"{frame:05d}" for frame in submitted]} for number in (1, 2)}}
    (data / "valid/meta.json").write_text(json.dumps({"videos": dict.fromkeys(names, video)}))


def commands(dataset: str) -> dict[str, list[str]]:
    """Python's arguments, by what they do."""
    read = f"import vtbench; d = vtbench.open_dataset('{dataset}', 'data'); all([d.read(e) for e in d.entries])"
    source = f"--dataset {dataset} --data-root data --out run"
    found = {
        "read": ["-c", read],
        "import": f"-m vtbench import theirs --format {dataset} --tracker t {source} --no-report".split(),
        "export": f"-m vtbench export run --format {dataset} --out out.zip".split(),
    }
    if dataset == "sa-v" and find_spec("sav_evaluator"):
        found["official"] = ["-m", "sav_evaluator", "--gt_root=data/Annotations_6fps", "--pred_root=theirs", "-n1"]
    if dataset == "mose" and find_spec("metricsv2"):
        labels = "--meta=data/valid/meta.json", "--ann=data/valid/Annotations"
        found["official"] = ["-m", "score", *labels, "--pred=theirs", "--output=scores"]
    return found


def measured(arguments: list[str], home: Path) -> tuple[float, float]:
    """CPU seconds, and the largest process's peak memory in MB."""
    # The command runs in another folder, from which a relative entry such as `.venv/peers` leads nowhere.
    entries = [str(Path(entry).resolve()) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(entries)}
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([sys.executable, *arguments], cwd=home, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise RuntimeError(log.read())
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=list(VIDEOS))
    parser.add_argument("--share", type=float, nargs="+", default=[1.0], help="of the videos")
    parser.add_argument("--skip", nargs="+", default=[], choices=["read", "export", "official"])
    options = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print("| dataset | videos | command | CPU seconds | peak MB |\n|---|--:|---|--:|--:|")
    for dataset in options.datasets:
        for share in options.share:
            videos = max(2, round(share * VIDEOS[dataset]))  # MOSEv2's program takes a lone video for a wrapper.
            with tempfile.TemporaryDirectory() as home:
                # In a process of its own, since a child's peak memory counts from what its parent holds.
                with ProcessPoolExecutor(1) as builder:
                    builder.submit(build, dataset, videos, Path(home)).result()
                for name, arguments in commands(dataset).items():
                    if name not in options.skip:
                        seconds, megabytes = measured(arguments, Path(home))
                        print(f"| {dataset} | {videos} | {name} | {seconds:.1f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
