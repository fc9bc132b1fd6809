"""VOT's protocols on cases small enough to work out by hand. tests/official compares them with the toolkit."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vtbench
from tests import make
from vtbench.data.frames import ImageFrames
from vtbench.data.masks import Region
from vtbench.running import rereading
from vtbench.scoring import vot_frames

HERE, ELSEWHERE, NOTHING = "10,10,10,10", "40,30,10,10", "0,0,0,0"


def sequence(labels, anchors=None, name="a"):
    for frame in range(len(labels)):
        make.save(np.zeros(make.SIZE, np.uint8), Path(f"data/{name}/color/{frame + 1:08d}.png"))
    make.write(Path(f"data/{name}/groundtruth.txt"), "\n".join(labels))
    if anchors:
        make.write(Path(f"data/{name}/anchor.value"), make.lines([anchors.get(i, 0.0)] for i in range(len(labels))))


def imported(dataset="vot", **options):
    return vtbench.import_(
        "theirs", format="vot", tracker="t", dataset=dataset, data_root="data", out="run", report=False, **options
    )


def means(tables):
    return dict(zip(tables.summary["metric"], tables.summary["mean"], strict=True))


def test_a_run_counts_until_ten_lost_frames_in_a_row():
    sequence([HERE] * 30, {0: 1})
    found = ["1", *[HERE] * 4, *[ELSEWHERE] * 9, HERE, *[NOTHING] * 10, *[HERE] * 5]
    make.write(Path("theirs/a_00000000.txt"), "\n".join(found))
    imported()
    ours = means(vtbench.report("run", protocol="vot-anchors:low=29,high=31"))
    assert ours == pytest.approx({"eao": 5 / 29, "accuracy": 5 / 15, "robustness": 15 / 30})


def test_a_short_sequence_has_a_higher_eao_without_a_failure():
    for name, line in (("kept", HERE), ("lost", ELSEWHERE)):
        sequence([HERE] * 30, {0: 1}, name)
        make.write(Path(f"theirs/{name}_00000000.txt"), "\n".join(["1", *[HERE] * 15, *[line] * 14]))
    kept, lost = imported().sequences["eao"]
    assert kept == 1 > lost > 0


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a_00000000.txt": 6}, "lacks a_00000005"),
        ({"a_00000000.txt": 6, "a_00000005.txt": 5}, "a_00000005.txt: has 5 lines for 6 frames"),
        ({"a_001.txt": 6, "a_001_confidence.value": 3}, "a_001_confidence.value: has 3 lines for 6"),
    ],
)
def test_incomplete_results_get_no_score(files, cause):
    sequence([HERE] * 6, {0: 1, 5: -1})
    for name, lines in files.items():
        make.write(Path("theirs", name), "1\n" * lines)
    with pytest.raises(vtbench.InputError, match=cause):
        imported(allow_partial=True)


def test_anchors_are_placed_only_on_request():
    sequence([HERE] * 4 + [NOTHING] + [HERE] * 5)
    with pytest.raises(vtbench.InputError, match="has no anchors"):
        make.run("static", "data", "vot", protocol="vot-anchors", debug=True)
    make.run("static", "data", "vot", protocol="vot-anchors:every=4", debug=True)
    vtbench.export("run", format="vot", out="out")
    lines = {path.stem: len(path.read_text().split()) for path in Path("out/static/baseline/a").glob("*.txt")}
    assert lines == {"a_00000000": 10, "a_00000005": 6, "a_00000008": 9, "a_00000009": 10}
    with pytest.raises(vtbench.InputError, match="only the format vot"):
        vtbench.export("run", format="boxes", out="boxes")


@pytest.mark.parametrize(("tracker", "passes"), [("static", 2), (make.tracker("Bright"), 1)])
def test_anchors_share_their_decoding(monkeypatch, tracker, passes):
    sequence([HERE] * 12, {0: 1, 3: 1, 5: 1, 8: -1, 11: -1})
    decoded, real = [], ImageFrames._read
    monkeypatch.setattr(ImageFrames, "_read", lambda self, index: decoded.append(index) or real(self, index))
    monkeypatch.setattr(rereading, "_MEMORY_BYTES", 3 * make.picture((0, 0, 1, 1)).nbytes)
    make.run(tracker, "data", "vot", protocol="vot-anchors", debug=True)
    # The reader takes the frame size from the first.
    assert sorted(decoded) == sorted([0, *list(range(12)) * passes])


def test_the_long_term_threshold_leaves_out_unsure_frames():
    sequence([HERE] * 4 + ["nan,nan,nan,nan"] * 4)
    make.write(Path("theirs/a_001.txt"), "\n".join(["1", *[HERE] * 7]))
    make.write(Path("theirs/a_001_confidence.value"), "\r\n".join(["", "0.9", "0.9", "0.8", *["0.1"] * 4]))
    assert means(imported("vot-lt")) == pytest.approx({"f_score": 6 / 7, "precision": 1, "recall": 3 / 4})


def test_vots_averages_objects_within_their_sequence(cli):
    sequence([HERE] * 20, name="one")
    sequence([HERE] * 20, name="two")
    make.write(Path("data/two/groundtruth_cat.txt"), "\n".join([HERE] * 8 + [NOTHING] * 12))
    make.write(Path("data/two/groundtruth_dog.txt"), "\n".join([HERE] * 20))
    answers = {"one": [HERE] * 19, "two_cat": [HERE] * 13 + [NOTHING] * 6, "two_dog": [ELSEWHERE] * 19}
    for name, lines in answers.items():
        make.write(Path(f"theirs/{name}_001.txt"), "\n".join(["1", *lines]))
    ours = means(imported("vots"))
    assert ours["quality"] == pytest.approx((19 / 20 + (13 / 20 + 0) / 2) / 2)
    assert (ours["dre"], ours["adq"]) == pytest.approx((19 / 20 / 4, 1 / 2))
    assert cli("report", "run").code == 0
    assert cli("compare", "run", "--save-baseline=b.json").code == 0
    assert cli("compare", "b.json", "run", "--metric=adq").code == 0


@given(st.tuples(*[st.integers(-40, 300).map(lambda quarters: quarters / 4)] * 4))
def test_boxes_are_filled_as_regions_are(box):
    x, y, width, height = box
    corners = np.array([[x, y, x + abs(width), y + abs(height)]])
    (window,) = vot_frames._inside(vot_frames._windows(corners), make.SIZE)
    code = vot_frames._runs(None, window, make.SIZE)["counts"]
    assert (Region.decode(code, make.SIZE).full() == Region.of_box(corners[0], make.SIZE).full()).all()
