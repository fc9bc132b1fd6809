"""`vtbench train sam-pm`: the plugin, which imports torch only once it trains."""

from pathlib import Path
from typing import TYPE_CHECKING

from vtbench.data.sequence import Sequence
from vtbench.plugins.trainer import Trainer
from vtbench_adapters.sam_pm.tracker import ModuleOptions, SamPmOptions
from vtbench_adapters.sam_pm.training_options import WEIGHTS_FILE, TrainingOptions

if TYPE_CHECKING:
    import pandas as pd


class SamPmTrainer(Trainer):
    """SAM-PM's propagation module, on frozen SAM."""

    Options = TrainingOptions

    def default_dataset(self) -> str:
        return "cod10k" if self.options.stage == 1 else "moca-mask:split=train"

    def train(
        self, training: list[Sequence], validation: list[Sequence], out: Path, *, overwrite: bool
    ) -> "pd.DataFrame":
        from vtbench_adapters.sam_pm.training import Training

        with self.runtime.placed():
            return Training(self.options, self.runtime, training, validation, out).run(overwrite=overwrite)

    def tracker(self, out: Path) -> str:
        values = {key: getattr(self.options, key) for key in ModuleOptions.model_fields}
        return SamPmOptions(**values | {"checkpoint": str(out / WEIGHTS_FILE)}).label("sam-pm")
