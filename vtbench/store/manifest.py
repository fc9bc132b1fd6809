"""The manifest: what a tracker's results on a dataset were made with."""

import hashlib
import json
from typing import Any

from pydantic import BaseModel

from vtbench.dataset import Dataset
from vtbench.options import spell
from vtbench.store.record import FORMAT_VERSION


class Settings(BaseModel):
    """All that must agree for a stored result to be reused, besides the sequence's annotations."""

    adapter: str
    adapter_version: str
    options: dict[str, Any] = {}
    weights: str | None = None
    """SHA-256 of the weight files."""
    prompt: str | None = None
    precision: str | None = None
    oracle: bool = False

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self.model_dump(), sort_keys=True).encode()).hexdigest()

    def flat(self) -> dict[str, Any]:
        values = self.model_dump()
        options = values.pop("options")
        return {key.replace("_", " "): value for key, value in values.items()} | {
            f"option {key}": value for key, value in options.items()
        }

    def differences(self, new: "Settings") -> list[str]:
        """Each as `what: old -> new`."""
        before, after = self.flat(), new.flat()
        return [
            f"{key}: {spell(before.get(key))} -> {spell(after.get(key))}"
            for key in before | after
            if before.get(key) != after.get(key)
        ]


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    tracker: str
    dataset: str
    """The labels, as tables show them."""
    dataset_name: str
    protocols: tuple[str, ...]
    """The dataset's, in its order of preference."""
    settings: Settings
    sequences: list[str]
    """`subset/name` of every sequence that the dataset lists, whether or not it was run."""

    @classmethod
    def of(cls, tracker: str, dataset: Dataset, settings: Settings) -> "Manifest":
        return cls(
            tracker=tracker,
            dataset=dataset.label,
            dataset_name=dataset.name,
            protocols=dataset.protocols,
            settings=settings,
            sequences=[entry.key for entry in dataset.entries],
        )
