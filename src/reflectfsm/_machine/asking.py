"""A check that asks a model. The machine makes the call, so it is treated like any other.

Such a check takes three effects in place of one:

    RunCheck             The check answers with `Asked`, which holds its question.
    CallModel            The model replies to the question.
    RunCheck(reply=...)  The check reads the reply, and answers with `Checked` or `NotUnderstood`.

The check itself only turns a draft into a request, and a reply into findings. The machine knows
nothing of what either means. A reply that is not understood is an unreadable verdict: it uses up
the pass, and the next pass sends the same question again.
"""

from .._support.plain import dumps
from .._support.text import digest
from .._support.types import evolve
from .._text.messages import text_of
from .effects import CallModel
from .run import Handled, Run, amended
from .values import Fault, Reply, Request

NOT_ASKED = "No model has judged this text under the current rules."
"""Why a check fails in a recheck, which calls no model, if no reply to it is on record."""


def reply_so_far(run: Run) -> Reply | None:
    """Return the reply to the question of the check that is running, if it has arrived."""
    draft = run.drafts[-1]
    return draft.replies.get(_key(run)) if draft.question else None


def awaits_reply(run: Run) -> bool:
    """Return whether the check that is running has asked a question that is not answered yet."""
    return run.drafts[-1].question is not None and reply_so_far(run) is None


def call(run: Run) -> CallModel:
    """Return the call that sends the question. After an unreadable reply, it says what failed."""
    draft = run.drafts[-1]
    request = draft.question
    assert request is not None
    if run.unreadable:
        note = f"Your reply in pass {run.passes} was unreadable: {run.unreadable}. Reply again."
        *earlier, last = request.messages  # some servers refuse two user turns in a row
        last = last | {"content": f"{text_of(last)}\n\n{note}"}
        request = evolve(request, messages=(*earlier, last))
    return CallModel("check", len(run.drafts), request, check=len(draft.checks))


def on_asked(run: Run, request: Request) -> Handled:
    """Handle a check's question. If an earlier run has the reply to it, no call is needed."""
    draft = run.drafts[-1]
    check = run.spec.checks[len(draft.checks)]
    if draft.question or not check.asks_model:  # otherwise the calls would have no bound
        problem = f"The check {check.name} asked a model more often than it may."
        return evolve(run, fault=Fault("check", problem)), "halted"
    run = amended(run, question=evolve(request, role="check"))
    recorded = run.spec.replies.get(_key(run))
    return (_with_reply(run, recorded) if recorded else run), None


def on_reply(run: Run, reply: Reply) -> Handled:
    """Keep the model's reply for the check to read."""
    return _with_reply(run, reply), "halted" if run.fault else None


def without_reply(run: Run) -> Run:
    """Return the run without the reply that its check could not read, so that it asks again."""
    replies = dict(run.drafts[-1].replies)
    del replies[_key(run)]
    return amended(run, replies=replies)


def effects_used(run: Run) -> int:
    """Return how many effects the latest draft's checks have used for questions and replies."""
    draft = run.drafts[-1]
    used = 2 * sum(check.asks_model for check in run.spec.checks[: len(draft.checks)])
    if draft.question:
        used += 1 if awaits_reply(run) else 2
    return used


def _with_reply(run: Run, reply: Reply) -> Run:
    return amended(run, replies=run.drafts[-1].replies | {_key(run): reply})


def _key(run: Run) -> str:
    """Return a hash of the open question, and of the settings of the check that asks it."""
    draft = run.drafts[-1]
    check = run.spec.checks[len(draft.checks)]
    return digest(dumps([check.name, check.digest, draft.question]))
