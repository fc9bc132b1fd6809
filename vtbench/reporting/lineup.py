"""The user's choice of which trackers a report shows, in what order and by what names. A run folder can keep one."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import BaseModel

from vtbench.io.reading import read_json, validate
from vtbench.io.writing import write_text
from vtbench.support.errors import InputError

LINEUP_FILE = "lineup.json"
Names = str | Iterable[str] | Mapping[str, str] | None
"""`NAME=PATTERN`, a list of those, or a mapping from names to patterns."""


def parse_names(names: Names) -> dict[str, str]:
    """The patterns, by name."""
    if isinstance(names, Mapping):
        pairs = list(names.items())
    else:
        texts = [names] if isinstance(names, str) else list(names or ())
        pairs = [text.partition("=")[::2] for text in texts]
    parsed: dict[str, str] = {}
    for name, pattern in pairs:
        if not name.strip() or not pattern.strip():
            raise InputError(f"{name + pattern!r}: write a name as NAME=PATTERN, such as 'Ours=AreaGate:tau=0.7'")
        if parsed.setdefault(name.strip(), pattern.strip()) != pattern.strip():
            raise InputError(f"the name {name.strip()!r} is given twice")
    return parsed


class Lineup(BaseModel):
    """All in patterns, so that it holds for whichever results there are."""

    tracker: list[str] = []
    """The trackers to show, in order. Empty shows all."""
    name: dict[str, str] = {}
    """By name: the trackers that get it."""
    against: str | None = None
    order: list[str] = []
    """If `tracker` is empty: those that come first."""

    @classmethod
    def stored(cls, runs: Iterable[Path]) -> "Lineup":
        """What experiment files have left in the run folders. Where those disagree, the first decides."""
        files = [run / LINEUP_FILE for run in runs]
        found = [validate(cls, read_json(file), file) if file.exists() else cls() for file in files]
        all_select = all(lineup.tracker for lineup in found)
        return cls(
            tracker=[pattern for lineup in found for pattern in lineup.tracker if all_select],
            name={name: pattern for lineup in reversed(found) for name, pattern in lineup.name.items()},
            against=next((lineup.against for lineup in found if lineup.against), None),
            order=[pattern for lineup in found for pattern in lineup.tracker or lineup.order],
        )

    def store(self, run: Path) -> None:
        write_text(run / LINEUP_FILE, self.model_dump_json(indent=1) + "\n")
