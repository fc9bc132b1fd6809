"""Seeded labels and results with the box benchmarks' oddities, in those benchmarks' layouts."""

from pathlib import Path

import numpy as np

import vtbench
from tests import make

NAMES = ("a-1", "a-2", "a-3", "a-4")


def seeded(seed, *, whole):
    """For each sequence: true and predicted x, y, w, h, and flags for an absent target.

    Some true boxes lie on the edge or have no area, and some answers are misses. With `whole`, the numbers are small
    integers, so that many values tie with a threshold; else they are quarters, which tie when they are rounded.
    """
    random = np.random.RandomState(seed)  # Its stream is frozen, and tests hold figures for it.
    step, cases = (1 if whole else 0.25), {}
    for name in NAMES:
        frames = random.randint(40, 80)
        truth = (random.uniform([-4, -4, 5, 5], [60, 60, 30, 30], (frames, 4)) / step).round() * step
        noise = random.normal(size=(frames, 4)) * random.choice([0.3, 2, 15], (frames, 1))
        found = truth + (noise / step).round() * step
        found[:, 2:] = np.maximum(found[:, 2:], 1)
        found[random.rand(frames) < 0.15] = 0
        absent = np.append(False, random.rand(frames - 1) < 0.15)
        truth[absent] = 0
        cases[name] = truth, found, absent
    return cases


def write_cases(dataset, cases, root=Path("data")):
    """The labels under `root`, without frames, and the results in `theirs`."""
    for name, (truth, found, absent) in cases.items():
        make.write(Path(f"theirs/{name}.txt"), make.lines(found))
        if dataset == "trackingnet":
            make.write(root / f"TRAIN_0/anno/{name}.txt", make.lines(truth))
        else:
            folder = "annos/gt_rect" if dataset == "tnl2k" else "annos"
            make.write(root / f"{folder}/{name}.txt", make.lines(truth))
            make.write(root / f"annos/absent/{name}.txt", make.lines(1 * absent[:, None]))


def with_tnl2k_oddities(cases):
    """A label without area that is not flagged, surplus lines, bad answers, and a sequence that never overlaps."""
    truth, found, absent = cases["a-1"]
    truth[5], absent[5] = (30, 30, 4, 0), False
    found[7], found[9] = (10, 10, -5, 8), np.nan
    cases["a-1"] = truth, np.concatenate([found, found[:3]]), absent
    cases["a-4"][0][:, 0] = 0
    return cases


def imported(dataset, format="boxes", path="theirs", **options):
    defaults = {"tracker": "t", "data_root": "data", "out": "run", "report": False}
    return vtbench.import_(path, format=format, dataset=dataset, **defaults | options)


def means(tables):
    return dict(zip(tables.summary["metric"], tables.summary["mean"], strict=True))


def frames(folder, count, pattern="{:08d}.jpg", first=1):
    for frame in range(count):
        make.save(make.picture(make.square(frame)), Path(folder, pattern.format(first + frame)), quality=98)
