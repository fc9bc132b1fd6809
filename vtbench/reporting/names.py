"""Short names for trackers: only the options that tell them apart stay in a name, and the others go into a caption."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from vtbench.io.names import natural_key
from vtbench.plugins.options import spell
from vtbench.plugins.patterns import label_spec
from vtbench.store.results import TrackerResults

TITLES = {
    "sam2": "SAM 2",
    "samurai": "SAMURAI",
    "dam4sam": "DAM4SAM",
    "sam2long": "SAM2Long",
    "efficienttam": "EfficientTAM",
    "edgetam": "EdgeTAM",
    "sam3": "SAM 3",
    "sam-pm": "SAM-PM",
    "sam": "SAM",
    "mil": "MIL",
}
"""The built-in trackers, as their papers spell them."""
_DATASET_TITLES = {
    **{name: name.upper() for name in ("otb", "fmox", "davis", "vot", "vots", "tnl2k", "sa-v", "cad", "coco", "mose")},
    **{title.lower(): title for title in ("LaSOT", "TrackingNet", "YouTube-VOS", "MoCA-Mask", "DiDi")},
    "got10k": "GOT-10k",
}


def dataset_title(label: str) -> str:
    """As a paper would write it: `LaSOT (split=train)` for `lasot:split=train`."""
    name, options, rest = re.split(r"(:\S+|(?= )|$)", label, maxsplit=1)
    spelled = f" ({options[1:].replace(',', ', ')})" if options else ""
    return _DATASET_TITLES.get(name, name) + spelled + rest


@dataclass(frozen=True)
class Entrant:
    """A tracker with its options, on whichever datasets."""

    label: str
    family: str
    """The tracker's name without options, which the variants of a sweep share."""
    options: dict[str, Any]
    """All of them, also those at their defaults."""
    changed: tuple[str, ...]
    """The keys that are not at their defaults."""
    run_tag: str = ""
    """Such as ` [main]`, where several runs have this tracker on one dataset."""
    renamed: bool = False
    """Whether the label is the user's own choice, and so is the name."""
    version: str = ""
    """Of the tracker's code."""

    @classmethod
    def of(cls, results: TrackerResults) -> "Entrant":
        manifest = results.manifest
        spec = label_spec(manifest.renamed_from or manifest.tracker)
        options = manifest.settings.options or spec.values  # Imported results have options in their label only.
        run_tag = results.label.removeprefix(manifest.tracker)
        renamed, version = bool(manifest.renamed_from), manifest.settings.adapter_version
        return cls(results.label, spec.name, options, tuple(spec.values), run_tag, renamed, version)

    @property
    def title(self) -> str:
        return TITLES.get(self.family, self.family)


@dataclass(frozen=True)
class Sweep:
    """The variants of one tracker, and the options in which they differ."""

    variants: list[Entrant]
    keys: list[str]


def value_order(value: Any) -> tuple[int, float, list[Any]]:
    """Sorts numbers by size, so 0.25 comes before 0.5, and all other values after them."""
    try:
        return 0, float(value), []
    except (TypeError, ValueError):
        return 1, 0, natural_key(spell(value))


def _differ(entrants: Iterable[Entrant], key: str) -> bool:
    return len({spell(entrant.options[key]) for entrant in entrants if key in entrant.options}) > 1


def _changed_keys(entrants: Iterable[Entrant]) -> list[str]:
    return list(dict.fromkeys(key for entrant in entrants for key in entrant.changed))


def families(entrants: list[Entrant]) -> list[Sweep]:
    """One for each tracker, also for those that are not swept, with the variants in the order of their values."""
    by_family: dict[str, list[Entrant]] = {}
    for entrant in entrants:
        by_family.setdefault(entrant.family, []).append(entrant)
    found = []
    for variants in by_family.values():
        # An option that nobody has set differs only because its default follows from another option.
        changed = _changed_keys(variants)
        declared = dict.fromkeys(key for variant in variants for key in variant.options)
        keys = [key for key in declared if key in changed and _differ(variants, key)]
        found.append(Sweep(_in_order(variants, keys), keys))
    return found


def _in_order(variants: list[Entrant], keys: list[str]) -> list[Entrant]:
    return sorted(variants, key=lambda variant: [value_order(variant.options.get(key)) for key in keys])


