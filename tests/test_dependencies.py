"""The declared dependencies, and the command line on whichever versions of them are installed."""

import subprocess
import sys
import tomllib

import pytest
import typer
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests import make
from vtbench.cli.app import app

DECLARED = tomllib.loads((make.ROOT / "pyproject.toml").read_text())["project"]["dependencies"]


def pins(text):
    pairs = [line.split("==") for line in text.splitlines() if not line.startswith("#")]
    return {canonicalize_name(name): version for name, version in pairs}


def command_lines(command, words=()):
    yield words
    for name, inner in getattr(command, "commands", {}).items():
        yield from command_lines(inner, (*words, name))


def test_each_dependency_is_tested_at_its_lower_bound_and_at_an_allowed_pin():
    script = [sys.executable, make.ROOT / ".ci/lowest_pins.py"]
    lowest = pins(subprocess.run(script, capture_output=True, text=True, check=True).stdout)
    constraints = pins((make.ROOT / "constraints.txt").read_text())
    for requirement in map(Requirement, DECLARED):
        name = canonicalize_name(requirement.name)
        if name not in ("torch", "torchvision", "sam2"):
            assert f">={lowest[name]}" in str(requirement.specifier)
        if name != "sam2":  # Pinned exactly in pyproject.toml.
            assert constraints[name] in requirement.specifier


@pytest.mark.parametrize("words", list(command_lines(typer.main.get_command(app))), ids=" ".join)
def test_each_command_has_help_and_names_an_unknown_option(cli, words):
    helped = cli(*words, "--help")
    assert (helped.code, helped.err) == (0, "")
    assert " ".join(["Usage: vtbench", *words]) in helped.out
    refused = cli(*words, "--no-such-option")
    assert refused.code == 2
    assert "--no-such-option" in refused.err
