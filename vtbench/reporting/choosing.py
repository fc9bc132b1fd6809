"""Applies a lineup to stored results: which trackers a report shows, in what order and by what names."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from vtbench.io.names import natural_key
from vtbench.plugins.patterns import Choices
from vtbench.reporting.lineup import Lineup, Names, parse_names
from vtbench.reporting.names import Naming, entrants_of, families
from vtbench.reporting.roster import Roster
from vtbench.reporting.styles import assign
from vtbench.store.results import TrackerResults, read_results, tracker_choices
from vtbench.support.errors import InputError


def roster_of(run: Path, name: Names = None) -> Roster:
    """All trackers of a run folder, with the names that its report gives them, or those of `name`."""
    results = read_results([run])
    return choose(results, Lineup(name=parse_names(name)), Lineup.stored([run])).with_all(results).roster(results)


@dataclass(frozen=True)
class Choice:
    """A lineup whose patterns have been resolved into labels."""

    labels: list[str]
    names: dict[str, list[str]]
    """The labels that get each name. A later name replaces an earlier one."""
    against: str | None = None
    remarks: list[str] = field(default_factory=list)
    """What the user should know about how a stored lineup was applied."""

    def among(self, results: list[TrackerResults]) -> list[TrackerResults]:
        """The chosen ones, in order."""
        chosen = [item for item in results if item.label in self.labels]
        return sorted(chosen, key=lambda item: (item.manifest.dataset, self.labels.index(item.label)))

    def with_all(self, results: list[TrackerResults]) -> "Choice":
        """The trackers that were not chosen follow those that were."""
        return replace(self, labels=list(dict.fromkeys([*self.labels, *_default_order(results)])))

    def overruled(self, given: Lineup, wider: "Choice") -> "Choice":
        """Where the user has `given` something, it is as in the `wider` choice, which spans further runs."""
        names = {name: labels for name, labels in self.names.items() if name not in given.name}
        return Choice(
            labels=wider.labels if given.tracker else self.labels,
            names=names | {name: labels for name, labels in wider.names.items() if name in given.name},
            against=wider.against if given.against else self.against,
        )

    def roster(self, results: list[TrackerResults]) -> Roster:
        """Of the chosen trackers among `results`. The others keep their colours, so that figures agree."""
        entrants = entrants_of(results)
        labels = [label for label in self.labels if label in entrants]
        naming = Naming([entrants[label] for label in labels])
        own_names = naming.names()
        names = dict(own_names)
        titles: dict[str, str] = {}
        for title, named in self.names.items():
            if found := [entrants[label] for label in named if label in labels]:
                names |= naming.names_under(title, found)
                titles |= {entrant.label: title for entrant in found}
        # A name of the user's for a single variant hides which one it is.
        hidden = [label for label in titles if names[label] == titles[label] and "(" in own_names[label]]
        caption = " ".join([*naming.caption(), *(f"{names[label]} is {own_names[label]}." for label in hidden)])
        against = self.against if self.against in labels else None
        return Roster(labels, names, assign(_default_order(results)), caption, against, naming, titles)


def _default_order(results: list[TrackerResults]) -> list[str]:
    """By name, and the variants of a sweep by their values."""
    entrants = entrants_of(results).values()
    by_name = sorted(entrants, key=lambda entrant: (natural_key(entrant.family), natural_key(entrant.label)))
    return [variant.label for family in families(by_name) for variant in family.variants]


def choose(results: list[TrackerResults], given: Lineup, stored: Lineup) -> Choice:
    """What the user has `given` now goes before what is `stored`, and must match.

    A stored pattern may match nothing, as when only some of an experiment's trackers have run.
    """
    all_labels = _default_order(results)
    results = sorted(results, key=lambda item: all_labels.index(item.label))
    by_own_name = tracker_choices(results, aliases=Choice(all_labels, {}).roster(results).names)
    kept_names = {name: pattern for name, pattern in stored.name.items() if name not in given.name}
    given_names = _broad_first({name: by_own_name.some([pattern]) for name, pattern in given.name.items()})
    names = _broad_first({name: by_own_name.matching(pattern) for name, pattern in kept_names.items()}) | given_names
    unmatched = [pattern for name, pattern in kept_names.items() if not names[name]]

    remarks = []
    try:
        roster = Choice(all_labels, names).roster(results)
    except InputError as error:  # A tracker that was added later may have a stored name, which must stop no command.
        names = given_names
        roster = Choice(all_labels, names).roster(results)
        remarks.append(f"The names in the experiment's [report] are not used: {error}.")
    choices = tracker_choices(results, aliases=roster.names)

    def meant(patterns: list[str]) -> list[str]:
        return list(dict.fromkeys(label for pattern in patterns for label in choices.matching(pattern)))

    if given.tracker:
        labels = choices.some(given.tracker)
    else:
        unmatched += [pattern for pattern in stored.tracker if not meant([pattern])]
        labels = meant(stored.tracker) or list(dict.fromkeys(meant(stored.order) + all_labels))
        if left_out := len(all_labels) - len(labels):
            remarks.append(f"The experiment's [report] leaves out {left_out} of the trackers; --tracker '*' shows all.")
    remarks += [f"{pattern!r}, in the experiment's [report], matches no stored tracker." for pattern in unmatched]

    shown = Choices([item for item in choices.subjects if item.label in labels], "trackers shown", choices.source)
    against = shown.one(given.against) if given.against else None
    if stored.against and not against:
        try:
            against = shown.one(stored.against)
        except InputError as error:
            remarks.append(f"Every pair is tested, since the experiment's `against` does not fit. {error}")
    return Choice(labels, names, against, remarks)


def _broad_first(names: dict[str, list[str]]) -> dict[str, list[str]]:
    """So that the name of one variant replaces that of its sweep."""
    return dict(sorted(names.items(), key=lambda item: -len(item[1])))