def entrants_of(results: list[TrackerResults]) -> dict[str, Entrant]:
    """By label. A swept option counts as changed also at its default, so it shows when the other variants do not."""
    entrants = {item.label: Entrant.of(item) for item in results}
    for label in _other_versions(list(entrants.values())):
        entrants[label] = replace(entrants[label], family=label)
    for family in families(list(entrants.values())):
        for variant in family.variants:
            entrants[variant.label] = replace(variant, changed=tuple(dict.fromkeys([*variant.changed, *family.keys])))
    return entrants


def _other_versions(entrants: list[Entrant]) -> list[str]:
    """The labels of renamed results that are kept beside another version of their tracker, and so are in no sweep."""

    def is_beside(kept: Entrant, other: Entrant) -> bool:
        if other is kept or (other.family, other.run_tag) != (kept.family, kept.run_tag):
            return False
        return other.options == kept.options or (other.version != kept.version and not other.renamed)

    return [kept.label for kept in entrants if kept.renamed and any(is_beside(kept, other) for other in entrants)]


class Naming:
    """What the trackers of one report are called, if the user gives no names."""

    def __init__(self, entrants: list[Entrant]) -> None:
        self.entrants = entrants
        self.families = {family.variants[0].family: family for family in families(entrants)}
        self.shared = [key for key in _changed_keys(entrants) if self._is_shared(key)]

    def _holders(self, key: str) -> list[Entrant]:
        return [entrant for entrant in self.entrants if key in entrant.options]

    def _is_shared(self, key: str) -> bool:
        """An option that only one of several trackers has is that tracker's own, whatever its value."""
        with_options = {entrant.family for entrant in self.entrants if entrant.options}
        holding = {entrant.family for entrant in self._holders(key)}
        return not _differ(self.entrants, key) and (len(holding) > 1 or holding == with_options)

    def _fixed_keys(self, family: Sweep) -> list[str]:
        """The options that are set alike on all variants of a tracker, but not on the other trackers."""
        return [key for key in _changed_keys(family.variants) if key not in (*family.keys, *self.shared)]

    def value(self, entrant: Entrant, key: str) -> str:
        """An option's value. Of a path, only as many last parts as tell it from the other trackers' paths."""
        text = spell(entrant.options[key])
        if "/" not in text:
            return text
        others = {spell(other.options[key]) for other in self._holders(key)} - {text}
        parts = PurePath(text).parts
        for count in range(1, len(parts)):
            if all(PurePath(other).parts[-count:] != parts[-count:] for other in others):
                return "/".join(parts[-count:])
        return text

    def spelled(self, entrant: Entrant, keys: Iterable[str]) -> str:
        return ", ".join(f"{key}={self.value(entrant, key)}" for key in keys if key in entrant.options)

    def name(self, entrant: Entrant, title: str | None = None, keys: list[str] | None = None) -> str:
        """As in `AreaGate (tau=0.7)`. `title` and `keys` replace the tracker's name and the options that it shows."""
        family = self.families[entrant.family]
        if keys is None:
            keys = family.keys or self._fixed_keys(family)
        options = self.spelled(entrant, keys)
        return f"{title or entrant.title}{f' ({options})' if options else ''}{entrant.run_tag}"

    def names(self) -> dict[str, str]:
        """By label. Trackers that would get the same name keep their labels."""
        names = {e.label: e.label if e.renamed else self.name(e) for e in self.entrants}
        counts = Counter(names.values())
        return {label: name if counts[name] == 1 else label for label, name in names.items()}

    def names_under(self, title: str, entrants: list[Entrant]) -> dict[str, str]:
        """The user's name for one tracker or, with the options in which they differ, for several."""
        if len(entrants) == 1:
            return {entrants[0].label: title}
        keys = [key for family in families(entrants) for key in family.keys]
        return {entrant.label: self.name(entrant, title, list(dict.fromkeys(keys))) for entrant in entrants}

    def caption(self) -> list[str]:
        """Sentences with the options that no name shows."""
        sentences = []
        if self.shared:
            options = ", ".join(self.spelled(self._holders(key)[0], [key]) for key in self.shared)
            all_have_them = all(len(self._holders(key)) == len(self.entrants) for key in self.shared)
            sentences.append(f"With {options}." if all_have_them else f"With {options}, where a tracker has them.")
        for family in self.families.values():
            if family.keys and (fixed := self._fixed_keys(family)):
                first = family.variants[0]
                sentences.append(f"{first.title} has {self.spelled(first, fixed)}.")
        return sentences
