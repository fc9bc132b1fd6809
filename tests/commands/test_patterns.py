import pytest
from hypothesis import given
from hypothesis import strategies as st

from vtbench.plugins.patterns import Choices, Subject
from vtbench.store.manifest import Manifest, Settings
from vtbench.store.subjects import dataset_subject, tracker_subject
from vtbench.support.errors import InputError

LOW, USUAL, HIGH = "Gate:tau=0.25", "Gate", "Gate:tau=0.7,soft=true"
SAM = "sam2:model=tiny"


def tracker(label, **options):
    settings = Settings(adapter=label.partition(":")[0], adapter_version="1", options=options)
    return tracker_subject(label, settings, label, {HIGH: "Ours"})


TRACKERS = Choices(
    [
        tracker(LOW, tau=0.25, soft=False),
        tracker(USUAL, tau=0.5, soft=False),
        tracker(HIGH, tau=0.7, soft=True),
        tracker(SAM, model="tiny", image_size=1024, checkpoint=None),
        tracker("sam2long:checkpoint=w/a.pt", checkpoint="w/a.pt"),
    ],
    "trackers",
    "run",
)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("Gate", [LOW, USUAL, HIGH]),
        ("gate:tau=0.70", [HIGH]),
        ("Gate:tau=.5", [USUAL]),
        ("Gate: soft = False", [LOW, USUAL]),
        ("Gate:soft=yes,tau=7e-1", [HIGH]),
        ("Gate:tau=0.25|0.7", [LOW, HIGH]),
        ("mine/gate.py:Gate:tau=0.25", [LOW]),
        ("ours", [HIGH]),
        ("Ours:tau=0.7", [HIGH]),
        ("Gate (tau=0.50, soft=false)", [USUAL]),
        ("SAM 2", [SAM]),
        ("sam2:image-size=1024,checkpoint=none", [SAM]),
        ("*:model=tiny", [SAM]),
        ("SAM2Long:checkpoint=./w/a.pt", ["sam2long:checkpoint=w/a.pt"]),
        ("sam", []),
        ("Gate:tau=0.2", []),
        ("Gate:tau=nan", []),
    ],
)
def test_what_a_pattern_matches(pattern, expected):
    assert TRACKERS.matching(pattern) == expected


def test_patterns_give_the_order_and_a_whole_label_can_stand_alone():
    assert TRACKERS.some(["sam2", "Ours", "Gate"]) == [SAM, HIGH, LOW, USUAL]
    assert TRACKERS.some(["gate"], narrow=True) == [TRACKERS.one("Gate")] == [USUAL]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("nobody", "matches none of its trackers: Gate:tau=0.25; Gate; "),
        ("Gate:tau=0.9", "The values of tau are: 0.25, 0.5, 0.7"),
        ("Gate:tua=0.7", "has no option tua; it has: tau, soft"),
        ("Gate:0.7", "key=value"),
        ("Gate:soft=false", "matches 2 of its trackers, but one is needed: Gate:tau=0.25; Gate$"),
    ],
)
def test_a_pattern_that_does_not_fit_says_what_there_is(pattern, message):
    with pytest.raises(InputError, match=message):
        TRACKERS.one(pattern)


@given(st.lists(st.text("aA :=,*[]|-1.", min_size=1).filter(str.strip), min_size=1, max_size=5, unique=True))
def test_any_label_picks_itself(labels):
    choices = Choices([Subject(label, (label,)) for label in labels], "trackers", "run")
    assert [choices.one(label) for label in labels] == labels


def test_datasets_match_by_their_defaults_and_by_their_folder():
    def dataset(label, name, planned_by=None):
        settings = Settings(adapter="static", adapter_version="1")
        fields = {"tracker": "static", "protocols": (), "sequences": [], "settings": settings}
        return dataset_subject(Manifest(dataset=label, dataset_name=name, planned_by=planned_by, **fields), {})

    subjects = [
        dataset("demo:frames=4", "demo"),
        dataset("demo:frames=4,seed=3 (anchors)", "demo", "anchors"),
        dataset("folder [test]", "folder"),
    ]
    choices = Choices(subjects, "datasets", "run")
    assert choices.matching("demo:seed=0") == ["demo:frames=4"]
    assert choices.matching("demo (anchors)") == choices.matching("demo:seed=3") == [subjects[1].label]
    assert choices.one("test") == choices.one("folder") == "folder [test]"
