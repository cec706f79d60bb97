"""Simulate the 95% confidence intervals and the verdicts on generated data; exit 1 if they miss their targets.

python benchmarks/intervals.py [coverage] [verdicts] [losses] [forecasts] [--draws N] [--seed N] [--only TEXT] [--each]
"""

import argparse
import math
import sys
from collections.abc import Sequence

from intervals_simulation import coverage, forecast_scenarios, loss_scenarios, verdict_scenarios
from intervals_simulation.verdicts import DESIGNS, VerdictScenario, simulate_verdicts

MIN_COVERAGE = 0.92
MAX_FALSE_POSITIVE_RATE = 0.04
TABLES = ("coverage", "verdicts", "losses", "forecasts")


def exceeds_rate(observed_rate: float, max_rate: float, trial_count: int) -> bool:
    """Return whether `observed_rate` is more than two standard errors above `max_rate`."""
    return observed_rate > max_rate + 2 * math.sqrt(max_rate * (1 - max_rate) / trial_count)


def print_table_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_coverage_row(scenario: coverage.Scenario, results: list[coverage.Result]) -> None:
    worst_gain = min(results, key=lambda result: result.coverage)
    worst_value = min(results, key=lambda result: result.value_coverage)
    worst_rate = max(results, key=lambda result: result.false_positive_rate)
    print_table_row(
        scenario.name + ("" if scenario.is_guaranteed else " (a limit)"),
        f"{scenario.row_count:,}",
        f"{worst_gain.coverage:.1%} `{worst_gain.metric_name}`",
        f"{worst_value.value_coverage:.1%} `{worst_value.metric_name}`",
        f"{worst_rate.false_positive_rate:.1%} `{worst_rate.metric_name}`",
        ", ".join(f"`{result.metric_name}` {result.power:.0%} at {result.skill:.0%}" for result in results[:2]),
    )


def run_coverage_table(options: argparse.Namespace) -> bool:
    """Print the table, and return whether it meets the targets."""
    print_table_row("Scenario", "Rows", "Gain coverage", "Value coverage", "False `better`", "Power at skill")
    print("|---|--:|---|---|---|---|")
    has_failed = False
    for scenario in coverage.SCENARIOS:
        if options.only not in scenario.name:
            continue
        results = coverage.simulate_scenario(scenario, options.draws, options.seed)
        for row_results in [[result] for result in results] if options.each else [results]:
            print_coverage_row(scenario, row_results)
        has_failed |= scenario.is_guaranteed and any(
            exceeds_rate(1 - result.coverage, 1 - MIN_COVERAGE, options.draws)
            or exceeds_rate(result.false_positive_rate, MAX_FALSE_POSITIVE_RATE, options.draws)
            for result in results
        )
    return not has_failed


def run_verdict_table(scenarios: Sequence[VerdictScenario], options: argparse.Namespace) -> bool:
    """Print the false positive rate and the power for each design, and return whether they meet the targets."""
    design_names = [name for name in DESIGNS if any(name in scenario.designs for scenario in scenarios)]
    print_table_row("Scenario", "Loss", "Rows", *map(str.capitalize, design_names))
    print("|---|---|--:|" + "--:|" * len(design_names))
    has_failed = False
    for scenario in scenarios:
        if options.only not in scenario.name:
            continue
        trial_count = math.ceil(options.draws / scenario.trial_divisor)
        cells = dict.fromkeys(design_names, "")
        for design_name in scenario.designs:
            rates = simulate_verdicts(scenario, design_name, trial_count, options.seed)
            cells[design_name] = f"{rates.false_positive_rate:.1%} / {rates.power:.0%}"
            has_failed |= design_name == "plain" and rates.power < scenario.min_power
            has_failed |= exceeds_rate(rates.false_positive_rate, MAX_FALSE_POSITIVE_RATE, trial_count)
        print_table_row(scenario.name, f"`{scenario.loss}`", f"{scenario.row_count:,}", *cells.values())
    return not has_failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; default: all")
    parser.add_argument("--draws", type=int, default=1000, help="samples for each cell")
    parser.add_argument("--seed", type=int, default=1, help="the random seed of all scenarios")
    parser.add_argument("--only", default="", help="run the scenarios whose name contains this text")
    parser.add_argument("--each", action="store_true", help="print a coverage row for each metric")
    options = parser.parse_args()
    if not set(options.tables) <= set(TABLES):
        parser.error(f"tables must be among {', '.join(TABLES)}")
    scenarios = {
        "verdicts": verdict_scenarios.SCENARIOS,
        "losses": loss_scenarios.SCENARIOS,
        "forecasts": forecast_scenarios.SCENARIOS,
    }
    outcomes = [
        run_verdict_table(scenarios[table], options) if table in scenarios else run_coverage_table(options)
        for table in options.tables or TABLES
    ]
    return int(not all(outcomes))


if __name__ == "__main__":
    sys.exit(main())
