"""The manual's commands. Those in `sh` blocks are run; those in `console` blocks need real data or hardware."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

from tests import make
from tests.datasets.test_users_files import video
from vtbench.cli.app import app
from vtbench.commands.experiment_file import read_experiment
from vtbench.commands.run.specs import tracker_specs
from vtbench.plugins.options import Spec
from vtbench.plugins.registry import open_dataset, plugin
from vtbench.plugins.trainer import Trainer

PAGES = [make.ROOT / "README.md", *sorted((make.ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page, language):
    lines = "".join(blocks(page, language)).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("vtbench ")]


def pages_with(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if commands(page, language)], ids=lambda p: p.name)


@pytest.fixture(autouse=True)
def workspace(own_folder):
    shutil.copytree(make.ROOT / "examples", "examples")
    video(Path("clip.mp4"))


@pages_with("sh")
def test_commands_run(cli, page):
    for arguments in commands(page, "sh"):
        outcome = cli(*arguments)
        assert outcome.code == 0, (arguments, outcome.err)


@pages_with("console")
def test_the_other_commands_have_valid_options(page):
    for arguments in commands(page, "console"):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        given = command.make_context(command.name, arguments).params
        if command.name == "run" and not given["file"]:
            shared = {key: given[key] for key in ("model", "image_size") if given[key]}
            assert tracker_specs(list(given["tracker"]), shared)
            assert [open_dataset(name) for name in given["dataset"]]
        if command.name == "train":
            spec = Spec.parse(given["trainer"])
            assert plugin("trainer", spec.name, Trainer).create(spec.name, spec.values)


def test_experiment_files_and_links():
    for page in PAGES:
        for block in blocks(page, "toml"):
            experiment = read_experiment(make.write(Path("experiment.toml"), block))
            assert tracker_specs(experiment.options["tracker"], {})
            assert [open_dataset(dataset.spec) for dataset in experiment.datasets]
        for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
            assert (page.parent / link).exists(), (page, link)
