"""A report's figures as tables, for the terminal and for the page."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from click import style

from .._core.values import Json, Usage
from .timeline import one_line

_MOST_CHECKS = 10


class Table(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    charted: str = ""
    bars: Sequence[float] = ()
    """For each row, a share within 0 to 1."""


def headline(report: Json) -> str:
    errors = report["parse_errors"]
    text = f"{report['runs']:,} runs, {len(report['skipped']):,} files skipped."
    if errors["rate"] is None:
        return text
    return (
        f"{text} Parse errors: {errors['unreadable']:,} of {errors['critic_replies']:,} "
        f"critic replies ({errors['rate']:.1%})."
    )


def tables(report: Json) -> list[Table]:
    reasons = [(reason, report["runs"], n) for reason, n in report["stop_reasons"].items()]
    passes = [(p["pass"], p["runs"], p["approved"]) for p in report["passes"]]
    checks = [(c["name"], c["ran"], c["failed"]) for c in report["checks"][:_MOST_CHECKS]]
    usage = {role: Usage(**spent) for role, spent in report["usage"].items()}
    total = sum(usage.values(), Usage())
    found = [
        _shares("Stop reasons", ("reason", "total", "runs"), reasons),
        _shares("Approval by pass", ("pass", "runs", "approved"), passes),
        _shares("Checks that fail most", ("check", "ran", "failed"), checks),
        Table(
            "Drafter and critic",
            ("role", "calls", "tokens", "cost"),
            [(role, *_spent(spent)) for role, spent in usage.items()],
            "share of tokens",
            [spent.tokens / (total.tokens or 1) for spent in usage.values()],
        ),
        _smaller_caps(report["smaller_caps"], total, graded=bool(report["graded"])),
        *([_graded(report["graded"])] if report["graded"] else []),
    ]
    return [table for table in found if table.rows]


def _shares(title: str, columns: Sequence[str], rows: Sequence[tuple[str, int, int]]) -> Table:
    cells = [(name, f"{of:,}", f"{n:,}", f"{n / of:.1%}") for name, of, n in rows]
    return Table(title, (*columns, "share"), cells, "", [n / of for _, of, n in rows])


def _smaller_caps(caps: list[Json], total: Usage, *, graded: bool) -> Table:
    losses = ["approvals_lost", *(["right_answers_lost"] if graded else [])]
    saved = ["calls saved", "tokens saved", "cost saved"]
    return Table(
        "With a smaller max_iterations",
        ["max_iterations", *saved, *(loss.replace("_", " ") for loss in losses)],
        [
            [cap["max_iterations"], *_spent(Usage(**cap["saved"])), *(cap[n] for n in losses)]
            for cap in caps
        ],
        "share of calls saved",
        [cap["saved"]["calls"] / (total.calls or 1) for cap in caps],
    )


def _graded(graded: Json) -> Table:
    runs, right = graded["runs"], graded["first_drafts_right"]
    rows = [
        ("first drafts right", runs, right),
        ("answers right", runs, graded["answers_right"]),
        ("wrong first drafts fixed", runs - right, graded["fixed"]),
        ("right first drafts broken", right, graded["broken"]),
        ("wrong approvals", graded["approvals"], graded["wrong_approvals"]),
    ]
    title = "By the grader"
    if fix := graded["per_fix"]:
        title += f": each fix took {fix['calls']:.1f} calls, {fix['tokens']:,.0f} tokens"
        title += f", ${fix['cost']:.4f}" if fix["cost"] else ""
    return _shares(title, ("", "total", "runs"), [row for row in rows if row[1]])


def _spent(usage: Usage) -> tuple[str, str, str]:
    cost = "unknown" if usage.cost is None else f"${usage.cost:.4f}"
    return f"{usage.calls:,}", f"{usage.tokens:,}", cost


def for_terminal(table: Table) -> Iterator[str]:
    lines = [[one_line(str(cell)) for cell in row] for row in (table.columns, *table.rows)]
    first, *rest = (max(map(len, column)) for column in zip(*lines, strict=True))
    yield "\n" + style(table.title, bold=True)
    for name, *cells in lines:
        yield "  ".join(["", name.ljust(first), *map(str.rjust, cells, rest)])
