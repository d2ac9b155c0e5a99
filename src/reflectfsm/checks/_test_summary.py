"""Reads how many tests ran, and passed, from what a test runner prints."""

import re
from collections import Counter
from typing import NamedTuple

# "Ran 3 tests in 0.1s", followed by "FAILED (failures=1)".
_UNITTEST = re.compile(r"^Ran (\d{1,9}) tests? in .*\s+(OK|FAILED|NO TESTS RAN)(.*)", re.MULTILINE)
_COUNT = re.compile(r"\b(\d{1,9}) (?:(?:sub)?tests? )?(passed|failed|error|skipped|deselected)")
# A line such as "1 failed, 2 passed in 0.1s", as pytest, Jest and Cargo print.
_SUMMARY_LINE = re.compile(
    r"\d (?:tests? )?passed|[1-9]\d* failed|\d (?:errors?|skipped|deselected).* in [\d.]+s"
)
# Mocha's "2 passing" and Node's "# pass 2".
_LINE_PER_COUNT = re.compile(
    r"^ *(?:(?P<before>\d{1,9}) (?P<mocha>pass|fail)ing\b"
    r"|[#\u2139] (?P<node>pass|fail) (?P<n>\d+)$)",
    re.MULTILINE,
)
# The "..F. [100%]" of pytest -qq, which prints no summary.
_PROGRESS = re.compile(r"^(?:\S+\.py )?([.sxXFE]+) *\[ *\d+(?:%|/\d+)\]$", re.MULTILINE)
_NO_TESTS = re.compile(r"(?i)\bno tests? (?:ran|found|files|to run)")
_GO_PASSED = re.compile(r"^ok\s(?!.*no tests to run)", re.MULTILINE)


class Summary(NamedTuple):
    """The result of a test run."""

    ran: int
    """The number of tests that ran, without those that were skipped."""
    passed: float
    """The number that passed. A test with failing subtests counts as a fraction."""


def summary_in(output: str) -> Summary | None:
    """Return the summary in a test runner's output, or None if there is none."""
    if runs := _UNITTEST.findall(output):
        total, _, details = runs[-1]
        return _of_unittest(output, int(total), details)
    if counts := _counts_in(output):
        return Summary(counts["passed"] + counts["failed"] + counts["error"], counts["passed"])
    if progress := "".join(_PROGRESS.findall(output)):
        return Summary(len(progress.replace("s", "")), progress.count("."))
    if _NO_TESTS.search(output) and not _GO_PASSED.search(output):
        return Summary(0, 0)
    return None


def _counts_in(output: str) -> Counter[str]:
    """Return the number of tests with each outcome, such as "passed"."""
    lines = [line for line in output.splitlines() if _SUMMARY_LINE.search(line)]
    cargo_suites = [line for line in lines if line.startswith("test result:")]
    counts: Counter[str] = Counter()
    for count, outcome in _COUNT.findall("\n".join(cargo_suites or lines[-1:])):
        counts[outcome] += int(count)
    if not counts:
        for line in _LINE_PER_COUNT.finditer(output):
            counts[f"{line['mocha'] or line['node']}ed"] = int(line["before"] or line["n"])
    return counts


def _of_unittest(output: str, total: int, details: str) -> Summary:
    """Return the summary of unittest, which counts a test once but each failing subtest too.

    A test with fewer failing subtests loses less, so that progress on it raises the score.
    """
    counts = {kind: int(n) for kind, n in re.findall(r"(?:\(|, )(\w+)=(\d{1,9})", details)}
    ran = max(total - counts.get("skipped", 0), 0)
    subtests = Counter(re.findall(r"^(?:FAIL|ERROR): (\S+ \(\S+\)) [\[(]", output, re.MULTILINE))
    plainly_failed = counts.get("failures", 0) + counts.get("errors", 0) - subtests.total()
    lost = max(plainly_failed, 0) + sum(failed / (failed + 1) for failed in subtests.values())
    return Summary(ran, max(ran - lost, 0))
