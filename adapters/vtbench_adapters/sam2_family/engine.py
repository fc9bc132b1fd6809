"""The streaming engine: moves batches of tracks through the network, as their policies direct."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
from torch import Tensor

from vtbench.data.boxes import Size
from vtbench.data.choices import Candidate, Choice
from vtbench.plugins.runtime import Runtime
from vtbench.plugins.tracker import Prediction, Prompt
from vtbench.support.errors import TrackerError
from vtbench_adapters.logits import fill_holes, predict
from vtbench_adapters.sam2_family.candidates import describe
from vtbench_adapters.sam2_family.network import Features
from vtbench_adapters.sam2_family.policy import CANDIDATES, MAX_PATHWAYS, MISS, Candidates, Policy, take_notes
from vtbench_adapters.sam2_family.prompting import Seed, SeedTask, seed
from vtbench_adapters.sam2_family.sharing import Once, Request
from vtbench_adapters.sam2_family.stages import Decision, Segmentation, Stages
from vtbench_adapters.sam2_family.tracks import Node, Pathway, PendingAnswer, TrackState


@dataclass(frozen=True)
class _Branch:
    """A pathway, and what it has decided on this frame."""

    pathway: Pathway
    decision: Decision
    candidates: Candidates
    choice: Choice
    """As it is stored, but still without the candidates."""

    def result(self) -> tuple[np.ndarray, float]:
        """The low-resolution logits with their holes filled, and the confidence."""
        chosen = self.decision.chosen
        logits = fill_holes(self.candidates.logits[chosen], self.pathway.policy.options.max_hole_area)
        # Not the policy's copy, to which it may have added scores of its own.
        predicted_iou = float(self.decision.segmentation.predicted_ious[chosen])
        return logits, predicted_iou if self.decision.present else 0.0


class Engine:
    """One loaded network. It keeps nothing of a frame once the frame's features are gone."""

    def __init__(self, stages: Stages) -> None:
        self.stages, self.network, self.runtime = stages, stages.network, stages.runtime
        self._seeds = Once(self.runtime, partial(_seeds, stages))
        self._first_nodes = Once(self.runtime, partial(_first_nodes, stages))
        self._segmentations = Once(self.runtime, stages.segment)
        self._nodes = Once(self.runtime, stages.remember)
        self._described: WeakKeyDictionary[Segmentation, tuple[Candidate, ...]] = WeakKeyDictionary()

    @classmethod
    def load(cls, model: str, image_size: int, path: Path, runtime: Runtime) -> "Engine":
        return cls(Stages.load(model, image_size, path, runtime))

    def encode(self, inputs: list[tuple[Tensor, Size]]) -> list[Features]:
        images, sizes = zip(*inputs, strict=True)
        return [
            Features(size, embedding, attended, for_memory, tuple(details))
            for size, (embedding, attended, for_memory, *details) in zip(
                sizes, self.stages.encode([*images]), strict=True
            )
        ]

    def begin(
        self, features: Features, prompt: Prompt, policy: Policy, *, offline: bool
    ) -> tuple[TrackState, Prediction]:
        track = TrackState([], offline)
        (first,) = self._seeds.results([Request(track, features, SeedTask.of(prompt, policy))], batch_size=1)
        # Other options often give the same seed, and the tracks then share all steps until their policies differ.
        (node,) = self._first_nodes.results([Request(track, features, first)], batch_size=1)
        track.pathways.append(Pathway(policy, past={0: node}))
        return track, predict(first.logits, features.frame_size, first.confidence)

    def advance(self, tracks: list[TrackState], features: list[Features]) -> list[Prediction]:
        """Waits for the device once, for the candidates. The memories are encoded while the host makes the masks."""
        batch_size = self.stages.batch_size(len(tracks))
        work, queries = list(zip(tracks, features, strict=True)), []
        for track, item in work:
            track.frame += 1
            queries += [Request(track, item, pathway.query(track.frame)) for pathway in track.pathways]
        segmentations = iter(self._segmentations.results(queries, batch_size))
        moves = [_branch(track, [next(segmentations) for _ in track.pathways], item.frame_size) for track, item in work]
        decisions = [Request(*work[index], move.decision) for index, own in enumerate(moves) for move in own]
        nodes = iter(self._nodes.results(decisions, batch_size))
        for track, own in zip(tracks, moves, strict=True):
            track.pathways = [move.pathway for move in own]
            for pathway in track.pathways:
                pathway.remember(track.frame, next(nodes))
        return [self._answer(track, own) for track, own in zip(tracks, moves, strict=True)]

    def _answer(self, track: TrackState, moves: list[_Branch]) -> Prediction:
        """The best pathway's. An offline track also keeps the others', which may yet turn out better."""
        frame_size = moves[0].candidates.frame_size
        if not track.offline:
            logits, confidence = moves[0].result()
            prediction = predict(logits, frame_size, confidence)
            prediction.choice = self._choice(moves[0])
            return prediction
        answers: dict[tuple[Decision, Choice], PendingAnswer] = {}
        for move in moves:
            key = move.decision, move.choice
            if key not in answers:
                answers[key] = PendingAnswer.of(track.frame, *move.result(), frame_size, self._choice(move))
            move.pathway.unsettled.append(answers[key])
        track.answered.append(moves[0].pathway.unsettled[-1])
        return track.answered[-1].prediction()

    def _choice(self, move: _Branch) -> Choice:
        """With the candidates, which are described once for all that share the step."""
        step = move.decision.segmentation
        if step not in self._described:
            scored = zip(step.host_logits, step.predicted_ious.tolist(), strict=True)
            size = move.candidates.frame_size
            self._described[step] = tuple(describe(logits, score, size) for logits, score in scored)
        return move.choice._replace(candidates=self._described[step])


