"""Picks stored results by patterns, or by the names that the report gives them."""

from vtbench.plugins.patterns import listed
from vtbench.reporting.choosing import roster_of
from vtbench.reporting.lineup import Names
from vtbench.reporting.styles import Style
from vtbench.store.results import TrackerResults, dataset_choices, tracker_choices
from vtbench.support.errors import InputError


class Picker:
    """Has the results in the order, and with the names and looks, of their runs' reports."""

    def __init__(self, found: list[TrackerResults], name: Names = None) -> None:
        """`name` has the user's further names for trackers."""
        self._rosters = {run: roster_of(run, name) for run in dict.fromkeys(item.run for item in found)}
        self._found = sorted(found, key=lambda item: self._rosters[item.run].labels.index(item.label))
        self.trackers = tracker_choices(self._found, {item.label: self.name_of(item) for item in found})

    def name_of(self, results: TrackerResults) -> str:
        """The short one."""
        return self._rosters[results.run].names[results.label]

    def style_of(self, results: TrackerResults) -> Style:
        return self._rosters[results.run].styles[results.label]

    def some(self, trackers: list[str], datasets: list[str], *, narrow: bool = False) -> list[TrackerResults]:
        """In the order of the patterns for `trackers`. With `narrow`, a whole label means only that one."""
        on_datasets = dataset_choices(self._found).some(datasets, narrow=narrow)
        found = [item for item in self._found if item.manifest.dataset in on_datasets]
        # A pattern means the same on every dataset, so it is resolved among all the run's trackers.
        labels = self.trackers.some(trackers, narrow=narrow)
        chosen = [item for label in labels for item in found if item.label == label]
        if not chosen:
            raise InputError(f"{self.trackers.source}: has no results of {listed(labels)} on {listed(on_datasets)}")
        return chosen
