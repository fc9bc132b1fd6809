"""Picks stored results by patterns, or by the names that the report gives them."""

from vtbench.plugins.patterns import listed
from vtbench.store.results import TrackerResults, dataset_choices, tracker_choices
from vtbench.support.errors import InputError


class Picker:
    def __init__(self, found: list[TrackerResults]) -> None:
        self._found = found
        self.names = {item.label: item.label for item in found}
        """The short names, by label."""
        self.trackers = tracker_choices(found, self.names)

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
