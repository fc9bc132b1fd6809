"""The command `run`, whose options are those of the function `vtbench.run`."""

from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

import vtbench
from vtbench.cli.outcome import exit_if_any
from vtbench.cli.parameters import DATASET_NAMES, PROTOCOL_NAMES, TRACKER_NAMES
from vtbench.cli.strict import given_names
from vtbench.commands.common import PathLike, flag
from vtbench.commands.run.arguments import Boxes, Globs, Plugins, Roots
from vtbench.commands.run.options import RunOption, run_options
from vtbench.support.errors import InputError

_REPEATABLE: dict[Any, Any] = {Plugins: list[str], Roots: list[Path], Globs: list[str], Boxes: list[str]}
_SINGLE: dict[Any, Any] = {PathLike | None: Path | None, int | str | None: str | None}
"""These two have the types on the command line, by the annotation in `vtbench.run`."""
_COMPLETIONS = {"tracker": TRACKER_NAMES, "dataset": DATASET_NAMES, "protocol": PROTOCOL_NAMES}
_File = Annotated[Path | None, Argument(help="An experiment's TOML file, or a video or folder to track.")]


def run(context: Context, file: _File = None, **values: Any) -> None:
    """Run trackers on datasets. Running again finishes what is missing."""
    # An option that is not on the command line takes the experiment's value, or the function's default.
    given = given_names(context)
    options = {name: value for name, value in values.items() if name in given}
    if file and file.suffix.lower() == ".toml":
        exit_if_any(vtbench.run_experiment(file, **options, echo=True).failed)
        return
    if file:
        if "data_root" in options:
            raise InputError(f"give either {file} or --data-root")
        options["data_root"] = file
    if "dataset" not in options and "data_root" not in options:
        raise InputError("give --dataset, a video or an experiment file; `vtbench datasets` lists the datasets")
    trackers = options.pop("tracker", [])
    exit_if_any(vtbench.run(trackers, **options, echo=True).failed)


def _parameter(option: RunOption) -> Parameter:
    """An option as Typer expects to find it in a command's signature."""
    annotation, default, help_text = option.annotation, option.default, option.help
    if annotation in _REPEATABLE:
        annotation, default, help_text = _REPEATABLE[annotation] | None, None, f"{help_text} Repeatable."
    else:
        annotation = _SINGLE.get(annotation, annotation)
    # A switch that is off by default is named, so that Typer adds no --no-NAME.
    names = [flag(option.name)] if default is False else []
    declaration = Option(*names, help=help_text, autocompletion=_COMPLETIONS.get(option.name))
    return Parameter(
        option.name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[annotation, declaration]
    )


def _signature() -> Signature:
    """That of `run`, with the options in place of `**values`."""
    written = signature(run).parameters
    options = [_parameter(option) for option in run_options()]
    return Signature([written["context"], written["file"], *options])


run.__signature__ = _signature()  # type: ignore[attr-defined]
