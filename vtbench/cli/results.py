"""The command `results`, which lists, and its subcommands, which remove, restore and rename."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer
from typer.core import TyperGroup

import vtbench
from vtbench.cli import parameters as p
from vtbench.cli.strict import StrictCommand
from vtbench.support.errors import InputError

_Trackers = Annotated[list[str] | None, Option(help="A pattern, such as NAME:key=value. Repeatable.")]
_Datasets = Annotated[list[str] | None, Option(help="Likewise.")]


class _ListsByDefault(TyperGroup):
    """Reads `results RUN` as `results list RUN`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        names_command = bool(args) and args[0] in (*self.commands, *ctx.help_option_names)
        return super().parse_args(ctx, args if names_command else ["list", *args])


results_app = Typer(cls=_ListsByDefault, help="List stored results, or remove, restore or rename some.", **p.PLAIN)


@results_app.command("list", cls=StrictCommand)
def results(
    run: Annotated[Path | None, Argument(help="A run folder. Default: all under results/.")] = None,
    tracker: _Trackers = None,
    dataset: _Datasets = None,
) -> None:
    """List the results. The word `list` can be left out."""
    vtbench.results(run, tracker=tracker, dataset=dataset, echo=True)


@results_app.command("remove", cls=StrictCommand)
def remove_results(run: p.RunFolder, tracker: _Trackers = None, dataset: _Datasets = None) -> None:
    """Take results out of a run. They are kept in RUN/removed."""
    vtbench.remove_results(run, tracker=tracker, dataset=dataset)


@results_app.command("restore", cls=StrictCommand)
def restore_results(run: p.RunFolder, tracker: _Trackers = None, dataset: _Datasets = None) -> None:
    """Bring back what was last removed."""
    vtbench.restore_results(run, tracker=tracker, dataset=dataset)


@results_app.command("rename", cls=StrictCommand)
def rename_results(
    run: p.RunFolder,
    words: Annotated[list[str] | None, Argument(metavar="[PATTERN NAME]", help="In place of the options.")] = None,
    tracker: Annotated[str | None, Option(help="A pattern that matches one tracker.")] = None,
    to: Annotated[str | None, Option(help="Its new label.")] = None,
) -> None:
    """Give a tracker's results another label."""
    given = [word for word in (tracker, *(words or ()), to) if word is not None]
    if len(given) != 2:
        raise InputError("write `vtbench results rename RUN --tracker PATTERN --to NAME`")
    pattern, name = given
    vtbench.rename_results(run, tracker=pattern, to=name)
