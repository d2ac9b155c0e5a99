"""Turns a client's request into a run, under the same rules for every API."""

import json
from collections.abc import Iterator
from ipaddress import ip_address
from typing import Any

from ... import Agent
from ..._kit import (
    AgentSettings,
    ClientTools,
    PendingRun,
    combine_criteria,
    named_sources,
    prepare,
)
from ..._support.text import clipped
from ..._support.types import Json
from ..._text.messages import parts
from .access import host_of, is_loopback
from .errors import ApiError, invalid_request
from .protocol import ClientRequest
from .sampling import model_options

_MAX_DEPTH = 64
_MAX_CHARACTERS = {"metadata": 8000, "response_format": 100_000}


def parse_body(data: bytes) -> Any:
    """Return the JSON data of a request's body, or raise `ApiError`."""
    too_deep = invalid_request(
        None, f"The body is nested more than {_MAX_DEPTH} levels deep. Flatten it."
    )
    try:
        body = json.loads(data, parse_constant=int)  # `int` refuses NaN and Infinity.
    except ValueError:
        raise invalid_request(
            None, "The body is not JSON. Send one JSON object, in UTF-8."
        ) from None
    except RecursionError:
        raise too_deep from None
    if any(depth > _MAX_DEPTH for depth, _ in _containers(body)):
        raise too_deep
    return body


def prepare_run(
    agent: Agent,
    request: ClientRequest,
    sources: dict[str, str],
    run_id: str,
    request_id: str,
    by_sentence: bool,
) -> PendingRun:
    """Return the run that a request asks for.

    Args:
        agent: The agent that answers.
        request: What the client asks for.
        sources: The server's own sources, by name.
        run_id: The id of the new run.
        request_id: The id of the request, for the run's metadata.
        by_sentence: Whether a stream of text shows each sentence once it has passed the checks.

    Raises:
        ApiError: The request asks for something that this agent cannot or must not do.
    """
    settings = AgentSettings(agent)
    extras = request.extras
    try:
        if not request.messages:
            raise invalid_request("messages", "The request has no messages. Give at least one.")
        metadata = request.metadata | extras.get("metadata", {})
        _require_size("metadata", metadata)
        _require_new_criteria(extras.get("criteria"), agent)
        options = {
            "criteria": extras.get("criteria"),
            "metadata": metadata | {"request_id": request_id},
            "output_type": _output_schema(settings, request.response_format or {"type": "text"}),
            "llm_options": model_options(settings, request.sampling),
            "sources": _merge_sources(sources, extras.get("sources")) or None,
        }
        tools = _client_tools(settings, request)
        messages = [_convert_message(message) for message in request.messages]
        # Whether a reply is an answer or a call of the client's tools is known only at its end.
        streams_text = request.stream and options["output_type"] is None and tools is None
        return prepare(
            agent,
            messages,
            options,
            run_id=run_id,
            client_tools=tools,
            by_sentence=by_sentence and streams_text,
        )
    except ApiError as error:
        error.param = request.field_names.get(error.param or "", error.param)
        raise
    except (TypeError, ValueError) as error:
        raise invalid_request(None, clipped(str(error), 1000)) from None


def _containers(data: Any) -> Iterator[tuple[int, Any]]:
    """Yield each object and array in JSON data, with its depth. It uses no recursion."""
    stack = [(1, data)] if isinstance(data, dict | list) else []
    while stack:
        depth, container = stack.pop()
        yield depth, container
        items = container.values() if isinstance(container, dict) else container
        stack += [(depth + 1, item) for item in items if isinstance(item, dict | list)]


def _require_size(field: str, value: Json) -> None:
    limit = _MAX_CHARACTERS[field]
    if value and len(json.dumps(value)) > limit:
        raise invalid_request(field, f"{field} has over {limit:,} characters. Shorten it.")


