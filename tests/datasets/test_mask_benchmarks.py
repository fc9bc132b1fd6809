"""The layouts of YouTube-VOS, MOSE and SA-V, and what is submitted for them."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import vtbench
from tests import make, seeded_masks
from vtbench.store.record import Record
from vtbench.store.results import Sources, read_results

FIFTHS = ["00000", "00005", "00010", "00015"]
FOLLOWER = make.tracker("Bright", "masks=true")


def youtube_vos(labelled=("00000", "00005"), all_frames="data/valid_all_frames", first=0):
    """One video of 18 frames. Object 1 moves from the frame `first` on, and object 2 enters on frame 5."""
    for frame in range(18):
        name, picture = f"{frame:05d}", make.picture(make.square(frame))
        if all_frames:
            make.save(picture, Path(all_frames, f"JPEGImages/v/{name}.jpg"), quality=98)
        if name in FIFTHS:
            make.save(picture, Path(f"data/valid/JPEGImages/v/{name}.jpg"), quality=98)
        if name in labelled:
            labels = make.mask(make.square(frame)).astype(np.uint8)
            labels[34:44, 40:56] = 2 * (frame >= 5)
            make.save(labels, Path(f"data/valid/Annotations/v/{name}.png"), palette=True)
    objects = {"1": {"frames": FIFTHS[first:]}, "2": {"frames": FIFTHS[1:]}}
    make.write(Path("data/valid/meta.json"), json.dumps({"videos": {"v": {"objects": objects}}}))


def tracked(run="run"):
    """How many frames the first object was followed over, by the dataset's label."""
    return {r.manifest.dataset: len(next(iter(r.records.values())).tracks[0].frames) for r in read_results([Path(run)])}


def submitted(format, **options):
    vtbench.export("run", format=format, out="out.zip", overwrite=True, **options)
    with zipfile.ZipFile("out.zip") as archive:
        return {name: np.asarray(Image.open(archive.open(name))) for name in archive.namelist()}


@pytest.mark.parametrize(
    ("all_frames", "root"),
    [
        ("data/valid_all_frames", "data"),
        ("data/valid_all_frames", "data/valid"),
        ("data/all_frames/valid_all_frames", "data"),
    ],
)
def test_youtube_vos_is_tracked_on_all_frames_and_submitted_on_the_listed(all_frames, root):
    youtube_vos(all_frames=all_frames)
    make.run(FOLLOWER, root, "youtube-vos", debug=True)
    assert tracked() == {"youtube-vos:frames=all": 18}
    images = submitted("youtube-vos")
    assert list(images) == [f"Annotations/v/{name}.png" for name in FIFTHS]
    assert ((images["Annotations/v/00015.png"] > 0) == make.mask(make.square(15))).all()
    assert np.unique(images["Annotations/v/00005.png"]).tolist() == [0, 1, 2]
    assert len(submitted("masks")) == 18


def test_results_on_every_fifth_frame_are_kept_apart(capsys):
    youtube_vos(all_frames=None)
    make.run("static", "data", "youtube-vos", debug=True)
    assert "only every fifth frame is used" in capsys.readouterr().err
    with pytest.raises(vtbench.InputError, match="no valid_all_frames/JPEGImages beside this folder"):
        make.run("static", "data", "youtube-vos:frames=all")
    youtube_vos()
    before = make.stored("run")
    make.run("static", "data", "youtube-vos:frames=fifth", debug=True)
    assert make.stored("run") == before
    make.run("static", "data", "youtube-vos", debug=True)
    assert tracked() == {"youtube-vos": 4, "youtube-vos:frames=all": 18}
    assert len(submitted("masks", dataset="youtube-vos:frames=fifth")) == 4
    assert len(submitted("masks", dataset="youtube-vos:frames=all")) == 18


def test_results_from_before_the_option_open_on_every_fifth_frame():
    youtube_vos()
    make.run("static", "data", "youtube-vos:frames=fifth", debug=True)
    (path,) = make.stored("run")
    record = Record.read(path)
    record.info.source.options, record.info.requested = {}, {}
    record.write(path)
    (results,) = read_results([Path("run")])
    with Sources() as sources:
        assert sources.sequence(results.manifest, results.records["all/v"]).frames.names == FIFTHS
    assert len(submitted("youtube-vos")) == 4


def test_a_listed_frame_before_every_prompt_is_submitted_empty():
    youtube_vos(labelled=["00005"])
    make.run("static", "data", "youtube-vos", debug=True)
    assert [image.any() for image in submitted("youtube-vos").values()] == [False, True, True, True]


