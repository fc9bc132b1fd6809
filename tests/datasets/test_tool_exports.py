"""Labelling tools' exports, under the names and in the folders that the tools give them."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

import vtbench
from tests import exports, make
from tests.exports import COUNT, ENTERING, LEAVING, OBJECTS
from vtbench.data import boxes

CVAT = exports.cvat(exports.cvat_tracks(OBJECTS))
JOB = exports.cvat(exports.cvat_tracks(OBJECTS), f"<job><id>4</id><size>{COUNT}</size></job>")
REGIONS = exports.studio_regions(OBJECTS)
STUDIO = [exports.studio_task(REGIONS)]
MOT = exports.mot(OBJECTS)
ONE, TWO = map(exports.box_file, OBJECTS)
CVAT_IMAGES, MOT_IMAGES = ("frame_{:06d}.PNG", range(COUNT)), ("{:06d}.jpg", range(1, COUNT + 1))


def table(found):
    rows = [(frame, *found.get(frame, (0, 0, 0, 0))) for frame in range(min(found), COUNT)]
    return "frame,x,y,w,h\n" + make.lines(rows)


BESIDE_A_VIDEO = {
    "MOT": {"clip.txt": MOT},
    "MOT15": {"clip_gt.txt": exports.mot(OBJECTS, (1, -1, -1, -1))},
    "MOT of six columns": {"gt/clip.txt": exports.mot(OBJECTS, ())},
    "MOT from CVAT": {"gt/gt.txt": MOT, "gt/labels.txt": "thing"},
    "MOT with a header": {
        "clip.csv": "frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n" + exports.mot(OBJECTS, (1, -1, -1, -1))
    },
    "CVAT task": {"annotations.xml": CVAT},
    "CVAT job": {"job_4_annotations_2025_01_02_cvat for video 1.1/annotations.xml": JOB},
    "CVAT key frames": {"clip.xml": exports.cvat(exports.cvat_tracks(OBJECTS, only_keys=True))},
    "CVAT in the video's folder": {"clip/annotations.xml": JOB},
    "Label Studio": {"project-3-at-2025-01-02-10-11-0a1b2c3d.json": STUDIO},
    "Label Studio's JSON-MIN": {"export.json": [{"video": "s3://b/clip.mp4?x=1", "id": 1, "box": REGIONS}]},
    "a file each": {"clip_1.txt": ONE, "clip_2.txt": TWO},
    "a file each, ending in gt": {"clip_1_gt.txt": ONE, "clip_2_gt.txt": TWO},
    "a named file each": {"clip/ball.txt": ONE, "clip/dog.txt": TWO},
    "a folder of boxes": {"clip_boxes/1.txt": ONE, "clip_boxes/2.txt": TWO},
    "a table each": {"labels/clip/1.csv": table(LEAVING), "labels/clip/2.csv": table(ENTERING)},
    "YOLO from Ultralytics": exports.yolo(OBJECTS, "labels/clip_{}.txt", first=1),
    "YOLO from CVAT": exports.yolo(OBJECTS, "labels/train/frame_{:06d}.txt") | {"data.yaml": "", "train.txt": ""},
    "YOLO for Darknet": exports.yolo(OBJECTS, "obj_train_data/frame_{:06d}.txt", empty_files=True),
    "COCO from CVAT": {"annotations/instances_default.json": exports.coco(OBJECTS)},
    "COCO": {"clip.json": exports.coco(OBJECTS, name="{}.jpg", track=lambda n: {"track_id": n + 1})},
}
WITH_IMAGES = {
    "MOT": ("img1", MOT_IMAGES, {"gt/gt.txt": MOT, "det/det.txt": "1,-1,2,3,4,5,0.9\n", "seqinfo.ini": ""}),
    "CVAT": ("images", CVAT_IMAGES, {"annotations.xml": CVAT}),
    "Label Studio": ("frames", MOT_IMAGES, {"export.json": STUDIO}),
    "a file each": ("img", MOT_IMAGES, {"groundtruth_rect.1.txt": ONE, "groundtruth_rect.2.txt": TWO}),
    "YOLO": ("images/train", CVAT_IMAGES, exports.yolo(OBJECTS, "labels/train/frame_{:06d}.txt")),
    "YOLO among the images": (".", CVAT_IMAGES, exports.yolo(OBJECTS, "frame_{:06d}.txt") | {"classes.txt": "a"}),
    "YOLO for Darknet": ("obj_train_data", CVAT_IMAGES, exports.yolo(OBJECTS, "obj_train_data/frame_{:06d}.txt")),
    "COCO": ("images/default", CVAT_IMAGES, {"annotations/instances_default.json": exports.coco(OBJECTS)}),
}


def sequences(root="data", name="folder"):
    with vtbench.open_dataset(name, root) as dataset:
        return {entry.name: dataset.read(entry) for entry in dataset.entries}


def objects_of(sequence):
    return [
        {frame: tuple(boxes.to_xywh(target.boxes[frame]).tolist()) for frame in target.visible.tolist()}
        for target in sequence.targets
    ]


def assert_the_two_objects(found):
    (sequence,) = found.values()
    assert (sequence.truth, [target.id for target in sequence.targets]) == ("boxes", [1, 2])
    assert objects_of(sequence) == OBJECTS
    assert all(target.annotated[target.visible[0] :].all() for target in sequence.targets)


@pytest.fixture
def clip():
    exports.video("data/clip.mp4")


@pytest.mark.parametrize("files", BESIDE_A_VIDEO.values(), ids=BESIDE_A_VIDEO)
def test_beside_a_video(clip, files, capsys):
    exports.save(files)
    assert_the_two_objects(sequences())
    assert_the_two_objects(sequences("data/clip.mp4"))
    assert "not read" not in capsys.readouterr().err.lower()


@pytest.mark.parametrize(("folder", "names", "files"), WITH_IMAGES.values(), ids=WITH_IMAGES)
def test_with_images(folder, names, files):
    exports.images(Path("data/walk", folder), *names)
    exports.save(files, "data/walk")
    assert_the_two_objects(sequences())
    assert_the_two_objects(sequences("data/walk"))


def test_all_formats_give_the_same_scores():
    chosen = "MOT", "CVAT task", "Label Studio", "a file each", "YOLO from CVAT", "COCO from CVAT"
    for number, name in enumerate(chosen):
        exports.video(f"data/{number}/clip.mp4")
        exports.save(BESIDE_A_VIDEO[name], f"data/{number}")
    scores = make.run("static", "data", "folder", debug=True).sequences
    assert len(scores) >= len(chosen)
    for _, own in scores.groupby("sequence"):
        assert own[["auc", "iou"]].to_numpy().tolist() == scores[["auc", "iou"]][: len(own)].to_numpy().tolist()
    assert 0 < scores["auc"].min() < 1


@pytest.mark.parametrize("name", ["MOT from CVAT", "CVAT task", "YOLO from CVAT", "COCO from CVAT"])
def test_a_zip_file_needs_no_unpacking(clip, name):
    exports.save(BESIDE_A_VIDEO[name], "unpacked")
    with zipfile.ZipFile("data/task_monday_annotations.zip", "w") as archive:
        for file in BESIDE_A_VIDEO[name]:
            archive.write(Path("unpacked", file), file)
    assert_the_two_objects(sequences())
    assert_the_two_objects(sequences(name="folder:labels=unpacked"))
    exports.save(BESIDE_A_VIDEO[name])
    assert_the_two_objects(sequences())


def test_one_export_labels_several_videos():
    exports.video("data/a b (1).mp4")
    exports.video("data/c.mov")
    tasks = [
        exports.studio_task(REGIONS[1:], "/data/local-files/?d=videos%2Fc.mov"),
        exports.studio_task(REGIONS[:1], "/data/upload/1/0badcafe-a_b_1.mp4"),
    ]
    meta = (
        f"<project><tasks>{exports.cvat_task('a b (1).mp4', id=1)}{exports.cvat_task('c.mov', id=2)}</tasks></project>"
    )
    tracks = exports.cvat_tracks([LEAVING], task='task_id="1"')
    tracks += exports.cvat_tracks([ENTERING], task='task_id="2"', number=lambda frame: COUNT + frame)
    exports.save({"tasks.json": tasks, "project.xml": exports.cvat(tracks, meta)}, ".")
    expected = {"a b (1)": [LEAVING], "c": [ENTERING]}
    for file in ("tasks.json", "project.xml"):
        assert {n: objects_of(found) for n, found in sequences(name=f"folder:labels={file}").items()} == expected
        Path(file).rename(Path("data", file))
        assert {name: objects_of(found) for name, found in sequences().items()} == expected
        Path("data", file).unlink()


def only_target(files, name="folder"):
    exports.save(files)
    (sequence,) = sequences(name=name).values()
    (target,) = sequence.targets
    return target


def test_mots_ignored_rows_are_not_annotated(clip):
    text = "1,5,1,2,3,4,1,1,1\n2,5,1,2,3,4,0,1,1\n3,5,1,2,3,4,1,1,0.2\n1,6,9,9,9,9,0,7,1\n"
    target = only_target({"clip.txt": text})
    assert (target.id, target.visible.tolist(), np.flatnonzero(~target.annotated).tolist()) == (5, [0, 2], [1])


def test_a_cvat_task_on_a_part_of_the_video(clip):
    found = {frame: LEAVING[frame] for frame in range(3)}
    tracks = exports.cvat_tracks([found], 4, only_keys=True, number=lambda frame: 2 + 3 * frame)
    target = only_target({"clip.xml": exports.cvat(tracks, exports.cvat_task(count=4, first=2, step=3))})
    assert (target.visible.tolist(), np.flatnonzero(target.annotated).tolist()) == ([2, 5, 8], [2, 5, 8, 11])
    assert boxes.to_xywh(target.boxes[5]).tolist() == list(LEAVING[1])


def test_cvat_exports_no_image_of_a_deleted_frame():
    exports.images("data/images", numbers=[frame for frame in range(COUNT) if frame != 1])
    target = only_target({"annotations.xml": exports.cvat(exports.cvat_tracks([LEAVING], only_keys=True))})
    assert boxes.to_xywh(target.boxes[target.visible]).tolist() == [list(LEAVING[f]) for f in LEAVING if f != 1]


def cvat_shape(tag, frame, attributes, keyframe=1, outside=0):
    return f'<{tag} frame="{frame}" keyframe="{keyframe}" outside="{outside}" {attributes}/>'


def test_cvat_turns_a_box_about_its_centre_and_the_shorter_way(clip):
    corners = 'xtl="10" ytl="20" xbr="30" ybr="24"'
    shapes = cvat_shape("box", 0, f'{corners} rotation="315"') + cvat_shape("box", 3, f'{corners} rotation="90"')
    target = only_target({"clip.xml": exports.cvat(f'<track id="0">{shapes}</track>')})
    assert target.boxes[[1, 3, -1]].tolist() == [[10, 20, 30, 24], [18, 12, 22, 32], [18, 12, 22, 32]]


def test_cvats_polygons_are_masks_and_a_deleted_frame_is_not_annotated(clip, capsys):
    frames = [frame for frame in range(COUNT) if frame != 4]
    shapes = "".join(cvat_shape("polygon", f, 'points="10,10;30,10;10,30"', keyframe=int(f == 0)) for f in frames)
    dots = f'<track id="1">{cvat_shape("points", 0, "")}</track>'
    target = only_target({"clip.xml": exports.cvat(f'<track id="0">{shapes}</track>{dots}')})
    assert sorted(target.masks) == np.flatnonzero(target.annotated).tolist() == frames
    assert target.region(0, make.SIZE).area == pytest.approx(200, abs=15)
    assert "left out: points" in capsys.readouterr().err


def test_one_object_needs_no_track(clip):
    shapes = exports.cvat_tracks([{frame: box} for frame, box in LEAVING.items()])
    boxed = {f: f'<box xtl="{x}" ytl="{y}" xbr="{x + w}" ybr="{y + h}"/>' for f, (x, y, w, h) in LEAVING.items()}
    listed = "".join(f'<image id="{f}" name="frame_{f:06d}">{boxed.get(f, "")}</image>' for f in range(COUNT))
    exports.save({"shapes.xml": exports.cvat(shapes), "images.xml": exports.cvat(listed)}, ".")
    exports.save({"coco.json": exports.coco([LEAVING], track=lambda n: {})}, ".")
    exports.save(exports.yolo([LEAVING], "yolo/{}.txt", ids=False), ".")
    for path in ("shapes.xml", "images.xml", "coco.json", "yolo"):
        assert objects_of(sequences(name=f"folder:labels={path}")["clip"]) == [LEAVING]


def test_label_studio_turns_a_box_about_its_corner_and_keeps_it_to_the_end(clip):
    (region,) = exports.studio_regions([{2: (30, 10, 20, 4)}])
    region["sequence"][0] |= {"rotation": 90, "enabled": True}
    target = only_target({"clip.json": [exports.studio_task([region])]})
    assert (target.visible.tolist(), target.boxes[-1].tolist()) == (list(range(2, COUNT)), [26, 10, 30, 30])


def test_label_studio_counts_frames_at_its_own_rate():
    exports.video("data/clip.mp4", count=30, rate=30)
    drawn = {frame: (frame, 5, 10, 10) for frame in range(4, 21)}  # From 1/6 s to 5/6 s, at 24 a second.
    target = only_target({"clip.json": [exports.studio_task(exports.studio_regions([drawn], count=24, rate=24))]})
    assert target.visible.tolist() == list(range(5, 26))
    assert target.boxes[[5, 15, 25], 0].tolist() == [4, 12, 20]


def test_yolo_on_every_third_frame_of_a_video(clip):
    sparse = {frame: box for frame, box in LEAVING.items() if frame % 3 == 0}
    target = only_target(exports.yolo([sparse], "labels/{:04d}.txt"))
    assert (target.visible.tolist(), np.flatnonzero(target.annotated).tolist()) == ([0, 3, 6], [0, 3, 6, 9])


LAUGHS = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 10))
TWO_OPINIONS = STUDIO[0] | {"annotations": STUDIO[0]["annotations"] * 2}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"clip.xml": f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]><annotations>&e9;</annotations>'}, "never expanded"),
        ({"a.xml": '<!DOCTYPE a [<!ENTITY e SYSTEM "own.txt">]><annotations>&e;</annotations>'}, "never expanded"),
        ({"clip.xml": "<annotation><object/></annotation>"}, "clip.xml: holds no labels in a known format.*CVAT"),
        ({"shapes.json": {"shapes": []}}, "shapes.json: holds no labels in a known format.*Label Studio"),
        ({"clip.yaml": "a: 1"}, "clip.yaml: is not understood.*MOT"),
        ({"clip.txt": "0 1 Car 0 0 1.5 10 20 30 40 1 1 1\n"}, "clip.txt, line 1.*MOT"),
        ({"clip.txt": "1,2,30,2,30,40,5,40\n2,3,31,2,30,40,5,40\n"}, "but there are 8"),
        ({"annotations.xml": CVAT[:900]}, "annotations.xml: not valid XML"),
        ({"annotations.xml": CVAT.replace("clip.mp4", "other.mp4")}, "the video other.mp4, which is not here"),
        ({"clip.txt": MOT, "more.xml": CVAT.replace("clip.mp4", "other.mp4")}, "more.xml: labels the video other"),
        ({"clip.xml": CVAT, "clip.json": STUDIO}, "both label clip"),
        ({"clip.xml": CVAT.replace("<width>64", "<width>128")}, "frames of 128 x 48, but these are 64 x 48"),
        ({"clip.xml": CVAT.replace(f"<size>{COUNT}", "<size>20")}, "frames 0 to 19.*there are 12"),
        ({"clip.json": [TWO_OPINIONS]}, "has 2 annotations"),
        ({"clip.json": STUDIO * 2}, "several sets of labels"),
        ({"clip.json": [exports.studio_task(REGIONS, f"/stream/{n}") for n in (1, 2)]}, "several sets of labels"),
        ({"clip.json": [exports.studio_task(exports.studio_regions(OBJECTS, 200))]}, "a video of 8.0 s"),
        ({"clip.txt": "0,1,1,2,3,4,1,1,1\n" + MOT}, "line 1: MOT's frames count from 1"),
        ({"clip.txt": MOT + "13,1,1,2,3,4,1,1,1\n"}, "past the last of the 12"),
        ({"clip.txt": MOT + MOT}, "the same frame and id"),
        ({"clip.txt": "1,-1,1,2,3,4,0.9\n1,-1,5,6,7,8,0.8\n"}, "marks a detection"),
        (exports.yolo(OBJECTS, "labels/{}.txt", ids=False), "several boxes but no track ids"),
        (exports.yolo([{2: (1, 2, 3, 4), 3: (1, 2, 3, 4)}], "labels/{:04d}.txt"), "could count from 0 or from 1"),
        ({"clip.json": exports.coco(OBJECTS, track=lambda n: {})}, "several boxes but no track ids"),
        ({"clip_1.txt": ONE, "clip_2.txt": ""}, "clip_2.txt: holds no boxes"),
        ({"clip_1.csv": table(LEAVING), "clip_2.csv": table(ENTERING).replace("\n3,", "\n#DIV/0!,")}, "no frame has"),
        ({"clip_1.txt": make.lines(LEAVING.values()), "clip_2.txt": TWO}, "clip_1.txt: has 8 lines for 12 frames"),
    ],
)
def test_what_cannot_be_read_is_named(clip, files, cause):
    exports.save(files)
    with pytest.raises(vtbench.InputError, match=cause):
        sequences()


def test_files_beside_labels_that_are_read_are_named_too(clip, capsys):
    exports.save({"clip.txt": MOT, "annotations.xml": CVAT, "notes.json": {"by": "us"}})
    assert_the_two_objects(sequences())
    said = capsys.readouterr().err
    assert "annotations.xml is not read, since" in said
    assert "notes.json: holds no labels in a known format" in said
