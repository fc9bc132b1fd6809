"""Small datasets of bright squares on a dark ground, and shortcuts for running on them."""

from pathlib import Path

import numpy as np
from PIL import Image

import vtbench
from vtbench.io.labels.label_images import PALETTE
from vtbench.store.results import read_results

ROOT = Path(__file__).parent.parent
SIZE = 48, 64


def tracker(name, options=""):
    """One of tests/trackers.py."""
    spec = f"{ROOT / 'tests' / 'trackers.py'}:{name}"
    return f"{spec}:{options}" if options else spec


def square(frame, offset=0):
    """x, y, w, h"""
    return 4 + 3 * (frame % 12), 6 + offset % 20 + frame % 12, 12, 10


def mask(box, size=SIZE):
    x, y, width, height = box
    pixels = np.zeros(size, bool)
    pixels[y : y + height, x : x + width] = True
    return pixels


def picture(box):
    return np.repeat(np.where(mask(box), 240, 20).astype(np.uint8)[..., None], 3, 2)


def save(array, path, palette=False, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(array)
    if palette:
        image.putpalette(PALETTE.tobytes())
    image.save(path, **options)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="")
    return path


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def box_dataset(root, names=("a", "b", "c"), frames=6):
    for offset, name in enumerate(names):
        rows = [square(frame, offset) for frame in range(frames)]
        for frame, box in enumerate(rows):
            save(picture(box), root / name / "img" / f"{frame + 1:04d}.png")
        write(root / name / "groundtruth_rect.txt", lines(rows))
    return root


def mask_dataset(root, names=("a", "b"), frames=6, late=0):
    """In DAVIS's layout. Sequence `b` has a second, dim object that stands still from the frame `late` on."""
    for offset, name in enumerate(names):
        for frame in range(frames):
            labels = mask(square(frame, offset)).astype(np.uint8)
            if name == "b" and frame >= late:
                labels[34:44, 40:56] = 2
            save(picture(square(frame, offset)), root / "JPEGImages" / "480p" / name / f"{frame:05d}.jpg", quality=98)
            save(labels, root / "Annotations" / "480p" / name / f"{frame:05d}.png", palette=True)
    write(root / "ImageSets" / "2017" / "val.txt", lines([name] for name in names))
    return root


def run(trackers, root, dataset="otb", **options):
    return vtbench.run(
        trackers, dataset, **{"data_root": root, "out": "run", "report": False, "device": "cpu"} | options
    )


def predictions(folder):
    """All stored boxes and masks, in a form that compares with ==."""
    return {
        (results.label, key, track.object, track.repeat): (np.nan_to_num(track.boxes, nan=-1).tolist(), track.masks)
        for results in read_results([Path(folder)])
        for key in results.records
        for track in results.with_masks(key).tracks
    }


def stored(folder):
    """The bytes of each result file."""
    return {path: path.read_bytes() for path in Path(folder).rglob("[!.]*.parquet")}
