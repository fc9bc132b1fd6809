"""Experiment files."""

import inspect
import shutil
from pathlib import Path

import pytest

import vtbench
from tests import make
from tests.datasets.test_users_files import video
from vtbench.commands import experiment
from vtbench.plugins.options import Spec

STATIC = 'tracker = "static"\n'
OWN_ROOTS = 'dataset = [{name = "otb", data_root = "a"}, "demo", "lasot", {name = "davis", data_root = "b"}]'


def plan(text):
    return make.write(Path("plans/e.toml"), text)


@pytest.fixture
def passed(monkeypatch):
    """Gives the arguments with which an experiment calls `run`."""
    monkeypatch.setattr(experiment, "run", dict)
    return lambda text, **overrides: vtbench.run_experiment(plan(text), **overrides)


def test_every_option_of_run_is_a_key(passed):
    plain = {"model": "tiny", "image_size": 64, "protocol": "otb", "prompt": "box", "starts": 2, "jitter": 0.5}
    plain |= {"seed": 1, "device": "cpu", "precision": "float32", "batch_size": 2, "timeout": 5, "shard": "1/2"}
    plain |= {"ray": "auto", "box": [1, 2, 3, 4], "sequence": ["a"], "report": False, "point": [5, 6], "at": 3}
    plain |= dict.fromkeys(["compile", "isolate", "debug", "allow_partial", "update", "overwrite", "dry_run"], True)
    lines = [f"{key} = {value!r}".lower() for key, value in plain.items()]
    arguments = passed(STATIC + 'dataset = "otb"\ndata_root = "d"\nout = "o"\n' + "\n".join(lines))
    paths = {"data_root": [Path("plans/d")], "out": Path("plans/o")}
    assert arguments == plain | paths | {"tracker": [Spec("static")], "dataset": [Spec("otb")]}
    assert {*arguments, "echo"} == set(inspect.signature(vtbench.run).parameters)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STATIC + 'report = "no"', "report: Input should be a valid boolean"),
        (STATIC + "starts = true", "starts: Input should be a valid integer"),
        (STATIC + "echo = true", "no option 'echo'"),
        (STATIC + "image-size = 1\nimage_size = 2", "given twice"),
        (STATIC + 'dataset = [{data_root = "a"}]', "dataset: name: Field required"),
        (STATIC + 'dataset = [{name = "otb", data_root = 1}]', "dataset: data_root: "),
        (STATIC + 'dataset = ["otb", "lasot"]\ndata_root = "a"', "give each its own"),
        (STATIC + "[report]\nnme = 1", "[report]: there is no option 'nme'"),
        (STATIC + '[report]\nname = "Ours"', "[report]: 'Ours': write a name as NAME=PATTERN"),
        (STATIC, "names no dataset"),
        ('dataset = "demo"', "names no tracker"),
    ],
)
def test_a_wrong_file_is_named(cli, text, message):
    outcome = cli("run", plan(text))
    assert outcome.code == 2
    assert "plans/e.toml: " in outcome.err
    assert message in outcome.err


@pytest.mark.parametrize(
    ("text", "overrides", "roots"),
    [
        (OWN_ROOTS, {}, ["a", None, None, "b"]),
        (OWN_ROOTS + '\ndata_root = "c"', {}, ["a", None, "c", "b"]),
        (OWN_ROOTS, {"dataset": "DAVIS"}, ["b"]),
        (OWN_ROOTS, {"dataset": ["got10k", "otb:rotation=apply"]}, [None, "a"]),
        ('dataset = ["otb", "lasot"]\ndata_root = ["a", "b"]', {"dataset": "lasot"}, ["b"]),
        ('dataset = ["otb", "lasot"]\ndata_root = "a"', {"dataset": "lasot"}, ["a"]),
        ('dataset = "otb"\ndata_root = "a"', {"dataset": "demo"}, [None]),
        ('dataset = [{name = "folder", data_root = "a"}, {name = "folder", data_root = "b"}]', {}, ["a", "b"]),
    ],
)
def test_data_roots(passed, text, overrides, roots):
    expected = [Path("plans", root) if root else None for root in roots]
    assert passed(STATIC + text, **overrides)["data_root"] == expected


def test_a_choice_between_two_roots_is_not_guessed(passed):
    text = STATIC + 'dataset = [{name = "folder", data_root = "a"}, {name = "folder", data_root = "b"}]'
    with pytest.raises(vtbench.InputError, match="several data roots"):
        passed(text, dataset="folder")
    assert passed(text, dataset="folder", data_root="c")["data_root"] == "c"


def test_datasets_with_and_without_a_root_run_together(box_data):
    make.box_dataset(Path("datasets/otb"))
    video(Path("clip.mp4"))
    datasets = '[{name = "folder", data_root = "../clip.mp4", box = [1, 2, 5, 6]}, "otb", "synthetic:frames=3"]'
    tables = vtbench.run_experiment(plan(STATIC + f'dataset = {datasets}\nout = "run"\nreport = false'))
    assert tables.failed.empty
    assert len(set(tables.timing["dataset"])) == 3
    assert not Path("plans/run/report").exists()


def test_the_command_line_overrides_the_file(cli, box_data):
    file = plan(STATIC + 'dataset = "otb"\ndata_root = "../boxes"\nreport = false\noverwrite = true\nsequence = "a"')
    assert cli("run", file, "--out", "run").code == 0
    before = make.stored("run")
    assert len(before) == 1
    assert not Path("run/report").exists()
    assert cli("run", file, "--out", "run", "--report", "--update", "--sequence", "*").code == 0
    assert before.items() < make.stored("run").items()
    assert Path("run/report/index.html").exists()


@pytest.mark.parametrize("folder", ["plans", "."])
def test_scripts_are_found_beside_the_file_or_in_the_working_folder(box_data, folder):
    file = plan('tracker = "mine.py:Bright"\nprotocol = "rules.py:Restarts:every=2"\nreport = false\ndataset = "otb"')
    shutil.copy(make.ROOT / "tests/trackers.py", Path(folder, "mine.py"))
    shutil.copy(make.ROOT / "examples/plugin/restart_protocol.py", Path(folder, "rules.py"))
    summary = vtbench.run_experiment(file, data_root=box_data).summary
    assert summary[["tracker", "metric"]].values.tolist() == [["Bright", "iou"]]


def test_of_two_scripts_the_one_beside_the_file_is_taken(passed, capsys):
    make.write(Path("mine.py"), "")
    make.write(Path("plans/mine.py"), "")
    assert passed('tracker = "mine.py:A:b=1"\ndataset = "demo"')["tracker"] == [Spec("plans/mine.py:A", {"b": "1"})]
    assert "using plans/mine.py" in capsys.readouterr().err
