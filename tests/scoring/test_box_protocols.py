"""Every metric of the box protocols, without any toolkit installed."""

import math
from pathlib import Path
from statistics import mean

import pytest

from tests import make
from tests.box_benchmarks import imported, means, seeded, with_tnl2k_oddities, write_cases


def named(*figures):
    names = ("auc", "precision", "norm_precision", "norm_precision_auc")
    return pytest.approx(dict(zip(names, figures, strict=False)), abs=1e-9)


@pytest.mark.parametrize(
    ("seed", "whole", "expected"),
    [
        (0, True, named(0.3076882377, 0.7145304920, 0.5546586972, 0.5507214171)),
        (1, False, named(0.3105545248, 0.7098484848, 0.5607142857, 0.5523151685)),
    ],
)
def test_tnl2k_gives_its_toolkits_figures(seed, whole, expected):
    """TNL2K_evaluation_toolkit at 1a96f6e gave them, in Octave 10.3, called as in tests/official."""
    write_cases("tnl2k", with_tnl2k_oddities(seeded(seed, whole=whole)))
    assert means(imported("tnl2k")) == expected


@pytest.mark.parametrize(
    ("seed", "whole", "expected"),
    [
        (0, True, named(0.4183740904, 0.6692292100, 0.3999167749)),
        (1, False, named(0.4183820346, 0.6601515152, 0.4058793290)),
    ],
)
def test_trackingnet_gives_its_devkits_figures(seed, whole, expected):
    """TrackingNet-devkit at 79783f2 gave them, called as in tests/official."""
    write_cases("trackingnet", seeded(seed, whole=whole))
    assert means(imported("trackingnet")) == expected


def frame_by_the_rule(answer, label):
    """The overlap, the distance of the centres, and that distance in the label's sides."""
    (x, y, w, h), (true_x, true_y, true_w, true_h) = answer, label
    if not w or not true_w:
        return 0, math.inf, math.inf
    across = max(min(x + w, true_x + true_w) - max(x, true_x), 0)
    down = max(min(y + h, true_y + true_h) - max(y, true_y), 0)
    dx, dy = x + w / 2 - true_x - true_w / 2, y + h / 2 - true_y - true_h / 2
    overlap = across * down / (w * h + true_w * true_h - across * down)
    return overlap, math.hypot(dx, dy), math.hypot(dx / true_w, dy / true_h)


def sequence_by_the_rule(truth, found):
    answers = [truth[0], *found[1:]]
    overlaps, errors, relative = zip(*map(frame_by_the_rule, answers, truth), strict=True)
    return {
        "auc": mean(float(overlap > step * 0.05) for overlap in overlaps for step in range(21)),
        "precision": mean(float(error <= 20) for error in errors),
        "norm_precision": mean(float(error <= 0.2) for error in relative),
        "iou": mean(map(float, overlaps)),
    }


@pytest.mark.parametrize("seed", range(2))
def test_lasot_follows_a_plain_statement_of_its_rules(seed):
    cases = seeded(seed, whole=False)
    write_cases("lasot", cases)
    by_sequence = [sequence_by_the_rule(truth, found) for truth, found, _ in cases.values()]
    expected = {name: mean(scores[name] for scores in by_sequence) for name in by_sequence[0]}
    assert means(imported("lasot")) == pytest.approx(expected, abs=1e-12)


def test_normalised_precision_measures_each_axis_by_its_own_side():
    label = (100, 100, 200, 10)
    within, beyond = [(139, 100, 200, 10), (100, 101.9, 200, 10)], [(100, 102.1, 200, 10), (130, 101.5, 200, 10)]
    make.write(Path("data/annos/a-1.txt"), make.lines([label] * 5))
    make.write(Path("theirs/a-1.txt"), make.lines([label, *within, *beyond]))
    assert means(imported("lasot"))["norm_precision"] == pytest.approx(3 / 5)
