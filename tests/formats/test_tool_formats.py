"""Each labelling tool's format gives back any objects that were written in it, and damage gives an `InputError`.

VTBENCH_FUZZ sets how many damaged files each parser is given.
"""

import json
import os
import random
import re
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests import exports, make
from tests.datasets.test_tool_exports import objects_of
from tests.exports import COUNT, OBJECTS
from vtbench import InputError
from vtbench.data.frames import ArrayFrames
from vtbench_datasets.box_labels import box_sequence, tracked_sequence
from vtbench_datasets.tool_files import in_folder

FRAMES = ArrayFrames([f"frame_{frame:06d}" for frame in range(COUNT)], [np.zeros((*make.SIZE, 3), np.uint8)] * COUNT)
FORMATS = {
    "mot": lambda objects: {"gt/gt.txt": exports.mot(objects)},
    "cvat": lambda objects: {"a.xml": exports.cvat(exports.cvat_tracks(objects))},
    "cvat key frames": lambda objects: {"a.xml": exports.cvat(exports.cvat_tracks(objects, only_keys=True))},
    "label studio": lambda objects: {"a.json": json.dumps([exports.studio_task(exports.studio_regions(objects))])},
    "yolo": lambda objects: exports.yolo(objects, "labels/frame_{:06d}.txt"),
    "coco": lambda objects: {"a.json": json.dumps(exports.coco(objects))},
    "a file each": lambda objects: {f"{n}.csv": exports.box_file(own) for n, own in enumerate(objects, 1)},
}
ODD_VALUES = [
    "",
    "0",
    "1",
    "-1",
    "2.5",
    "13",
    "1e9",
    "1e999",
    "9" * 30,
    "NaN",
    "null",
    "true",
    "[]",
    "{}",
    '"x"',
    "<a/>",
]
ODD_WORDS = ["polygon", "ellipse", "mask", "image", "job", "project", "rotation", "points", "segmentation", "videos"]


def read(files):
    shutil.rmtree("data", ignore_errors=True)
    exports.save(files)
    if tables := sorted(Path("data").glob("*.csv")):
        return [box_sequence("a", FRAMES, {}, tables, "xywh", "refuse")]
    return [tracked_sequence("a", FRAMES, export.targets(FRAMES)) for export in in_folder(Path("data"), None).exports]


@st.composite
def an_object(draw):
    """It moves evenly but for some jumps, so that some frames are key frames and others are not."""
    frames = draw(st.sets(st.integers(0, COUNT - 1), min_size=2))
    x, y, width, height = draw(st.tuples(st.integers(-3, 40), st.integers(-3, 30), *[st.integers(3, 15)] * 2))
    pace, jumps = draw(st.sampled_from([0, 0.25, 1])), draw(st.sets(st.integers(0, COUNT - 1), max_size=2))
    return {frame: (x + pace * frame, y + 3 * (frame in jumps), width, height) for frame in sorted(frames)}


@pytest.mark.parametrize("form", FORMATS)
@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(st.lists(an_object(), min_size=2, max_size=3))
def test_any_objects_come_back(form, objects):
    (sequence,) = read(FORMATS[form](objects))
    assert objects_of(sequence) == objects
    assert all(target.annotated.all() for target in sequence.targets)


def damaged(text, chance):
    parts = re.split(r"(-?\d+(?:\.\d+)?|[A-Za-z_]+|\n)", text)
    for _ in range(chance.randint(1, 3)):
        place = chance.randrange(1, len(parts), 2)
        odd = ODD_WORDS if parts[place].isalpha() else ODD_VALUES
        parts[place] = chance.choice([*odd, *chance.choices(parts[1::2], k=4)])
    text = "".join(parts)
    return text[: chance.randrange(len(text) + 1)] if chance.random() < 0.05 else text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMATS)
def test_a_damaged_file_is_read_or_refused(form):
    chance, files = random.Random(form), FORMATS[form](OBJECTS)
    for _ in range(int(os.environ.get("VTBENCH_FUZZ", 60))):
        name = chance.choice(list(files))
        with suppress(InputError):
            for sequence in read(files | {name: damaged(files[name], chance)}):
                for target in sequence.targets:
                    drawn = target.boxes[target.visible]
                    assert np.isfinite(drawn).all()
                    assert (drawn[:, 2:] > drawn[:, :2]).all()
                    assert 1 <= target.id < 2**31
