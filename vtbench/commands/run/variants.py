"""Asks the worker which variants the trackers have: one for each combination of swept values."""

from collections.abc import Callable
from typing import Any

from vtbench.commands.common import flag
from vtbench.plugins.options import Spec
from vtbench.plugins.registry import Origin
from vtbench.running.faults import Fault
from vtbench.running.inputs import Input
from vtbench.running.plan import Variant
from vtbench.running.starts import cannot_take_points
from vtbench.support.console import say
from vtbench.support.errors import InputError


def find_variants(
    describe: Callable[[Spec, dict[str, Any]], list[Variant]], specs: list[Spec], shared: dict[str, Any]
) -> tuple[list[Variant], dict[str, Fault]]:
    """The variants of the trackers that can be imported, in the order given, and by name the faults of the others."""
    by_position: dict[int, list[Variant]] = {}
    faults: dict[str, Fault] = {}
    # The user's come first, while the worker has not imported torch and can still be forked.
    users_first = sorted(range(len(specs)), key=lambda position: Origin.of(specs[position].name).built_in)
    for position in users_first:
        spec = specs[position]
        try:
            by_position[position] = describe(spec, shared)
        except Fault as fault:
            faults[spec.name] = fault
    in_order = [variant for position in sorted(by_position) for variant in by_position[position]]
    return _without_repeats(in_order), faults


def _without_repeats(variants: list[Variant]) -> list[Variant]:
    """Results are stored by label, so two variants may share one only if they are the same."""
    by_label: dict[str, Variant] = {}
    for variant in variants:
        first = by_label.setdefault(variant.label, variant)
        if Origin.of(first.spec.name) != Origin.of(variant.spec.name):
            raise InputError(
                f"{first.spec.name} and {variant.spec.name} are both called {variant.label}; "
                f"give one another name, as in --tracker Other={variant.spec.name}"
            )
        if first.settings != variant.settings:
            raise InputError(f"two trackers with different options are both called {variant.label}")
    return list(by_label.values())


def check_variants(variants: list[Variant], inputs: list[Input], shared: dict[str, Any]) -> None:
    """Refuse a tracker that cannot take the prompts, and mention the `shared` options that none has."""
    if any(target.prompt_point for source in inputs for sequence in source.sequences for target in sequence.targets):
        for variant in variants:
            if not variant.takes_points:
                raise cannot_take_points(variant.label)
    for key in shared:
        if not any(key in variant.settings.options for variant in variants):
            say(f"{flag(key)} has no effect: none of these trackers has the option {key}.")
