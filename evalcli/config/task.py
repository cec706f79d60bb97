"""The configs of all stages of one task."""

from dataclasses import dataclass, replace

from evalcli._utils.formatting import quote_value, suggest_choice
from evalcli.config.comparison import ComparisonConfig, GateConfig
from evalcli.config.data import DataConfig
from evalcli.config.groups import GroupConfig
from evalcli.config.metrics import MetricConfig
from evalcli.config.models import ModelConfig
from evalcli.config.queries import QueryConfig
from evalcli.config.rows import RowConfig
from evalcli.config.split import SplitConfig
from evalcli.config.stage import StageConfig
from evalcli.config.target import TargetConfig
from evalcli.config.time_series import TimeConfig

STAGE_CLASSES: dict[str, type[StageConfig]] = {
    "data": DataConfig,
    "target": TargetConfig,
    "metrics": MetricConfig,
    "rows": RowConfig,
    "queries": QueryConfig,
    "time": TimeConfig,
    "split": SplitConfig,
    "groups": GroupConfig,
    "comparison": ComparisonConfig,
}
ALL_KEYS = ("name", *(key for stage in STAGE_CLASSES.values() for key in stage.get_parsers()), "models", "gates")


@dataclass(frozen=True, kw_only=True)
class TaskConfig:
    """A parsed spec. The YAML is flat; only the pipeline sees all stages."""

    name: str
    data: DataConfig
    target: TargetConfig
    metrics: MetricConfig
    rows: RowConfig
    queries: QueryConfig
    time: TimeConfig
    split: SplitConfig
    groups: GroupConfig
    comparison: ComparisonConfig
    models: tuple[ModelConfig, ...]
    gates: tuple[GateConfig, ...]

    def __post_init__(self) -> None:
        if self.time.time and self.queries.is_long_format:
            raise self.time.make_error("time", "time does not apply to queries", "Split the files by time first.")
        if self.time.series and not self.groups.by:
            object.__setattr__(self, "groups", replace(self.groups, by=self.time.series))
        reference, model_names = self.comparison.reference, [model.name for model in self.models]
        if reference is not None and reference not in model_names:
            message = f"reference names the unknown model {quote_value(reference)}"
            raise self.comparison.make_error("reference", message, suggest_choice(reference, model_names, "models"))

    @property
    def slice_columns(self) -> tuple[str, ...]:
        """The columns of `slices`, then those that only gates slice by."""
        gate_columns = (config.gate.slice_column for config in self.gates if config.gate.slice_column)
        return tuple(dict.fromkeys([*self.groups.slices, *gate_columns]))
