"""Layouts of which no real sample is at hand, built after their loaders' descriptions."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import vtbench
from tests import make

ROWS = [make.square(frame) for frame in range(6)]


def frames(folder, pattern="{:08d}.jpg", count=6):
    for frame in range(count):
        make.save(make.picture(make.square(frame)), Path(folder) / pattern.format(frame + 1), quality=98)


def test_cad_feeds_only_annotated_frames_and_leaves_out_empty_ones():
    frames("cad/CamouflagedAnimalDataset/frog/frames", "frog_{:03d}.png", 11)
    for number in (1, 6, 11):
        labels = make.mask(make.square(number - 1)) * np.uint8(2 if number < 11 else 0)
        make.save(labels, Path(f"cad/CamouflagedAnimalDataset/frog/groundtruth/{number:03d}_gt.png"))
    tables = make.run(make.tracker("Bright", "masks=true"), "cad", "cad")
    assert tables.sequences[["frames", "iou", "mae"]].to_numpy().tolist() == [[1, 1, 0]]
    assert tables.timing["frames"].item() == 3


def test_cod10k_leaves_out_images_without_camouflage():
    for name in ("COD10K-CAM-1-Crab-1", "COD10K-NonCAM-2-Sky-2"):
        make.save(make.picture(ROWS[0]), Path(f"cod/COD10K-v3/Train/Image/{name}.jpg"))
        make.save(make.mask(ROWS[0]), Path(f"cod/COD10K-v3/Train/GT_Object/{name}.png"))
    dataset = vtbench.open_dataset("cod10k", "cod")
    assert [dataset.read(entry).targets[0].boxes.tolist() for entry in dataset.entries] == [[[4, 6, 16, 16]]]


@pytest.mark.parametrize("name", ["youtube-vos", "mose"])
def test_a_late_object_is_prompted_where_it_enters(name):
    root = make.mask_dataset(Path("vos/valid"), late=2)
    make.write(root / "meta.json", json.dumps({"videos": {"b": {"objects": {"1": {"category": "ape"}, "2": {}}}}}))
    tables = make.run("static", "vos", name)
    assert tables.sequences[["object", "frames"]].to_numpy().tolist() == [[1, 4], [2, 2]]
    assert tables.sequences["j"][1] == 1
    assert set(tables.attributes["attribute"]) == {"ape"}


def test_a_split_without_labels_runs_and_exports():
    root = make.mask_dataset(Path("vos/valid"), late=2)
    for path in (root / "Annotations").rglob("*.png"):
        if path.stem != "00000" and (path.parent.name, path.stem) != ("b", "00002"):
            path.unlink()
    assert make.run("static", "vos", "youtube-vos", report=True).sequences.empty
    vtbench.export("run", format="youtube-vos", out="out.zip")
    shutil.unpack_archive("out.zip", "out")
    assert len(list(Path("out/Annotations/b").glob("*.png"))) == 6


def test_got10ks_test_split_has_one_line():
    frames("got/test/GOT-10k_Test_000001")
    make.write(Path("got/test/GOT-10k_Test_000001/groundtruth.txt"), make.lines(ROWS[:1]))
    make.run(make.tracker("Bright"), "got", "got10k:split=test")
    vtbench.export("run", format="got10k", out="out.zip")
    shutil.unpack_archive("out.zip", "out")
    assert Path("out/GOT-10k_Test_000001/GOT-10k_Test_000001_001.txt").read_text() == make.lines(ROWS)


def test_didi_is_prompted_by_its_mask():
    frames("didi/cup/color")
    make.write(Path("didi/cup/groundtruth.txt"), make.lines(ROWS))
    make.write(Path("didi/cup/first_frame_segm.txt"), "m5,7,2,2,0,4\n")
    make.run("static", "didi", "didi")
    assert make.predictions("run")["static", "all/cup", 1, 0][0] == [[5, 7, 7, 9]] * 6


def test_lasot_scores_absent_frames_as_failures_and_partial_copies_need_consent():
    frames("lasot/cat/cat-1/img", count=5)
    make.write(Path("lasot/cat/cat-1/groundtruth.txt"), make.lines(ROWS))
    make.write(Path("lasot/cat/cat-1/out_of_view.txt"), "0,0,1,0,0,0")
    with pytest.raises(vtbench.InputError, match="--allow-partial"):
        make.run(make.tracker("Bright"), "lasot", "lasot")
    tables = make.run(make.tracker("Bright"), "lasot", "lasot", allow_partial=True)
    assert tables.sequences[["frames", "precision", "partial"]].to_numpy().tolist() == [[5, 0.8, True]]
    assert not tables.summary["complete"].any()


def test_generated_clips_are_seeded_and_their_masks_exact():
    dataset = vtbench.open_dataset("synthetic:factor=speed,frames=3")
    first, again = (dataset.read(dataset.entries[0]) for _ in range(2))
    with first.frames.open() as read, again.frames.open() as read_again:
        assert (read(1) == read_again(1)).all()
        moved = (read(0) != read(2)).any(2)
    union = first.targets[0].region(0, first.size).full() | first.targets[0].region(2, first.size).full()
    assert moved.sum() > 0.9 * union.sum()
    assert not (moved & ~union).any()
