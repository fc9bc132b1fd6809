"""No command ignores an option that it was given."""

from pathlib import Path

import pytest

from tests import make
from tests.datasets.test_users_files import video

RUN = "run --tracker static --dataset demo"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{RUN} --out a --out b", "--out is given 2 times"),
        (f"{RUN} --report --no-report", "--report or --no-report is given 2 times"),
        ("import x --format boxes --tracker t --dataset demo --dataset otb", "--dataset is given 2 times"),
        ("show run --sequence a --sequence b", "--sequence is given 2 times"),
        ("datasets check otb --data-root a --data-root b", "--data-root is given 2 times"),
        (f"{RUN} --dataset demo", "demo is given twice"),
        (f"{RUN} --data-root boxes", "takes no --data-root"),
        ("run --tracker static --data-root a --data-root b", "1 datasets and 2 data roots"),
        (f"{RUN} --seed 3", "give --jitter too"),
        (f"{RUN} --update --overwrite", "cannot go with"),
        (f"{RUN} --isolate --batch-size 4", "cannot go with"),
        (f"{RUN} --debug --timeout 4", "cannot go with"),
        (f"{RUN} --timeout 0", "must be above 0"),
        ("compare run --save-baseline b.json --junit j.xml", "--junit has no effect"),
        ("train --steps 3", "--steps has no effect"),
    ],
)
def test_refusals(cli, command, message):
    outcome = cli(*command.split())
    assert (outcome.code, message in outcome.err) == (2, True), outcome.err


def test_a_model_that_no_tracker_takes_is_mentioned(cli, box_data):
    assert "--model has no effect" in cli("run", box_data, "--tracker=static", "--model=tiny", "--no-report").err


def test_each_box_is_an_object(cli):
    video(Path("clip.mp4"))
    command = "run clip.mp4 --tracker static --box 1,2,5,6 --box 20,20,30,40 --out run --no-report"
    assert cli(*command.split()).code == 0
    assert [boxes[-1] for boxes, _ in make.predictions("run").values()] == [[1, 2, 5, 6], [20, 20, 30, 40]]
