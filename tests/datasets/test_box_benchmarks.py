"""The readers of LaSOT, GOT-10k, TNL2K and TrackingNet."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vtbench
from tests import make
from tests.box_benchmarks import frames, imported, means
from vtbench.io.labels.text import format_rows, plain_numbers, read_rows

ROWS = [make.square(frame) for frame in range(6)]


def sequences(spec, root="data"):
    dataset = vtbench.open_dataset(spec, root)
    return {entry.name: dataset.read(entry) for entry in dataset.select([])}


def test_a_negative_side_is_a_failure_in_lasot_but_an_error_in_a_users_file():
    folder = Path("data/tiger/tiger-6")
    frames(folder / "img", 7)
    labels = make.write(folder / "groundtruth.txt", make.lines([*ROWS[:5], (20, 30, 12, -11)]))
    tables = make.run(make.tracker("Bright"), "data", "lasot", debug=True)
    assert (means(tables)["iou"], means(tables)["norm_precision"]) == pytest.approx((5 / 6, 5 / 6))
    with pytest.raises(vtbench.InputError, match="line 6: the box has a negative"):
        vtbench.read_boxes(labels)


def test_lasots_extension_is_no_part_of_its_splits():
    for name in ("atv/atv-1", "cat/cat-1", "cat/cat-2"):
        make.write(Path(f"data/{name}/groundtruth.txt"), make.lines(ROWS))
    make.write(Path("data/testing_set.txt"), "cat-1\n")
    found = [list(sequences(spec)) for spec in ("lasot", "lasot:split=train", "lasot-ext")]
    assert found == [["cat-1"], ["cat-2"], ["atv-1"]]
    assert len(vtbench.open_dataset("lasot-ext", "data").entries) == 150


def test_got10ks_frames_may_change_their_size(cli):
    folder, larger = Path("data/val/a"), (60, 96)
    frames(folder, 6)
    for frame in (3, 4, 5):
        make.save(240 * make.mask(ROWS[frame], larger).astype(np.uint8), folder / f"{frame + 1:08d}.jpg", quality=98)
    make.write(folder / "groundtruth.txt", make.lines(ROWS))
    make.write(folder / "meta_info.ini", "resolution: (64, 48)")
    tables = make.run(make.tracker("Bright", "masks=true"), "data", "got10k", debug=True, starts=2)
    assert means(tables)["iou"] == 1
    for format, out in (("got10k", "out.zip"), ("masks", "masks")):
        vtbench.export("run", format=format, out=out)
        assert means(imported("got10k", format, out, out=f"from-{format}"))["iou"] == 1
    assert cli("datasets", "check", "got10k", "--data-root", "data").code == 0
    assert cli("show", "run", "--sequence", "a", "--out", "a.mp4").code == 0
    make.write(folder / "meta_info.ini", "resolution: (640, 480)")
    assert cli("datasets", "check", "got10k", "--data-root", "data").code == 1


def test_tnl2k_is_the_same_from_its_archive_and_from_its_toolkit():
    rows = [*ROWS[:4], (0, 0, 0, 0), (30, 30, 4, 0)]
    frames("data/TNL2K_test_subset/a/imgs", 6, "clip_{}.png", first=8)
    make.write(Path("data/TNL2K_test_subset/a/groundtruth.txt"), make.lines(rows))
    make.write(Path("toolkit/annos/gt_rect/a.txt"), make.lines(rows))
    make.write(Path("toolkit/annos/absent/a.txt"), "0\n0\n0\n0\n1\n0\n0\n")
    make.write(Path("toolkit/annos/att/a_attribute.txt"), "\n".join("01" + "0" * 14 + "1"))
    make.write(Path("toolkit/TNL2K_testing_set.txt"), "a\nb\n")
    archive, toolkit = sequences("tnl2k")["a"], sequences("tnl2k", "toolkit")["a"]
    assert archive.digest == toolkit.digest
    assert archive.frames.names[:3] == ["clip_8", "clip_9", "clip_10"]
    assert toolkit.attributes == ("ROT", "MS")
    assert len(vtbench.open_dataset("tnl2k", "toolkit").entries) == 2


def test_trackingnets_splits():
    for chunk in ("TRAIN_1", "TRAIN_10"):
        make.write(Path(f"data/{chunk}/anno/{chunk}.txt"), make.lines(ROWS))
    without_frames = sequences("trackingnet")
    assert list(without_frames) == ["TRAIN_1", "TRAIN_10"]
    frames("data/TRAIN_1/frames/TRAIN_1", 6, "{}.jpg", first=0)
    assert sequences("trackingnet", "data/TRAIN_1")["TRAIN_1"].digest == without_frames["TRAIN_1"].digest
    make.write(Path("data/TEST/anno/a.txt"), make.lines(ROWS[:1]))
    found = [list(sequences(f"trackingnet{options}")) for options in ("", ":split=train", ":split=train_1")]
    assert found == [["a"], ["TRAIN_1", "TRAIN_10"], ["TRAIN_1"]]


def test_a_frame_that_is_missing_from_a_test_split_is_noticed():
    make.write(Path("data/TEST/anno/a.txt"), make.lines(ROWS[:1]))
    frames("data/TEST/frames/a", 6, "{}.jpg", first=0)
    Path("data/TEST/frames/a/3.jpg").unlink()
    with pytest.raises(vtbench.InputError, match="1 of its 6 frames are missing, the first being 3"):
        make.run("static", "data", "trackingnet")


@given(st.text('0123456789,,\t \n\r.-;"#n', max_size=24))
def test_the_quick_parser_reads_only_what_the_general_one_reads_alike(text):
    path = make.write(Path("numbers.txt"), text)
    if (values := plain_numbers(path)) is not None:
        assert values.tolist() == [row.numbers() for row in read_rows(path).rows]


@given(st.lists(st.tuples(*[st.integers(-(10**7), 10**7)] * 4), min_size=1, max_size=4))
def test_written_numbers_come_back(thousandths):
    values = np.array(thousandths) / 1000
    path = make.write(Path("numbers.txt"), "\n".join(format_rows(values + 123.456 - 123.456)))
    np.testing.assert_array_equal(plain_numbers(path), values)


@pytest.mark.reference
@pytest.mark.parametrize(("spec", "name", "count"), [("lasot:split=all", "lasot", 1400), ("tnl2k", "tnl2k", 700)])
def test_whole_label_sets(reference, spec, name, count):
    shutil.unpack_archive(reference / f"data/whole/{name}-labels.tar.xz")
    dataset = vtbench.open_dataset(spec, name)
    without_area = [len(dataset.read(entry).targets[0].other_boxes) for entry in dataset.select([])]
    assert (len(without_area), sum(without_area)) == (count, {"lasot": 7, "tnl2k": 12}[name])
