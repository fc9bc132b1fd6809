"""Options of trackers and datasets, and their written form `NAME:key=value,...`."""

import itertools
import math
import re
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict

from vtbench.io.reading import validate
from vtbench.support import limits
from vtbench.support.errors import InputError


class Options(BaseModel):
    """Base of every plugin's options: a frozen pydantic model that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, protected_namespaces=())
    unlabelled: ClassVar[frozenset[str]] = frozenset()
    """Keys that stay out of the label."""
    formerly: ClassVar[dict[str, Any]] = {}
    """What a dataset's stored results were made with, where they are older than the option and so do not state it."""

    @classmethod
    def parse(cls, name: str, values: dict[str, Any]) -> Self:
        for key in values:
            if key not in cls.model_fields:
                valid = ", ".join(cls.model_fields)
                raise InputError(f"{name} has no option {key!r}; " + (f"it has: {valid}" if valid else "it has none"))
        return validate(cls, values, name)

    def label(self, name: str) -> str:
        """`name` with the options that differ from their defaults."""
        values = dict(self)
        changed = [
            f"{key}={spell(values[key])}"
            for key, info in type(self).model_fields.items()
            if key not in self.unlabelled
            and values[key] != info.get_default(call_default_factory=True, validated_data=values)
        ]
        return f"{name}:{','.join(changed)}" if changed else name


def spell(value: Any) -> str:
    """A value as it is written on the command line."""
    return str(value).lower() if isinstance(value, bool) or value is None else str(value)


@dataclass(frozen=True)
class Spec:
    """A plugin's name (or `file.py:Class`) and the options given to it, not yet checked."""

    name: str
    values: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str) -> "Spec":
        match = re.fullmatch(r"(.+?\.py:\w+|[^:]+)(?::(.*))?", text.strip(), re.DOTALL)
        if match is None:
            raise InputError(f"{text!r}: write NAME or NAME:key=value,...")
        values: dict[str, Any] = {}
        # A comma separates options only before `key=`, so values such as paths may hold commas.
        for item in re.split(r",(?=\s*[\w-]+\s*=)", match[2].rstrip(",")) if match[2] else []:
            key, equals, value = (part.strip() for part in item.partition("="))
            key = key.replace("-", "_")
            if not equals or not value:
                raise InputError(f"{text!r}: write each option as key=value, not {item!r}")
            if key in values:
                raise InputError(f"{text!r}: {key} is given twice; to sweep it, write {key}=a|b")
            values[key] = value
        return cls(match[1].strip(), values)

    def variants(self) -> list["Spec"]:
        """One spec for each combination of swept values, which are lists or written `a|b|c`."""
        choices = [
            [part.strip() for part in value.split("|")] if isinstance(value, str) else value
            for value in (v if isinstance(v, str | list) else [v] for v in self.values.values())
        ]
        if math.prod(map(len, choices)) > limits.SWEEP_VARIANTS:
            raise InputError(f"{self.name}: the sweep has more than the limit of {limits.SWEEP_VARIANTS} variants")
        return [Spec(self.name, dict(zip(self.values, values, strict=True))) for values in itertools.product(*choices)]
