"""The server: its routes, its limits, and how it starts and stops."""

import asyncio
import logging
import os
import re
import time
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, NamedTuple

from aiohttp import web

from ... import Agent, Result
from ..._kit import AgentSettings, ImpatientRetries, PendingRun, log
from .access import require_access
from .apis import APIS, Api, api_of
from .errors import ApiError, run_headers
from .request import parse_body, prepare_run
from .response import Writer, answer_of

_MAX_BODY_MEGABYTES = 20
MAX_BODY_BYTES = _MAX_BODY_MEGABYTES * 1024 * 1024
_READ_SECONDS = 60
_KEEP_ALIVE_SECONDS = 2.0
_REQUEST_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)

_Show = Callable[[str], Awaitable[object]]
"""Sends the next piece of an answer to the client."""


class Limits(NamedTuple):
    """How much the server takes on, and how long it waits."""

    concurrency: int
    """The number of runs at a time."""
    queue: int
    """The number of further requests that may wait for their turn."""
    max_wait: float
    """The seconds to wait for a model's rate limit, before the client gets that error."""
    grace: float
    """The seconds that open requests have to finish at shutdown."""


class Server:
    """An HTTP server that answers requests to a model with agents.

    Args:
        agents: The agents, by the names that clients give as the model.
        sources: The texts that every run gets as sources, by name.
        limits: How much the server takes on.
        token: The secret that clients must send. If it is empty, only local programs may call.
        by_sentence: Whether a stream carries each sentence as soon as it has passed the checks.
    """

    def __init__(
        self,
        agents: Mapping[str, Agent],
        sources: dict[str, str],
        limits: Limits,
        token: str,
        by_sentence: bool = False,
    ) -> None:
        self._by_sentence = by_sentence
        self._agents = agents
        self._sources = sources
        self._limits = limits
        self._token = token
        self._retry_policies = {
            name: ImpatientRetries(AgentSettings(agent).max_retries, limits.max_wait)
            for name, agent in agents.items()
        }
        self._run_slots = asyncio.Semaphore(limits.concurrency)
        # Each open request has one deadline, which is set only at shutdown.
        self._open_requests: set[asyncio.Timeout] = set()
        self._started = int(time.time())

    @asynccontextmanager
    async def listening(self, host: str, port: int) -> AsyncIterator[int]:
        """Listen for the duration of the block, and yield the port that was bound.

        When the block ends, open requests have `Limits.grace` seconds to finish.

        Args:
            host: The address to listen on.
            port: The port to listen on, or 0 for any free one.
        """
        app = web.Application(middlewares=[self._guard], client_max_size=MAX_BODY_BYTES)
        for api in APIS:
            app.router.add_post(api.path, partial(self._answer, api))
        app.router.add_get("/v1/models", self._list_models)
        app.router.add_get("/v1/models/{name:.+}", self._get_model)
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
            for deadline in self._open_requests:
                deadline.reschedule(asyncio.get_running_loop().time() + grace)
            await runner.cleanup()

    @web.middleware
    async def _guard(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        """Refuse callers without access, and put every error into the shape of their API."""
        try:
            require_access(request, self._token)
            return await handler(request)
        except web.HTTPClientError as error:
            paths = ", ".join(api.path for api in APIS)
            message = (
                f"{request.method} {request.path!r:.80} is not served. "
                f"The server keeps no state, and answers POST to {paths}. "
                "The base URL ends in /v1 for OpenAI's clients, and before it for Anthropic's."
            )
            return ApiError(error.status, "not_served", message).response(api_of(request).error)
        except Exception as error:
            return _as_api_error(error).response(api_of(request).error)

    async def _health(self, _: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def _list_models(self, request: web.Request) -> web.Response:
        api = api_of(request)
        models = [api.model(name, self._started) for name in self._agents]
        return web.json_response(api.model_list(models))

    async def _get_model(self, request: web.Request) -> web.Response:
        name = self._agent_name(request.match_info["name"])
        return web.json_response(api_of(request).model(name, self._started))

    def _agent_name(self, model: str | None) -> str:
        """Return the name of the agent for this model. A single agent answers to any name."""
        if len(self._agents) == 1:
            return next(iter(self._agents))
        if model is not None and model in self._agents:
            return model
        message = f"No agent is named {model!r:.80}. Use one of: {', '.join(self._agents)}."
        raise ApiError(404, "model_not_found", message, "model")

    async def _answer(self, api: Api, request: web.Request) -> web.StreamResponse:
        """Answer a request to one of the APIs."""
        if len(self._open_requests) >= self._limits.concurrency + self._limits.queue:
            raise ApiError(429, "queue_full", "The server's queue is full. Try again later.")
        run_id = os.urandom(16).hex()
        request_id = request.headers.get("X-Request-Id", "")
        if not _REQUEST_ID.fullmatch(request_id):
            request_id = run_id
        id_headers = {api.request_id_header: request_id}
        headers = id_headers | {"x-reflectfsm-run-id": run_id}
        stream = web.StreamResponse(headers=headers)
        try:
            async with self._until_shutdown():
                body = api.validate(parse_body(await _read_body(request)))
                asked = api.read(body)
                name = self._agent_name(asked.model)
                run = prepare_run(
                    self._agents[name], asked, self._sources, run_id, request_id, self._by_sentence
                )
                writer = api.writer(run_id, name, body, request.headers.get("User-Agent", ""))
                if not asked.stream:
                    answer = answer_of(await self._execute(name, run), asked)
                    headers |= run_headers(answer.run_summary)
                    return web.json_response(writer.body(answer), headers=headers)
                execute = partial(self._execute, name, run)
                result = await _stream_until_done(request, stream, writer, execute)
                await stream.write(writer.finish(answer_of(result, asked)))
        except ConnectionError:  # The client has disconnected.
            pass
        except Exception as error:
            if not stream.prepared:
                response = _as_api_error(error).response(api.error)
                response.headers.update(id_headers)
                return response
            await stream.write(writer.fail(_as_api_error(error)))
        return stream

    @asynccontextmanager
    async def _until_shutdown(self) -> AsyncIterator[None]:
        """Count the block as an open request, and cancel it if it outlasts the grace period."""
        deadline = asyncio.timeout(None)
        self._open_requests.add(deadline)
        try:
            async with deadline:
                yield
        except TimeoutError:
            raise ApiError(503, "shutting_down", "The server is stopping. Try again.") from None
        finally:
            self._open_requests.remove(deadline)

    async def _execute(
        self, agent_name: str, run: PendingRun, show: _Show | None = None
    ) -> Result[Any]:
        """Wait for a free slot, execute the run, and log it if it is cancelled."""
        retries = self._retry_policies[agent_name]
        try:
            async with self._run_slots:
                if show and run.spec.by_sentence:
                    return await run.aexecute_by_sentence(show, retries)
                return await run.aexecute(retries)
        except asyncio.CancelledError:
            log.info("reflection.cancelled", run.trace)
            raise


async def _read_body(request: web.Request) -> bytes:
    """Return the request's body, within the limits on its type, its size and its upload time."""
    # A browser lets a web page send some other types without asking the server first.
    if request.content_type != "application/json":
        raise ApiError(415, "unsupported_media_type", "Send Content-Type: application/json.")
    too_large = ApiError(413, "too_large", f"The body is over {_MAX_BODY_MEGABYTES} MB. Send less.")
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise too_large
    try:
        async with asyncio.timeout(_READ_SECONDS):
            return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except web.RequestPayloadError:
        message = "The body's encoding is broken. Send it again."
        raise ApiError(400, "invalid_request", message) from None
    except TimeoutError:
        raise ApiError(408, "timeout", f"Send the body within {_READ_SECONDS} s.") from None


async def _stream_until_done(
    request: web.Request,
    stream: web.StreamResponse,
    writer: Writer,
    execute: Callable[[_Show], Awaitable[Result[Any]]],
) -> Result[Any]:
    """Open the stream, keep it alive while the run executes, and return the run's result."""
    stream.content_type = "text/event-stream"
    stream.headers.update({"Cache-Control": "no-cache", "X-Accel-Buffering": "no"})
    await stream.prepare(request)
    await stream.write(writer.start())
    task = asyncio.ensure_future(execute(lambda piece: stream.write(writer.text(piece))))
    try:
        while True:
            done, _ = await asyncio.wait([task], timeout=_KEEP_ALIVE_SECONDS)
            if done:
                return task.result()
            await stream.write(writer.keep_alive)
    finally:
        task.cancel()


def _as_api_error(error: Exception) -> ApiError:
    """Return the error to send. An unexpected one is logged, and the client gets no details."""
    if isinstance(error, ApiError):
        return error
    stack = "".join(traceback.format_tb(error.__traceback__))  # Its message may quote a prompt.
    logger = logging.getLogger("reflectfsm")
    logger.error("reflection.server_error error_type=%s\n%s", type(error).__name__, stack)
    return ApiError(500, "server_error", "The server failed. Its log has the cause.")
