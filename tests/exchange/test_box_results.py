"""Other people's results on the box benchmarks, and ours in their toolkits' formats."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import vtbench
from tests import make
from tests.box_benchmarks import frames, imported, means

PERFECT = pytest.approx(20 / 21)
ROWS = [make.square(frame) for frame in range(6)]


def by_sequence(tables, metric="iou"):
    return dict(zip(tables.sequences["sequence"], tables.sequences[metric], strict=True))


def line_counts(folder):
    return {path.stem: len(path.read_text().splitlines()) for path in Path(folder).iterdir()}


@pytest.fixture
def otb():
    """Tiger1's boxes."""
    tiger = [make.square(frame) for frame in range(354)]
    make.write(Path("data/Tiger1/groundtruth_rect.txt"), make.lines(tiger))
    make.write(Path("data/Human4/groundtruth_rect.1.txt"), "")
    for name in ("Human4/groundtruth_rect.2", "Jogging/groundtruth_rect.1", "Jogging/groundtruth_rect.2"):
        make.write(Path(f"data/{name}.txt"), make.lines(ROWS))
    make.write(Path("data/David/groundtruth_rect.txt"), make.lines(ROWS))
    return tiger


@pytest.mark.parametrize(
    ("human", "jogging", "skipped"),
    [("Human4-2", "jogging-2", 5), ("Human4_2", "Jogging_2", 5), ("Human4", "Jogging.2", 0)],
)
def test_each_toolkits_results_on_otb_are_found_and_in_step(otb, human, jogging, skipped):
    for name, rows in ((human, ROWS), (jogging, ROWS), ("Tiger1", otb[skipped:])):
        make.write(Path(f"theirs/{name}.txt"), make.lines(rows))
    tables = imported("otb")
    assert by_sequence(tables) == {"Human4": 1, "Jogging.2": 1, "Tiger1": 1}
    assert by_sequence(tables, "frames")["Tiger1"] == 349


@pytest.mark.parametrize(
    ("format", "expected"),
    [
        ("boxes", {"Human4": 6, "Jogging.2": 6, "David": 6, "Tiger1": 354}),
        ("otb", {"Human4-2": 6, "Jogging-2": 6, "David": 6, "Tiger1": 349}),
        ("pytracking", {"Human4_2": 6, "Jogging_2": 6, "David": 6, "Tiger1": 349}),
        ("otb-json", {"Human4-2": 1, "Jogging-2": 1, "David": 1, "Tiger1": 1}),
    ],
)
def test_exports_on_otb_have_each_toolkits_names_and_lengths(otb, format, expected):
    for name, rows in (("Human4", ROWS), ("Jogging.2", ROWS), ("David", ROWS), ("Tiger1", otb)):
        make.write(Path(f"theirs/{name}.txt"), make.lines(rows))
    imported("otb")
    vtbench.export("run", format=format, out="out")
    assert line_counts("out") == expected
    assert list(imported("otb", format, "out", out="back").sequences["iou"]) == [1, 1, 1, 1]
    if format == "otb-json":
        passes = [json.loads(Path(f"out/{name}.json").read_text())[0] for name in ("David", "Tiger1")]
        assert [(item["startFrame"], item["endFrame"]) for item in passes] == [(300, 305), (6, 354)]


def test_otbs_json_must_fit_the_frames(otb):
    make.write(Path("theirs/Tiger1.json"), json.dumps([{"startFrame": 7, "res": otb[5:]}]))
    with pytest.raises(vtbench.InputError, match="349 boxes from frame 7 on, but Tiger1 has the frames 1 to 354"):
        imported("otb")


@pytest.mark.parametrize(("name", "rows"), [("David_2", ROWS), ("David", ROWS[:1])])
def test_a_sequence_without_results_gets_no_score(otb, name, rows):
    make.write(Path("theirs/Human4.txt"), make.lines(ROWS))
    make.write(Path(f"theirs/{name}.txt"), make.lines(rows))
    tables = imported("otb", allow_partial=True)
    assert by_sequence(tables) == {"Human4": 1}
    assert not tables.summary["complete"].any()


def test_an_object_without_results_gets_no_score_and_no_file():
    frames("data/clip", 6)
    rows = [(frame, track, *box) for frame, box in enumerate(ROWS, 1) for track in (1, 2)]
    make.write(Path("data/clip/groundtruth.txt"), make.lines([("frame", "id", *"xywh"), *rows]))
    make.write(Path("theirs/clip_1.txt"), make.lines([ROWS[0]] * 6))
    tables = imported("folder", allow_partial=True)
    assert (tables.sequences["frames"].item(), tables.sequences["partial"].item()) == (6, True)
    vtbench.export("run", format="boxes", out="out")
    assert line_counts("out") == {"clip_1": 6}


