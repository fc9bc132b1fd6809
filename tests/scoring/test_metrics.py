from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis.extra.numpy import arrays

import vtbench
from tests import make
from vtbench.data.masks import Region
from vtbench.scoring import camouflage
from vtbench.scoring.davis import boundary_f

masks = arrays(bool, (11, 14))


@given(masks, masks)
def test_j_and_f_are_symmetric_and_one_on_equal_masks(a, b):
    first, second = Region.of(a), Region.of(b)
    assert 0 <= boundary_f(first, second) == pytest.approx(boundary_f(second, first))
    assert first.iou(second) == second.iou(first) <= 1
    assert boundary_f(first, first) == first.iou(first) == 1


@given(masks, masks)
def test_a_mask_scores_as_its_grey_map(found, truth):
    assume(truth.any())
    as_mask = camouflage.score(Region.of(found), Region.of(truth))
    assert as_mask == pytest.approx(camouflage.score(found * np.uint8(255), Region.of(truth)), abs=1e-9)
    assert all(0 <= value <= 1.01 for value in as_mask)


def test_grey_maps_are_scored_before_they_are_thresholded():
    for frame in range(5):
        truth = make.mask(make.square(frame))
        make.save(make.picture(make.square(frame)), Path(f"moca/TestDataset_per_sq/s/Imgs/{5 * frame:05d}.jpg"))
        make.save(truth, Path(f"moca/TestDataset_per_sq/s/GT/{5 * frame:05d}.png"))
        make.save(np.where(truth, 204, 51).astype(np.uint8), Path(f"maps/s/Pred/{5 * frame:05d}.png"))
    tables = vtbench.import_("maps", format="masks", tracker="t", dataset="moca-mask", data_root="moca", report=False)
    assert tables.sequences[["frames", "mae", "iou"]].to_numpy()[0] == pytest.approx([4, 0.2, 1])
    sltnet = vtbench.report(protocol="sltnet", published=True)
    assert sltnet.sequences[["frames", "mae"]].to_numpy()[0] == pytest.approx([3, 0.2 * 2 / 3])
    assert "means over 16 sequences" in Path("results/moca-mask/report/report.md").read_text()


def test_lost_frames_are_sorted_by_cause(box_data):
    rows = [make.square(0), make.square(1), (0, 0, 0, 0), (50, 35, 5, 5), (*make.square(4)[:2], 4, 4), make.square(5)]
    make.write(Path("theirs/a.txt"), make.lines(rows))
    (row,) = vtbench.import_(
        "theirs", format="boxes", tracker="t", dataset="otb", data_root=box_data, report=False
    ).losses.itertuples()
    assert (row.reported_absent, row.wrong_object, row.loose_box) == (1, 1, 1)
    assert (row.first_failure, row.first_cause, row.frames_to_recover) == ("0003", "reported_absent", 3)
