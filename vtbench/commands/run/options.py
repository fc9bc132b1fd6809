"""Reads the options of `vtbench.run` from its signature and docstring, for the command line and experiment files."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from vtbench.commands.run.api import run


@dataclass(frozen=True)
class RunOption:
    name: str
    annotation: Any
    default: Any
    help: str


def run_options() -> list[RunOption]:
    """All arguments but `echo`, which is only for callers in Python."""
    helps = documented_arguments(run)
    return [
        RunOption(name=name, annotation=parameter.annotation, default=parameter.default, help=helps.get(name, ""))
        for name, parameter in inspect.signature(run).parameters.items()
        if name != "echo"
    ]


def documented_arguments(function: Callable[..., Any]) -> dict[str, str]:
    """The descriptions under `Args:` in a docstring, by name. Empty under `python -OO`, which drops docstrings."""
    docstring = inspect.getdoc(function) or ""
    section = docstring.partition("Args:\n")[2].partition("\n\n")[0]
    unwrapped = re.sub(r"\n {8}", " ", section)  # A description's further lines are indented twice.
    return dict(re.findall(r"^ {4}\**(\w+): (.+)$", unwrapped, re.MULTILINE))
