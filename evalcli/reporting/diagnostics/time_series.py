"""Notes about time series."""

from collections.abc import Callable

from evalcli._utils.formatting import format_count

MESSAGES: dict[str, str | Callable[..., str]] = {
    "naive_fallback": lambda split_name, row_count: (
        f"The naive baseline uses the constant on {format_count(row_count, f'{split_name} row')},"
        " whose series had no known value."
    ),
    "seasonal_naive_fallback": lambda split_name, row_count: (
        f"The seasonal naive baseline lacks the last season for {format_count(row_count, f'{split_name} row')},"
        " and uses an earlier season, the last value or the constant."
    ),
    "zero_error_scale": lambda season, series_count, row_count: (
        f"mase leaves out {series_count:,} series ({format_count(row_count, 'row')}) without a scale: train lacks"
        f" the series, or has no two different values of it {format_count(season, 'step')} apart."
    ),
    "absent_cutoffs": lambda row_count: (
        f"The cutoff of {format_count(row_count, 'row')} is a time that no row has, so the naive baselines may repeat"
        " an older value than the models knew. Add the rows up to each cutoff."
    ),
    "missing_timestamps": lambda timestamp_count: (
        f"The times are evenly spaced except for {format_count(timestamp_count, 'missing timestamp')}. A gap shifts"
        " the season: add its rows with an empty target, and set missing: drop."
    ),
    "autocorrelated_target": lambda autocorrelation: (
        f"The target has a lag-1 autocorrelation of {autocorrelation:.2f} in file order. If the rows are a time"
        " series, set time: the last value is a far stronger baseline than a constant."
    ),
}
