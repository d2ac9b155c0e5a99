"""Lays out the JSON figures of a report, a comparison or a calibration as tables."""

from collections.abc import Mapping, Sequence
from itertools import islice

from ... import Usage
from ..._support.text import clipped
from ..._support.types import Json
from ...evals._wrong_approvals import describe_wrong_approvals, format_bound
from .figures import Example, ExampleList, FiguresTable, FiguresView, Interval

_MAX_ROWS = 10  # This limits the checks, the criteria and the fields that are listed.
_GRADE_LABELS = {
    "first_drafts_right": "first drafts right",
    "answers_right": "answers right",
    "fixed": "wrong first drafts fixed",
    "broken": "right first drafts broken",
    "wrong_approvals": "wrong approvals",
}
_MISTAKE_LABELS = {"bad_approved": "bad drafts approved", "good_rejected": "good drafts rejected"}


def report(figures: Json) -> FiguresView:
    """Return the view of a report on many traces."""
    shares = figures["shares"]
    checks = _first_rows(shares["checks"])
    criteria = _first_rows(shares["criteria"])
    tables = [
        _share_table("Stop reasons", ("reason", "total", "runs"), shares["stop_reasons"]),
        _share_table("Approval by pass", ("pass", "runs", "approved"), shares["passes"]),
        _share_table("Checks that fail most", ("check", "ran", "failed"), checks),
        _share_table("Criteria that fail most", ("criterion", "judged", "failed"), criteria),
        _reasons_table(figures),
        _overruled_table(figures["overruled"]),
        _usage_table("Drafter and critic", "role", figures["usage"], shares["tokens"]),
        _usage_table("Models", "model", figures["models"], shares["models"]),
    ]
    if figures["escalation"]:
        tables.append(_escalation_table(figures["escalation"]))
    if figures["agreement"]:
        tables.append(_agreement_table(figures["agreement"]))
    tables.append(_smaller_caps_table(figures))
    graded = {_GRADE_LABELS[name]: share for name, share in shares["graded"].items()}
    tables.append(_share_table(_grader_title(figures["graded"]), ("", "total", "runs"), graded))
    if figures["lead"]:
        tables.append(_lead_table("The answers' lead", {"first drafts": figures["lead"]}))
    return FiguresView("Reflection report", _report_headline(figures), tables)


def _report_headline(figures: Json) -> str:
    headline = f"{figures['runs']:,} runs, {len(figures['skipped']):,} files skipped."
    errors = figures["parse_errors"]
    if errors["rate"] is not None:
        headline += (
            f" Parse errors: {errors['unreadable']:,} of {errors['critic_replies']:,} "
            f"critic replies ({errors['rate']:.1%})."
        )
    if figures["wrong_approvals"]:
        headline += f" {describe_wrong_approvals(figures['wrong_approvals'])}"
    return headline


def _reasons_table(figures: Json) -> FiguresTable:
    judges = [*figures["checks"][:_MAX_ROWS], *figures["criteria"][:_MAX_ROWS]]
    rows = [
        (f"{judge['name']}: {clipped(reason, 80)}", f"{count:,}")
        for judge in judges
        for reason, count in judge["reasons"].items()
    ]
    return FiguresTable("Their commonest reasons", ("reason", "drafts"), rows)


def _overruled_table(overruled: Json) -> FiguresTable:
    shares = {
        f"{judge} {verdict}": share
        for judge, by_verdict in overruled.items()
        for verdict, share in by_verdict.items()
    }
    return _share_table("People's decisions", ("answers that the", "reviewed", "overruled"), shares)


def _usage_table(title: str, spender: str, usages: Json, shares: Sequence[float]) -> FiguresTable:
    rows = [(name, *_usage_cells(usage)) for name, usage in usages.items()]
    columns = spender, "calls", "tokens", "cost"
    return FiguresTable(title, columns, rows, "share of tokens", shares)


