"""Where a score follows its toolkit's rules, but these results make it say little about the tracker."""

import numpy as np

from vtbench.scoring.anchors import AnchorsProtocol
from vtbench.scoring.long_term import LongTermProtocol
from vtbench.scoring.scored import Scoring


def caveats(scoring: Scoring, tracker: str) -> list[str]:
    """What a reader of this tracker's scores must be told."""
    protocol, own = scoring.protocol, [item for item in scoring.scored if item.tracker == tracker]
    if isinstance(protocol, AnchorsProtocol) and own:
        longest, low, high = max(len(item.rows) for item in own), protocol.options.low, protocol.options.high
        if longest < high:
            return [
                f"EAO averages over runs of {low} to {high - 1} frames, but the longest here has {longest}. Past its "
                "end only failed runs count, so EAO is too low and may favour a tracker that fails. Give the "
                f"protocol's options low and high, with high at most {longest}."
            ]
    if isinstance(protocol, LongTermProtocol):
        without = {item.info.key for item in own if np.isnan(item.track.confidence).all()}
        if without and without != {item.info.key for item in own}:
            return [
                f"{tracker} has no confidence on {len(without)} of its sequences, such as {min(without)}. It counts "
                "as 0 there, which moves the best threshold for all."
            ]
    return []
