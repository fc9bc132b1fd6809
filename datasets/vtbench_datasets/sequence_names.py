"""Which sequence a name stands for: that of a label file, or one that a labelling tool has recorded."""

import re
from collections.abc import Iterable
from pathlib import PureWindowsPath

from vtbench.io.labels.exports import Export
from vtbench.io.video import VIDEO_SUFFIXES

_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
"""Label Studio puts this before the name of an uploaded file."""


class SequenceNames:
    def __init__(self, names: Iterable[str]) -> None:
        self._by_folded = {name.casefold(): name for name in names}
        self._by_uploaded: dict[str, str | None] = {}
        for name in self._by_folded.values():
            uploaded = _as_uploaded(name)
            self._by_uploaded[uploaded] = None if uploaded in self._by_uploaded else name

    def __contains__(self, name: str) -> bool:
        return name.casefold() in self._by_folded

    def beginning(self, stem: str) -> str | None:
        """The longest name that a file's begins with, as in `clip_2` or CVAT's `task_clip_annotations`."""
        for text in (stem.casefold(), stem.casefold().removeprefix("task_")):
            word_ends = [*(match.start() for match in re.finditer(r"[-_. ]", text)), len(text)]
            for end in reversed(word_ends):
                if text[:end] in self._by_folded:
                    return self._by_folded[text[:end]]
        return None

    def recorded_in(self, export: Export) -> str | None:
        """The tool may have changed the name on upload. A title counts only where no video is named."""
        name = PureWindowsPath(export.video or export.title or "").name
        stem = name.rpartition(".")[0] if name.lower().endswith(VIDEO_SUFFIXES) else name
        for form in (stem, _UPLOAD_PREFIX.sub("", stem)):
            if found := self._by_folded.get(form.casefold()) or self._by_uploaded.get(_as_uploaded(form)):
                return found
        return None


def _as_uploaded(name: str) -> str:
    """Label Studio writes a space as `_`, and drops brackets and the like."""
    return re.sub(r"[^-\w.]", "", name.strip().replace(" ", "_")).casefold()