def _escalation_table(escalation: Json) -> FiguresTable:
    title = f"Escalation spared the stronger model about {escalation['tokens_spared']:,} tokens"
    saved = escalation["cost_saved"]
    if saved is not None and saved >= 0:
        title += f", and saved about ${saved:.4f} against using it throughout"
    elif saved is not None:
        title += f", and cost about ${-saved:.4f} more than using it throughout"
    return _share_table(title, ("", "total", "runs"), {"needed it": escalation["share"]})


def _agreement_table(agreement: Json) -> FiguresTable:
    shares = {"drafts split": agreement["split"], "left in doubt": agreement["in_doubt"]}
    for field, share in _first_rows(agreement["fields"]).items():
        shares[f"split on {field}"] = share
    for kind, share in agreement["right"].items():
        shares[f"{kind} answers right"] = share
    return _share_table("Agreement", ("", "total", "runs"), shares)


def _smaller_caps_table(figures: Json) -> FiguresTable:
    losses = ["approvals_lost"]
    if figures["graded"]:
        losses.append("right_answers_lost")
    columns = ["max_iterations", "calls saved", "tokens saved", "cost saved"]
    columns += [loss.replace("_", " ") for loss in losses]
    rows = [
        [cap["max_iterations"], *_usage_cells(cap["saved"]), *(cap[loss] for loss in losses)]
        for cap in figures["smaller_caps"]
    ]
    bars = figures["shares"]["calls_saved"]
    return FiguresTable(
        "With a smaller max_iterations", columns, rows, "share of calls saved", bars
    )


def _grader_title(graded: Json | None) -> str:
    title = "By the grader"
    if graded and graded["per_fix"]:
        fix = graded["per_fix"]
        cost = f", ${fix['cost']:.4f}" if fix["cost"] else ""
        return f"{title}: each fix took {fix['calls']:.1f} calls, {fix['tokens']:,.0f} tokens{cost}"
    if graded and graded["broken"]:
        return f"{title}: reflection broke more than it fixed"
    return title


def comparison(figures: Json) -> FiguresView:
    """Return the view of what `evals.compare` found."""
    good, bad = ("right", "wrong") if figures["graded"] else ("approved", "not approved")
    shares = {
        name: variant | {"of": variant["cases"], "count": variant["right"]}
        for name, variant in figures["arms"].items()
    }
    title = "Answers right" if figures["graded"] else "Answers that the judges approved"
    tables = [
        _share_table(title, ("variant", "cases", good), shares),
        _lead_table("The agent's lead", figures["leads"]),
        _approvals_table(figures),
        _effort_table(figures),
    ]
    wrong_approvals = [_wrong_approval_example(case) for case in figures["wrongly_approved"]]
    differences = [_difference_example(case, good, bad) for case in figures["differences"]]
    lists = [
        ExampleList("Wrong answers that the agent approved", wrong_approvals, in_terminal=3),
        ExampleList("Cases where the variants differ", differences),
    ]
    return FiguresView("Does reflection pay?", figures["conclusion"], tables, lists)


def _approvals_table(figures: Json) -> FiguresTable:
    title = "Replies"
    columns = ["variant", "cases", "replied"]
    if figures["graded"]:  # Otherwise the first table has the judges' approvals.
        title += " and approvals"
        columns += ["approved", "wrong of approved", "95% upper bound"]
    rows = []
    for name, variant in figures["arms"].items():
        row = [name, f"{variant['cases']:,}", f"{variant['replied']:,}"]
        wrong = variant["wrong_approvals"]
        if wrong:
            row.append(f"{variant['approved']:,}")
            row += [f"{wrong['count']:,} of {wrong['of']:,}", format_bound(wrong["upper_bound"])]
        rows.append(row)
    return FiguresTable(title, columns, rows)


