"""What the commands' functions share. `--help` imports this module, so it imports nothing heavy."""

import os
from collections.abc import Iterable
from typing import Any

PathLike = str | os.PathLike[str]


def as_list(value: Any) -> list[Any]:
    """For arguments that take one name or path, or several."""
    if value is None:
        return []
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return [value]


def flag(name: str) -> str:
    """An argument's name on the command line: `--data-root` for `data_root`."""
    return "--" + name.replace("_", "-")
