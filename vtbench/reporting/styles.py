"""One look for each tracker, in plots, pages and videos. Markers and dashes tell them apart without colour."""

from dataclasses import dataclass, replace

from vtbench.reporting.published import MARK

# Okabe and Ito's colours for colour-blind readers, then Paul Tol's.
_COLOURS = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#d55e00",
    "#56b4e9",
    "#777777",
    "#332288",
    "#999933",
    "#882255",
)
_MARKERS = "os^DvPX*<>h"
_DASHES = ((), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (2.5, 2.5), (7, 1.5), (3, 1, 1, 1, 1, 1))
_USUAL = ("sam2", "samurai", "dam4sam", "efficienttam", "sam-pm", "sam", "static")


@dataclass(frozen=True)
class Style:
    colour: str
    marker: str
    dashes: tuple[float, ...]
    hollow: bool = False


Styles = dict[str, Style]


def assign(labels: list[str]) -> Styles:
    """A built-in tracker has the same look in every report, and its published scores have that look, but hollow.

    The others get the free looks in the order of `labels`.
    """
    slots: dict[str, int] = {}
    own = [label for label in dict.fromkeys(labels) if not label.endswith(MARK)]
    for label in own:
        if (name := label.partition(":")[0]) in _USUAL and _USUAL.index(name) not in slots.values():
            slots[label] = _USUAL.index(name)
    free = (slot for slot in range(len(own) + len(_USUAL)) if slot not in slots.values())
    for label in own:
        if label not in slots:
            slots[label] = next(free)
    theirs = {name + MARK: replace(style_at(slot), hollow=True) for slot, name in enumerate(_USUAL)}
    return theirs | {label: style_at(slot) for label, slot in slots.items()}


def style_at(slot: int) -> Style:
    return Style(_COLOURS[slot % len(_COLOURS)], _MARKERS[slot % len(_MARKERS)], _DASHES[slot % len(_DASHES)])
