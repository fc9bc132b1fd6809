"""Short names, and the options that go into the caption."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vtbench.reporting.names import Entrant, Naming, dataset_title

DEFAULTS = {
    "sam2": {"model": "large", "image_size": 1024},
    "samurai": {"model": "base-plus", "image_size": 1024, "motion_weight": 0.25},
    "Gate": {"model": "large", "image_size": 1024, "tau": 0.7, "weights": None},
    "static": {},
}


def entrant(family, **given):
    changed = {key: value for key, value in given.items() if DEFAULTS[family][key] != value}
    label = f"{family}:{','.join(f'{key}={value}' for key, value in changed.items())}".rstrip(":")
    return Entrant(label, family, DEFAULTS[family] | given, tuple(changed))


@pytest.mark.parametrize(
    ("entrants", "names", "caption"),
    [
        (
            [entrant("sam2", model="tiny"), entrant("Gate", model="tiny"), entrant("Gate", model="tiny", tau=0.5)],
            ["SAM 2", "Gate (tau=0.7)", "Gate (tau=0.5)"],
            "With model=tiny.",
        ),
        ([entrant("sam2"), entrant("samurai")], ["SAM 2", "SAMURAI"], ""),
        ([entrant("sam2", model="tiny"), entrant("samurai")], ["SAM 2 (model=tiny)", "SAMURAI"], ""),
        ([entrant("sam2"), entrant("samurai", motion_weight=0.5)], ["SAM 2", "SAMURAI (motion_weight=0.5)"], ""),
        (
            [entrant("sam2", image_size=256), entrant("static")],
            ["SAM 2", "static"],
            "With image_size=256, where a tracker has them.",
        ),
        (
            [entrant("sam2"), *(entrant("Gate", tau=0.1, weights=f"/runs/{run}/last.pt") for run in "ab")],
            ["SAM 2", "Gate (weights=a/last.pt)", "Gate (weights=b/last.pt)"],
            "Gate has tau=0.1.",
        ),
    ],
)
def test_a_name_has_only_what_tells_it_apart(entrants, names, caption):
    naming = Naming(entrants)
    assert (list(naming.names().values()), " ".join(naming.caption())) == (names, caption)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([0.7, 0.05, 0.25, 0.5, -1.0, 2.0, 10.0, 1e-5]), min_size=2, unique=True))
def test_a_sweep_shows_every_value_in_numeric_order(values):
    naming = Naming([entrant("Gate", tau=value) for value in values])
    names = [naming.names()[variant.label] for variant in naming.families["Gate"].variants]
    assert names == [f"Gate (tau={value})" for value in sorted(values)]


def test_datasets_are_spelled_as_in_papers():
    labels = ["got10k", "lasot:split=train,a=b [x]", "folder [test]", "vot (vot-anchors)"]
    titles = ["GOT-10k", "LaSOT (split=train, a=b) [x]", "folder [test]", "VOT (vot-anchors)"]
    assert list(map(dataset_title, labels)) == titles
