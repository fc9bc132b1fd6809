"""Seeded labels and results in the layouts of SA-V and MOSEv2. Whole numbers only, so every platform draws the same."""

import json
from pathlib import Path

import numpy as np

import vtbench
from tests import make


def blob(random, size):
    """Two overlapping ellipses, from a few pixels to much of the frame. Some reach past its edge."""
    height, width = size
    y, x = np.ogrid[:height, :width]
    reach, pixels = int(random.choice([4, height // 8, height // 2])), np.zeros(size, bool)
    centre_y, centre_x = random.integers(0, size)
    for shift in (0, reach // 2):
        a, b = random.integers(reach // 2, reach + 1, 2)
        pixels |= ((y - centre_y - shift) * b) ** 2 + ((x - centre_x + shift) * a) ** 2 <= (a * b) ** 2
    return pixels


def answer(random, truth):
    """A little off, or missed, or with something else."""
    found = np.roll(truth, random.integers(-3, 4, 2), (0, 1)) & (random.integers(8) > 0)
    return found | (blob(random, truth.shape) & (random.integers(5) == 0))


def blank_frames(folder, names, size):
    make.save(np.zeros(size, np.uint8), first := folder / f"{names[0]}.jpg")
    for name in names[1:]:
        (folder / f"{name}.jpg").hardlink_to(first)


SAV_OBJECTS = {
    # By object, a letter for each labelled frame: no file, visible, absent, and absent with an answer that says so.
    "sav_000001": {0: "vvvavvvv", 1: "v00vvavv", 3: "vaavvv00"},
    "sav_000002": {0: "000vvavv", 1: "--vvvvvv", 2: "vvvvv---"},
    "sav_000003": {0: "0a0vv0vv", 2: "--0vvavv"},
}


def sav(seed, size=(90, 160)):
    """Makes `data` and `theirs`. The results are as SAM 2's script writes them: palette images on all frames."""
    random, root = np.random.default_rng(seed), Path("data/sav_val")
    names = [f"{frame:05d}" for frame in range(31)]
    for video, objects in SAV_OBJECTS.items():
        blank_frames(root / "JPEGImages_24fps" / video, names, size)
        for number, states in objects.items():
            folder = f"{video}/{number:03d}"
            for label, state in enumerate(states):
                truth = blob(random, size) & (state == "v")
                found = blob(random, size) if state == "a" else answer(random, truth) & (state == "v")
                if state != "-":
                    make.save(truth, root / f"Annotations_6fps/{folder}/{names[4 * label]}.png")
                make.save(found.view(np.uint8), first := Path(f"theirs/{folder}/{names[4 * label]}.png"), palette=True)
                for name in names[4 * label + 1 : 4 * label + 4]:
                    first.with_stem(name).hardlink_to(first)
    make.write(root / "sav_val.txt", make.lines([video] for video in SAV_OBJECTS))


MOSE_OBJECTS = {
    # Likewise. The frames' sizes give tolerances of 2.9, exactly 2, and 1.5 pixels.
    ("a1", (180, 320)): {1: "vvvaavv0vvvav0vvvv", 2: "vvvvvvvvvvvvvvvvvv", 3: "v0avvv00vvvvvvva0v"},
    ("b2", (150, 200)): {1: "vvvvvvaa0", 2: "v00vvvvvv"},
    ("c3", (160, 90)): {1: "vv0avvvv"},
}


def mose(seed):
    """Makes `data`, with the split `train`, and `theirs`."""
    random, root, videos = np.random.default_rng(seed), Path("data/train"), {}
    for (video, size), objects in MOSE_OBJECTS.items():
        names = [f"{frame:05d}" for frame in range(len(objects[1]))]
        blank_frames(root / "JPEGImages" / video, names, size)
        for frame, name in enumerate(names):
            labels, found = np.zeros((2, *size), np.uint8)
            for number, states in objects.items():
                truth = blob(random, size) & (states[frame] == "v")
                labels[truth] = number
                found[blob(random, size) if states[frame] == "a" else answer(random, truth) & truth.any()] = number
            if not frame:
                labels[0, : len(objects)] = list(objects)  # None is hidden by another.
            make.save(labels, root / f"Annotations/{video}/{name}.png", palette=True)
            make.save(found, Path(f"theirs/{video}/{name}.png"), palette=True)
        videos[video] = {"objects": list(objects), "length": len(names), "height": size[0], "width": size[1]}
    make.write(Path("data/meta_train.json"), json.dumps({"videos": videos}))


def imported(dataset, path="theirs", format="masks", out="run", **options):
    options = {"tracker": "t", "data_root": "data", "report": False} | options
    return vtbench.import_(path, format=format, dataset=dataset, out=out, **options)


def means(tables):
    return dict(zip(tables.summary["metric"], tables.summary["mean"], strict=True))
