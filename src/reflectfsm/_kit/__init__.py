"""The kit: what the apps and `evals` need from the library, beyond its public modules.

The apps never see the engine, jobs, recorders or performers. They work with these:

- An agent. `AgentSettings(agent)` describes it, `with_settings` and `without_records` copy it with
  changes, and `fingerprint` identifies its settings. See `agents.py`.
- A `PendingRun`, which `prepare` makes from a prompt and `follow_up` from an earlier trace. Given a
  `path` that exists, both resume it. See `runs.py`.
- A `Pool`, which executes many runs with pacing, a total budget and a retry after an outage. See
  `pool.py`.
- `UserCode`, which calls an agent's checks and fixes again on stored steps. See `user_code.py`.

A `Plan[T]` is a generator that describes work and returns a `T`. It is written once and runs on
threads or on asyncio. Inside a plan, `yield from` other plans, and call a user's function with
`value, error = yield from call(function)`. Carry out a plan with a `Pool`, `run_plan` or
`arun_plan`.

The remaining names are plain values and pure functions. Take whatever is public from `reflectfsm`
or `reflectfsm.machine`, and add a name here only if no public module has it.
"""

from .._agent.batch import Item as Item
from .._agent.calls import StreamItem as StreamItem
from .._agent.options import ClientTools as ClientTools
from .._agent.options import Prompt as Prompt
from .._agent.replaying import code_steps as code_steps
from .._agent.replaying import is_same_answer as is_same_answer
from .._agent.replaying import is_same_feedback as is_same_feedback
from .._agent.sequels import Decision as Decision
from .._machine.feedback import unjudged as describe_unjudged
from .._machine.findings import located as locate_findings
from .._machine.outcome import final_drafts as final_drafts
from .._machine.spec import POLICIES, Review
from .._machine.spending import most_calls as most_calls
from .._machine.values import Link as Link
from .._models import local as local_model
from .._models.endpoint import TOKEN_LIMITS as TOKEN_LIMITS
from .._models.endpoint import Endpoint as Endpoint
from .._models.endpoint import token_limit as token_limit
from .._models.fallback import ModelLike as ModelLike
from .._models.fallback import members as members
from .._models.faults import advice as advice_for
from .._models.resolve import NoModel as NoModel
from .._models.resolve import named_by_environment as named_by_environment
from .._models.resolve import share_endpoint as share_endpoint
from .._runners.aio import finish as arun_plan
from .._runners.job import Remote as Remote
from .._runners.observe import log as log
from .._runners.ops import Plan as Plan
from .._runners.ops import call as call
from .._runners.pacing.outages import Impatient as ImpatientRetries
from .._runners.pacing.pace import MAX_WAIT as MAX_WAIT
from .._runners.sync import finish as run_plan
from .._strategies.choice import kept as kept_index
from .._strategies.choice import may_show
from .._strategies.opinions import check_names as check_names
from .._strategies.opinions import opinions as opinions
from .._strategies.tallies import Tallies as Tallies
from .._strategies.tallies import in_words as describe_votes
from .._strategies.tallies import tallies
from .._trace.identity import FORBIDS as FORBIDS
from .._trace.identity import differences as differences
from .._trace.identity import identity as identity
from .._trace.identity import is_same_check as is_same_check
from .._trace.recall import recall as recall
from .._trace.trace import Step as Step
from .._user.cells import Context as Context
from .._user.cells import Terms as Terms
from .._user.cells import as_text as as_text
from .._user.cells import column as column
from .._user.cells import displayed_value as displayed_value
from .._user.cells import fill_placeholders as fill_placeholders
from .._user.cells import pack_row as pack_row
from .._user.cells import placeholders_in as placeholders_in
from .._user.cells import unpack_row as unpack_row
from .._user.criteria import combine_criteria as combine_criteria
from .._user.fix import Fix as Fix
from .._user.key import read as read_key
from .._user.output_type import OutputType as OutputType
from .._user.parameters import Parameters as Parameters
from .._user.sources import named_sources as named_sources
from .._user.typed import InvalidValue as InvalidValue
from ..checks._grounding.judge import Judge as Judge
from ..checks._reading import compiled as compile_pattern
from ..checks._supported import Supported as Supported
from .agents import AgentSettings, diagnose_model, fingerprint, with_settings, without_records
from .pool import Pool
from .runs import CannotResume, PendingRun, Recheck, Repair, Revision, follow_up, prepare
from .user_code import UserCode, apply_fixes, run_check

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
    "diagnose_model",
    "fingerprint",
    "follow_up",
    "prepare",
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
    "TOKEN_LIMITS",
    "advice_for",
    "local_model",
    "members",
    "named_by_environment",
    "share_endpoint",
    "token_limit",
    # Checks and fixes
    "FORBIDS",
    "Fix",
    "Judge",
    "Supported",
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
