"""What `--dry-run` prints for `reflectfsm batch` and `reflectfsm eval`."""

import json
from collections.abc import Iterable

from ..._kit import PendingRun, most_calls
from ..._support.text import printable
from ..._text.messages import text_of
from ..views.timeline import one_line, quoted

_PROMPTS_SHOWN = 3


def describe_dry_run(rows: Iterable[tuple[str, list[PendingRun]]], as_json: bool) -> str:
    """Return the first prompts, and the largest number of calls that the runs could make.

    Args:
        rows: The name of each row, and the runs that it would take.
        as_json: Whether to return JSON instead of text for people.
    """
    row_count = 0
    max_calls = 0
    prompts = {}
    for name, runs in rows:
        row_count += 1
        max_calls += sum(most_calls(run.spec) for run in runs)
        if row_count <= _PROMPTS_SHOWN:
            prompts[name] = "\n\n".join(map(text_of, runs[0].next_messages))
    if as_json:
        return json.dumps({"rows": row_count, "calls": max_calls, "prompts": prompts}, indent=2)
    lines = [
        f"Row {one_line(name)}:\n{quoted(printable(text))}\n" for name, text in prompts.items()
    ]
    lines.append(f"{row_count:,} rows to do, in {max_calls:,} calls at most. No model was called.")
    return "\n".join(lines)
