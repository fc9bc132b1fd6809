"""Commands that refuse an option given twice, where the parser would keep the last and drop the other in silence."""

from typing import Any

from typer.core import TyperCommand

from vtbench.support.errors import InputError


class StrictCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:  # As it is for shell completion.
            _, _, given = self.make_parser(ctx).parse_args(list(args))
            for option in given:
                is_switch = getattr(option, "is_flag", False) and not option.secondary_opts
                if given.count(option) > 1 and not option.multiple and not is_switch:
                    names = " or ".join([*option.opts, *option.secondary_opts])
                    raise InputError(f"{names} is given {given.count(option)} times, but {ctx.info_name} takes it once")
        return super().parse_args(ctx, args)
