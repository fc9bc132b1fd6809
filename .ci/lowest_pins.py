"""Prints pyproject.toml's dependencies, each pinned to its lower bound."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

TORCH_STACK = ("torch", "torchvision", "sam2")  # Gigabytes, which are not installed a second time.

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
for line in project["dependencies"]:
    requirement = Requirement(line)
    if requirement.name not in TORCH_STACK:
        (lowest,) = (bound.version for bound in requirement.specifier if bound.operator in (">=", "=="))
        print(f"{requirement.name}=={lowest}")