def _require_new_criteria(criteria: Any, agent: Agent) -> None:
    """Refuse a criterion that is named like one of the server's, since it could weaken that one."""
    server_criteria = combine_criteria(agent.reflection.prompt if agent.reflection else None)
    names = [server_criteria] if isinstance(server_criteria, str) else list(server_criteria)
    taken = {name.strip().lower() for name in names}
    if isinstance(criteria, dict) and any(name.strip().lower() in taken for name in criteria):
        raise ValueError("The server has a criterion of that name. Rename yours.")


def _merge_sources(server_sources: dict[str, str], requested: Any) -> dict[str, str]:
    """Return the server's sources and the client's. An empty list is an error only if both are."""
    if server_sources and not requested:
        return dict(server_sources)
    client_sources = named_sources(requested)
    clashes = client_sources.keys() & server_sources.keys()
    if clashes:
        raise ValueError(f"The server has a source named {min(clashes)!r}. Rename yours.")
    return server_sources | client_sources


def _output_schema(settings: AgentSettings, response_format: Json) -> Json | None:
    """Return the JSON schema that the client asks for, or `None` for the agent's own output."""
    kind = response_format["type"]
    if ("json_schema" in response_format) != (kind == "json_schema"):
        message = 'Give json_schema if the type is "json_schema", and leave it out otherwise.'
        raise invalid_request("response_format", message)
    if kind == "text":
        return None
    if kind == "json_object":
        return None if settings.output_type else {"type": "object"}
    if settings.output_type:
        raise invalid_request(
            "response_format", "This agent has fields of its own. Leave the schema out."
        )
    requested = response_format["json_schema"]
    _require_size("response_format", requested)
    schema = dict(requested["schema"])
    if requested.get("description"):
        schema = {"description": requested["description"]} | schema
    return schema or {"type": "object"}


def _client_tools(settings: AgentSettings, request: ClientRequest) -> ClientTools | None:
    """Return the tools that the client offers, if there are any."""
    tools = request.tools
    if not tools:
        if request.tool_options.get("tool_choice") not in (None, "none", "auto"):
            raise invalid_request(
                "tool_choice", "tool_choice needs tools. Add them, or leave it out."
            )
        return None
    if settings.has_tools:  # They would run again in each turn of the client's loop.
        message = "This agent has tools of its own, so it accepts no others. Leave them out."
        raise invalid_request("tools", message)
    if not all(model.calls_tools for model in settings.models.writers):
        raise invalid_request("tools", "This agent's model cannot call tools. Leave them out.")
    for _, container in _containers(tools):
        reference = container.get("$ref") if isinstance(container, dict) else None
        if isinstance(reference, str) and not reference.startswith("#"):  # Some providers fetch it.
            message = "A tool's $ref points outside its schema. Put that part in $defs."
            raise invalid_request("tools", message)
    options = model_options(settings, request.sampling | request.tool_options)
    return ClientTools(tuple(tools), options)


def _convert_message(message: Json) -> Json:
    """Return a client's message in the form that an agent takes."""
    for part in parts(message):
        url = part.get("image_url", {}).get("url") or part.get("file", {}).get("file_data", "")
        if ":" in url and not url.startswith("data:") and not _is_public_url(url):
            advice = "Give an image or a file as a data: URL, or as a public https URL."
            raise invalid_request("messages", advice)
    converted: Json = {"content": "" if message["role"] == "tool" else None}
    converted |= {name: value for name, value in message.items() if value != []}
    if message["role"] == "developer":
        converted["role"] = "system"
    return converted


def _is_public_url(url: str) -> bool:
    """Return whether the URL is on the public web.

    A model's server on this machine would fetch any other URL from inside this network.
    """
    if not url.startswith(("http://", "https://")):
        return False
    host = host_of(url) or ""
    try:
        return ip_address(host).is_global
    except ValueError:
        top_level_domain = host.rpartition(".")[2]
        return "." in host and host[-1].isalpha() and not is_loopback(top_level_domain)