def test_surplus_lines_are_cut_on_lasot(capsys):
    make.write(Path("data/annos/monkey-17.txt"), make.lines(ROWS))
    make.write(Path("theirs/monkey-17.txt"), make.lines(ROWS + ROWS))
    assert means(imported("lasot"))["auc"] == PERFECT
    assert "has 12 lines, but monkey-17 has 6 frames" in capsys.readouterr().err


@pytest.mark.parametrize(("format", "out"), [("tnl2k", "out"), ("fmox", "out.json")])
def test_sequences_with_like_names_keep_their_own_results(format, out):
    names = ("man_01-Done", "man_01_done", "man", "man_1", "man_001")
    for offset, name in enumerate(names):
        rows = make.lines(make.square(frame, 4 * offset) for frame in range(6))
        make.write(Path(f"data/{name}/groundtruth.txt"), rows)
        if name != "man":
            make.write(Path(f"theirs/{name}.txt"), rows)
    expected = dict.fromkeys(set(names) - {"man"}, PERFECT)
    assert by_sequence(imported("tnl2k"), "auc") == expected
    vtbench.export("run", format=format, out=out)
    assert by_sequence(imported("tnl2k", format, out, out="back"), "auc") == expected


def test_got10ks_repeats_are_pooled_and_a_further_one_is_other_results():
    make.write(Path("data/val/a/groundtruth.txt"), make.lines(ROWS))
    make.write(Path("theirs/a/a_001.txt"), make.lines(ROWS))
    assert means(imported("got10k", "got10k"))["iou"] == 1
    make.write(Path("theirs/a/a_002.txt"), make.lines([(0, 0, 0, 0)] * 6))
    with pytest.raises(vtbench.InputError, match="other results on a"):
        imported("got10k", "got10k")
    assert means(imported("got10k", "got10k", overwrite=True))["iou"] == 0.5


@pytest.mark.parametrize(
    ("dataset", "labels", "images", "members"),
    [
        ("trackingnet", "TEST/anno/-a_0.txt", ("TEST/frames/-a_0", 12, "{}.jpg", 0), ["-a_0.txt"]),
        ("got10k", "test/a/groundtruth.txt", ("test/a", 12), ["a/a_001.txt", "a/a_time.txt"]),
    ],
)
def test_a_test_split_is_tracked_to_its_end_and_submitted(dataset, labels, images, members):
    folder, *numbering = images
    frames(Path("data", folder), *numbering)
    make.write(Path("data", labels), make.lines(ROWS[:1]))
    spec = f"{dataset}:split=test"
    assert make.run(make.tracker("Bright"), "data", spec, debug=True).sequences.empty
    vtbench.export("run", format=dataset, out="submission.zip")
    with zipfile.ZipFile("submission.zip") as archive:
        assert archive.namelist() == members
        boxes = np.loadtxt(archive.open(members[0]), delimiter=",")
    np.testing.assert_array_equal(boxes, [make.square(frame) for frame in range(12)])
    assert imported(spec, dataset, "submission.zip", out="back").sequences.empty

    make.write(Path("theirs", members[0]), make.lines(ROWS))
    shutil.make_archive("short", "zip", "theirs")
    with pytest.raises(vtbench.InputError, match=r"^short\.zip: .* no result for 6 scored frames"):
        imported(spec, dataset, "short.zip", out="short")
    for path in Path("data", folder).glob("*.jpg"):
        path.unlink()
    with pytest.raises(vtbench.InputError, match="not on disk, and its labels give no length"):
        imported(spec, dataset, "submission.zip", out="short")


@pytest.mark.reference
def test_meem_on_otb(reference):
    for name in ("otb-labels", "otb-meem"):
        shutil.unpack_archive(reference / f"data/whole/{name}.tar.xz")
    scores = json.loads(Path("MEEM/scores_tb100/ALL.json").read_text())
    published = dict(zip(map(str.lower, scores["seqs"]), scores["overlapScores"], strict=True))
    found = by_sequence(imported("otb", "otb", "MEEM", data_root="otb100"))
    others = [found.pop(name) for name in ("Tiger1", "Biker", "Crowds")]
    assert others == pytest.approx([0.6477, 0.2666, 0.6110], abs=5e-5)
    assert len(found) == 70
    for name, overlap in found.items():
        toolkit_name = {"Human4": "Human4-2"}.get(name, name).replace(".", "-")
        assert overlap == pytest.approx(published[toolkit_name.lower()], abs=1e-6), name
