"""The requests to the model that writes the drafts. `planning.py` decides what to ask for.

Each request is built afresh, so none grows with the run. What does not change comes first, so that
prompt caches hit. Text from users and models goes between tags that it cannot close.
"""

import json
from collections.abc import Iterable, Sequence

from .._machine import tool_rounds
from .._machine.effects import Rewrite
from .._machine.run import Draft, Round, Run
from .._machine.values import Request
from .._support.types import Json, Message, Span, evolve
from .._text.continuation import END
from .._text.messages import extended, text_of
from .._text.paths import is_within
from .._text.tags import tagged
from . import refusal_notes
from .fields import rows_holding
from .planning import MAX_FEEDBACK, SHORT, clipped, complaints
from .prompt_parts import (
    FIND_WEAKEST_PART,
    MIN_CACHED_CHARACTERS,
    STRING,
    criteria_text,
    feedback_text,
    format_text,
    joined,
    object_schema,
    sources_text,
)
from .repairs import corrections_of, wrong_values

_NO_REMARKS = "Give the whole new answer, with no remarks on it."
_PASSAGES = (
    "Mend the faults in these passages of the text. Make the smallest change that does it, and "
    "copy every other word."
)
_CONTINUE = (
    f"If the answer is complete without that, reply {END}. Otherwise, write only the rest of the "
    "answer, from exactly where the sent text stops, with no remarks and no repetition"
)
_MAY_DELETE = 'Give "" for a sentence that should be deleted.'
_CLAIMS = (
    "These passages of the answer say things that the sources do not. For each, write one short "
    "sentence in its place that says only what the nearest words say."
)
_VALUES = "Each of these sentences has a wrong value. Look up the right one in the sources."
_VALUES_FORM = (
    'Change no other word. Give "" only if the sources have no such value. Reply with one JSON '
    "object from each number to the sentence with the right value"
)
_FIELDS = "These values are wrong. Look each one up again in what you were given."
_FIELDS_FORM = "Reply with one JSON object of just their right values"
_MINIMAL = "Where only some words of a text are at fault, copy all the others."
_PASSAGES_FORM = 'Reply with one JSON object from each number to its new passage: {"1": "..."}'


def request_for_answer(run: Run, messages: tuple[Message, ...]) -> Request:
    """Return a request for a complete answer, with the run's tools or its output schema."""
    spec = run.spec
    forbids_tools = bool(spec.tools) and not tool_rounds.may_call(run)
    # A server that enforces a schema by grammar leaves the model no way to call a tool. The prompt
    # has the schema in words in any case.
    schema = _enforceable(spec.output_schema) if forbids_tools or not spec.tools else None
    return Request(messages, schema, spec.tools, forbids_tools, options=spec.llm_options)


def _enforceable(schema: Json | None) -> Json | None:
    """OpenAI enforces only an object's schema. That of a recursive type is a mere reference."""
    if schema and "$ref" in schema:
        definitions = schema.get("$defs", {})
        schema = definitions.get(schema["$ref"].rpartition("/")[2], {}) | {"$defs": definitions}
    return schema if schema and schema.get("type") == "object" else None


def drafter_messages(run: Run, rewrite: Rewrite | None) -> list[Message]:
    """Return the messages that ask for a first draft, or for this rewrite."""
    turns = _REWRITES[rewrite.mode](run, rewrite) if rewrite else _opening(run)
    return _conversation(run, turns)


def independent_messages(run: Run, additions: Sequence[str]) -> list[Message]:
    """Return the messages that ask for a draft without showing any other, or its tool results."""
    alone = evolve(run, tool_log=run.spec.tool_log)
    return _conversation(run, _opening(alone, *additions, with_original=bool(run.spec.feedback)))


def continuation_messages(run: Run, shown: str, feedback: str) -> list[Message]:
    """Return the messages that ask for an answer, or for the rest of one whose start was shown."""
    if not shown:
        advice = f"Make sure of this{_attempt(run)}: {feedback}" if feedback else ""
        return _conversation(run, _opening(run, advice, advice and run.spec.improve_prompt))
    latest = run.drafts[-1]
    pieces = ["Your answer so far has been sent, and cannot be changed."]
    if latest.reasons:
        unsent = tagged("attempt", clipped(latest.text[len(shown) :].strip(), SHORT))
        pieces.append(f"What came next was not sent:\n{unsent}\n{feedback}")
    pieces += [run.spec.improve_prompt, f"{_CONTINUE}{_attempt(run)}."]
    turns = _after_draft(run, Draft(shown), joined(pieces))
    return _conversation(run, turns)


