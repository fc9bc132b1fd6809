import numpy as np
import pandas as pd
import pytest

from vtbench.reporting.published import MARK, fmox_scores
from vtbench.scoring.statistics import compare_pairs, holm, interval, sign_flip_p

TABLE_1 = {  # Min, max, mean and median of mIoU, then of mDice.
    "sam2": [0, 0.928, 0.461, 0.591, 0, 0.962, 0.545, 0.699],
    "efficienttam": [0, 0.799, 0.438, 0.548, 0, 0.885, 0.520, 0.684],
    "dam4sam": [0, 0.819, 0.505, 0.605, 0, 0.899, 0.600, 0.744],
    "samurai": [0.001, 0.925, 0.488, 0.596, 0.002, 0.961, 0.579, 0.736],
}


@pytest.mark.parametrize("tracker", TABLE_1)
def test_the_published_scores_give_the_papers_table(tracker):
    summary = fmox_scores().summary.set_index("tracker").loc[tracker + MARK]
    assert summary[["min", "max", "mean", "median"]].to_numpy().ravel() == pytest.approx(TABLE_1[tracker], abs=1e-3)


@pytest.mark.parametrize(
    ("first", "second", "difference", "span", "mean_p", "record", "consistent_p"),
    [
        ("dam4sam", "samurai", 0.017, (-0.03, 0.07), 0.57, (23, 3, 20), 1),
        ("dam4sam", "sam2", 0.044, (0.01, 0.09), 0.25, (20, 4, 22), 1),
        ("samurai", "sam2", 0.027, (0, 0.06), 0.32, (23, 2, 21), 1),
        ("dam4sam", "efficienttam", 0.067, (0.01, 0.13), 0.13, (29, 4, 13), 0.006),
        ("samurai", "efficienttam", 0.050, (0, 0.10), 0.25, (34, 1, 11), 0.003),
        ("sam2", "efficienttam", 0.023, (-0.02, 0.06), 0.57, (32, 4, 10), 0.01),
    ],
)
def test_the_published_pairs(first, second, difference, span, mean_p, record, consistent_p):
    pair = fmox_scores().pairs.set_index(["first", "second"]).loc[first + MARK, second + MARK]
    assert pair["difference"] == pytest.approx(difference, abs=5e-4)
    assert (pair["low"], pair["high"]) == pytest.approx(span, abs=6e-3)
    assert pair["mean_p"] == pytest.approx(mean_p, abs=0.02)
    assert (pair["wins"], pair["ties"], pair["losses"]) == record
    assert pair["consistent_p"] == pytest.approx(consistent_p, abs=2e-3)
    assert ("consistently better" if second == "efficienttam" else "cannot separate") in pair["verdict"]


@pytest.mark.parametrize("count", [8, 16, 46])
def test_intervals_cover_at_about_their_rate(count):
    samples = np.random.default_rng(count).beta(0.8, 0.6, (800, count))
    low, high = np.array([interval(sample, resamples=1000) for sample in samples]).T
    assert 0.92 <= np.mean((low <= 0.8 / 1.4) & (high >= 0.8 / 1.4)) <= 0.975


def test_exact_sign_flips_and_holm():
    assert sign_flip_p(np.arange(1.0, 7)) == 2 / 64
    np.testing.assert_allclose(holm(np.array([0.04, np.nan, 0.01, 0.03])), [0.06, np.nan, 0.03, 0.06])


def test_too_few_sequences_are_said_to_be():
    pair = compare_pairs(pd.DataFrame({"a": [0.9] * 5, "b": [0.1] * 5})).iloc[0]
    assert pair["verdict"].startswith("Too few sequences")
    assert np.isnan([pair["low"], pair["mean_p"]]).all()
