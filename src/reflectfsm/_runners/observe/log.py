"""Emits log events through structlog if the application uses it, and otherwise through `logging`.

The library itself configures neither.
"""

import json
import logging
import re
import sys
from collections.abc import MutableMapping
from contextlib import suppress
from functools import cache
from typing import Any

from ..._trace.trace import Trace

_stdlib = logging.getLogger("reflectfsm")

# The field names that `logging`, structlog or this library's events already use.
_RESERVED = {
    *vars(logging.makeLogRecord({})),
    *("message", "asctime", "event", "level", "logger", "timestamp", "exception", "stack", "self"),
    *("run_id", "source", "dest", "trigger", "iteration", "stop_reason", "usage", "method_name"),
    *("seconds", "run_seconds", "queued", "slowest", "slowest_seconds", "score", "failed", "flaw"),
    *(
        "role",
        "model",
        "attempts",
        "input_tokens",
        "output_tokens",
        "finish",
        "why",
        "outcome",
        "result_characters",
    ),
    *("origin", "kind", "wait", "http_status", "check", "fix", "tool", "where", "error", "begun"),
    *("also_failed", "limit", "allowed", "spent", "error_type"),
}


def wants_info() -> bool:
    """Return whether an info event may be logged, so that a caller can skip building one."""
    if not _is_structlog_configured():
        return _stdlib.isEnabledFor(logging.INFO)
    logger = _logger().bind()
    # The class is asked, because structlog's generic logger takes any attribute for a level.
    if hasattr(type(logger), "isEnabledFor"):
        with suppress(AttributeError):  # It wraps something other than a logger of `logging`.
            return bool(logger.isEnabledFor(logging.INFO))
    elif hasattr(type(logger), "is_enabled_for"):
        return bool(logger.is_enabled_for(logging.INFO))
    return True


def info(event: str, trace: Trace, /, **fields: Any) -> None:
    """Log an info event with the run's id and metadata."""
    _logger().info(event, **_with_run_fields(trace, fields))


def warning(event: str, trace: Trace, /, **fields: Any) -> None:
    """Log a warning with the run's id and metadata."""
    _logger().warning(event, **_with_run_fields(trace, fields))


def _with_run_fields(trace: Trace, fields: dict[str, Any]) -> dict[str, Any]:
    """Add the run's id and metadata. A metadata key whose name is taken gets a prefix."""
    metadata = {
        f"metadata_{key}" if key in _RESERVED or key in fields else key: value
        for key, value in trace.metadata.items()
    }
    return {"run_id": trace.run_id, **fields, **metadata}


def _is_structlog_configured() -> bool:
    # structlog is slow to import, and an application that has not imported it cannot be using it.
    is_configured = getattr(sys.modules.get("structlog"), "is_configured", None)
    return bool(is_configured and is_configured())


def _logger() -> Any:
    if _is_structlog_configured():
        return sys.modules["structlog"].get_logger("reflectfsm")
    return _stdlib_logger()


@cache
def _stdlib_logger() -> Any:
    import structlog

    return structlog.stdlib.BoundLogger(_stdlib, [_render_for_stdlib], {})


def _render_for_stdlib(
    _logger: Any, _method: str, fields: MutableMapping[str, Any]
) -> dict[str, Any]:
    """Put the fields in the message, for `basicConfig`, and on the record, for JSON formatters."""
    event = fields.pop("event")
    pairs = (f"{_quote(key)}={_quote(value)}" for key, value in fields.items())
    return {"msg": " ".join([event, *pairs]), "extra": dict(fields)}


def _quote(value: Any) -> str:
    """Return a simple word as it is, and any other value as compact JSON."""
    if isinstance(value, str) and re.fullmatch(r"[\w./:@-]+", value):
        return value
    return json.dumps(value, separators=(",", ":"))