def test_a_listed_frame_that_is_not_on_disk_is_refused():
    youtube_vos()
    Path("data/valid_all_frames/JPEGImages/v/00015.jpg").unlink()
    with pytest.raises(vtbench.InputError, match="1 of its 18 frames are missing, the first being 00015"):
        make.run("static", "data", "youtube-vos")


def test_labels_are_scored_on_the_same_frames_at_either_rate():
    youtube_vos(labelled=FIFTHS)
    every, fifth = (make.run("static", "data", f"youtube-vos:frames={n}", out=n, debug=True) for n in ("all", "fifth"))
    pd.testing.assert_frame_equal(every.sequences[["frames", "j", "f"]], fifth.sequences[["frames", "j", "f"]])
    assert every.sequences["frames"].tolist() == [2, 1]


def prompts_only(annotations):
    for path in annotations.rglob("*.png"):
        if path.stem != "00000":
            path.unlink()


@pytest.mark.parametrize(("dataset", "root"), [("mose", "data/valid"), ("davis", "data")])
def test_mose_and_davis_are_submitted_with_the_videos_at_the_top(dataset, root):
    prompts_only(make.mask_dataset(Path(root)) / "Annotations")
    make.run("static", "data", dataset, debug=True)
    assert list(submitted(dataset)) == [f"{name}/{frame:05d}.png" for name in "ab" for frame in range(6)]


def test_moses_list_tells_that_frames_are_missing():
    seeded_masks.mose(0)
    prompts_only(Path("data/train/Annotations"))
    Path("data/train/JPEGImages/c3/00007.jpg").unlink()
    with pytest.raises(vtbench.InputError, match="c3: 1 of its 8 frames are missing"):
        make.run("static", "data", "mose:split=train")


def test_savs_objects_keep_the_pixels_that_they_share():
    names, whole, part = [f"{frame:05d}" for frame in range(9)], make.mask((4, 4, 30, 30)), make.mask((8, 8, 5, 5))
    seeded_masks.blank_frames(Path("data/JPEGImages_24fps/v"), names, make.SIZE)
    for name in names[::4]:
        make.save(whole, Path(f"data/Annotations_6fps/v/000/{name}.png"))
        make.save(part & (name != "00000"), Path(f"data/Annotations_6fps/v/001/{name}.png"))
    assert make.run("static", "data", "sa-v", debug=True).sequences["jf"].tolist() == [1, 1]
    images = submitted("sa-v")
    assert list(images) == [f"v/000/{name}.png" for name in names] + [f"v/001/{n}.png" for n in [names[0], *names[4:]]]
    assert (images["v/000/00008.png"] == whole).all()
    assert (images["v/001/00008.png"] == part).all()
    assert not images["v/001/00000.png"].any()
    assert list(submitted("masks")) == list(images)


def test_savs_scores_survive_a_round_trip():
    seeded_masks.sav(1)
    first = seeded_masks.imported("sa-v")
    vtbench.export("run", format="sa-v", out="out.zip")
    pd.testing.assert_frame_equal(seeded_masks.imported("sa-v", "out.zip", out="again").sequences, first.sequences)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: shutil.rmtree(folder), "has no folder 000"),
        (lambda folder: (folder / "00008.png").unlink(), "no result for 1 scored frames, the first being 00008"),
        (lambda folder: make.save(np.ones((5, 5), bool), folder / "00008.png"), r"png: the size is 5 x 5"),
        (lambda folder: make.save(np.tile(np.arange(160, dtype=np.uint8), (90, 1)), folder / "00008.png"), "several"),
        (lambda folder: shutil.copytree(folder, folder.with_name("0")), "are both object 0"),
    ],
)
def test_wrong_sav_results_are_refused(spoil, message):
    seeded_masks.sav(0)
    spoil(Path("theirs/sav_000001/000"))
    with pytest.raises(vtbench.InputError, match=message):
        seeded_masks.imported("sa-v")


def test_one_of_savs_splits_is_not_taken_for_the_other():
    seeded_masks.sav(0)
    with pytest.raises(vtbench.InputError, match="holds sav_val, not the split test"):
        make.run("static", "data/sav_val", "sa-v:split=test")
    with pytest.raises(vtbench.InputError, match="no sa-v:split=test data here"):
        make.run("static", "data", "sa-v:split=test")
