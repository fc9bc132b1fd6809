"""Boxes and points on a video without labels, tracking both ways, and live sources."""

import gc
import itertools
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import vtbench
from tests import make
from tests.datasets.test_users_files import ROWS, video
from vtbench.data import boxes

TRUTH = boxes.from_xywh(np.array(ROWS, float))
FRAMES = [make.picture(box) for box in ROWS]
TRACKERS = '''
import vtbench

class Pointed(vtbench.Tracker):
    takes_points = True

    def start(self, frame, prompt):
        self.box = (*prompt.point, 60, 40) if prompt.point else prompt.box

    def step(self, frame):
        return self.box

class Hindsight(vtbench.Tracker):
    """Answers with the prompt, and at the end with the number of steps to each frame."""
    offline = True

    def start(self, frame, prompt):
        self.steps = 0

    def step(self, frame):
        self.steps += 1

    def revise(self, final):
        return {step: (step, 0, 50, 9) for step in range(1, self.steps + 1)} if final else {}
'''


def tracker(name):
    return f"{make.write(Path('own.py'), TRACKERS)}:{name}"


def run(trackers, **options):
    if not Path("clip.mp4").exists():
        video(Path("clip.mp4"))
    make.run(trackers, "clip.mp4", "folder", debug=True, **options)
    return {key[2]: found for key, (found, _) in make.predictions(options.get("out", "run")).items()}


class Tensor:
    """As one on a GPU, or with a gradient: NumPy cannot convert it."""

    def __init__(self, values):
        self.tolist = np.array(values).tolist


BOX = 4, 6, 16, 16
FORMS = [BOX, [BOX], [[4, 6], [16, 16]], [[[4, 6], [16, 16]]], [[BOX]], [np.array([4, 6]), np.array([16, 16])]]


@pytest.mark.parametrize("kind", [lambda box: box, np.array, Tensor])
def test_a_box_has_the_shapes_that_sam_takes(kind):
    static = vtbench.load_tracker("static")
    for form in FORMS:
        assert next(vtbench.track(static, FRAMES, box=kind(form))).box == BOX
    assert run("static", box=kind(FORMS[2])) == {1: [list(BOX)] * len(ROWS)}


@pytest.mark.parametrize("box", [[BOX, BOX], (1, 2, 3), [[1, 2], [3]], (1, 2, np.nan, 4), (5, 5, 2, 2), [], "a,b,c,d"])
def test_what_is_not_one_box_is_refused(box):
    with pytest.raises(vtbench.InputError, match=r"box|one object"):
        vtbench.track(vtbench.load_tracker("static"), FRAMES, box=box)


@pytest.mark.parametrize("at", [0, 3, len(ROWS) - 1])
def test_both_ways_make_one_whole_track(at):
    found = run(make.tracker("Bright"), box=[TRUTH[at], TRUTH[at]], at=at)
    assert found == {1: TRUTH.tolist(), 2: TRUTH.tolist()}


def test_each_direction_is_revised_by_itself():
    (found,) = run(tracker("Hindsight"), box=(0, 0, 50, 9), at=3).values()
    assert [box[0] for box in found] == [abs(frame - 3) for frame in range(len(ROWS))]


def test_report_show_and_export_have_the_frames_before_the_prompt(cli):
    video(Path("clip.mp4"))
    box = ",".join(map(str, TRUTH[4]))
    arguments = "run", "clip.mp4", "--tracker", make.tracker("Bright"), "--box", box, "--debug", "--out", "run"
    assert cli(*arguments, "--at", 4).code == 0
    assert vtbench.show("run", out="run.mp4").shown["frames"].item() == len(ROWS)
    vtbench.export("run", format="boxes", out="boxes")
    assert Path("boxes/clip.txt").read_text() == make.lines(ROWS)
    vtbench.export("run", format="coco", out="all.json")
    (instance,) = json.loads(Path("all.json").read_text())["annotations"]
    assert instance["bboxes"] == np.array(ROWS).tolist()
    assert "stale" in cli(*arguments, "--at", 5).err


def test_points_are_objects_after_the_boxes():
    found = run(tracker("Pointed"), point=["7,8", (9, 10)], box=BOX, at=2)
    assert [found[object_id][0] for object_id in (1, 2, 3)] == [list(BOX), [7, 8, 60, 40], [9, 10, 60, 40]]
    *_, last = vtbench.track(vtbench.load_tracker(tracker("Pointed")), FRAMES, point=np.array([[7, 8]]))
    assert last.box == (7, 8, 60, 40)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"point": (7, 8)}, "static cannot start from a point"),
        ({"point": (7, 8, 9)}, "a point is the two numbers"),
        ({"point": (7, 8), "jitter": 0.1}, "cannot go with --point"),
        ({"box": BOX, "at": 99}, "has no frame '99'"),
        ({"at": 2}, "give --box or --point too"),
    ],
)
def test_prompts_that_cannot_be_followed(options, cause):
    with pytest.raises(vtbench.InputError, match=cause):
        run("static", **options)
    assert not list(Path().rglob("*.parquet"))


@pytest.mark.parametrize("spec", ["static", make.tracker("Bright", "masks=true")])
def test_an_endless_source_is_answered_frame_by_frame_in_flat_memory(spec):
    taken = 0

    def camera():
        nonlocal taken
        for frame in itertools.cycle(FRAMES):
            taken += 1
            yield frame.copy()

    answers, used = vtbench.track(vtbench.load_tracker(spec), camera(), box=BOX), []
    assert taken == 0
    tracemalloc.start()
    for count, _ in enumerate(itertools.islice(answers, 600), 1):
        assert taken == count
        if count % 200 == 0:
            gc.collect()
            used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[-1] - used[-2] < FRAMES[0].nbytes


@pytest.mark.parametrize("name", ["Bright", "Hindsight"])
def test_a_live_source_gives_what_a_list_does(name):
    loaded = vtbench.load_tracker(make.tracker(name) if name == "Bright" else tracker(name))
    live, listed = (vtbench.track(loaded, frames, box=BOX) for frames in ((frame for frame in FRAMES), FRAMES))
    assert [answer.box for answer in live] == [answer.box for answer in listed]


@pytest.mark.parametrize(
    ("frames", "cause"),
    [([], "no frames"), ([FRAMES[0], FRAMES[0][:9]], "frame 1: the size is"), ([FRAMES[0], None], "frame 1 is object")],
)
def test_a_live_source_with_bad_frames(frames, cause):
    with pytest.raises(vtbench.InputError, match=cause):
        list(vtbench.track(vtbench.load_tracker("static"), iter(frames), box=BOX))
