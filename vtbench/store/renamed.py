"""Lets a run find the results that the user has renamed."""

from pathlib import Path

from vtbench.plugins.user_code import changed_files, code_today
from vtbench.store.folder import tracker_folders
from vtbench.store.manifest import Manifest, Settings
from vtbench.support.console import say


class Renamed:
    """A name stays with the version of the tracker that it was given to.

    That version's further results go under the name. Any other version's go under the tracker's own label, so that
    no run replaces the renamed results with another's.
    """

    def __init__(self, run: Path) -> None:
        found = (folder.intact_manifest() for folder in tracker_folders(run))
        self._manifests = [manifest for manifest in found if manifest]

    def adopt(self, today: Manifest, home: Path) -> Manifest:
        """`today`, with the name that its version has in the run folder. `home` is the tracker's folder."""
        own = [manifest for manifest in self._manifests if manifest.made_as == today.tracker]
        if not any(manifest.renamed_from for manifest in own):
            return today
        here = {manifest.tracker: manifest for manifest in own if manifest.dataset == today.dataset}
        fitting = [item for item in here.values() if item.settings == today.settings and _same_code(item, today, home)]
        if not fitting and today.tracker not in here:
            elsewhere = [manifest for manifest in own if manifest.tracker not in here]
            fitting = [
                item
                for item in elsewhere
                if _on_any_dataset(item.settings) == _on_any_dataset(today.settings) and _same_code(item, today, home)
            ]
        if not fitting:
            if kept := [label for label in here if label != today.tracker]:
                say(f"{today.tracker} is not what it was for the results called {kept[0]}, which stay as they are.")
            return today
        if fitting[0].renamed_from:
            say(f"The results of {today.tracker} on {today.dataset} are called {fitting[0].tracker}.")
        return today.model_copy(update={"tracker": fitting[0].tracker, "renamed_from": fitting[0].renamed_from})


def _on_any_dataset(settings: Settings) -> Settings:
    return settings.model_copy(update={"prompt": None, "plan": None})


def _same_code(stored: Manifest, today: Manifest, home: Path) -> bool:
    code = code_today(stored.code.keys() - today.code.keys(), home) | today.code
    has_no_new_file = set(today.always_used) <= stored.code.keys()
    return has_no_new_file and not changed_files(stored.code, code)
