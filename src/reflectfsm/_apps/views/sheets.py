"""The figures of a report, a comparison and a calibration, laid out as sheets."""

from collections.abc import Mapping, Sequence
from itertools import islice

from ..._machine.values import Usage
from ..._support.text import clipped
from ..._support.types import Json
from .tables import Example, FiguresTable, FiguresView, Interval

_MOST_CHECKS = 10
_MOST_EXAMPLES = 200
_GRADES = {
    "first_drafts_right": "first drafts right",
    "answers_right": "answers right",
    "fixed": "wrong first drafts fixed",
    "broken": "right first drafts broken",
    "wrong_approvals": "wrong approvals",
}
_MISTAKES = {"bad_approved": "bad drafts approved", "good_rejected": "good drafts rejected"}


def report(figures: Json) -> FiguresView:
    shares, errors = figures["shares"], figures["parse_errors"]
    headline = f"{figures['runs']:,} runs, {len(figures['skipped']):,} files skipped."
    if errors["rate"] is not None:
        headline += (
            " Parse errors: {unreadable:,} of {critic_replies:,} critic replies ({rate:.1%})."
        ).format_map(errors)
    checks, criteria = (
        dict(islice(shares[k].items(), _MOST_CHECKS)) for k in ("checks", "criteria")
    )
    reasons = [
        (f"{judge['name']}: {clipped(reason, 80)}", f"{count:,}")
        for judge in (*figures["checks"][:_MOST_CHECKS], *figures["criteria"][:_MOST_CHECKS])
        for reason, count in judge["reasons"].items()
    ]
    overruled = {
        f"{judge} {how}": found
        for judge, ways in figures["overruled"].items()
        for how, found in ways.items()
    }
    usage = [(role, *_spent(spent)) for role, spent in figures["usage"].items()]
    models = [(model, *_spent(spent)) for model, spent in figures["models"].items()]
    spending = ("role", "calls", "tokens", "cost")
    graded = {_GRADES[name]: found for name, found in shares["graded"].items()}
    tables = [
        _shares("Stop reasons", ("reason", "total", "runs"), shares["stop_reasons"]),
        _shares("Approval by pass", ("pass", "runs", "approved"), shares["passes"]),
        _shares("Checks that fail most", ("check", "ran", "failed"), checks),
        _shares("Criteria that fail most", ("criterion", "judged", "failed"), criteria),
        FiguresTable("Their commonest reasons", ("reason", "drafts"), reasons),
        _shares("People's decisions", ("answers that the", "reviewed", "overruled"), overruled),
        FiguresTable("Drafter and critic", spending, usage, "share of tokens", shares["tokens"]),
        FiguresTable(
            "Models", ("model", *spending[1:]), models, "share of tokens", shares["models"]
        ),
        *([_escalation(figures["escalation"])] if figures["escalation"] else []),
        *([_agreement(figures["agreement"])] if figures["agreement"] else []),
        _smaller_caps(figures),
        _shares(f"By the grader{_price(figures['graded'])}", ("", "total", "runs"), graded),
        _leads("The answers' lead", {"first drafts": figures["lead"]} if figures["lead"] else {}),
    ]
    return FiguresView("Reflection report", headline, tables)


def _escalation(found: Json) -> FiguresTable:
    title = f"Escalation spared the stronger model about {found['tokens_spared']:,} tokens"
    if (saved := found["cost_saved"]) is not None:
        verb = "saved about ${:.4f} against" if saved >= 0 else "cost about ${:.4f} more than"
        title += f", and {verb.format(abs(saved))} using it throughout"
    return _shares(title, ("", "total", "runs"), {"needed it": found["share"]})


def _agreement(found: Json) -> FiguresTable:
    rows = {"drafts split": found["split"], "left in doubt": found["in_doubt"]}
    rows |= {f"split on {n}": one for n, one in islice(found["fields"].items(), _MOST_CHECKS)}
    rows |= {f"{kind} answers right": one for kind, one in found["right"].items()}
    return _shares("Agreement", ("", "total", "runs"), rows)


def _smaller_caps(figures: Json) -> FiguresTable:
    losses = ["approvals_lost", *(["right_answers_lost"] if figures["graded"] else [])]
    saved = ["calls saved", "tokens saved", "cost saved"]
    return FiguresTable(
        "With a smaller max_iterations",
        ["max_iterations", *saved, *(loss.replace("_", " ") for loss in losses)],
        [
            [cap["max_iterations"], *_spent(cap["saved"]), *(cap[name] for name in losses)]
            for cap in figures["smaller_caps"]
        ],
        "share of calls saved",
        figures["shares"]["calls_saved"],
    )