def _conversation(run: Run, turns: Sequence[Message]) -> list[Message]:
    """Return the turns after the instructions, and before the tool rounds for this draft."""
    instructions = run.spec.instructions
    system = [{"role": "system", "content": instructions}] if instructions else []
    return [*system, *turns, *_tool_messages(run.rounds)]


def _tool_messages(rounds: Iterable[Round]) -> list[Message]:
    messages: list[Message] = []
    for round_ in rounds:
        messages += tool_rounds.as_messages(round_.reply, round_.results)
    return messages


def _opening(
    run: Run, *additions: str, with_original: bool = True, said_later: str = ""
) -> Sequence[Message]:
    """Return the user's prompt, with the sources before it and the rules after it.

    `said_later` is feedback that a later turn gives, and that is left out here.
    """
    spec = run.spec
    pieces = []
    rules = dict.fromkeys(check.rule for check in spec.checks)
    if criteria := joined([criteria_text(spec), *rules], "\n"):
        pieces.append(f"Your answer must meet these criteria:\n{criteria}")
    pieces.append(format_text(spec))
    if spec.draft and with_original:
        pieces.append(f"The text to improve:\n{tagged('original', spec.draft)}")
    pieces.append(feedback_text([note for note in spec.feedback if note != said_later]))
    if run.tool_log:
        pieces.append(f"These tools have run. Use their results again:\n{run.tool_log}".strip())
    return extended(spec.prompt, joined([*pieces, *additions]), before=sources_text(spec))


def _resample(run: Run, _: Rewrite) -> Sequence[Message]:
    """Ask the first question again."""
    return _opening(run)


def _fresh(run: Run, rewrite: Rewrite) -> Sequence[Message]:
    """Ask for a new answer that avoids the known faults."""
    spec = run.spec
    base = run.drafts[rewrite.base - 1].text
    advice = f"Make sure of this{_attempt(run)}: {rewrite.feedback or 'Give your best answer.'}"
    if rewrite.quoting and base != spec.draft:
        advice = (
            f"This attempt is wrong:\n{tagged('attempt', base)}\n{rewrite.feedback}\n\n"
            f"Do not repeat it{_attempt(run)}. Start again, and solve it in another way."
        )
    *earlier, last = _opening(run, advice, spec.improve_prompt, _NO_REMARKS if spec.draft else "")
    # Short feedback is heeded more often on both sides of a short task, and no cache is lost.
    is_short = _short_task(run) and not rewrite.quoting and len(advice) <= SHORT
    has_cached_sources = sum(map(len, spec.sources.values())) >= MIN_CACHED_CHARACTERS
    if is_short and not has_cached_sources and isinstance(last["content"], str):
        last = {**last, "content": f"{advice}\n\n{last['content']}"}
    return [*earlier, last]


def _edit(run: Run, rewrite: Rewrite) -> Sequence[Message]:
    """Show the draft, and ask for all of it again."""
    feedback = rewrite.feedback or f"It is acceptable. Make it better still. {FIND_WEAKEST_PART}"
    advice = f"{_NO_REMARKS} Act on this feedback{_attempt(run)}: {feedback}"
    question = joined([_short_task(run), advice, run.spec.improve_prompt])
    return _after_draft(run, run.drafts[rewrite.base - 1], question)


def _passages(run: Run, rewrite: Rewrite) -> Sequence[Message]:
    """Show only the passages at fault, and ask for a replacement for each."""
    base = run.drafts[rewrite.base - 1]
    # A small model copies what it has read last. That should be the words to keep, or else, for an
    # unsupported claim, the evidence.
    intro = _PASSAGES
    layout = "{number}. {faults}{note}\n{text}"
    form = _PASSAGES_FORM
    if all(_has_unsupported_claim(base, passage) for passage in rewrite.passages):
        intro = _CLAIMS
        layout = "{number}. Wrong: {text}{note}\n{faults}"
    if all(wrong_values(base, passage) for passage in rewrite.passages):
        intro = _VALUES
        form = _VALUES_FORM
    if base.verdict and run.spec.rewrite != "cautious":
        intro += f" {_MAY_DELETE}"
    latest = run.drafts[-1]
    texts = [base.text[start:end] for start, end in rewrite.passages]
    notes = refusal_notes.on_passages(latest, texts)
    items = []
    for index, (_, faults) in enumerate(complaints(base, rewrite.passages)):
        text = json.dumps(texts[index], ensure_ascii=False)
        note = f" {notes[index]}" if notes[index] else ""
        items.append(layout.format(number=index + 1, faults=faults, text=text, note=note))
    closing = joined([rewrite.feedback, _ask_for_form(run, form, notes)], "\n")
    return _opening(run, intro, *items, run.spec.improve_prompt, closing, with_original=False)


