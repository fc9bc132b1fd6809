"""Refuses options that would be dropped in silence: those given twice, and those that have no effect."""

from typing import Any

from typer import Context
from typer.core import TyperCommand

from vtbench.commands.common import flag
from vtbench.support.errors import InputError


class StrictCommand(TyperCommand):
    """Refuses an option given twice, of which the parser would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:  # As it is for shell completion.
            _, _, given = self.make_parser(ctx).parse_args(list(args))
            for option in given:
                is_switch = getattr(option, "is_flag", False) and not option.secondary_opts
                if given.count(option) > 1 and not option.multiple and not is_switch:
                    names = " or ".join([*option.opts, *option.secondary_opts])
                    raise InputError(f"{names} is given {given.count(option)} times, but {ctx.info_name} takes it once")
        return super().parse_args(ctx, args)


def given_names(context: Context) -> set[str]:
    """The parameters that are on the command line."""
    sources = {name: context.get_parameter_source(name) for name in context.params}
    return {name for name, source in sources.items() if source and source.name != "DEFAULT"}


def refuse_others(context: Context, *, used: set[str], when: str) -> None:
    ignored = given_names(context) - used
    if ignored:
        raise InputError(f"{flag(min(ignored))} has no effect {when}")
