"""The server: its routes, its limits, and how it starts and stops."""

import asyncio
import logging
import os
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from aiohttp import web

from ... import Agent, Result
from ..._kit import AgentSettings, ImpatientRetries, PendingRun, advice_for, log
from ..._support.types import Json
from . import request as reading
from .access import require_access
from .errors import ApiError, run_headers
from .response import KEEP_ALIVE, CompletionWriter, stream_event

MAX_BODY_BYTES = 20 << 20
_READ_SECONDS = 60
_QUIET_SECONDS = 2.0
_REQUEST_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)
_SERVED = "Use POST /v1/chat/completions, with a base URL that ends in /v1."


class Limits(NamedTuple):
    concurrency: int
    queue: int
    max_wait: float
    grace: float


class Server:
    def __init__(
        self, agents: Mapping[str, Agent], sources: dict[str, str], limits: Limits, token: str
    ) -> None:
        self._agents, self._sources, self._limits, self._token = agents, sources, limits, token
        self._paces = {
            name: ImpatientRetries(AgentSettings(agent).max_retries, limits.max_wait)
            for name, agent in agents.items()
        }
        self._turns = asyncio.Semaphore(limits.concurrency)
        self._open: set[asyncio.Timeout] = set()  # one for each request, to end it at shutdown
        self._started = int(time.time())

    @asynccontextmanager
    async def listening(self, host: str, port: int) -> AsyncIterator[int]:
        """Gives the port. When the block ends, the runs that have begun may finish."""
        app = web.Application(middlewares=[self._guarded], client_max_size=MAX_BODY_BYTES)
        app.router.add_post("/v1/chat/completions", self._complete)
        app.router.add_get("/v1/models", self._models)
        app.router.add_get("/v1/models/{name:.+}", self._model)
        app.router.add_get("/health", self._health)
        grace = self._limits.grace
        runner = web.AppRunner(
            app, handler_cancellation=True, access_log=None, shutdown_timeout=grace + 1
        )
        await runner.setup()
        try:
            await web.TCPSite(runner, host, port, backlog=4096).start()
            yield runner.addresses[0][1]
        finally:
            for deadline in self._open:
                deadline.reschedule(asyncio.get_running_loop().time() + grace)
            await runner.cleanup()

    @web.middleware
    async def _guarded(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        try:
            require_access(request, self._token)
            return await handler(request)
        except web.HTTPClientError as error:
            said = f"{request.method} {request.path!r:.80} is not served. {_SERVED}"
            return ApiError(error.status, "not_served", said).response()
        except Exception as error:
            return _as_refusal(error).response()

    async def _health(self, _: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def _models(self, _: web.Request) -> web.Response:
        return web.json_response({"object": "list", "data": list(map(self._card, self._agents))})

    async def _model(self, request: web.Request) -> web.Response:
        return web.json_response(self._card(self._named(request.match_info["name"])))

    def _card(self, name: str) -> Json:
        return {"id": name, "object": "model", "created": self._started, "owned_by": "reflectfsm"}

    def _named(self, model: str | None) -> str:
        if fitting := [name for name in self._agents if name == model or len(self._agents) == 1]:
            return fitting[0]
        said = f"No agent is named {model!r:.80}. Use one of: {', '.join(self._agents)}."
        raise ApiError(404, "model_not_found", said, "model")

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        if len(self._open) >= self._limits.concurrency + self._limits.queue:
            raise ApiError(429, "queue_full", "The server's queue is full. Try again later.")
        run_id, given = os.urandom(16).hex(), request.headers.get("X-Request-Id", "")
        ids = {"run": run_id, "request": given if _REQUEST_ID.fullmatch(given) else run_id}
        headers = {"x-request-id": ids["request"], "x-reflectfsm-run-id": run_id}
        stream = web.StreamResponse(headers=headers)
        try:
            async with self._until_shutdown():
                asked = reading.parsed(await _body(request))
                name = self._named(asked.get("model"))
                job = reading.job_for(self._agents[name], asked, self._sources, ids)
                completion, run = CompletionWriter(run_id, name, asked), self._run(name, job)
                if not asked.get("stream"):
                    body = completion.body(await run)
                    return web.json_response(
                        body, headers=headers | run_headers(body["reflectfsm"])
                    )
                result = await _streaming(request, stream, completion.first_event(), run)
                await stream.write(b"".join(completion.final_events(result)))
        except ConnectionError:  # the client has left
            pass
        except Exception as error:
            if not stream.prepared:
                response = _as_refusal(error).response()
                response.headers["x-request-id"] = ids["request"]
                return response
            await stream.write(stream_event(_as_refusal(error).body()))
        return stream

    @asynccontextmanager
    async def _until_shutdown(self) -> AsyncIterator[None]:
        self._open.add(deadline := asyncio.timeout(None))
        try:
            async with deadline:
                yield
        except TimeoutError:
            raise ApiError(503, "shutting_down", "The server is stopping. Try again.") from None
        finally:
            self._open.remove(deadline)

    async def _run(self, name: str, job: PendingRun) -> Result[Any]:
        try:
            async with self._turns:
                result = await job.aexecute(self._paces[name])
        except asyncio.CancelledError:
            log.info("reflection.cancelled", job.trace)
            raise
        if result.trace.outcome and (fault := result.trace.outcome.fault):
            may_quote_a_draft = bool(result.drafts) or fault.kind == "refused"
            told = {"origin": fault.source, "kind": fault.kind}
            if fault.source == "model":
                told |= {"model": result.trace.steps[-1].model, "error": advice_for(fault.kind)}
            told |= {} if may_quote_a_draft else {"error": fault.message}
            log.warning("reflection.failed", result.trace, **told)
        return result


async def _body(request: web.Request) -> bytes:
    if request.content_type != "application/json":  # any other, a web page may send unasked
        raise ApiError(415, "unsupported_media_type", "Send Content-Type: application/json.")
    too_large = ApiError(
        413, "too_large", f"The body is over {MAX_BODY_BYTES >> 20} MB. Send less."
    )
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise too_large
    try:
        async with asyncio.timeout(_READ_SECONDS):
            return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except web.RequestPayloadError:
        raise ApiError(400, "invalid_request", "The body's encoding is broken. Resend.") from None
    except TimeoutError:
        raise ApiError(408, "timeout", f"Send the body within {_READ_SECONDS} s.") from None


async def _streaming(
    request: web.Request, stream: web.StreamResponse, opening: bytes, run: Awaitable[Result[Any]]
) -> Result[Any]:
    """The run's result, with the line kept open until then."""
    stream.content_type = "text/event-stream"
    stream.headers.update({"Cache-Control": "no-cache", "X-Accel-Buffering": "no"})
    task = asyncio.ensure_future(run)
    try:
        await stream.prepare(request)
        await stream.write(opening)
        while not (await asyncio.wait([task], timeout=_QUIET_SECONDS))[0]:
            await stream.write(KEEP_ALIVE)
        return task.result()
    finally:
        task.cancel()


def _as_refusal(error: Exception) -> ApiError:
    if isinstance(error, ApiError):
        return error
    logging.getLogger("reflectfsm").error("reflection.server_error", exc_info=error)
    return ApiError(500, "server_error", "The server failed. Its log has the cause.")
