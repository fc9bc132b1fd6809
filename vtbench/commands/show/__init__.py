"""`vtbench show`. `api.py` has its options; `predictions.py` draws a run, and `bare.py` a video that has none."""

from vtbench.commands.show.api import show

__all__ = ["show"]
