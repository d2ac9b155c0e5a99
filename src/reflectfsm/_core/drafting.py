"""Draft and Improve: what to ask the drafter, and what its reply amounts to."""

from . import feedback, judging, prompts
from .planning import plan
from .reading.answer import read_answer
from .reading.reasoning import without_reasoning
from .run import Draft, Round, Run
from .signals import CallModel, Effect, RunTools
from .splicing import read_passages
from .table import budget_spent
from .values import Json, Reply, Request, evolve


def awaited(run: Run) -> Effect:
    spec = run.spec
    if run.awaits_tools:
        return RunTools(run.rounds[-1].reply.tool_calls)
    rewrite = plan(run) if run.drafts else None
    messages = tuple(prompts.drafter_messages(run, rewrite))
    if rewrite and rewrite.passages:
        request = Request(messages, prompts.passages_schema(len(rewrite.passages)))
    else:
        last_request = bool(spec.tools) and len(run.rounds) >= spec.max_tool_rounds
        # Servers that enforce a schema by grammar leave the model no way to call a tool, and
        # OpenAI takes only an object. The schema is in the words in any case.
        is_object = spec.output_schema is not None and spec.output_schema.get("type") == "object"
        schema = spec.output_schema if is_object and (last_request or not spec.tools) else None
        request = Request(messages, schema, spec.tools, last_request)
    written = len(run.drafts) - (spec.draft is not None)
    escalated = spec.escalate_after is not None and written >= spec.escalate_after
    return CallModel("drafter", len(run.drafts) + 1, request, rewrite=rewrite, escalated=escalated)


def replied(run: Run, call: CallModel, reply: Reply) -> tuple[Run, str | None]:
    request, rewrite = call.request, call.rewrite
    # The arguments in a reply that did not end by itself may be missing, or half there.
    if reply.tool_calls and reply.finish == "stop" and request.tools and not request.forbid_tools:
        return _begin_round(run, reply)
    draft = read_answer(reply, request, run.spec)
    if rewrite and rewrite.passages and draft.usable:
        draft = read_passages(draft, run.drafts[rewrite.base - 1].text, rewrite.passages)
    if not draft.usable:
        if not run.drafts:
            return evolve(run, fault=feedback.no_draft(draft, reply)), "halted"
        draft = Draft("", draft.flaw)
    run = with_draft(run, draft)
    # With reflection off there is no pass, but the output type is still validated, within Draft.
    return (run, "drafted") if run.spec.reflect else judging.advanced(run)


def _begin_round(run: Run, reply: Reply) -> tuple[Run, str | None]:
    if run.fault or budget_spent(run):
        return run, "halted"
    calls = reply.tool_calls
    if len({call.id for call in calls if call.id}) < len(calls):  # results are matched by id
        calls = tuple(evolve(c, id=f"call_{run.usage.calls}_{i}") for i, c in enumerate(calls))
    begun = Round(evolve(reply, text=without_reasoning(reply.text), tool_calls=calls))
    return with_round(run, begun), None


def with_round(run: Run, begun: Round) -> Run:
    return evolve(run, rounds=(*run.rounds, begun))


def with_results(run: Run, results: tuple[str, ...]) -> Run:
    return evolve(run, rounds=(*run.rounds[:-1], evolve(run.rounds[-1], results=results)))


def with_draft(run: Run, draft: Draft) -> Run:
    return evolve(run, drafts=(*run.drafts, draft), rounds=(), **tools_so_far(run))


def tools_so_far(run: Run) -> Json:
    """`tool_log` and `tool_results`, with the rounds of the draft that is being written."""
    ran = [round_ for round_ in run.rounds if round_.results]
    results = (result for round_ in ran for result in round_.results)
    return {
        "tool_log": run.tool_log + prompts.tool_log(ran),
        "tool_results": (*run.tool_results, *results),
    }
