"""The protocols `sa-v` and `mose2`, whose official programs cannot be installed.

The figures here are those that the programs gave on the same seeded files: `sav_evaluator.py` of facebookresearch/sam2
at 2b90b9f, and `score.py` of henghuiding/MOSE-api at 241977a. tests/official/test_mask_programs.py runs them.
"""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import vtbench
from tests import make, seeded_masks
from vtbench.data.masks import Region
from vtbench.scoring.davis import boundary_scores

masks = arrays(bool, (9, 11))


def test_sav_gives_the_evaluators_figures():
    seeded_masks.sav(0)
    tables = seeded_masks.imported("sa-v", format="sa-v")
    assert seeded_masks.means(tables) == pytest.approx({"jf": 0.48012396, "j": 0.46102753, "f": 0.49922040}, abs=1e-8)
    official_j = [0.41749991, 0.60432588, 0.54596035, 0.47146631, 0.47352618, 0.20804712, 0.64675068, 0.32064379]
    assert tables.sequences["j"].tolist() == pytest.approx(official_j, abs=1e-8)
    assert tables.sequences["object"].tolist() == [0, 1, 3, 0, 1, 2, 0, 2]


def test_trackers_that_sav_scores_on_different_frames_are_still_compared():
    """One object's first two scored frames are empty. They count for `static`, which answers on them."""
    seeded_masks.sav(0)
    seeded_masks.imported("sa-v")
    make.run("static", "data", "sa-v", debug=True)
    tables = vtbench.report("run")
    assert tables.sequences["frames"].tolist() == [6, 4, 4, 4, 4, 3, 4, 4] * 2
    assert tables.losses.query("sequence == 'sav_000001' and object == 1")["frames"].tolist() == [6, 4]
    assert tables.pairs["sequences"].item() == 3


def test_mose2_gives_the_official_figures():
    seeded_masks.mose(0)
    seeded_masks.imported("mose:split=train")
    tables = vtbench.report("run", protocol="mose2")
    j, f_new, f = 0.62128421, 0.53028209, 0.55700378
    official = {"jf_new": (j + f_new) / 2, "j": j, "f_new": f_new, "f": f, "jf": (j + f) / 2}
    official |= {"disappear_jf_new": (0.56812642 + 0.5625) / 2, "reappear_jf_new": (0.64389482 + 0.49424679) / 2}
    assert seeded_masks.means(tables) == pytest.approx(official, abs=1e-8)
    lacking = tables.sequences[["disappear_jf_new", "reappear_jf_new"]].isna().to_numpy().tolist()
    assert lacking == [[False, False], [True, True], [False, False], [False, True], [True, False], [False, False]]


@given(masks, masks, st.floats(0.75, 6))
def test_boundary_scores_are_those_of_dilating_the_boundaries(found, truth, radius):
    def boundary(mask):
        padded = np.pad(mask, ((0, 1), (0, 1)), "edge")
        return (mask != padded[:-1, 1:]) | (mask != padded[1:, :-1]) | (mask != padded[1:, 1:])

    def share_near(points, edge):
        y, x = np.meshgrid(*[np.arange(-radius, radius + 1)] * 2)
        disc = (x**2 + y**2 <= radius**2).view(np.uint8)
        return cv2.dilate(edge.view(np.uint8), disc)[points].mean() if points.any() else 1

    precision, recall = share_near(boundary(found), boundary(truth)), share_near(boundary(truth), boundary(found))
    expected = 2 * precision * recall / (precision + recall) if precision + recall else 0
    assert boundary_scores(Region.of(found), Region.of(truth), [7, radius])[1] == pytest.approx(expected)
