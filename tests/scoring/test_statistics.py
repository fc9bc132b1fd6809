import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from vtbench.reporting.published import MARK, fmox_scores
from vtbench.scoring.sign_flips import sign_flip_ps
from vtbench.scoring.signed_ranks import signed_rank_p, signed_ranks
from vtbench.scoring.statistics import compare_pairs, holm, interval, intervals, sequences_needed, sign_flip_p
from vtbench.support.limits import SWEEP_VARIANTS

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
    low, high = intervals(samples, np.ones_like(samples), resamples=1000).T
    assert 0.92 <= np.mean((low <= 0.8 / 1.4) & (high >= 0.8 / 1.4)) <= 0.975


def test_exact_sign_flips_and_holm():
    assert sign_flip_p(np.arange(1.0, 7)) == 2 / 64
    np.testing.assert_allclose(holm(np.array([0.04, np.nan, 0.01, 0.03])), [0.06, np.nan, 0.03, 0.06])


def test_too_few_sequences_are_said_to_be():
    pair = compare_pairs(pd.DataFrame({"a": [0.9] * 5, "b": [0.1] * 5})).iloc[0]
    assert pair["verdict"].startswith("Too few sequences")
    assert np.isnan([pair["low"], pair["mean_p"]]).all()


def ladder(trackers, sequences):
    """Each tracker beats all later ones on every sequence."""
    noise = np.random.default_rng(0).uniform(0, 0.5, (sequences, trackers))
    return pd.DataFrame((noise - np.arange(trackers)) / trackers).rename(columns=str)


@pytest.mark.parametrize(("trackers", "needed"), [(2, 6), (3, 7), (4, 8), (46, 16)])
def test_winning_every_sequence_is_significant_or_said_to_be_too_few(trackers, needed):
    enough, short = (compare_pairs(ladder(trackers, sequences)) for sequences in (needed, needed - 1))
    assert enough["verdict"].str.contains("on average, and consistently").all()
    assert not enough["too_few_sequences"].any()
    assert short["verdict"].str.contains(f"no result can be significant on {needed - 1}, of the {needed} needed").all()
    assert short["too_few_sequences"].all()


def test_a_pair_on_few_sequences_can_be_significant_once_the_others_are():
    scores = ladder(3, 20)
    scores.loc[6:, "0"] = np.nan
    scores.loc[6, "0"] = 1
    scores.loc[6, "1"] = np.nan  # 0 and 1 share six sequences; the other pairs share more.
    pair = compare_pairs(scores).iloc[0]
    assert (pair["sequences"], pair["mean_p"], pair["too_few_sequences"]) == (6, 2 / 64, False)


def test_p_values_resolve_for_the_largest_sweep():
    pairs = SWEEP_VARIANTS * (SWEEP_VARIANTS - 1) // 2
    assert sequences_needed(pairs) == 21
    assert sign_flip_p(np.linspace(0.1, 0.2, 46)) == 2 / 2**46
    for count in range(21, 60):
        one_tie = np.array([1, *range(1, count)])
        assert pairs * signed_rank_p(signed_ranks(one_tie)) < 0.05
    for count in (46, 280):
        assert 0 < pairs * sign_flip_p(np.random.default_rng(0).normal(0.1, 0.1, count)) < 0.05


def exact_p(whole_numbers):
    """By counting the sign patterns that give each sum."""
    chances = np.ones(1)
    for size in np.abs(whole_numbers):
        chances = (np.pad(chances, (0, 2 * size)) + np.pad(chances, (2 * size, 0))) / 2
    sums = np.arange(len(chances)) - np.abs(whole_numbers).sum()
    return chances[np.abs(sums) >= abs(whole_numbers.sum())].sum()


SHAPES = {
    "normal": lambda random, count: random.normal(40, 20, count),
    "equal": lambda random, count: np.full(count, 7),
    "heavy tails": lambda random, count: np.minimum(random.lognormal(2, 1.5, count), 500),
    "mostly ties": lambda random, count: random.choice([0, 0, 1, 90], count),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("count", [12, 18, 46, 120])
def test_p_values_are_the_exact_ones_or_a_little_higher(shape, count):
    random = np.random.default_rng(count)
    samples = [
        SHAPES[shape](random, count).round().astype(int) * np.where(random.random(count) < losing, -1, 1)
        for losing in np.linspace(0.02, 0.4, 25)
    ]
    exact = np.array([exact_p(sample) for sample in samples])
    ratios = sign_flip_ps([sample / 1000 for sample in samples]) / exact
    assert ratios[exact < 0.003].min(initial=1) > 0.97
    assert ratios.min() > 0.75  # Plain resampling has an error of up to a tenth.
    assert ratios[exact > 1e-9].max() < 1.3


def test_equal_trackers_are_told_apart_no_more_often_than_the_level():
    random = np.random.default_rng(0)
    samples = random.lognormal(size=(10_000, 20)) * random.choice([-1, 1], (10_000, 20))
    p_values = sign_flip_ps(samples)
    for level in (0.05, 0.005, 0.001):
        assert np.count_nonzero(p_values < level) <= stats.binom.ppf(0.99, len(samples), level)


@pytest.mark.parametrize("count", [6, 20, 50, 51, 280])
def test_wilcoxons_test_is_scipys_and_exact_on_few_tied_ranks(count):
    differences = np.random.default_rng(count).normal(0.3, 1, count)
    assert signed_rank_p(signed_ranks(differences)) == pytest.approx(stats.wilcoxon(differences).pvalue)
    tied = differences.round(1)
    ranks = signed_ranks(tied)
    assert list(np.abs(ranks)) == list(2 * stats.rankdata(np.abs(tied[tied != 0])))
    expected = exact_p(ranks) if len(ranks) <= 30 else stats.wilcoxon(tied).pvalue
    assert signed_rank_p(ranks) == pytest.approx(expected)


@pytest.mark.parametrize("count", [7, 101])
def test_the_bootstrap_in_blocks_is_the_plain_one(count):
    values, weights = np.random.default_rng(1).random((2, count))
    draws = np.random.default_rng(0).integers(count, size=(20_000, count))
    means = np.average(values[draws], axis=1, weights=weights[draws])
    tail = special.ndtr(np.sqrt(count / (count - 1)) * stats.t.ppf(0.025, count - 1))
    assert interval(values, weights=weights) == pytest.approx(np.quantile(means, [tail, 1 - tail]), abs=1e-12)


def test_memory_does_not_grow_with_resamples_times_sequences():
    scores = pd.DataFrame(np.random.default_rng(0).random((5000, 2)), columns=["a", "b"])
    tracemalloc.start()
    pair = compare_pairs(scores).iloc[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert pair["low"] < pair["difference"] < pair["high"]
    assert peak < 100e6