def _price(graded: Json | None) -> str:
    if not (graded and (fix := graded["per_fix"])):
        return ": reflection broke more than it fixed" if graded and graded["broken"] else ""
    cost = f", ${fix['cost']:.4f}" if fix["cost"] else ""
    return f": each fix took {fix['calls']:.1f} calls, {fix['tokens']:,.0f} tokens{cost}"


def comparison(figures: Json) -> FiguresView:
    arms = figures["arms"]
    good, bad = ("right", "wrong") if figures["graded"] else ("approved", "not approved")
    counted = {
        name: arm | {"of": arm["cases"], "count": arm["right"]} for name, arm in arms.items()
    }
    counts = "repaired", "broken", "errors", "calls", "tokens"
    work = [
        (name, *(f"{arm[n]:,}" for n in counts), _dollars(arm["cost"]), f"{arm['seconds']:,.1f}")
        for name, arm in arms.items()
    ]
    in_code = (
        f" (fixes in code repaired {n:,} before that)" if (n := figures["fixed_in_code"]) else ""
    )
    tables = [
        _shares(f"Answers {good}", ("arm", "cases", good), counted),
        _leads("The agent's lead", figures["leads"]),
        FiguresTable(
            f"From the first draft to the answer{in_code}",
            ("arm", *counts, "cost", "seconds"),
            work,
        ),
    ]
    examples = [
        Example(
            f"{case['case']}: {good} in "
            + ", ".join(name for name, answer in case["answers"].items() if answer["right"]),
            [("prompt", case["prompt"])]
            + [
                (f"{n}: {good if a['right'] else 'withheld' if a['withheld'] else bad}", a["text"])
                for n, a in case["answers"].items()
            ],
        )
        for case in figures["differences"][:_MOST_EXAMPLES]
    ]
    title = _listed("Cases where the arms differ", figures["differences"])
    return FiguresView("Does reflection pay?", figures["conclusion"], tables, title, examples)


def calibration(figures: Json) -> FiguresView:
    overall = {words: figures["rates"][name] for name, words in _MISTAKES.items()}
    tables = [_shares("Mistakes", ("", "judged", "wrongly"), overall)]
    for name, words in _MISTAKES.items():
        parts = {
            part["kind"] if part["kind"] == "critic" else "{kind} {name}".format_map(part): part[
                "rates"
            ][name]
            for part in figures["breakdown"]
        }
        several = parts if len(parts) > 1 else {}
        tables.append(
            _shares(f"{words.capitalize()}, by judge", ("", "judged", "wrongly"), several)
        )
    examples = [
        Example(
            f"{case['case']}: {'good, and rejected' if case['good'] else 'bad, and approved'}",
            [("draft", case["draft"]), ("feedback", case["feedback"])],
        )
        for case in figures["mistakes"][:_MOST_EXAMPLES]
    ]
    title = _listed("Cases that were judged wrongly", figures["mistakes"])
    return FiguresView("Are the judges right?", figures["conclusion"], tables, title, examples)


def _listed(title: str, cases: Sequence[Json]) -> str:
    more = f": the first {_MOST_EXAMPLES} of {len(cases):,}, which --json has all of"
    return title + (more if len(cases) > _MOST_EXAMPLES else "")


def _shares(title: str, columns: Sequence[str], shares: Mapping[str, Json]) -> FiguresTable:
    known = {name: found for name, found in shares.items() if found["of"]}
    forms = "{of:,}", "{count:,}", "{share:.1%}", "{low:.0%} to {high:.0%}"
    rows = [(name, *(form.format_map(found) for form in forms)) for name, found in known.items()]
    intervals = [Interval(s["low"], s["share"], s["high"]) for s in known.values()]
    return FiguresTable(
        title, (*columns, "share", "95% interval"), rows, "0 to 100%", intervals=intervals
    )


def _leads(title: str, leads: Mapping[str, Json]) -> FiguresTable:
    forms = "{won:,}", "{lost:,}", "{difference:+.1%}", "{low:+.0%} to {high:+.0%}"
    rows = [(name, *(form.format_map(found) for form in forms)) for name, found in leads.items()]
    intervals = [Interval(s["low"], s["difference"], s["high"]) for s in leads.values()]
    columns = "over", "cases won", "cases lost", "lead", "95% interval"
    return FiguresTable(title, columns, rows, "-100% to +100%", intervals=intervals, signed=True)


def _spent(spent: Json) -> tuple[str, str, str]:
    usage = Usage(**spent)
    return f"{usage.calls:,}", f"{usage.tokens:,}", _dollars(usage.cost)


def _dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:.4f}"
