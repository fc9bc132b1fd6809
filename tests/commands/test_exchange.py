import json
from pathlib import Path

import pandas as pd
import pytest

import vtbench
from tests import make
from vtbench.data.masks import Region
from vtbench.io.labels.regions import format_mask

SHIFTED = make.tracker("Bright", "shift=3,masks=true")


def scores(tables):
    return tables.sequences.drop(columns=["tracker", "name"])


def imported(path, format, dataset, root, **options):
    return vtbench.import_(
        path,
        format=format,
        dataset=dataset,
        data_root=root,
        **{"tracker": "t", "out": "back", "report": False} | options,
    )


@pytest.mark.parametrize(
    ("format", "out"),
    [
        ("boxes", "o"),
        ("pytracking", "o.zip"),
        ("got10k", "o.zip"),
        ("vot", "o"),
        ("fmox", "o.json"),
        ("coco", "o.json"),
        ("masks", "o"),
    ],
)
def test_a_round_trip_keeps_the_scores_of_boxes(box_data, format, out):
    make.save(make.picture((0, 0, 0, 0)), box_data / "b/img/0003.png")
    first = make.run(SHIFTED, box_data)
    assert first.losses["reported_absent"].sum() == 1
    vtbench.export("run", format=format, out=out)
    pd.testing.assert_frame_equal(scores(imported(out, format, "otb", box_data)), scores(first))


@pytest.mark.parametrize(
    ("format", "out"), [("davis", "o"), ("youtube-vos", "o.zip"), ("vot", "o"), ("coco", "o.json")]
)
def test_a_round_trip_keeps_the_scores_of_several_and_late_objects(format, out):
    root = make.mask_dataset(Path("data"), late=2)
    first = make.run(SHIFTED, root, "davis")
    vtbench.export("run", format=format, out=out)
    pd.testing.assert_frame_equal(scores(imported(out, format, "davis", root)), scores(first))


def test_a_coco_export_is_a_dataset(mask_data):
    make.run("static", mask_data, "davis")
    vtbench.export("run", format="coco", out=mask_data / "JPEGImages/480p/labels.json")
    assert list(make.run("static", mask_data / "JPEGImages/480p", "folder", out="own").sequences["jf"]) == [1, 1, 1]


def test_several_trackers_get_a_place_each_and_nothing_is_replaced_unasked(box_data):
    make.run(["static", SHIFTED], box_data)
    assert len(vtbench.export("run", format="boxes", out="o").exports) == 2
    vtbench.export("run", format="boxes", out="o")
    with pytest.raises(vtbench.InputError, match="give --tracker"):
        vtbench.export("run", format="fmox", out="o.json")
    with pytest.raises(vtbench.InputError, match="--overwrite"):
        vtbench.export("run", format="boxes", out="o/static", tracker="bright")
    with pytest.raises(vtbench.InputError, match="both fit a"):
        imported("o", "boxes", "otb", box_data)


def test_failed_sequences_are_not_exported_unasked(box_data):
    Path("fault").write_text("raise")
    make.run(make.tracker("Faulty"), box_data)
    with pytest.raises(vtbench.InputError, match="1 failed"):
        vtbench.export("run", format="boxes", out="o")


def test_an_import_is_all_or_nothing_and_replaces_nothing_unasked(box_data):
    rows = [make.square(frame) for frame in range(6)]
    make.write(Path("theirs/A.TXT"), make.lines(rows))
    for lines, message in ((rows[:4], "no result for 2 scored frames"), (rows * 2, "has 12 lines")):
        make.write(Path("theirs/b.txt"), make.lines(lines))
        with pytest.raises(vtbench.InputError, match=message):
            imported("theirs", "boxes", "otb", box_data)
        assert not Path("back").exists()
    make.write(Path("theirs/b.txt"), make.lines(rows[:4]))
    for _ in range(2):
        assert list(imported("theirs", "boxes", "otb", box_data, allow_partial=True).sequences["partial"]) == [
            False,
            True,
        ]
    make.write(Path("theirs/b.txt"), make.lines(rows))
    with pytest.raises(vtbench.InputError, match="has other results on b"):
        imported("theirs", "boxes", "otb", box_data)
    assert not imported("theirs", "boxes", "otb", box_data, overwrite=True).sequences["partial"].any()


@pytest.mark.parametrize(
    ("name", "format"), [("x.zip", "got10k"), ("x.json", "fmox"), ("x.json", "coco"), ("a.bin", "vot")]
)
def test_a_truncated_file_is_named_and_kept(cli, box_data, name, format):
    make.write(Path(name), '{"databases": [')
    outcome = cli("import", name, "--format", format, "--tracker", "t", "--dataset", "otb", "--data-root", box_data)
    assert (outcome.code, f"{name}: " in outcome.err, Path(name).exists()) == (2, True, True)


@pytest.mark.parametrize(("format", "out"), [("fmox", "o.json"), ("boxes", "o")])
def test_results_of_one_subset_are_not_taken_for_a_namesake_in_another(format, out):
    images = [{"image_file_name": f"{n}.png", "annotations": [{"bbox_xyxy": [0, 0, 2, 2]}]} for n in (1, 2)]
    subsets = [{"dataset_name": name, "sub_datasets": [{"subdb_name": "s", "images": images}]} for name in "AB"]
    labels = make.write(Path("d/FMOX_All4.json"), json.dumps({"databases": subsets}))
    imported(labels, "fmox", "fmox", "d", sequence="A/s", out="run")
    vtbench.export("run", format=format, out=out)
    assert list(imported(out, format, "fmox", "d").sequences["subset"]) == ["A"]


@pytest.mark.parametrize("format", ["vot", "masks"])
def test_masks_are_scored_as_their_boxes_where_the_truth_is_boxes(format):
    rows, lines = [make.square(frame) for frame in range(6)], []
    for frame, (x, y, width, height) in enumerate(rows, 1):
        ring = make.mask((x, y, width, height)) & ~make.mask((x + 1, y + 1, width - 2, height - 2))
        make.save(make.picture(rows[0]), Path(f"didi/cup/color/{frame:08d}.jpg"))
        make.save(ring, Path(f"theirs/cup/{frame:08d}.png"))
        lines.append([format_mask(Region.of(ring))])
    make.write(Path("didi/cup/groundtruth.txt"), make.lines(rows))
    make.write(Path("theirs/cup/cup.txt"), make.lines(lines))
    assert imported("theirs", format, "didi", "didi").sequences["quality"].item() == pytest.approx(5 / 6)
