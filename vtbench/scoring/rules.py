"""Finds protocols, and applies one's rules to the frames of a track."""

import inspect
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from vtbench.data import boxes
from vtbench.data.sequence import TruthKind
from vtbench.plugins.options import Spec
from vtbench.plugins.protocol import Protocol
from vtbench.plugins.registry import plugin, plugin_in_file
from vtbench.plugins.user_code import is_users
from vtbench.scoring.columns import COLUMNS, column, measure_of
from vtbench.scoring.measures import MEASURES
from vtbench.store.record import Info, Track
from vtbench.support.errors import InputError

_TAKEN_NAMES = {"tracker", "dataset", "subset", "sequence", "object", "frames", "partial", "area", "motion", "weight"}
_TAKEN_NAMES |= {"name", "protocol", "oracle", "offline", "repeats", "repeat_min", "repeat_max", "repeat_std"}
"""The columns that stand beside the metrics in the tables."""


def named_protocol(text: str | None) -> AbstractContextManager[Protocol | None]:
    """From what the user has written, if anything: `NAME`, `NAME:key=value,...` or `file.py:Class`."""
    if text is None:
        return nullcontext()
    spec = Spec.parse(text)
    if ".py:" not in spec.name:
        return _installed(spec)
    cls, file = plugin_in_file("protocol", spec.name, Protocol)
    return _checked(cls.create(cls.__name__, spec.values, file=file))


@cache
def installed_protocol(label: str) -> Protocol:
    """From a label, which may be a stored one, and is therefore never taken for a file to run."""
    return _installed(Spec.parse(label))


def _installed(spec: Spec) -> Protocol:
    cls = plugin("protocol", spec.name, Protocol)
    file = inspect.getfile(cls)
    return _checked(cls.create(spec.name.lower(), spec.values, file=Path(file) if is_users(file) else None))


def _checked(protocol: Protocol) -> Protocol:
    if not getattr(protocol, "metrics", None):
        raise InputError(f"the protocol {protocol.label} needs `metrics`, a tuple of vtbench.Metric")
    names = [metric.name for metric in protocol.metrics]
    if clashing := [name for name in names if name in _TAKEN_NAMES or names.count(name) > 1]:
        raise InputError(f"the protocol {protocol.label} cannot call a metric {clashing[0]!r}; that name is taken")
    if protocol.metrics[0].optional:
        raise InputError(f"the protocol {protocol.label} ranks by its first metric, so that cannot be optional")
    if unknown := protocol.columns - COLUMNS:
        known = ", ".join(sorted(COLUMNS))
        raise InputError(f"the protocol {protocol.label} names the column {min(unknown)!r}; there are: {known}")
    if protocol.first not in ("dropped", "counted", "truth", "zero") or protocol.absent not in ("dropped", "counted"):
        raise InputError(
            f"the protocol {protocol.label}: `first` is dropped, counted, truth or zero; `absent` dropped or counted"
        )
    if protocol.first == "truth" and measures_for([protocol]):
        raise InputError(
            f'the protocol {protocol.label}: `first = "truth"` goes only with columns that follow from one box'
        )
    return protocol


def measures_for(protocols: Iterable[Protocol]) -> list[str]:
    """The stored measures that the protocols' columns need."""
    needed = {measure_of(name) for protocol in protocols for name in protocol.columns}
    return [name for name in MEASURES if name in needed]


def applicable(names: tuple[str, ...], truths: Collection[TruthKind]) -> list[Protocol]:
    """Those of a dataset's protocols that can score sequences with these kinds of labels. If none can, all."""
    protocols = [installed_protocol(name) for name in names]
    on_boxes = [p for p in protocols if not any(MEASURES[name].needs_masks for name in measures_for([p]))]
    return on_boxes if "boxes" in truths and on_boxes else protocols


def counted(protocol: Protocol, track: Track, info: Info, dataset: str) -> np.ndarray:
    """Which of the track's rows the rules count."""
    if info.truth == "none":
        return np.zeros(len(track.frames), bool)
    end = info.length - protocol.last_by_dataset.get(dataset, protocol.last)
    rows = (track.annotated | (dataset in protocol.unknown_is_absent_in)) & (track.frames < end)
    if protocol.absent == "dropped":
        rows &= boxes.present(track.truth)
    if protocol.first == "dropped":
        rows[0] = False
    if protocol.only:
        rows &= column(protocol.only, track, info) != 0
    return rows


def answered(protocol: Protocol, track: Track) -> np.ndarray:
    """Which rows have a prediction, or need none. The prompt alone is no result, and must not give a score."""
    if len(track.given) > 1 and not track.given[1:].any():
        return np.zeros(len(track.given), bool)
    return np.append(track.given[0] or protocol.first in ("truth", "zero"), track.given[1:])


def values_of(protocol: Protocol, name: str, track: Track, info: Info) -> np.ndarray:
    """A column on all of the track's rows, with the protocol's rule for the prompt frame."""
    if protocol.first == "truth":
        track = replace(track, boxes=np.concatenate([track.truth[:1], track.boxes[1:]]))
    values = column(name, track, info)
    if protocol.first == "zero":
        values[0] = 0
    return values
