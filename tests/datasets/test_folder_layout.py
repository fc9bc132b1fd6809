"""No labels are passed over in silence, and `datasets check` says what a run would."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import vtbench
from tests import make
from tests.datasets.test_users_files import ROWS, video

BOXES = make.lines(ROWS)


def problems(dataset="folder", root="boxes"):
    return vtbench.check_dataset(dataset, data_root=root).problems["problem"].tolist()


@pytest.mark.parametrize(
    ("files", "named"),
    [
        (["d.txt", "d.xyz"], "d.xyz"),
        (["d.csv"], "d.csv"),
        (["d/groundtruth.txt"], "d/groundtruth.txt"),
        (["d/groundtruth.txt", "d/img/1.exr"], "1.exr"),
        (["d/masks/1.png"], "d/masks"),
        (["d_masks/1.png"], "d_masks"),
        (["masks/d/1.png"], "masks/d"),
        (["more/d/groundtruth.txt", "more/d/1.png"], "more/d/groundtruth.txt"),
        (["more/d.mp4", "more/d.txt", "more/e.mp4"], "more/d.txt"),
        (["a/d/groundtruth.txt", "a/d/1.png"], "a/d/groundtruth.txt"),
        (["a.mp4", "a.txt"], "the same name"),
    ],
)
def test_labels_that_no_sequence_reads_are_refused(box_data, files, named):
    for name in files:
        if name == "a.mp4":
            video(box_data / name)
        else:
            make.write(box_data / name, BOXES)
    (problem,) = problems()
    assert named in problem
    with pytest.raises(vtbench.InputError, match=named):
        make.run("static", box_data, "folder")
    assert not make.run("static", box_data, "folder", sequence="b").summary["complete"].any()


def test_other_files_are_no_labels(box_data):
    make.write(box_data / "README.txt", "3 clips, filmed in 2020\n")
    make.write(box_data / "list.txt", "a\nb\nc\n")
    make.write(box_data / "a/predicted.txt", BOXES)
    make.run("static", box_data, "folder", out=box_data / "run")
    for format in ("boxes", "got10k", "vot", "youtube-vos"):
        vtbench.export(box_data / "run", format=format, out=box_data / "exports" / format)
    assert problems() == []


def test_a_video_with_its_masks_beside_it():
    video(Path("data/car.mp4"))
    for frame, box in enumerate(ROWS):
        make.save(make.mask(box), Path(f"data/car_masks/{frame}.png"))
    assert make.run(make.tracker("Bright", "masks=true"), "data", "folder").sequences["j"].item() == 1
    with pytest.raises(vtbench.InputError, match="boxes=xyxy is for box files, but no sequence has one"):
        make.run("static", "data", "folder:boxes=xyxy")


def test_a_mix_of_box_and_mask_sequences_passes_the_check_and_runs(box_data):
    (box_data / "a/groundtruth_rect.txt").unlink()
    for frame in range(6):
        make.save(make.mask(make.square(frame)), box_data / f"a/masks/{frame + 1:04d}.png")
    assert problems() == []
    assert len(make.run("static", box_data, "folder").sequences) == 3


def test_the_check_finds_a_prompt_that_the_dataset_cannot_give(box_data, monkeypatch):
    monkeypatch.setattr(type(vtbench.open_dataset("otb")), "prompt", "mask")
    with pytest.raises(vtbench.InputError) as refusal:
        make.run("static", box_data)
    assert str(refusal.value) in problems("otb")


def test_the_check_finds_labels_that_cannot_be_opened(box_data):
    assert "gone.txt: No such file" in problems("folder:labels=gone.txt", box_data / "a")[0]


def test_the_check_finds_a_sequence_without_frames(box_data):
    shutil.rmtree(box_data / "b/img")
    assert problems("otb") == ["6 of its 6 frames are missing, the first being 0001"]


def test_the_check_finds_a_prompt_outside_the_frame(box_data):
    make.write(box_data / "b/groundtruth_rect.txt", make.lines(np.add(ROWS[:6], (100, 0, 0, 0))))
    assert "lies outside the frame" in problems()[0]