def _effort_table(figures: Json) -> FiguresTable:
    title = "From the first draft to the answer"
    if figures["fixed_in_code"]:
        title += f" (fixes in code repaired {figures['fixed_in_code']:,} before that)"
    counts = "repaired", "broken", "errors", "calls", "tokens"
    rows = [
        (
            name,
            *(f"{variant[count]:,}" for count in counts),
            _dollars(variant["cost"]),
            f"{variant['seconds']:,.1f}",
        )
        for name, variant in figures["arms"].items()
    ]
    return FiguresTable(title, ("variant", *counts, "cost", "seconds"), rows)


def _wrong_approval_example(case: Json) -> Example:
    labels = "prompt", "answer", "expected"
    return Example(case["case"], [(label, case[label]) for label in labels if case[label]])


def _difference_example(case: Json, good: str, bad: str) -> Example:
    """Return each variant's answer to a case. `good` and `bad` are the words for its grade."""
    texts = [("prompt", case["prompt"])]
    winners = []
    for name, answer in case["answers"].items():
        if answer["right"]:
            grade = good
            winners.append(name)
        else:
            grade = "withheld" if answer["withheld"] else bad
        texts.append((f"{name}: {grade}", answer["text"]))
    return Example(f"{case['case']}: {good} in {', '.join(winners)}", texts)


def calibration(figures: Json) -> FiguresView:
    """Return the view of what `evals.calibrate` found."""
    columns = "", "judged", "wrongly"
    overall = {label: figures["rates"][mistake] for mistake, label in _MISTAKE_LABELS.items()}
    tables = [_share_table("Mistakes", columns, overall)]
    for mistake, label in _MISTAKE_LABELS.items():
        by_judge = {_judge_name(judge): judge["rates"][mistake] for judge in figures["breakdown"]}
        if len(by_judge) > 1:
            tables.append(_share_table(f"{label.capitalize()}, by judge", columns, by_judge))
    examples = [
        Example(
            f"{case['case']}: {'good, and rejected' if case['good'] else 'bad, and approved'}",
            [("draft", case["draft"]), ("feedback", case["feedback"])],
        )
        for case in figures["mistakes"]
    ]
    mistakes = ExampleList("Cases that were judged wrongly", examples)
    return FiguresView("Are the judges right?", figures["conclusion"], tables, [mistakes])


def _judge_name(judge: Json) -> str:
    return "critic" if judge["kind"] == "critic" else f"{judge['kind']} {judge['name']}"


def _first_rows(shares: Json) -> Json:
    return dict(islice(shares.items(), _MAX_ROWS))


def _share_table(title: str, columns: Sequence[str], shares: Mapping[str, Json]) -> FiguresTable:
    """Return a table of shares. `columns` are the headings of the name, the total and the count."""
    known = {name: share for name, share in shares.items() if share["of"]}
    cells = "{of:,}", "{count:,}", "{share:.1%}", "{low:.0%} to {high:.0%}"
    rows = [(name, *(cell.format_map(share) for cell in cells)) for name, share in known.items()]
    intervals = [Interval(share["low"], share["share"], share["high"]) for share in known.values()]
    columns = *columns, "share", "95% interval"
    return FiguresTable(title, columns, rows, "0 to 100%", intervals=intervals)


def _lead_table(title: str, leads: Mapping[str, Json]) -> FiguresTable:
    rows = [
        (
            name,
            f"{lead['won']:,}",
            f"{lead['lost']:,}",
            f"{100 * lead['difference']:+.1f}",
            f"{round(100 * lead['low']):+} to {round(100 * lead['high']):+}",
        )
        for name, lead in leads.items()
    ]
    intervals = [Interval(lead["low"], lead["difference"], lead["high"]) for lead in leads.values()]
    columns = "over", "cases won", "cases lost", "percentage points", "95% interval"
    return FiguresTable(title, columns, rows, "-100 to +100", intervals=intervals, signed=True)


def _usage_cells(fields: Json) -> tuple[str, str, str]:
    usage = Usage(**fields)
    return f"{usage.calls:,}", f"{usage.tokens:,}", _dollars(usage.cost)


def _dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:.4f}"
