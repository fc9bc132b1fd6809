"""What the commands' functions share."""

import os
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")
PathLike = str | os.PathLike[str]


def as_list(value: T | Iterable[T] | None) -> list[T]:
    """For arguments that take one name or path, or several."""
    if value is None:
        return []
    return [value] if isinstance(value, str | os.PathLike) else list(value)  # type: ignore[list-item, arg-type]
