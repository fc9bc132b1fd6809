"""Picks stored results by patterns, or by the names that the report gives them."""

from vtbench.plugins.patterns import listed
from vtbench.reporting.lineup import Names, roster_of
from vtbench.store.results import TrackerResults, dataset_choices, tracker_choices
from vtbench.support.errors import InputError


class Picker:
    def __init__(self, found: list[TrackerResults], name: Names = None) -> None:
        """`name` has the user's further names for trackers."""
        rosters = [roster_of(run, name) for run in dict.fromkeys(item.run for item in found)]
        self.styles = {label: style for roster in rosters for label, style in roster.styles.items()}
        self.names = {label: shown for roster in rosters for label, shown in roster.names.items()}
        """The short names, by label."""
        places = {label: place for place, label in enumerate(self.names)}
        self._found = sorted(found, key=lambda item: places.get(item.label, len(places)))  # As in the report.
        self.trackers = tracker_choices(self._found, self.names)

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