def _ask_for_form(run: Run, form: str, notes: Sequence[str]) -> str:
    """Return the instruction on the reply's form. `notes` describe the refused replacements."""
    on_reply = refusal_notes.on_reply(run.drafts[-1])
    if not (on_reply or any(notes)):
        return f"{form}{_attempt(run)}"
    reminder = f"This is attempt {len(run.drafts) + 1}. Do not send again what was refused."
    return joined([on_reply, reminder, form], "\n")


def _has_unsupported_claim(draft: Draft, passage: Span) -> bool:
    start, end = passage
    return any(link.span[0] < end and start < link.span[1] for link in draft.doubts)


def _fields(run: Run, rewrite: Rewrite) -> Sequence[Message]:
    """Show the typed output, and ask for only the values at fault."""
    base = run.drafts[rewrite.base - 1]
    share = MAX_FEEDBACK // len(rewrite.paths) + 100
    rows = rows_holding(base.text, rewrite.paths)
    notes = refusal_notes.on_fields(run.drafts[-1], rewrite.paths)
    items = []
    for path, note in zip(rewrite.paths, notes, strict=True):
        found = (f.reason for f in base.findings if f.path == path or is_within(f.path, path))
        reasons = " ".join(dict.fromkeys(reason.removeprefix(f"{path}: ") for reason in found))
        where = f", in {clipped(rows[path], SHORT)}" if path in rows else ""
        item = f"{json.dumps(path, ensure_ascii=False)}{where}: {clipped(reasons, share)}"
        items.append(joined([item, note], " "))
    form = ", ".join(f"{json.dumps(path, ensure_ascii=False)}: ..." for path in rewrite.paths)
    closing = f"{_ask_for_form(run, _FIELDS_FORM, notes)}: {{{form}}}"
    points_at_words = any(f.quote[:1].isalpha() for f in base.findings)
    lines = [
        _FIELDS,
        *items,
        _MINIMAL if points_at_words else "",
        rewrite.feedback,
        run.spec.improve_prompt,
        closing,
    ]
    return _after_draft(run, base, joined(lines, "\n"))


def _after_draft(run: Run, base: Draft, question: str) -> Sequence[Message]:
    """Show the draft as the model's own turn. Between tags, small models would copy it."""
    spec = run.spec
    # Many chat templates refuse two turns of the assistant in a row.
    bridge = "Go on." if spec.prompt[-1]["role"] == "assistant" else ""
    return [
        *_opening(run, bridge, with_original=base.raw != spec.draft, said_later=base.feedback),
        {"role": "assistant", "content": base.text},
        {"role": "user", "content": question},
    ]


_REWRITES = {
    "resample": _resample,
    "fresh": _fresh,
    "edit": _edit,
    "passages": _passages,
    "fields": _fields,
}


def passages_schema(base: Draft, passages: Sequence[Span]) -> Json:
    """Return the schema of a reply about these passages.

    For a sentence with a wrong value, it lists the possible corrections. A small model that is
    free to write copies the source's sentence instead.
    """
    fields: Json = {}
    for number, passage in enumerate(passages, 1):
        choices = corrections_of(base, passage)
        can_be_listed = choices and '"' not in "".join(choices)  # OpenAI refuses that in an enum
        fields[str(number)] = STRING | {"enum": [*choices, ""]} if can_be_listed else STRING
    return object_schema(fields)


def _attempt(run: Run) -> str:
    """Return the number of the attempt, which keeps a request from equalling the one before it."""
    return f" in attempt {len(run.drafts) + 1}" if len(run.drafts) > 1 else ""


def _short_task(run: Run) -> str:
    """Return the task if it can be repeated. Given feedback alone, a small model answers only that.

    It is not repeated after tools have run: "Refund the order", said twice, could refund twice.
    """
    last = run.spec.prompt[-1]
    is_short = last["role"] == "user" and len(text_of(last)) <= SHORT
    return text_of(last) if is_short and not run.tool_log else ""
