"""Reads how many tests ran, and passed, from what a test runner prints."""

import re
from collections import Counter
from typing import NamedTuple

_UNITTEST = re.compile(r"^Ran (\d{1,9}) tests? in .*\s+(OK|FAILED|NO TESTS RAN)(.*)", re.MULTILINE)
_COUNT = re.compile(r"\b(\d{1,9}) (?:(?:sub)?tests? )?(passed|failed|error|skipped|deselected)")
_ONE_LINE = re.compile(
    r"\d (?:tests? )?passed|[1-9]\d* failed|\d (?:errors?|skipped|deselected).* in [\d.]+s"
)
_LINE_EACH = re.compile(  # Mocha's, and Node's own
    r"^ *(?:(?P<before>\d{1,9}) (?P<mocha>pass|fail)ing\b"
    r"|[#\u2139] (?P<node>pass|fail) (?P<n>\d+)$)",
    re.MULTILINE,
)
_PROGRESS = re.compile(
    r"^(?:\S+\.py )?([.sxXFE]+) *\[ *\d+(?:%|/\d+)\]$", re.MULTILINE
)  # of pytest -qq
_NONE = re.compile(r"(?i)\bno tests? (?:ran|found|files|to run)")
_GO_PASSED = re.compile(r"^ok\s(?!.*no tests to run)", re.MULTILINE)


class Summary(NamedTuple):
    ran: int
    """Without those that were skipped."""
    passed: float


def summary_in(output: str) -> Summary | None:
    if found := _UNITTEST.findall(output):
        return _of_unittest(output, *found[-1])
    lines = [line for line in output.splitlines() if _ONE_LINE.search(line)]
    suites = [line for line in lines if line.startswith("test result:")]  # Cargo has one for each
    counts: Counter[str] = Counter()
    for count, kind in _COUNT.findall("\n".join(suites or lines[-1:])):
        counts[kind] += int(count)
    for line in () if counts else _LINE_EACH.finditer(output):
        counts[f"{line['mocha'] or line['node']}ed"] = int(line["before"] or line["n"])
    if counts:
        return Summary(counts["passed"] + counts["failed"] + counts["error"], counts["passed"])
    if marks := "".join(_PROGRESS.findall(output)):
        return Summary(len(marks.replace("s", "")), marks.count("."))
    return Summary(0, 0) if _NONE.search(output) and not _GO_PASSED.search(output) else None


def _of_unittest(output: str, total: str, _: str, details: str) -> Summary:
    """It counts a test once, and each of its subtests that fails. Fewer of those is better."""
    counts = {kind: int(n) for kind, n in re.findall(r"(?:\(|, )(\w+)=(\d{1,9})", details)}
    ran = max(int(total) - counts.get("skipped", 0), 0)
    subtests = Counter(re.findall(r"^(?:FAIL|ERROR): (\S+ \(\S+\)) [\[(]", output, re.MULTILINE))
    plainly_failed = counts.get("failures", 0) + counts.get("errors", 0) - subtests.total()
    lost = max(plainly_failed, 0) + sum(failed / (failed + 1) for failed in subtests.values())
    return Summary(ran, max(ran - lost, 0))
