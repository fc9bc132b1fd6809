"""Refuses values that are out of range, and options of which one would be ignored beside another."""

import math

from vtbench.running.ledger import Redo
from vtbench.running.plan import Setup
from vtbench.support.errors import InputError

_LARGEST_BATCH = 256


def check_setup(setup: Setup) -> None:
    if math.isnan(setup.timeout) or setup.timeout <= 0:
        raise InputError(f"--timeout is in seconds, and must be above 0, not {setup.timeout}")
    if setup.batch_size is None:
        return
    if not 1 <= setup.batch_size <= _LARGEST_BATCH:
        raise InputError(f"--batch-size must be from 1 to {_LARGEST_BATCH}, not {setup.batch_size}")
    if setup.isolated and setup.batch_size > 1:
        raise InputError("--isolate cannot go with --batch-size: an isolated tracker runs unbatched")


def check_debugging(setup: Setup, *, timeout: float | None, ray: str | None) -> None:
    """`timeout` is the one that the user gave, if any."""
    if timeout is not None:
        raise InputError("--debug cannot go with --timeout: nothing is stopped while you debug")
    if setup.isolated:
        raise InputError("--debug cannot go with --isolate: debugging takes place in this process")
    if ray:
        raise InputError("--debug cannot go with --ray: debugging takes place in this process")
    if "," in setup.device or setup.device == "all":
        raise InputError("--debug cannot go with several devices: it takes place in this process")


def check_seed(*, seed: int, jitter: float) -> None:
    if seed and not jitter:
        raise InputError("--seed is that of the jitter; give --jitter too, or a dataset's own seed as in demo:seed=1")


def what_to_redo(*, update: bool, overwrite: bool) -> Redo:
    if update and overwrite:
        raise InputError("--update cannot go with --overwrite: the one redoes what is stale, and the other all")
    if overwrite:
        return "all"
    return "stale" if update else "missing"
