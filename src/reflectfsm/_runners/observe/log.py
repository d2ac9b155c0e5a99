"""structlog events that read well however logging is set up. The library sets up nothing."""

import json
import logging
import re
import sys
from collections.abc import MutableMapping
from functools import cache
from typing import Any

from ..._trace.trace import Trace

_stdlib = logging.getLogger("reflectfsm")
_RESERVED = {
    *vars(logging.makeLogRecord({})),
    *("message", "asctime", "event", "level", "logger", "timestamp", "exception", "stack", "self"),
    *("run_id", "source", "dest", "trigger", "iteration", "stop_reason", "usage", "method_name"),
}


def wants_info() -> bool:
    return _configured() or _stdlib.isEnabledFor(logging.INFO)


def info(event: str, trace: Trace, /, **fields: Any) -> None:
    _logger().info(event, **_with_run(trace, fields))


def warning(event: str, trace: Trace, /, **fields: Any) -> None:
    _logger().warning(event, **_with_run(trace, fields))


def _with_run(trace: Trace, fields: dict[str, Any]) -> dict[str, Any]:
    metadata = {
        f"metadata_{key}" if key in _RESERVED or key in fields else key: value
        for key, value in trace.metadata.items()
    }
    return {"run_id": trace.run_id, **fields, **metadata}


def _configured() -> bool:
    """structlog is slow to import, and whoever has not imported it has not configured it."""
    is_configured = getattr(sys.modules.get("structlog"), "is_configured", None)
    return bool(is_configured and is_configured())


def _logger() -> Any:
    return sys.modules["structlog"].get_logger("reflectfsm") if _configured() else _over_stdlib()


@cache
def _over_stdlib() -> Any:
    import structlog

    return structlog.stdlib.BoundLogger(_stdlib, [_for_stdlib], {})


def _for_stdlib(_logger: Any, _method: str, fields: MutableMapping[str, Any]) -> dict[str, Any]:
    """The fields go into the line, for `basicConfig`, and onto the record, for JSON formatters."""
    event = fields.pop("event")
    pairs = (f"{_word(key)}={_word(value)}" for key, value in fields.items())
    return {"msg": " ".join([event, *pairs]), "extra": dict(fields)}


def _word(value: Any) -> str:
    bare = isinstance(value, str) and re.fullmatch(r"[\w./:@-]+", value)
    return value if bare else json.dumps(value, separators=(",", ":"))
