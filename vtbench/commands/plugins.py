"""The lists of installed trackers, datasets, protocols and trainers."""

import inspect

import pandas as pd

from vtbench.plugins.dataset import Dataset
from vtbench.plugins.options import spell
from vtbench.plugins.protocol import Protocol
from vtbench.plugins.registry import Kind, installed, plugin
from vtbench.plugins.tracker import BaseTracker
from vtbench.plugins.trainer import Trainer
from vtbench.reporting.tables import Display, Tables
from vtbench.support.errors import InputError, explain


def trackers(*, echo: bool = False) -> Tables:
    """List the installed trackers with their options.

    Args:
        echo: Print the list.

    Returns:
        The tables `trackers` (name, summary, error) and `options` (tracker, option, default, meaning). Only a plugin
        that cannot be loaded has an `error`.

    Example:
        >>> names = list(vtbench.trackers().trackers["name"])
    """
    return _listing("tracker", BaseTracker, echo=echo)


def datasets(*, echo: bool = False) -> Tables:
    """List the installed datasets with their options.

    Args:
        echo: Print the list.

    Returns:
        The tables `datasets` (name, summary, error) and `options` (dataset, option, default, meaning). Only a plugin
        that cannot be loaded has an `error`.

    Example:
        >>> names = list(vtbench.datasets().datasets["name"])
    """
    return _listing("dataset", Dataset, echo=echo)


def protocols(*, echo: bool = False) -> Tables:
    """List the installed protocols with their options.

    Args:
        echo: Print the list.

    Returns:
        The tables `protocols` (name, summary, error) and `options` (protocol, option, default, meaning). Only a plugin
        that cannot be loaded has an `error`.

    Example:
        >>> names = list(vtbench.protocols().protocols["name"])
    """
    return _listing("protocol", Protocol, echo=echo)


def trainers(*, echo: bool = False) -> Tables:
    """List the installed trainers with their options.

    Args:
        echo: Print the list.

    Returns:
        The tables `trainers` (name, summary, error) and `options` (trainer, option, default, meaning). Only a plugin
        that cannot be loaded has an `error`.

    Example:
        >>> names = list(vtbench.trainers().trainers["name"])
    """
    return _listing("trainer", Trainer, echo=echo)


def _listing(kind: Kind, base: type, *, echo: bool) -> Tables:
    plugins, options = [], []
    for name in installed(kind):
        summary, error, rows = "", None, []
        try:
            with explain(f"{kind} {name!r} cannot be described"):
                cls = plugin(kind, name, base)
                summary = inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]
                values: dict[str, object] = {}
                for key, info in cls.Options.model_fields.items():
                    values[key] = info.get_default(call_default_factory=True, validated_data=values)
                    rows.append([key, "required" if info.is_required() else spell(values[key]), info.description or ""])
        except InputError as fault:
            error = str(fault)
        plugins.append((name, summary, error))
        options += [(name, *row) for row in rows]
        if echo:
            Display(name, f"{name}: {error or summary}", ["option", "default", "meaning"], rows).print()
    return Tables(
        {f"{kind}s": pd.DataFrame(plugins, columns=["name", "summary", "error"])},
        options=pd.DataFrame(options, columns=[kind, "option", "default", "meaning"]),
    )
