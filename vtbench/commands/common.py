"""What the commands' functions share."""

import os
from typing import Any

from vtbench.plugins.options import Spec

PathLike = str | os.PathLike[str]


def as_list(value: Any) -> list[Any]:
    """For arguments that take one name or path, or several."""
    if value is None:
        return []
    return [value] if isinstance(value, str | os.PathLike | Spec) else list(value)
