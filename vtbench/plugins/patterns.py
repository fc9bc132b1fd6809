"""Patterns, by which every command picks stored trackers and datasets: a name with as many options as it takes."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import Any

from pydantic import TypeAdapter

from vtbench.plugins.options import Spec, spell
from vtbench.support.errors import InputError

_MOST_LISTED = 60
"""How many labels an error message names."""
_BOOLEAN = TypeAdapter(bool)


@dataclass(frozen=True)
class Subject:
    """A tracker or a dataset as patterns see it."""

    label: str
    """The whole label, which tells it from all others."""
    names: tuple[str, ...] = ()
    """What a pattern may begin with, such as `sam2`."""
    options: dict[str, Any] = field(default_factory=dict)
    """All of them, also those at their defaults."""
    tags: tuple[str, ...] = ()
    """The ends of the label that are no options, such as ` [test]`. A pattern may leave them out."""
    aliases: tuple[str, ...] = ()
    """Names that stand for it as a whole, such as the one that a table shows."""


@dataclass(frozen=True)
class Choices:
    """The trackers, or the datasets, that a command can pick from. Each method returns labels.

    Example:
        >>> choices = Choices([Subject("Gate", ("Gate",), {"tau": 0.5})], "trackers", "results/demo")
        >>> choices.one("gate:tau=0.50")
        'Gate'
    """

    subjects: list[Subject]
    kind: str
    """`trackers` or `datasets`, for messages."""
    source: object
    """The run folder or file that has them, for messages."""

    @property
    def labels(self) -> list[str]:
        return _labels(self.subjects)

    def matching(self, pattern: str) -> list[str]:
        """All that the pattern matches, which may be none. A name as it is spelled goes before a similar one."""
        text = pattern.strip()
        for fold in (str, str.casefold, without_gaps):
            found = [item for item in self.subjects if _is_called(item, text, fold) or _fits(item, text, fold)]
            if found:
                return _labels(found)
        return []

    def some(self, patterns: Iterable[str], *, narrow: bool = False) -> list[str]:
        """All that the patterns match, in the patterns' order. Without a pattern, all that there are.

        With `narrow`, a pattern that is a whole label means only that one, and not its other variants.
        """
        picked: list[str] = []
        for pattern in patterns:
            found = self.matching(pattern)
            if not found:
                raise InputError(f"{self.source}: {pattern!r} matches none of its {self.kind}{self._help(pattern)}")
            picked += self._narrowed(pattern, found) if narrow else found
        return list(dict.fromkeys(picked)) or self.labels

    def one(self, pattern: str) -> str:
        """The only one that the pattern matches or, of several, the one whose whole label it is."""
        found = self.some([pattern], narrow=True)
        if len(found) > 1:
            fault = f"{pattern!r} matches {len(found)} of its {self.kind}, but one is needed"
            raise InputError(f"{self.source}: {fault}: {listed(found)}")
        return found[0]

    def _narrowed(self, pattern: str, found: list[str]) -> list[str]:
        if pattern in found:
            return [pattern]
        called = [subject for subject in self.subjects if _is_called(subject, pattern.strip(), without_gaps)]
        return [label for label in _labels(called) if label in found] or found

    def _help(self, pattern: str) -> str:
        """What there is, after the likely slip if the name is right but an option is not."""
        there_are = f": {listed(self.labels)}"
        try:
            Spec.parse(pattern)
        except InputError:
            return f" (options are written NAME:key=value,...){there_are}"
        spec = _pattern_spec(pattern)
        of_that_name = self.matching(spec.name)
        variants = [subject for subject in self.subjects if subject.label in of_that_name]
        if not variants:
            return there_are
        for key, wanted in spec.values.items():
            values = [variant.options[key] for variant in variants if key in variant.options]
            if not values:
                keys = dict.fromkeys(key for variant in variants for key in variant.options)
                return f"{there_are}. {spec.name} has no option {key}; it has: {', '.join(keys) or 'none'}"
            if not any(_is_value(value, wanted) for value in values):
                return f"{there_are}. The values of {key} are: {', '.join(dict.fromkeys(map(spell, values)))}"
        return there_are


def listed(labels: list[str]) -> str:
    """Labels for a message. They hold commas themselves."""
    more = f"; and {len(labels) - _MOST_LISTED} more" if len(labels) > _MOST_LISTED else ""
    return "; ".join(labels[:_MOST_LISTED]) + more


def label_spec(label: str) -> Spec:
    """The name and the options that a label spells out. A label that the user has made up may be any text."""
    try:
        return Spec.parse(label)
    except InputError:
        return Spec(label)


def _pattern_spec(text: str) -> Spec:
    """Also reads a name as tables show it: `Gate (tau=0.7)`."""
    as_shown = re.fullmatch(r"([^:]+?) \((\w+=.*)\)", text)
    return label_spec(f"{as_shown[1]}:{as_shown[2]}" if as_shown else text)


def _labels(subjects: list[Subject]) -> list[str]:
    return list(dict.fromkeys(subject.label for subject in subjects))


def without_gaps(name: str) -> str:
    """Makes `SAM 2` the same as `sam2`."""
    return re.sub(r"[\s_]+|(?<=\w)-", "", name.casefold())


def _is_called(subject: Subject, text: str, fold: Callable[[str], str]) -> bool:
    return any(fold(text) == fold(name.strip()) for name in [subject.label, *subject.aliases])


def _fits(subject: Subject, text: str, fold: Callable[[str], str]) -> bool:
    for tag in reversed(subject.tags):
        text = text.removesuffix(tag)
    spec = _pattern_spec(text)
    names = [*subject.names, *(_pattern_spec(alias).name for alias in subject.aliases)]
    wanted_name = fold(spec.name.rpartition(".py:")[2])
    if not any(_fits_glob(fold(name), wanted_name) for name in names):
        return False
    return all(key in subject.options and _is_value(subject.options[key], value) for key, value in spec.values.items())


def _fits_glob(text: str, glob: str) -> bool:
    """Only `*` and `?` are special, since labels and paths hold brackets."""
    return fnmatchcase(text, glob.replace("[", "[[]"))


def _is_value(value: Any, wanted: str) -> bool:
    """Whether an option's value is what a pattern has written, or one of several written `a|b`."""
    return any(_equals(value, text.strip()) for text in [wanted, *wanted.split("|")])


def _equals(value: Any, text: str) -> bool:
    if value is None:
        return text.casefold() in ("none", "null", "*")
    with suppress(ValueError, InvalidOperation):
        if isinstance(value, bool):
            return value == _BOOLEAN.validate_python(text)
        return Decimal(spell(value)) == Decimal(text)
    return _fits_glob(spell(value), text) or PurePath(spell(value)) == PurePath(text)
