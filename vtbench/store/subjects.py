"""Stored trackers and datasets as patterns see them."""

from collections.abc import Mapping
from typing import Any

from vtbench.plugins.dataset import Dataset
from vtbench.plugins.patterns import Subject, label_spec
from vtbench.plugins.registry import plugin
from vtbench.store.manifest import Manifest, Settings
from vtbench.store.places import plain_label
from vtbench.support.errors import InputError


def tracker_subject(label: str, settings: Settings, stored_label: str, aliases: Mapping[str, str]) -> Subject:
    """`label` is `stored_label`, with the run's name after it if several runs have that tracker."""
    spelled = label_spec(stored_label)
    run_tag = label.removeprefix(stored_label)
    # A list is stored in another form than a label spells it in.
    stored = {
        key: value
        for key, value in settings.options.items()
        if not (isinstance(value, list | dict) and key in spelled.values)
    }
    return Subject(
        label,
        names=(spelled.name, settings.adapter, stored_label),
        options=spelled.values | stored,
        tags=(run_tag,) if run_tag else (),
        aliases=(aliases[label],) if label in aliases else (),
    )


def dataset_subject(manifest: Manifest, aliases: Mapping[str, str]) -> Subject:
    """A label such as `folder [test]` can also be picked by `test`."""
    label = manifest.dataset
    without_place = plain_label(label)
    place_tag = label.removeprefix(without_place)
    plan_tag = f" ({manifest.planned_by})" if manifest.planned_by else ""
    spelled = label_spec(without_place.removesuffix(plan_tag))
    further = [aliases.get(label, ""), place_tag.strip(" []")]
    return Subject(
        label,
        names=(manifest.dataset_name,),
        options=_all_options(manifest.dataset_name, spelled.values),
        tags=tuple(tag for tag in (plan_tag, place_tag) if tag),
        aliases=tuple(name for name in further if name),
    )


def _all_options(name: str, values: dict[str, Any]) -> dict[str, Any]:
    """A dataset's label has only the options that are not the defaults. Its reader, if installed, has the rest."""
    try:
        kind = plugin("dataset", name, Dataset).Options
        options = kind.parse(name, kind.formerly | values)
    except InputError:
        return values
    return options.model_dump(mode="json", exclude=set(options.unlabelled))
