"""Which of an object's tracks are looked at frame by frame, in plots, lost frames and the gate's details."""

from vtbench.scoring.scored import ScoredTrack, Scoring


def tracks_by_object(scoring: Scoring) -> list[list[ScoredTrack]]:
    """A list for each tracker and object.

    Where the protocol plans the starts, it has all their tracks, since each may cover other frames. Otherwise it has
    the track from the dataset's own prompt, of which a repeat covers only a part.
    """
    if not scoring.protocol.plans_starts:
        return [[scored] for scored in scoring.first_repeats]
    return scoring.by_object
