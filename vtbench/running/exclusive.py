"""Gives each pixel that several objects claim to the one with the highest logit."""

import numpy as np

from vtbench.data.masks import Region, intersect, slices
from vtbench.plugins.tracker import Prediction


def resolve_overlaps(predictions: list[Prediction]) -> list[Prediction]:
    """Without logits, confidence decides. A tie goes to the earlier object."""
    claims = [(index, p.region, _strength(p, p.region)) for index, p in enumerate(predictions) if p.region]
    resolved = list(predictions)
    for index, region, strength in claims:
        kept = region.pixels
        for other_index, other, other_strength in claims:
            window = intersect(region.window, other.window) if other_index != index else None
            if window is None:
                continue
            here, there = slices(window, region.left, region.top), slices(window, other.left, other.top)
            beats = np.greater_equal if other_index < index else np.greater
            lost = other.pixels[there] & beats(other_strength[there], strength[here])
            kept = kept.copy()
            kept[here] &= ~lost
        if kept is not region.pixels:
            remaining = Region.of(kept, region.size, region.left, region.top)
            before = predictions[index]
            resolved[index] = Prediction(mask=remaining, confidence=before.confidence, choice=before.choice)
    return resolved


def _strength(prediction: Prediction, region: Region) -> np.ndarray:
    if prediction.logits is not None:
        return prediction.logits
    return np.broadcast_to(prediction.confidence or 0.0, region.pixels.shape)
