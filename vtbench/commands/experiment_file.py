"""Reads an experiment's TOML file. Its keys are the options of `vtbench.run`, and its paths are relative to it."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model

from vtbench.commands.common import PathLike
from vtbench.commands.run.arguments import Boxes, Globs, Plugins, Roots
from vtbench.commands.run.options import run_options
from vtbench.io.names import slug
from vtbench.io.reading import read_text, validate
from vtbench.plugins.options import Spec
from vtbench.plugins.registry import split_alias
from vtbench.reporting.lineup import Lineup, parse_names
from vtbench.store.folder import RESULTS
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
_PLURALS = {"trackers": "tracker", "datasets": "dataset", "sequences": "sequence", "names": "name"}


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
    lineup: Lineup
    """From its table `[report]`, and the order of its trackers."""


class _ReportTable(BaseModel):
    """The options of `vtbench report` that select, order and name trackers."""

    model_config = ConfigDict(extra="forbid", strict=True)
    tracker: Annotated[list[str], BeforeValidator(_listed)] = []
    name: dict[str, str] | list[str] | str = []
    against: str | None = None


class _PluginTable(BaseModel):
    """A name, and options as further keys. A list sweeps a tracker's option."""

    model_config = ConfigDict(extra="allow")
    name: str

    def spec(self) -> Spec:
        return Spec(self.name, self.model_extra or {})


class _DatasetTable(_PluginTable):
    data_root: str | None = None


def read_experiment(path: Path) -> Experiment:
    written = _read_toml(path)
    report_table = written.pop("report") if isinstance(written.get("report"), dict) else {}
    options = _checked_keys(written, path)
    datasets = [_dataset(item, path) for item in options.pop("dataset", [])]
    roots = [_beside(path, root) for root in options.pop("data_root", [])]
    if "tracker" in options:
        options["tracker"] = [_tracker(item, path) for item in options["tracker"]]
    if "protocol" in options:
        options["protocol"] = _with_script_found(options["protocol"], path)
    if "out" in options:
        options["out"] = _beside(path, options["out"])
    lineup = _lineup(report_table, options.get("tracker", []), path)
    return Experiment(datasets=datasets, roots=roots, options=options, lineup=lineup)


def run_folders(datasets: list[Spec], out: PathLike | None) -> list[Path]:
    """Where a run on these datasets puts its results."""
    names = [spec.name.lower() for spec in datasets] or ["folder"]
    return [Path(out)] if out else list(dict.fromkeys(RESULTS / slug(name) for name in names))


def _lineup(written: dict[str, Any], trackers: list[Spec], path: Path) -> Lineup:
    where = f"{path}: [report]"
    table = validate(_ReportTable, _by_option(written, _ReportTable, where), where)
    try:
        names = parse_names(table.name)
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
    order = list(dict.fromkeys(split_alias(spec.name)[0] or spec.name.rpartition(".py:")[2] for spec in trackers))
    return Lineup(tracker=table.tracker, name=names, against=table.against, order=order)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from error


def _checked_keys(written: dict[str, Any], path: Path) -> dict[str, Any]:
    """What the file gives, by the names that `vtbench.run` has for it."""
    schema = _schema()
    return validate(schema, _by_option(written, schema, path), path).model_dump(exclude_unset=True)


def _by_option(written: dict[str, Any], schema: type[BaseModel], where: object) -> dict[str, Any]:
    """A key may be in the plural, in capitals or with hyphens."""
    given = {}
    for key, value in written.items():
        name = key.lower().replace("-", "_")
        name = _PLURALS.get(name, name)
        if name not in schema.model_fields:
            raise InputError(f"{where}: there is no option {key!r}; there are: {', '.join(schema.model_fields)}")
        if name in given:
            raise InputError(f"{where}: {name} is given twice, in two spellings")
        given[name] = value
    return given


def _schema() -> type[BaseModel]:
    """No key is required, since the command line may give what the file lacks."""
    fields: dict[str, Any] = {}
    for option in run_options():
        fields[option.name] = (_TYPES_IN_TOML.get(option.annotation, option.annotation), None)
    return create_model("ExperimentKeys", __config__=ConfigDict(strict=True), **fields)


def _tracker(item: str | dict[str, Any], path: Path) -> Spec:
    spec = Spec.parse(item) if isinstance(item, str) else validate(_PluginTable, item, f"{path}: tracker").spec()
    alias, plugin = split_alias(spec.name)
    found = _with_script_found(plugin, path)
    return Spec(f"{alias}={found}" if alias else found, spec.values)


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
