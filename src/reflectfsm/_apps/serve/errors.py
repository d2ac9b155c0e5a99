"""Errors in OpenAI's form. None quotes a draft, a check or a provider, which may echo either."""

import math
import re

from aiohttp import web

from ..._machine.values import Fault
from ..._support.types import Json

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_PASSING = (408, 429, 503, 504)
_DECLINED = 422, "answer_withheld", "The model declined to answer. Reword the request."
_CUT_OFF = 422, "answer_withheld", "The model ran out of tokens. Raise max_tokens."
_FAULTS = {
    **dict.fromkeys(("refused", "filtered"), _DECLINED),
    **dict.fromkeys(("only_reasoning", "cut_off_call"), _CUT_OFF),
    "rate_limit": (429, "rate_limit_exceeded", "The model is rate-limited. Try again later."),
    "context": (400, "context_length_exceeded", "The request is too long for the model. Cut it."),
    "bad_request": (400, "bad_request", "The model refused the request. Check its options."),
    "no_tools": (400, "tools_not_supported", "The model cannot call tools. Leave them out."),
    "timeout": (504, "timeout", "The model did not answer in time. Try again."),
}


class Refusal(Exception):
    """`may_pass` tells the official clients whether to try again, which costs a whole run."""

    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param
        self.may_pass = status in _PASSING
        self.retry_after = 1.0 if status in (429, 503) else None
        self.about: Json = {}
        """Of its run, if it had one."""

    def body(self) -> Json:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        error = {"message": str(self), "type": _TYPES.get(self.status, kind)}
        run = {"reflectfsm": self.about} if self.about else {}
        return {"error": error | {"param": self.param, "code": self.code}, **run}

    def response(self) -> web.Response:
        headers = {"x-should-retry": str(self.may_pass).lower(), **run_headers(self.about)}
        if self.retry_after is not None:
            headers["Retry-After"] = str(math.ceil(self.retry_after))
        if self.status == 401:
            headers["WWW-Authenticate"] = "Bearer"
        return web.json_response(self.body(), status=self.status, headers=headers)


def run_headers(about: Json) -> dict[str, str]:
    names = {"x-reflectfsm-status": "status", "x-reflectfsm-run-id": "run_id"}
    return {header: about[name] for header, name in names.items() if name in about}


def without_reply(fault: Fault | None, options: Json) -> Refusal:
    """For a run that has nothing to show. `options` are the client's."""
    if fault and fault.source in ("check", "fix", "critic", "key"):
        broken = f"This server's {fault.source} has failed. The run's trace says how (--trace-dir)."
        return Refusal(500, "judge_failed", broken)
    if not fault or fault.source != "model":
        more = ", or raise max_tokens" * ("max_tokens" in options)
        advice = f"Reword the request{more}. The server's log has the run's id."
        return Refusal(422, "answer_withheld", f"No answer passed this server's checks. {advice}")
    failed = f"The model behind this server failed ({fault.kind}). See the server's log."
    refusal = Refusal(*_FAULTS.get(fault.kind, (502, "provider_error", failed)))
    refusal.may_pass |= fault.kind in ("server", "network")
    refusal.retry_after = fault.retry_after or refusal.retry_after
    if refusal.status == 400:
        named = (name for name in options if re.search(rf"\b{name}\b", fault.message))
        refusal.param = next(named, None)
    return refusal