def _seeds(stages: Stages, work: list[tuple[Features, SeedTask]]) -> list[Seed]:
    return [seed(stages.network, features, task) for features, task in work]


def _first_nodes(stages: Stages, work: list[tuple[Features, Seed]]) -> list[Node]:
    return [
        stages.remember_prompt(features, first.logits, first.pointer, absent=first.object_score <= 0)
        for features, first in work
    ]


def _branch(track: TrackState, segmentations: list[Segmentation], frame_size: Size) -> list[_Branch]:
    """Let the policy say which pathways go on with which candidates. One that goes on in several ways is forked."""
    policies = [pathway.policy for pathway in track.pathways]
    threshold = policies[0].options.object_threshold
    distinct = {item: _candidates(item, track.frame, threshold, frame_size) for item in dict.fromkeys(segmentations)}
    kept = _checked(policies[0].branch(policies, [distinct[item] for item in segmentations]), len(policies))
    children_left, children = Counter(parent for parent, _ in kept), []
    for parent, _ in kept:  # All forks are made before any policy observes. The last child takes the parent itself.
        children_left[parent] -= 1
        children.append(track.pathways[parent].fork() if children_left[parent] else track.pathways[parent])
    moves = []
    for child, (parent, chosen) in zip(children, kept, strict=True):
        segmentation = segmentations[parent]
        binarise = bool(child.policy.observe(distinct[segmentation], chosen))  # One that returns nothing means no.
        present = segmentation.object_score > threshold
        # On a miss, the three candidates are the same.
        decision = Decision(segmentation, chosen if present else 0, present=present, binarise=binarise)
        moves.append(_Branch(child, decision, distinct[segmentation], _bare_choice(child, decision, chosen)))
    return moves


def _bare_choice(pathway: Pathway, decision: Decision, chosen: int) -> Choice:
    """To be made before the policy's `keep`, which may already note values for the next frame."""
    return Choice(
        candidates=(),
        chosen=chosen,
        present=bool(decision.present),
        object_score=decision.segmentation.object_score,
        memories=pathway.recalled_memories,
        pointers=pathway.recalled_pointers,
        notes=take_notes(pathway.policy),
    )


def _candidates(segmentation: Segmentation, frame: int, threshold: float, frame_size: Size) -> Candidates:
    """With copies of the arrays, since other trackers may have the same segmentation."""
    score, logits = segmentation.object_score, segmentation.host_logits
    masks = logits.copy() if score > threshold else np.full_like(logits, MISS)
    return Candidates(frame, masks, segmentation.predicted_ious.copy(), score, frame_size)


def _checked(kept: list[tuple[int, int]], pathways: int) -> list[tuple[int, int]]:
    if not 1 <= len(kept) <= MAX_PATHWAYS:
        raise TrackerError(f"the policy must keep 1 to {MAX_PATHWAYS} pathways, not {len(kept)}")
    for parent, chosen in kept:
        if not isinstance(chosen, int | np.integer) or not -CANDIDATES <= chosen < CANDIDATES:
            raise TrackerError(f"the policy has chosen the candidate {chosen!r:.40}, not 0, 1 or 2")
        if not isinstance(parent, int | np.integer) or not 0 <= parent < pathways:
            raise TrackerError(f"the policy goes on with the pathway {parent!r:.40}, but there are {pathways}")
    return [(int(parent), int(chosen) % CANDIDATES) for parent, chosen in kept]
