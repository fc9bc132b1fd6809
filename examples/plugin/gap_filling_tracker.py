import numpy as np
from template_tracker import Template


class GapFilling(Template):
    """When the template is found again, the frames that it has missed get boxes on the line in between."""

    offline = True

    def start(self, frame, prompt):
        super().start(frame, prompt)
        self.frame, self.gap = 0, [prompt.box]  # The last box that was found, and the answers since.

    def step(self, frame):
        self.frame += 1
        self.gap.append(super().step(frame))
        return self.gap[-1]

    def revise(self, final):
        if self.gap[-1] is None:
            return {}
        line = np.linspace(self.gap[0], self.gap[-1], len(self.gap))
        first, self.gap = self.frame + 1 - len(line), self.gap[-1:]
        return {first + index: line[index] for index in range(1, len(line) - 1)}
