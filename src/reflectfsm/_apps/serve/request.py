"""From a request's body to a run that is ready to go."""

import json
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address
from typing import Any

from pydantic import ValidationError

from ... import Agent
from ..._kit import (
    TOKEN_LIMITS,
    AgentSettings,
    ClientTools,
    PendingRun,
    combine_criteria,
    named_sources,
    prepare,
    token_limit,
)
from ..._support.text import clipped
from ..._support.types import Json
from ..._text.messages import parts
from .access import host_of, is_loopback
from .errors import ApiError
from .protocol import COMPLETION_REQUEST, SamplingOptions

_DEEPEST = 64
_MOST_CHARACTERS = {"metadata": 8000, "response_format": 100_000}
_PENALTIES = ("frequency_penalty", "presence_penalty")
_FOR_THE_RECORD = ("user", "safety_identifier")


def _wrong(param: str | None, message: str) -> ApiError:
    return ApiError(400, "invalid_request", message, param)


def parsed(body: bytes) -> Json:
    too_deep = _wrong(None, f"The body is nested over {_DEEPEST} deep. Flatten it.")
    try:
        data = json.loads(body, parse_constant=int)  # which refuses NaN
    except ValueError:
        raise _wrong(None, "The body is not JSON. Send one JSON object, in UTF-8.") from None
    except RecursionError:
        raise too_deep from None
    if any(depth > _DEEPEST for depth, _ in _containers(data)):
        raise too_deep
    try:
        asked: Json = COMPLETION_REQUEST.validate_python(data)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        param = clipped(".".join(map(str, first["loc"])), 200)
        said = "is not supported here. Leave it out" if first["type"] == "extra_forbidden" else ""
        said = f"{param} {said}." if said else f"{param or 'The body'}: {first['msg']:.300}."
        raise _wrong(param or None, said) from None
    if "messages" not in asked:
        raise _wrong("messages", "The request has no messages. Give at least one.")
    return asked


def _containers(data: Any) -> Iterator[tuple[int, Any]]:
    waiting = [(1, data)] if isinstance(data, dict | list) else []
    while waiting:
        yield (found := waiting.pop())
        depth, value = found
        inner = value.values() if isinstance(value, dict) else value
        waiting += [(depth + 1, item) for item in inner if isinstance(item, dict | list)]


def job_for(agent: Agent, asked: Json, sources: dict[str, str], ids: dict[str, str]) -> PendingRun:
    """`sources` are the server's own, and `ids` those of the run and the request."""
    ours, sampling = asked.get("reflectfsm", {}), _sampling(agent, asked)
    metadata = {name: asked[name] for name in _FOR_THE_RECORD if name in asked}
    metadata |= asked.get("metadata", {}) | ours.get("metadata", {})
    _require_size("metadata", metadata)
    options = {
        "criteria": ours.get("criteria"),
        "metadata": metadata | {"request_id": ids["request"]},
        "output_type": _schema(agent, asked.get("response_format", {"type": "text"})),
        "llm_options": sampling,
    }
    try:
        _require_new(ours.get("criteria"), agent)
        theirs = named_sources(ours.get("sources") or (None if sources else ours.get("sources")))
        for name in theirs.keys() & sources.keys():
            raise ValueError(f"The server has a source named {name!r}. Rename yours.")
        options["sources"] = sources | theirs or None
        tools = _tools(agent, asked, sampling)
        return prepare(
            agent,
            list(map(_message, asked["messages"])),
            options,
            run_id=ids["run"],
            client_tools=tools,
        )
    except (TypeError, ValueError) as error:
        raise _wrong(None, clipped(str(error), 1000)) from None


def _require_size(name: str, value: Json) -> None:
    if value and len(json.dumps(value)) > (most := _MOST_CHARACTERS[name]):
        raise _wrong(name, f"{name} has over {most:,} characters. Shorten it.")


def _require_new(criteria: Any, agent: Agent) -> None:
    """Words under the name of one of the server's criteria could water it down."""
    own = combine_criteria(agent.reflection.prompt if agent.reflection else None)
    taken = {name.strip().lower() for name in ([own] if isinstance(own, str) else own)}
    if isinstance(criteria, dict) and any(name.strip().lower() in taken for name in criteria):
        raise ValueError("The server has a criterion of that name. Rename yours.")


def _sampling(agent: Agent, asked: Json) -> Json:
    """A client may lower the limit on tokens, and not raise it."""
    options = {name: asked[name] for name in asked if name in SamplingOptions.__annotations__}
    for name in (name for name in _PENALTIES if options.get(name) == 0):
        if not any(name in model.options_with({}) for model in AgentSettings(agent).models.writers):
            del options[name]  # which is the default, and some providers refuse the name
    if limits := [options.pop(name) for name in TOKEN_LIMITS if name in options]:
        own = (token_limit(model.options_with({})) for model in AgentSettings(agent).models.writers)
        options["max_tokens"] = min([*limits, *filter(None, own)])
    return options


def _schema(agent: Agent, form: Json) -> Json | None:
    if ("json_schema" in form) != (form["type"] == "json_schema"):
        raise _wrong("response_format", "Give a json_schema with that type, and with no other.")
    if form["type"] == "text" or (
        AgentSettings(agent).output_type and form["type"] == "json_object"
    ):
        return None
    if AgentSettings(agent).output_type:
        raise _wrong("response_format", "This agent has fields of its own. Leave the schema out.")
    if form["type"] == "json_object":
        return {"type": "object"}
    _require_size("response_format", given := form["json_schema"])
    about = {"description": given["description"]} if given.get("description") else {}
    return about | dict(given["schema"]) or {"type": "object"}


def _tools(agent: Agent, asked: Json, sampling: Json) -> ClientTools | None:
    """Return the tools that the client offers, if there are any."""
    if not (tools := asked.get("tools")):
        if asked.get("tool_choice") not in (None, "none", "auto"):
            raise _wrong("tool_choice", "tool_choice needs tools. Add them, or leave it out.")
        return None
    if AgentSettings(agent).has_tools:  # which would run again in each turn of the client's loop
        raise _wrong("tools", "This agent has tools of its own, and takes none. Leave them out.")
    if not all(model.calls_tools for model in AgentSettings(agent).models.writers):
        raise _wrong("tools", "This agent's model cannot call tools. Leave them out.")
    for _, part in _containers(tools):
        reference = part.get("$ref") if isinstance(part, dict) else None
        if isinstance(reference, str) and not reference.startswith("#"):  # some providers fetch it
            raise _wrong("tools", "A tool's $ref leads out of its schema. Put that part in $defs.")
    choice = {name: asked[name] for name in ("tool_choice", "parallel_tool_calls") if name in asked}
    return ClientTools(tuple(tools), sampling | choice)


def _message(given: Json) -> Json:
    for part in parts(given):
        url = part.get("image_url", {}).get("url") or part.get("file", {}).get("file_data", "")
        if not url.startswith("data:") and ":" in url and not _is_public(url):
            raise _wrong(
                "messages", "Give an image or a file as a data: URL, or a public https one."
            )
    message = {"content": "" if given["role"] == "tool" else None} | {
        name: v for name, v in given.items() if v != []
    }
    return message | {"role": "system"} if given["role"] == "developer" else message


def _is_public(url: str) -> bool:
    """A model's server on this machine would fetch it from where it stands."""
    host = host_of(url) or ""
    with suppress(ValueError):
        return url.startswith(("http://", "https://")) and ip_address(host).is_global
    is_name = "." in host and host[-1].isalpha() and not is_loopback(host.rpartition(".")[2])
    return url.startswith(("http://", "https://")) and is_name
