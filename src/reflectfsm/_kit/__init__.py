"""The kit: what the apps and `evals` need from the library, beyond its public modules.

The apps never see the engine, jobs, recorders or performers. They work with these:

- An agent. `AgentSettings(agent)` describes it, `with_settings` and `without_records` copy it with
  changes, and `fingerprint` identifies its settings. See `agents.py`.
- A `PendingRun`, which `prepare` makes from a prompt and `follow_up` from an earlier trace. Given a
  `path` that exists, both resume it. See `runs.py`.
- A `Pool`, which executes many runs with pacing, a total budget and a retry after an outage. See
  `pool.py`.
- `UserCode`, which calls an agent's checks and fixes again on stored steps, and `run_check` and
  `apply_fixes`, which call them on any text. See `user_code.py`.
- Temporal workers. Import `_kit.temporal` only where it is needed, since it requires an extra.

A `Plan[T]` is a generator that describes work and returns a `T`. It is written once and runs on
threads or on asyncio. Inside a plan, `yield from` other plans, and call a user's function with
`value, error = yield from call(function)`. Carry out a plan with a `Pool`, `run_plan` or
`arun_plan`.

The remaining names are plain values and pure functions. Take whatever is public from `reflectfsm`
or `reflectfsm.machine`, and add a name here only if no public module has it.
"""

from .._agent.batch import Item
from .._agent.calls import StreamItem
from .._agent.options import ClientTools, Prompt
from .._agent.replaying import code_steps, is_same_answer, is_same_feedback
from .._machine.feedback import unjudged as describe_unjudged
from .._machine.findings import located as locate_findings
from .._machine.outcome import final_drafts
from .._machine.spec import POLICIES, Review
from .._machine.spending import most_calls
from .._machine.values import Link
from .._models import local as local_model
from .._models.endpoint import TOKEN_LIMITS, Endpoint, token_limit
from .._models.fallback import ModelLike, members
from .._models.preferences import OPTIONAL as OPTIONAL_OPTIONS
from .._models.resolve import NoModel, named_by_environment, share_endpoint
from .._runners.aio import finish as arun_plan
from .._runners.job import Remote
from .._runners.observe import log
from .._runners.ops import Plan, call
from .._runners.pacing.outages import ImpatientRetries
from .._runners.pacing.pace import MAX_WAIT
from .._runners.sync import finish as run_plan
from .._strategies.choice import kept as kept_index
from .._strategies.choice import may_show
from .._strategies.follow_ups import Decision
from .._strategies.opinions import check_names, opinions
from .._strategies.tallies import Tallies, tallies
from .._strategies.tallies import in_words as describe_votes
from .._trace.identity import FORBIDS, differences, identity, is_same_check
from .._trace.recall import recall
from .._trace.trace import Step
from .._user.cells import (
    Context,
    Terms,
    as_text,
    column,
    displayed_value,
    fill_placeholders,
    pack_row,
    placeholders_in,
    unpack_row,
)
from .._user.criteria import combine_criteria
from .._user.fix import Fix
from .._user.key import read as read_key
from .._user.output_type import OutputType
from .._user.parameters import Parameters
from .._user.sources import named_sources
from .._user.typed import InvalidValue
from ..checks._reading import compiled as compile_pattern
from ..checks._supported import judge_edits
from .agents import (
    AgentSettings,
    diagnose_model,
    fingerprint,
    refuse_pauses,
    with_settings,
    without_records,
)
from .pool import Pool
from .runs import (
    CannotResume,
    PendingRun,
    Recheck,
    Repair,
    Revision,
    decide_on_calls,
    follow_up,
    prepare,
    rerun,
    resumed,
)
from .user_code import UserCode, apply_fixes, require_output_type, run_check

__all__ = [  # noqa: RUF022
    # Operations
    "AgentSettings",
    "CannotResume",
    "ClientTools",
    "Decision",
    "ImpatientRetries",
    "Item",
    "MAX_WAIT",
    "PendingRun",
    "Pool",
    "Prompt",
    "Recheck",
    "Remote",
    "Repair",
    "Revision",
    "StreamItem",
    "UserCode",
    "apply_fixes",
    "decide_on_calls",
    "diagnose_model",
    "fingerprint",
    "follow_up",
    "prepare",
    "refuse_pauses",
    "require_output_type",
    "rerun",
    "resumed",
    "run_check",
    "with_settings",
    "without_records",
    # Plans
    "Plan",
    "arun_plan",
    "call",
    "run_plan",
    # Reading runs and traces
    "Link",
    "POLICIES",
    "Review",
    "Step",
    "Tallies",
    "check_names",
    "code_steps",
    "describe_votes",
    "differences",
    "final_drafts",
    "identity",
    "is_same_answer",
    "is_same_check",
    "is_same_feedback",
    "may_show",
    "most_calls",
    "opinions",
    "recall",
    "tallies",
    "describe_unjudged",
    "kept_index",
    "locate_findings",
    "log",
    # Models
    "Endpoint",
    "ModelLike",
    "NoModel",
    "OPTIONAL_OPTIONS",
    "TOKEN_LIMITS",
    "local_model",
    "members",
    "named_by_environment",
    "share_endpoint",
    "token_limit",
    # Checks and fixes
    "FORBIDS",
    "Fix",
    "judge_edits",
    "compile_pattern",
    # Rows, criteria, sources and the user's functions
    "Context",
    "InvalidValue",
    "OutputType",
    "Parameters",
    "Terms",
    "as_text",
    "column",
    "combine_criteria",
    "displayed_value",
    "fill_placeholders",
    "named_sources",
    "pack_row",
    "placeholders_in",
    "read_key",
    "unpack_row",
]
