"""VOT's three protocols at the size of their datasets: time and memory, beside the toolkit's analyses.

    python -m benchmarks.vot [PROTOCOL ...] [--share 0.1] [--skip official]

Labels and results are generated, and the frames are hard links. Results are in the toolkit's default, binary format.
Each command is a process on one core. The toolkit is timed if it is on PYTHONPATH, as after `make peers`.
"""

import argparse
import os
import struct
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.masks import measured
from vtbench.data.masks import Region
from vtbench.io.labels.regions import format_mask

SIZE = 720, 1280
DIFFERENT_REGIONS = 64


@dataclass(frozen=True)
class Challenge:
    dataset: str
    stack: str
    experiment: str
    sequences: int
    frames: int
    """Of each sequence: about the dataset's mean."""
    objects: tuple[int, ...] = (1,)
    """How many each sequence has, in turn."""


CHALLENGES = {
    "vot-anchors": Challenge("vot", "vot2022/shortterm", "baseline", 62, 320),
    "long-term": Challenge("vot-lt", "vot2022/longterm", "longterm", 50, 3400),
    "vots": Challenge("vots", "tests/multiobject", "baseline", 144, 2070, objects=(2, 3, 2)),
}


def regions(*, masks: bool) -> tuple[list[str], list[bytes]]:
    """Labels as lines, and answers a little off them in the binary format. The objects are 50 to 200 pixels wide."""
    random, labels, answers = np.random.default_rng(0), [], []
    y, x = np.mgrid[-150:150, -150:150]
    for _ in range(DIFFERENT_REGIONS):
        radius, (left, top) = random.uniform(25, 100), random.integers(0, 400, 2).tolist()
        ragged = (np.hypot(x, y) + 4 * cv2.resize(random.normal(size=(20, 20)), x.shape) for _ in range(2))
        truth, found = (Region.of(field < radius, SIZE, left, top) for field in ragged)
        if masks:
            labels.append(format_mask(truth))
            numbers = [int(text) for text in format_mask(found)[1:].split(",")]
            runs = numbers[4:]
            answers.append(struct.pack(f"<BhhHHH{len(runs)}H", 3, *numbers[:4], len(runs), *runs))
        else:
            labels.append(",".join(map(str, [truth.left, truth.top, *truth.pixels.shape[::-1]])))
            answers.append(struct.pack("<B4f", 1, found.left, found.top, *found.pixels.shape[::-1]))
    return labels, answers


def write_answers(path: Path, answers: list[bytes], frames: range) -> None:
    prompt = struct.pack("<hIBI", 1, len(frames), 0, 1)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(prompt + b"".join(answers[frame % len(answers)] for frame in frames[1:]))


def build(protocol: str, sequences: int, home: Path) -> None:
    """Makes a workspace of the toolkit's in `w`."""
    challenge, random = CHALLENGES[protocol], np.random.default_rng(0)
    labels, answers = regions(masks=protocol != "long-term")
    names, every = [f"clip{number}" for number in range(sequences)], range(challenge.frames)
    truth = "\n".join(labels[frame % len(labels)] for frame in every)
    for number, name in enumerate(names):
        folder, results = home / "w/sequences" / name, home / "w/results/t" / challenge.experiment / name
        (folder / "color").mkdir(parents=True)
        Image.new("RGB", SIZE[::-1]).save(first := folder / "color/00000001.jpg")
        for frame in every[1:]:
            (folder / f"color/{frame + 1:08d}.jpg").hardlink_to(first)
        (folder / "sequence").write_text("channels.color=color/%08d.jpg\nfps=30\n")
        if protocol == "vots":
            for index in range(challenge.objects[number % len(challenge.objects)]):
                (folder / f"groundtruth_obj{index + 1}.txt").write_text(truth)
                write_answers(results / f"{name}_obj{index + 1}_001.bin", answers, every)
            continue
        (folder / "groundtruth.txt").write_text(truth)
        if protocol == "long-term":
            write_answers(results / f"{name}_001.bin", answers, every)
            np.savetxt(results / f"{name}_001_confidence.value", random.random(len(every)), "%.6f")
            continue
        anchors = np.zeros(len(every))
        for frame in [*every[::50], every[-1]]:
            anchors[frame] = 1 if frame < len(every) / 2 else -1
            followed = every[frame:] if anchors[frame] > 0 else every[frame::-1]
            write_answers(results / f"{name}_{frame:08d}.bin", answers, followed)
        np.savetxt(folder / "anchor.value", anchors, "%d")
    (home / "w/sequences/list.txt").write_text("\n".join(names))
    (home / "w/config.yaml").write_text(f"registry:\n- ./trackers.ini\nstack: {challenge.stack}\n")
    (home / "w/trackers.ini").write_text("[t]\ncommand = x\nprotocol = trax\n")


_OFFICIAL = """
from vot.workspace import Workspace
workspace = Workspace.load("w")
experiment = workspace.stack[{experiment!r}]
trackers, sequences = [workspace.registry["t"]], experiment.transform(list(workspace.dataset))
for analysis in experiment.analyses:
    if not type(analysis).__name__.endswith(("Curve", "Plot")):
        analysis.run(experiment, trackers, sequences)
"""
"""Only the analyses that give the scores, and so less than `vot analysis` does."""


def commands(challenge: Challenge) -> dict[str, list[str]]:
    """Python's arguments, by what they do."""
    source = f"--dataset {challenge.dataset} --data-root w --out run"
    found = {
        "import": f"-m vtbench import w/results/t --format vot --tracker t {source} --no-report".split(),
        "export": ["-m", "vtbench", "export", "run", "--format=vot", "--out=out"],
    }
    if find_spec("vot"):
        found["official"] = ["-c", _OFFICIAL.format(experiment=challenge.experiment)]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocols", nargs="*", default=list(CHALLENGES))
    parser.add_argument("--share", type=float, default=1.0, help="of the sequences")
    parser.add_argument("--skip", nargs="+", default=[], choices=["export", "official"])
    options = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print("| protocol | sequences | command | CPU seconds | peak MB |\n|---|--:|---|--:|--:|")
    for protocol in options.protocols:
        sequences = max(1, round(options.share * CHALLENGES[protocol].sequences))
        with tempfile.TemporaryDirectory() as home:
            # In a process of its own, since a child's peak memory counts from what its parent holds.
            with ProcessPoolExecutor(1) as builder:
                builder.submit(build, protocol, sequences, Path(home)).result()
            for name, arguments in commands(CHALLENGES[protocol]).items():
                if name not in options.skip:
                    seconds, megabytes = measured(arguments, Path(home))
                    print(f"| {protocol} | {sequences} | {name} | {seconds:.1f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
