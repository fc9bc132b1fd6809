"""`vtbench run experiment.toml`: the options of one or more runs, kept in a file."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from vtbench.commands.common import PathLike, as_list
from vtbench.commands.run import run
from vtbench.io.reading import read_text, validate
from vtbench.plugins.options import Spec
from vtbench.reporting.tables import Tables
from vtbench.support.errors import InputError


class _Plugin(BaseModel):
    """A name, and options as further keys. A list sweeps a tracker's option."""

    model_config = ConfigDict(extra="allow")
    name: str


class _Experiment(BaseModel):
    model_config = ConfigDict(extra="forbid", protected_namespaces=())
    tracker: str | list[str | _Plugin] = Field(min_length=1)
    dataset: str | list[str | _Plugin] = Field(min_length=1)
    data_root: str | None = None
    out: str | None = None
    sequence: str | list[str] | None = None
    model: str | None = None
    image_size: int | None = None
    prompt: str | None = None
    starts: int | None = None
    jitter: float | None = None
    seed: int | None = None
    device: str | None = None
    precision: str | None = None
    batch_size: int | None = None
    compile: bool | None = None
    isolate: bool | None = None
    timeout: float | None = None
    allow_partial: bool | None = None


def run_experiment(path: PathLike, **overrides: Any) -> Tables:
    """Run the file's trackers on its datasets. Keywords are those of `run`, and replace the file's."""
    try:
        keys = tomllib.loads(read_text(Path(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from error
    plural = {"trackers": "tracker", "datasets": "dataset", "sequences": "sequence"}
    named = {plural.get(key.lower(), key.lower().replace("-", "_")): value for key, value in keys.items()}
    if len(named) < len(keys):
        raise InputError(f"{path}: a key is given twice, in two spellings")
    experiment = validate(_Experiment, named, Path(path))
    options = experiment.model_dump(exclude_none=True)
    for key in {"data_root", "out"} & options.keys():
        options[key] = Path(path).parent / Path(options[key]).expanduser()
    options |= {"tracker": _specs(experiment.tracker), "dataset": _specs(experiment.dataset)} | overrides
    return run(**options)


def _specs(items: str | list[str | _Plugin]) -> list[Spec]:
    return [Spec.parse(i) if isinstance(i, str) else Spec(i.name, i.model_extra or {}) for i in as_list(items)]
