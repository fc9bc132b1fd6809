"""The figures of the FMOX and SAM-PM papers, and when they may stand beside a run."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from vtbench.reporting.names import TITLES
from vtbench.scoring.rules import installed_protocol
from vtbench.scoring.scores import SEQUENCE, Scores

MARK = " (published)"
FMOX_CREDIT = "Published scores: Aktas, Markham, McDonald and Dahyot, Benchmarking SAM2-based Trackers on FMOX."
CAMOUFLAGE_CREDIT = "Published scores: Meeran, Adethya and Mantha, SAM-PM, Table 1. Its SAM is an oracle."
PROTOCOLS = {"fmox": "fmox", "moca-mask": "sltnet", "cad": "sltnet"}
"""The datasets that have published figures, and the protocol of those."""
_CAMOUFLAGE_SEQUENCES = {"moca-mask": 16, "cad": 9}


def _read(name: str) -> pd.DataFrame:
    return pd.read_csv(Path(__file__).parent / "data" / f"{name}.csv", comment="#")


def fmox_scores() -> Scores:
    wide = _read("fmox")
    rows = pd.wide_to_long(wide, ["iou", "dice"], SEQUENCE, "tracker", sep="_", suffix=r"\w+").reset_index()
    unknown = dict.fromkeys(["frames", "area", "motion"], np.nan)
    rows = rows.assign(tracker=rows["tracker"] + MARK, object=1, partial=False, **unknown)
    names = {label: TITLES[label.removesuffix(MARK)] + MARK for label in rows["tracker"].unique()}
    return Scores("fmox", installed_protocol("fmox"), rows, list(names), len(wide), names=names)


def camouflage_means(dataset: str) -> pd.DataFrame:
    """A row for each method, with its label in `tracker` and a column for each metric."""
    table = _read("camouflage")
    table = table[table["dataset"] == dataset]
    return table.assign(tracker=table["method"] + np.where(table["pseudo_labels"], " with pseudo-labels", "") + MARK)


def fmox_beside(scores: Scores) -> Scores:
    """The run's and the paper's trackers, on the whole sequences that all of them have."""
    theirs, own = fmox_scores(), scores.common.rows
    own = own[~own["partial"].astype(bool)]
    facts = own.groupby(SEQUENCE, sort=False)[["frames", "area", "motion"]].first().reset_index()
    rows = facts.merge(theirs.rows.drop(columns=["frames", "area", "motion"]), on=SEQUENCE)
    both = replace(
        scores,
        rows=pd.concat([own, rows], ignore_index=True),
        trackers=scores.trackers + theirs.trackers,
        names=scores.names | theirs.names,
    )
    return both.only(pd.MultiIndex.from_frame(rows[SEQUENCE]))


def obstacle(scores: Scores) -> str | None:
    """Why no published figures can stand beside these scores."""
    protocol = PROTOCOLS.get(scores.dataset)
    if protocol is None:
        return f"there are published figures for {', '.join(PROTOCOLS)} only"
    if protocol != scores.protocol.label:
        return f"they were scored by another protocol; give --protocol {protocol}"
    if scores.dataset == "fmox":
        return None if len(fmox_beside(scores).rows) else "the run has none of the paper's sequences in full"
    needed = _CAMOUFLAGE_SEQUENCES[scores.dataset]
    coverages = map(scores.coverage, scores.trackers)
    if not all(coverage["complete"] and coverage["sequences"] == needed for coverage in coverages):
        return f"they are means over {needed} sequences, which not every tracker of the run has in full"
    return None
