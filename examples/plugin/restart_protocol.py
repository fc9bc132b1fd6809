import numpy as np
from pydantic import Field

import vtbench


class RestartOptions(vtbench.Options):
    every: int = Field(10, ge=2, description="frames from one start to the next")


class Restarts(vtbench.Protocol):
    """Mean IoU when the tracker is restarted from the truth every few frames."""

    Options = RestartOptions
    metrics = (vtbench.Metric("iou", "mIoU", "box_iou"),)

    def starts(self, sequence, target):
        firsts = target.visible[:: self.options.every]
        return [range(first, stop) for first, stop in zip(firsts, [*firsts[1:], sequence.span.stop], strict=True)]

    def pool(self, metric, tracks):
        return metric.reduce(np.concatenate([track.values for track in tracks]))
