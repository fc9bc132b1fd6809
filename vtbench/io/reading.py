"""Reads text and JSON files, and checks their contents against a schema."""

import hashlib
import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from vtbench.support import limits
from vtbench.support.errors import InputError

Model = TypeVar("Model", bound=BaseModel)


def read_text(path: Path) -> str:
    if path.stat().st_size > limits.TEXT_BYTES:
        raise InputError(f"{path}: larger than the limit of {limits.TEXT_BYTES >> 20} MiB for text and JSON files")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text ({error.reason} at byte {error.start}); save it as UTF-8") from error


def read_names(path: Path) -> list[str]:
    """The lines of a list file, without empty ones."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from error


def validate(model: type[Model], data: Any, source: Path | str) -> Model:
    """Check `data` against a schema. The error names the source and the first faulty field."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        cause = first["msg"].removeprefix("Value error, ")
        given = f" (got {first['input']!r:.60})" if isinstance(first["input"], str | int | float) else ""
        raise InputError(f"{source}: {place + ': ' if place else ''}{cause}{given}") from error


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
