"""The result of `evaluate`, in each output format."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from evalcli.evaluation.results import TaskResult
    from evalcli.pipeline.task import Task


class Report:
    """The result of `evaluate`. `print(report)` shows the table, and a notebook shows it as HTML.

    A report refers to the rows of its task, from which `to_html` draws its charts. A pickled copy has no rows.
    """

    def __init__(self, result: "TaskResult", task: "Task | None" = None, input_paths: Sequence[str] = ()) -> None:
        self._result = result
        self._task = task
        self._input_paths = [os.path.abspath(path) for path in input_paths]

    @property
    def passed(self) -> bool:
        """Whether every gate passed."""
        return self._result.passed

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON report."""
        from evalcli.reporting.json_report import build_document

        return build_document(self._result)

    def to_frame(self) -> "pd.DataFrame":
        """Return one value per row, with the columns of the CSV report."""
        import pandas as pd

        from evalcli.reporting.csv_report import ReportRow, iter_report_rows

        rows = list(iter_report_rows(self._result))
        return pd.DataFrame(rows, columns=list(ReportRow._fields)).astype({"value": float})

    def to_markdown(self) -> str:
        """Return the Markdown report, which suits a pull request comment."""
        from evalcli.pipeline.outputs import render_report

        return render_report("markdown", [self._result], is_batch=False)

    def to_html(self) -> str:
        """Return the self-contained HTML page, with charts. Requires the `report` extra."""
        from evalcli.pipeline.outputs import render_report, require_report_extra

        require_report_extra()
        return render_report("html", [self._get_result_with_charts()], is_batch=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report atomically, in the format of the suffix: .json, .csv, .md, .xml (JUnit) or .html.

        Raises InputError if the file cannot be written, or is an input of the task.
        """
        from evalcli.pipeline import outputs

        paths = [os.fspath(path)]
        outputs.check_report_paths(paths)
        outputs.check_output_paths(paths, self._input_paths)
        result = self._get_result_with_charts() if outputs.needs_charts(paths) else self._result
        outputs.write_files(outputs.render_report_files(paths, [result], is_batch=False))

    def _get_result_with_charts(self) -> "TaskResult":
        from evalcli.pipeline.run import score_task

        if self._result.charts is None and self._task is not None:
            self._result = score_task(self._task, "all")
        return self._result

    def __reduce__(self) -> tuple[Any, ...]:
        return Report, (self._result, None, self._input_paths)

    def __repr__(self) -> str:
        from evalcli.reporting.layout import build_report_blocks
        from evalcli.reporting.terminal import render_plain_text

        return render_plain_text(build_report_blocks(self._result), width=100)

    def _repr_html_(self) -> str:
        from evalcli.reporting.html_fragment import render_html_fragment

        return render_html_fragment(self._result)
