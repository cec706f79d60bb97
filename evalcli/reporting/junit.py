"""JUnit XML: a test suite per task, with a test case per gate."""

from collections.abc import Collection
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evalcli._utils.text import escape_control_characters
from evalcli.evaluation.results import BatchResults, TaskFailure, TaskResult
from evalcli.reporting.gates import format_requirement
from evalcli.reporting.layout import build_report_blocks
from evalcli.reporting.summary import get_task_names
from evalcli.reporting.terminal import render_plain_text
from evalcli.reporting.verdicts import format_gate

_DEFAULT_CASE_NAME = "baselines"  # of a task without gates, and of one that could not run
_COUNTED_TAGS = {"tests": "testcase", "failures": "failure", "errors": "error"}


def render_junit(results: BatchResults, is_batch: bool, show: Collection[str] = ()) -> str:
    """Return the XML document.

    A suite's `system-out` is its text report with the sections in `show`. In a batch, only failed tasks have one.
    """
    root = Element("testsuites", name="evalcli")
    for name, result in zip(get_task_names(results), results, strict=True):
        suite = _build_suite(name, result)
        if isinstance(result, TaskResult) and not (is_batch and result.passed):
            SubElement(suite, "system-out").text = render_plain_text(build_report_blocks(result, show), width=100)
        root.append(suite)
    return serialize_suites(root)


def serialize_suites(root: Element) -> str:
    """Set the counts on `root` and on its test suites, and return the XML document."""
    for element in (root, *root):
        for attribute, tag in _COUNTED_TAGS.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def add_test_case(suite: Element, name: str, message: str = "", tag: str = "failure") -> None:
    """Append a test case to `suite`. With a `message`, it has a child `tag`: "failure" or "error"."""
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=escape_control_characters(name))
    if message:
        outcome = SubElement(case, tag, message=escape_control_characters(message.splitlines()[0]))
        outcome.text = escape_control_characters(message, keep="\n")


def _build_suite(name: str, result: TaskResult | TaskFailure) -> Element:
    suite = Element("testsuite", name=escape_control_characters(name))
    if isinstance(result, TaskFailure):
        add_test_case(suite, _DEFAULT_CASE_NAME, result.error, "error")
        return suite
    for gate in result.gates:
        add_test_case(suite, format_requirement(gate), "" if gate.passed else format_gate(gate))
    if not result.gates:
        add_test_case(suite, _DEFAULT_CASE_NAME)
    return suite
