"""No command ignores an option that it was given."""

import inspect
from importlib import import_module
from pathlib import Path

import pytest

import vtbench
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
        (f"{RUN} --debug --isolate", "cannot go with"),
        (f"{RUN} --debug --device cpu,cpu", "cannot go with"),
        (f"{RUN} --batch-size 0", "from 1 to 256"),
        (f"{RUN} --dataset otb --data-root a --data-root b", "demo is generated"),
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


@pytest.mark.parametrize(
    "name",
    [
        "report",
        "compare",
        "import_",
        "export",
        "show",
        "explain",
        "train",
        "check_tracker",
        "check_dataset",
        "download_dataset",
    ],
)
def test_a_command_has_the_arguments_and_defaults_of_its_function(name):
    of_command = inspect.signature(getattr(import_module("vtbench.cli.app"), name)).parameters
    for argument in inspect.signature(getattr(vtbench, name)).parameters.values():
        if argument.name != "echo" and argument.kind != argument.VAR_KEYWORD:
            assert argument.default in (argument.empty, of_command[argument.name].default), argument.name


def test_each_box_is_an_object(cli):
    video(Path("clip.mp4"))
    command = "run clip.mp4 --tracker static --box 1,2,5,6 --box 20,20,30,40 --out run --no-report"
    assert cli(*command.split()).code == 0
    assert [boxes[-1] for boxes, _ in make.predictions("run").values()] == [[1, 2, 5, 6], [20, 20, 30, 40]]
