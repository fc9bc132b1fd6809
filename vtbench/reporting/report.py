"""A whole report: what it says about each dataset, and across them."""

from dataclasses import dataclass, field
from functools import cached_property

from vtbench.reporting import main_table
from vtbench.reporting.dataset_report import DatasetReport, PlotFile
from vtbench.reporting.roster import Roster
from vtbench.reporting.tables import Display, Tables


@dataclass
class Report:
    datasets: list[DatasetReport]
    roster: Roster
    plots: list[PlotFile] = field(default_factory=list)
    """Those that span the datasets. `write_report` draws them."""

    @cached_property
    def scored(self) -> list[DatasetReport]:
        """The datasets on which a tracker has a score."""
        return [report for report in self.datasets if len(report.scores.rows)]

    @property
    def has_sweep(self) -> bool:
        return bool(self.scored and self.roster.sweeps)

    @cached_property
    def main(self) -> Display | None:
        return main_table.main_display(self.scored, self.roster) if self.scored else None

    @cached_property
    def ablation(self) -> Display | None:
        return main_table.ablation_display(self.scored, self.roster) if self.has_sweep else None

    @cached_property
    def verdict(self) -> list[str]:
        """A short paragraph for each dataset."""
        return [" ".join(report.verdict) for report in self.datasets]

    @cached_property
    def tables(self) -> Tables:
        tables = Tables.joined([report.tables for report in self.datasets])
        if self.scored:
            tables["main"] = main_table.main_table(self.scored, self.roster)
        if self.has_sweep:
            tables["ablation"] = main_table.ablation_table(self.scored, self.roster)
        return tables
