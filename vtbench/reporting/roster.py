"""The trackers of a report: their order, names and looks."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from vtbench.reporting.names import Naming, Sweep
from vtbench.reporting.styles import Styles, assign
from vtbench.support.errors import InputError


@dataclass(frozen=True)
class Roster:
    """`lineup.Choice.roster` makes one."""

    labels: list[str]
    """In the order of the tables' rows."""
    names: dict[str, str]
    """By label: the short name, such as `SAM 2`, `AreaGate (tau=0.7)` or `Ours`."""
    styles: Styles
    caption: str = ""
    """The options that the names leave out, in whole sentences."""
    against: str | None = None
    """The label of the tracker that is tested against each other one. None tests every pair."""
    naming: Naming = field(default_factory=lambda: Naming([]))
    titles: dict[str, str] = field(default_factory=dict)
    """By label: the name that the user has given, without the options that `names` may add to it."""

    def __post_init__(self) -> None:
        for name, count in Counter(self.names.values()).items():
            if count > 1:
                labels = " and ".join(label for label in self.labels if self.names[label] == name)
                raise InputError(f"{labels} would have one name, {name!r}; give each its own")

    @classmethod
    def of_papers(cls, names: dict[str, str]) -> "Roster":
        """For published scores, whose `names` are fixed."""
        return cls(list(names), names, assign([]))

    def only(self, labels: Collection[str]) -> "Roster":
        """Some of the trackers, with the names and looks that they have among all."""
        kept = [label for label in self.labels if label in labels]
        against = self.against if self.against in kept else None
        return replace(self, labels=kept, names={label: self.names[label] for label in kept}, against=against)

    def agrees_with(self, other: "Roster", labels: list[str]) -> bool:
        """Whether both give these trackers the same order, names, looks and tests."""
        own, theirs = self.only(labels), other.only(labels)
        same_looks = all(own.styles[label] == theirs.styles[label] for label in own.labels)
        return same_looks and (own.labels, own.names, self.against) == (theirs.labels, theirs.names, other.against)

    @property
    def sweeps(self) -> list[Sweep]:
        """The trackers of which several variants are shown."""
        return [family for family in self.naming.families.values() if family.keys]

    def sweep_title(self, sweep: Sweep) -> str:
        """The user's name for the whole sweep, if there is one, else the tracker's."""
        given = Counter(self.titles[variant.label] for variant in sweep.variants if variant.label in self.titles)
        return next((title for title, count in given.most_common(1) if count > 1), sweep.variants[0].title)
