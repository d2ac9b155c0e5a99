"""Draft and Improve: what to ask the drafter, and what its reply amounts to."""

from .._strategies import fields, prompts, removal, voting
from .._strategies.planning import plan
from .._strategies.splicing import read_passages, spliced
from .._support.types import Json, Message, evolve
from . import feedback, judging, spending, tool_rounds
from .effects import CallModel, Effect, Remove, Rewrite, RunTools
from .events import Replied
from .replies import read_answer
from .run import Draft, Run
from .table import budget_spent
from .values import Reply, Request


def awaited(run: Run) -> Effect:
    spec = run.spec
    if run.awaits_tools:
        return RunTools(run.rounds[-1].to_run)
    if due := removal.due(run):
        return due
    if spec.agreement:
        return blind_call(run, len(run.drafts) + 1)
    rewrite = plan(run) if run.drafts else None
    messages = tuple(prompts.drafter_messages(run, rewrite))
    if rewrite and rewrite.passages:
        base = run.drafts[rewrite.base - 1]
        request = Request(messages, prompts.passages_schema(base, rewrite.passages))
    elif rewrite and rewrite.paths:
        request = Request(messages, fields.reply_schema(spec.output_schema or {}, rewrite.paths))
    else:
        request = _for_a_whole_answer(run, messages)
    written = len(run.drafts) - (spec.draft is not None)
    escalated = spec.escalate_after is not None and written >= spec.escalate_after
    return CallModel("drafter", len(run.drafts) + 1, request, rewrite=rewrite, escalated=escalated)


def _for_a_whole_answer(run: Run, messages: tuple[Message, ...]) -> Request:
    spec = run.spec
    last_request = bool(spec.tools) and not tool_rounds.may_call(run)
    # Servers that enforce a schema by grammar leave the model no way to call a tool. The schema is
    # in the words in any case.
    schema = _object_schema(spec.output_schema) if last_request or not spec.tools else None
    return Request(messages, schema, spec.tools, last_request, options=spec.llm_options)


def blind_call(run: Run, number: int) -> CallModel:
    """With agreement. It is the same call, however early it is made."""
    (index, way), escalated = voting.way(run.spec, number), voting.is_escalated(run.spec, number)
    return CallModel(
        "drafter",
        number,
        _for_a_whole_answer(run, tuple(prompts.blind_messages(run, number))),
        escalated=escalated,
        way=index if way.has_model and not escalated else None,
        known=next((evolve(r, early=0) for r in run.early if r.early == number), None),
    )


def at_once(run: Run) -> list[CallModel]:
    """The calls that may be in flight now: the run will make each, whatever the others bring."""
    if not (run.spec.agreement and isinstance(run.effect, CallModel)):
        return []
    return [call for n in voting.needed(run) if not (call := blind_call(run, n)).known]


def arrived_early(run: Run, event: Replied) -> Run:
    """It is paid for now, and read in its turn, so the order of arrival decides nothing."""
    spec, number = run.spec, event.early
    is_due = len(run.drafts) < number and voting.turn(spec, number) < spec.max_iterations
    if not (spec.agreement and is_due) or any(held.early == number for held in run.early):
        raise ValueError(f"The run is not waiting for a draft {number}.")
    usage = run.usage + spending.bill(None, event).usage
    return evolve(run, early=(*run.early, event), usage=usage)


def replied(run: Run, call: CallModel, reply: Reply) -> tuple[Run, str | None]:
    request, rewrite = call.request, call.rewrite
    # The arguments in a reply that did not end by itself may be missing, or half there.
    if reply.tool_calls and reply.finish == "stop" and request.tools and not request.forbid_tools:
        trigger = "called" if run.spec.hands_over_calls else None
        if run.fault or (budget_spent(run) and not trigger):
            return run, "halted"
        return tool_rounds.begun(run, reply), trigger
    draft = read_answer(reply, request, run.spec)
    if rewrite and call.splices and draft.usable:
        draft = _spliced(run, rewrite, draft)
    if not draft.usable:
        if _is_last_hope(run):
            return evolve(run, fault=feedback.no_draft(draft, reply)), "halted"
        draft = Draft("", draft.flaw)
    if rewrite and (base := run.drafts[rewrite.base - 1]).support and call.splices:
        draft = evolve(draft, reworded=bool(base.doubts), removed=base.removed)
    run = with_draft(run, draft)
    # With reflection off there is no pass, but the output type is still validated, within Draft.
    return (run, "drafted") if run.spec.reflect else judging.advanced(run)


def _is_last_hope(run: Run) -> bool:
    """There is no text to rewrite. Only with agreement can a later draft do without one."""
    if not run.spec.agreement:
        return not run.drafts
    return run.passes + 1 == run.spec.max_iterations and not any(d.usable for d in run.drafts)


def removed(run: Run, done: Remove) -> tuple[Run, str]:
    gone = (*run.drafts[done.base - 1].removed, *done.claims)
    return with_draft(run, Draft(done.text, removed=gone)), "drafted"


def _spliced(run: Run, rewrite: Rewrite, answer: Draft) -> Draft:
    base = run.drafts[rewrite.base - 1]
    if rewrite.paths:
        return fields.read_fields(answer, base, rewrite.paths)
    wordings = read_passages(answer, base, rewrite.passages)
    if run.spec.is_cautious:  # which deletes nothing
        wordings = [edit for edit in wordings if edit.replacement]
    text = spliced(base.text, wordings)
    if not wordings or not text.strip():
        return Draft("", "fragment")
    return Draft(text, wordings=tuple(wordings) if run.spec.is_cautious else ())


def with_draft(run: Run, draft: Draft) -> Run:
    tools = tool_rounds.so_far(run) if run.rounds else {}
    early = tuple(held for held in run.early if held.early > len(run.drafts) + 1)
    return evolve(run, drafts=(*run.drafts, draft), rounds=(), early=early, **tools)


def _object_schema(schema: Json | None) -> Json | None:
    """OpenAI takes only an object. The schema of a recursive one is a mere reference to it."""
    if schema and "$ref" in schema:
        definitions = schema.get("$defs", {})
        schema = definitions.get(schema["$ref"].rpartition("/")[2], {}) | {"$defs": definitions}
    return schema if schema and schema.get("type") == "object" else None
