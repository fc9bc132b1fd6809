"""Turns the trackers and datasets that the user has named into specs."""

from typing import Any

from vtbench.commands.common import as_list, flag
from vtbench.commands.run.arguments import Plugins
from vtbench.plugins.options import Spec
from vtbench.plugins.registry import Origin
from vtbench.running.loading import Loader
from vtbench.running.plan import Setup
from vtbench.support.errors import InputError


def parse_specs(plugins: Plugins) -> list[Spec]:
    items: list[Any] = [plugins] if isinstance(plugins, type) else as_list(plugins)
    if odd := [item for item in items if not isinstance(item, str | Spec)]:
        raise InputError(f"{odd[0]!r} is no name; write a tracker as NAME or as 'file.py:Class'")
    return [Spec.parse(item) if isinstance(item, str) else item for item in items]


def shared_options(*, model: str | None, image_size: int | None) -> dict[str, Any]:
    """The options to set on every tracker that has them."""
    options = {"model": model, "image_size": image_size}
    return {key: value for key, value in options.items() if value is not None}


def tracker_specs(trackers: Plugins, shared: dict[str, Any]) -> list[Spec]:
    """Wrong names, and wrong options of the built-in trackers, are refused here, before any data is read."""
    specs = parse_specs(trackers)
    if not specs:
        raise InputError("give at least one --tracker; `vtbench trackers` lists them")
    loader = Loader(Setup())
    for spec in specs:
        if Origin.of(spec.name).built_in:
            for variant in loader.expand(spec, shared):
                loader.create(variant)
    return specs


def dataset_specs(datasets: Plugins, prompts: dict[str, Any]) -> list[Spec]:
    """Those of the `prompts` that are not None, such as `box`, become options of the dataset."""
    specs = parse_specs(datasets)
    if not specs:
        raise InputError("give at least one --dataset; `vtbench datasets` lists them")
    given = {key: value for key, value in prompts.items() if value is not None}
    for key in given:
        if len(specs) > 1 or key in specs[0].values:
            raise InputError(f"{flag(key)} is for a single dataset that has no {key}= of its own")
    return [Spec(spec.name, spec.values | given) for spec in specs]
