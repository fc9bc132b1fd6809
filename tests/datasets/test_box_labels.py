"""A user's box files are read in their true form, or refused with the way to say it."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vtbench
from tests import make
from vtbench.data import boxes
from vtbench.io.labels.box_tables import read_table
from vtbench.io.labels.frame_column import frame_indices
from vtbench.plugins.options import Spec

FRAMES = 12
XYWH = np.array([make.square(frame) for frame in range(FRAMES)], float)
XYXY = boxes.from_xywh(XYWH)
CENTRED = np.column_stack([boxes.centres(XYXY), XYWH[:, 2:]])
SIDES = np.tile(make.SIZE[::-1], 2)
NUMBERS = np.arange(FRAMES)


def table(header, *columns):
    return (f"{header}\n" if header else "") + make.lines(np.column_stack(columns).tolist())


def clip(text, first=0):
    for frame in range(FRAMES):
        make.save(make.picture(make.square(frame)), Path(f"data/clip/f{frame + first:03d}.png"))
    make.write(Path("data/clip/groundtruth.txt"), text)


def read(**options):
    dataset = vtbench.open_dataset(Spec("folder", options), "data")
    return dataset.read(dataset.entries[0])


def imported(text, **options):
    clip(table("", XYWH))
    make.write(Path("theirs/clip.txt"), text)
    place = {"dataset": "folder", "data_root": "data", "report": False}
    return vtbench.import_("theirs", format="boxes", tracker="t", **place, **options).sequences["iou"].item()


NAMED = [
    table("cx,cy,w,h", CENTRED),
    table("class,x_center,y_center,width,height", NUMBERS * 0, CENTRED / SIDES),
    table("x (centre),y (centre),w (px),h (px)", CENTRED),
    table("xmin,ymin,xmax,ymax", XYXY / SIDES),
    table("width,height,xmin,ymin,xmax,ymax", np.tile(SIDES[:2], (FRAMES, 1)), XYXY),
    table("# x0 y0 x1 y1", XYXY),
    table("Format: x0 y0 x1 y1", XYXY),
    table("x,y,w,h,notes", XYWH),
    table("frame,x,y,w,h", NUMBERS[::-1], XYWH[::-1]),
    table("Frame #,x,y,w,h", NUMBERS[::-1] + 1, XYWH[::-1]),
    table(",x,y,w,h", NUMBERS[::-1], XYWH[::-1]),
    table("file,x,y,w,h", [f"img/f{n:03d}.png" for n in NUMBERS[::-1]], XYWH[::-1]),
]


@pytest.mark.parametrize("text", NAMED, ids=range(len(NAMED)))
def test_a_header_says_the_form_and_the_frame(text):
    assert imported(text) == pytest.approx(1)
    clip(text)
    np.testing.assert_allclose(read().targets[0].boxes, XYXY)


@pytest.mark.parametrize(
    ("text", "form", "message"),
    [
        (table("", XYXY), "xyxy", "look like corners"),
        (table("", XYXY / SIDES), "xyxy", "shares of the frame"),
        (table("", XYWH / SIDES), "xywh", "shares of the frame"),
        (table("", CENTRED / SIDES), "yolo", "shares of the frame"),
        (table("x,y,w,h", CENTRED / SIDES), "yolo", "shares of the frame"),
        (table("", NUMBERS * 0, CENTRED / SIDES), "yolo", "give boxes=yolo"),
    ],
    ids=range(6),
)
def test_an_open_form_is_refused_until_it_is_stated(text, form, message):
    clip(text)
    with pytest.raises(vtbench.InputError, match=f"groundtruth.txt.*{message}"):
        read()
    np.testing.assert_allclose(read(boxes=form).targets[0].boxes, XYXY)
    assert vtbench.open_dataset(f"folder:boxes={form}", "data").label == "folder"


@pytest.mark.parametrize(
    ("rows", "evidence"),
    [([(2 + n, 2, 8 + n, 9) for n in NUMBERS], "move in step"), ([(30, 20, 50, 40)] * FRAMES, "out of the frame")],
)
def test_either_sign_of_corners_is_enough(rows, evidence):
    clip(make.lines(rows))
    with pytest.raises(vtbench.InputError, match=evidence):
        read()
    np.testing.assert_array_equal(boxes.to_xywh(read(boxes="xywh").targets[0].boxes), rows)


@pytest.mark.parametrize("rows", [[(40 + n, 30, 30, 25) for n in NUMBERS], [(n - 5, 2, 40, 48) for n in NUMBERS]])
def test_boxes_may_reach_past_the_edge(rows):
    clip(make.lines(rows))
    np.testing.assert_array_equal(boxes.to_xywh(read().targets[0].boxes), rows)


@pytest.mark.parametrize(
    ("text", "form", "message"),
    [
        (table("x,y,w,h", XYWH), "xyxy", "the header names a corner and sides, but boxes=xyxy"),
        (table("", XYWH), "yolo", "these are pixels"),
        (table("", NUMBERS, CENTRED / SIDES), "yolo", "line 2: the class changes"),
        (table("", NUMBERS * 0, CENTRED[:, :3] / 64), "yolo", "only three numbers follow"),
        (table("frame,x,y,w,h", NUMBERS // 2, XYWH), None, "line 3: is of the same frame as line 2"),
        (table("frame,x,y,w,h", NUMBERS * 2, XYWH), None, "runs from 0 to 22, but there are 12 frames"),
        (table("frame,x,y,w,h", NUMBERS[1:], XYWH[1:]), None, "could count from 0 or from 1"),
        (table("id,x,y,w,h", NUMBERS % 2, XYWH), None, "several objects, but no column is called frame"),
        (table("bild,x,y,w,h", NUMBERS[::-1], XYWH), None, "the column bild is out of order"),
    ],
    ids=range(9),
)
def test_contradictions_are_refused(text, form, message):
    clip(text)
    with pytest.raises(vtbench.InputError, match=message):
        read(boxes=form)


@pytest.mark.parametrize("first", [0, 1, 100])
def test_frames_without_a_row_are_not_annotated(first):
    clip(table("frame,x,y,w,h", NUMBERS[::3] + first, XYWH[::3]), first)
    sequence = read()
    assert (sequence.truth, sequence.annotated_frames) == ("boxes", [0, 3, 6, 9])
    np.testing.assert_array_equal(sequence.targets[0].boxes[::3], XYXY[::3])


@given(st.permutations(range(8)), st.sampled_from([0, 1, 50]), st.booleans())
def test_rows_in_any_order_find_their_frames(order, first, is_video):
    path = make.write(Path("boxes.csv"), table("frame,x,y,w,h", np.add(order, first), XYWH[:8]))
    assert frame_indices(read_table(path), [f"{n:05d}" for n in range(8)], is_video=is_video).tolist() == order


def test_an_id_column_gives_an_object_each():
    clip(table("frame,id,x,y,w,h", NUMBERS, NUMBERS * 0 + 7, XYWH) + table("", NUMBERS, NUMBERS * 0 + 3, XYWH + 1))
    second, first = read().targets
    assert (first.id, second.id) == (7, 3)
    np.testing.assert_array_equal(boxes.to_xywh(np.array([first.boxes, second.boxes])), [XYWH, XYWH + 1])


@pytest.mark.parametrize(
    ("rows", "message"), [(XYXY, "as corners"), (XYWH / SIDES, "shares"), (CENTRED / SIDES, "shares")]
)
def test_results_in_another_form_are_refused(rows, message):
    with pytest.raises(vtbench.InputError, match=f"clip.txt: .*{message}"):
        imported(table("", rows))


@pytest.mark.parametrize("answer", [(0, 0, 0.5, 0.5), (1, 1, 900, 900)])
def test_a_bad_trackers_boxes_are_results(answer):
    assert imported(make.lines([XYWH[0], *[answer] * (FRAMES - 1)])) == pytest.approx(1 / FRAMES, abs=1e-3)


def test_results_with_gaps_need_consent():
    with pytest.raises(vtbench.InputError, match="--allow-partial"):
        imported(table("frame,x,y,w,h", NUMBERS[::2], XYWH[::2]))


@pytest.mark.parametrize("box", ["4,6,16,16", (4, 6, 16, 16), ["4", "6", "16", "16"], ["4,6,16,16"], [[4, 6, 16, 16]]])
def test_one_box_in_any_spelling(box):
    clip(make.lines([(4, 6, 12, 10)]))
    assert read(box=box).digest == read().digest


def test_several_boxes_are_an_object_each():
    clip("")
    make.run("static", "data", Spec("folder", {"box": ["4,6,16,16", (20, 20, 30, 31)]}))
    found = {key[2]: stored[0][-1] for key, stored in make.predictions("run").items()}
    assert found == {1: [4, 6, 16, 16], 2: [20, 20, 30, 31]}
    assert len(vtbench.show("run", out="shown.mp4")) > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"box": "1,2,3,4", "labels": "a.txt"}, "box and labels both"),
        ({"box": "1,2,3,4", "boxes": "xywh"}, "box is always x0,y0,x1,y1"),
        ({"box": ["1,2,3,4", "1,2,3"]}, "four numbers x0,y0,x1,y1, not '1,2,3'"),
    ],
)
def test_options_that_would_be_ignored_are_refused(options, message):
    with pytest.raises(vtbench.InputError, match=message):
        read(**options)
