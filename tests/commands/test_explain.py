import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import vtbench
from tests import choosing, make
from vtbench.scoring.lasting import stretches
from vtbench.store.results import read_results

FRAMES = len(choosing.SCRIPT)


@pytest.fixture
def data():
    root = make.box_dataset(Path("data"), ["a", "b"], FRAMES)
    make.run([choosing.spec(), "static"], root, debug=True)
    return root


@given(st.text("#.", max_size=40))
def test_a_failure_begins_with_three_lost_frames_and_ends_with_three_held(text):
    expected = [
        [match.start() + place for place, sign in enumerate(match[0]) if sign == "#"]
        for match in re.finditer(r"###(\.{0,2}#)*", text)
    ]
    assert [found.tolist() for found in stretches(np.array([sign == "#" for sign in text], bool))] == expected


def test_lasting_failures_are_split_by_their_candidates(data):
    tables = vtbench.explain("run", tracker="Choosing", sequence="a")
    columns = ["first_frame", "last_frame", "held_again", "good_candidate", "no_good_candidate", "remembered"]
    assert tables.failures[columns].to_numpy().tolist() == [
        ["0005", "0007", "0008", 3, 0, ["0001", "0004"]],
        ["0015", "0018", "0019", 1, 3, ["0001", "0014"]],
    ]
    assert list(tables.failures["began"]) == [
        "a good candidate was there, and another was chosen",
        "no candidate was good",
    ]
    assert [notes["kind"] for notes in tables.failures["notes"]] == ["c", "n"]
    assert list(tables.frames["candidates"]) == ["good_candidate"] * 3 + ["no_good_candidate"] * 3 + ["good_candidate"]
    assert tables.losses[["good_candidate", "no_good_candidate"]].to_numpy().tolist() == [[5, 3]]  # With the dip.
    first = tables.candidates.query("first_frame == '0005'")
    assert first[["chosen", "area", "true_iou", "x0"]].to_numpy().tolist() == [
        [False, 120, 1, 16],
        [False, 20, 1, 16],
        [True, 120, 0, 36],
    ]
    page, sheet = map(Path, tables.files["path"])
    assert "data:image/jpeg" in page.read_text()
    assert (0x2F, 0xD0, 0x8A) in {colour for _, colour in Image.open(sheet).getcolors(2**24)}  # A good candidate's box.


def test_the_command_tells_the_cause_also_without_candidates_or_frames(cli, data):
    shutil.rmtree(data)
    outcome = cli("explain", "run", "--sequence", "b")
    assert outcome.code == 0
    assert "it chose candidate 2 (120 pixels, predicted IoU 0.50, true IoU 0.00) over candidate 0" in outcome.out
    assert "static on b, frames 0003 to 0020" in outcome.out.replace("Static", "static")
    assert "No candidates are stored for" in outcome.out
    assert "give --data-root" in outcome.err


def test_candidates_are_judged_as_the_protocol_judges_answers():
    """The two columns have the square's box, but a sixth of its pixels."""
    data = make.mask_dataset(Path("masks"), ["a"], 6)
    make.run(choosing.spec("script=.sssc."), data, "davis", debug=True)
    by_masks = vtbench.explain("run", out="why.html")
    assert by_masks.failures[["lost", "good_candidate"]].to_numpy().tolist() == [[4, 1]]
    assert list(by_masks.candidates["true_iou"]) == pytest.approx([0, 1 / 6, 0])
    assert vtbench.explain("run", protocol="otb", out="why.html").failures.empty


def test_a_good_choice_whose_pixels_another_object_takes_is_not_blamed():
    """Both objects are answered with the square, and a tie goes to the first."""
    data = make.mask_dataset(Path("masks"), ["b"], 6)
    for path in data.rglob("*.png"):
        make.save(np.array([0, 2, 1], np.uint8)[np.array(Image.open(path))], path, palette=True)
    make.run(choosing.spec("script=......"), data, "davis", debug=True)
    failures = vtbench.explain("run", out="why.html").failures
    assert list(failures["began"]) == ["no candidate was good", "the chosen candidate was good"]
    assert list(failures["chosen_was_good"]) == [0, 4]


def test_results_keep_the_shapes_of_candidates_only_on_lost_frames(data):
    results = next(item for item in read_results([Path("run")]) if item.label == "Choosing")
    record = results.with_masks("all/a")
    choices = dict(record.tracks[0].choices)
    assert [choices[row].candidates[2].shape is not None for row in range(1, FRAMES)] == [
        kind != "." for kind in choosing.SCRIPT[1:]
    ]
    record.write(Path("again.parquet"))
    assert dict(type(record).read(Path("again.parquet")).tracks[0].choices) == choices


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sequence": "c"}, "no result on 'c'; there are results for: a; b"),
        ({"tracker": "sam2"}, "Choosing"),
        ({"out": "why.txt"}, "must end in .html or .png"),
    ],
)
def test_bad_arguments_are_named(data, arguments, message):
    with pytest.raises(vtbench.InputError, match=message):
        vtbench.explain("run", **arguments)


@pytest.mark.reference
@pytest.mark.weights
def test_why_sam2_fails_on_football1(reference):
    make.run("sam2:model=tiny,image_size=256", reference / "data/otb", sequence="Football1")
    tables = vtbench.explain("run", tracker="sam2", sequence="Football1")
    assert tables.failures["first_frame"][0] == "0028"
    assert re.search(
        r"chose candidate 2 \(1,3[78]\d pixels.* over candidate 1 \(78\d", tables.failures["explanation"][0]
    )
