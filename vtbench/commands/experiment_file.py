"""Reads an experiment's TOML file. Its keys are the options of `vtbench.run`, and its paths are relative to it."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model

from vtbench.commands.common import PathLike
from vtbench.commands.run.arguments import Boxes, Globs, Plugins, Roots
from vtbench.commands.run.options import run_options
from vtbench.io.reading import read_text, validate
from vtbench.plugins.options import Spec
from vtbench.support.console import say
from vtbench.support.errors import InputError


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


_TYPES_IN_TOML: dict[Any, Any] = {
    Plugins: Annotated[list[str | dict[str, Any]], BeforeValidator(_listed), Field(min_length=1)],
    Roots: Annotated[list[str], BeforeValidator(_listed)],
    Globs: Annotated[list[str], BeforeValidator(_listed)],
    Boxes: str | list[float] | list[str | list[float]],
    PathLike | None: str,
}
"""By the annotation in `vtbench.run`. Numbers, switches and text keep theirs."""
_PLURALS = {"trackers": "tracker", "datasets": "dataset", "sequences": "sequence"}


@dataclass(frozen=True)
class ListedDataset:
    spec: Spec
    root: Path | None = None
    """The `data_root` in its own table."""


@dataclass(frozen=True)
class Experiment:
    datasets: list[ListedDataset]
    roots: list[Path]
    """The file's `data_root`, which is for the datasets without their own."""
    options: dict[str, Any]
    """The file's other keys, as arguments of `vtbench.run`."""


class _PluginTable(BaseModel):
    """A name, and options as further keys. A list sweeps a tracker's option."""

    model_config = ConfigDict(extra="allow")
    name: str

    def spec(self) -> Spec:
        return Spec(self.name, self.model_extra or {})


class _DatasetTable(_PluginTable):
    data_root: str | None = None


def read_experiment(path: Path) -> Experiment:
    options = _checked_keys(path)
    datasets = [_dataset(item, path) for item in options.pop("dataset", [])]
    roots = [_beside(path, root) for root in options.pop("data_root", [])]
    if "tracker" in options:
        options["tracker"] = [_tracker(item, path) for item in options["tracker"]]
    if "protocol" in options:
        options["protocol"] = _with_script_found(options["protocol"], path)
    if "out" in options:
        options["out"] = _beside(path, options["out"])
    return Experiment(datasets=datasets, roots=roots, options=options)


def _checked_keys(path: Path) -> dict[str, Any]:
    """What the file gives, by the names that `vtbench.run` has for it."""
    try:
        written = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from error
    schema = _schema()
    given = {}
    for key, value in written.items():
        name = key.lower().replace("-", "_")
        name = _PLURALS.get(name, name)
        if name not in schema.model_fields:
            raise InputError(f"{path}: there is no option {key!r}; there are: {', '.join(schema.model_fields)}")
        if name in given:
            raise InputError(f"{path}: {name} is given twice, in two spellings")
        given[name] = value
    return validate(schema, given, path).model_dump(exclude_unset=True)


def _schema() -> type[BaseModel]:
    """No key is required, since the command line may give what the file lacks."""
    fields: dict[str, Any] = {}
    for option in run_options():
        fields[option.name] = (_TYPES_IN_TOML.get(option.annotation, option.annotation), None)
    return create_model("ExperimentKeys", __config__=ConfigDict(strict=True), **fields)


def _tracker(item: str | dict[str, Any], path: Path) -> Spec:
    spec = Spec.parse(item) if isinstance(item, str) else validate(_PluginTable, item, f"{path}: tracker").spec()
    return Spec(_with_script_found(spec.name, path), spec.values)


def _dataset(item: str | dict[str, Any], path: Path) -> ListedDataset:
    if isinstance(item, str):
        return ListedDataset(Spec.parse(item))
    table = validate(_DatasetTable, item, f"{path}: dataset")
    root = None if table.data_root is None else _beside(path, table.data_root)
    return ListedDataset(table.spec(), root)


def _beside(path: Path, written: str) -> Path:
    return path.parent / Path(written).expanduser()


def _with_script_found(plugin: str, path: Path) -> str:
    """`file.py:Class` with its file taken from the experiment's folder or, if it is not there, the working one."""
    stem, is_script, rest = plugin.partition(".py:")
    if not is_script:
        return plugin
    beside = _beside(path, f"{stem}.py")
    in_working_folder = Path(f"{stem}.py")
    if in_working_folder.is_file():
        if not beside.is_file():
            return plugin
        if not beside.samefile(in_working_folder):
            say(f"{path}: using {beside}, not the {in_working_folder} in the working folder.")
    return f"{beside}:{rest}"
