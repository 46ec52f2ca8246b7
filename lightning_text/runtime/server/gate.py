"""What every request passes first: the key and the limit on size. Any failure leaves here in one form."""

import asyncio
import hmac
import json
import logging
import time
import traceback
from collections.abc import Container
from typing import Any

from pydantic_core import PydanticSerializationError, to_json
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lightning_text.errors import UserError
from lightning_text.runtime.server.limits import Limits, ModelFailure, Refusal
from lightning_text.runtime.server.metrics import Metrics

PUBLIC = ("/health", "/metrics", "/docs", "/openapi.json")
log = logging.getLogger(__name__)


class Answer(JSONResponse):
    def render(self, content: Any) -> bytes:
        try:
            return to_json(content, inf_nan_mode="null")  # It prints numbers many times faster than `json`.
        except PydanticSerializationError:  # A request's text may hold half of a surrogate pair, which UTF-8 cannot.
            return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


class Gate:
    def __init__(self, app: ASGIApp, routes: Container[str], limits: Limits, metrics: Metrics, key: str | None) -> None:
        self.app, self.routes, self.limits, self.metrics, self.key = app, routes, limits, metrics, key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started = time.perf_counter()
        route = scope["path"] if scope["path"] in self.routes else "other"  # A path, too, is the client's text.

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                self.metrics.requests.labels(route, message["status"]).inc()
                self.metrics.seconds.labels(route).observe(time.perf_counter() - started)
            await send(message)

        try:
            request = Request(scope, receive)
            request.state.authorised = self._has_key(request.headers)
            if route not in PUBLIC and not request.state.authorised:
                raise Refusal(401, "This server needs its key, in the header 'Authorization: Bearer KEY'.")
            await self.app(scope, _replaying(await self._body(request), receive), counted)
        except ClientDisconnect:
            pass
        except Exception as error:
            refusal = _refusal(error, route)
            await Answer(refusal.content, refusal.status, refusal.headers)(scope, receive, counted)

    def _has_key(self, headers: Headers) -> bool:
        if self.key is None:
            return True
        scheme, _, given = headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), self.key.encode())

    async def _body(self, request: Request) -> bytes:
        self._check_size(int(request.headers.get("content-length", 0)))
        body, seconds = bytearray(), self.limits.max_upload_seconds
        try:
            async with asyncio.timeout(seconds):
                async for piece in request.stream():
                    body += piece
                    self._check_size(len(body))
        except TimeoutError:
            raise Refusal(408, f"The request's body did not arrive within {seconds} seconds.") from None
        return bytes(body)

    def _check_size(self, size: int) -> None:
        if size > self.limits.max_body_bytes:
            raise Refusal(
                413,
                f"The request is larger than the limit of {self.limits.max_body_bytes:,} bytes. "
                "Send several requests, or start the server with a higher --max_body_bytes.",
            )


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return again


def _refusal(error: BaseException, route: str) -> Refusal:
    if isinstance(error, ModelFailure):
        error = error.__cause__ or error
    if isinstance(error, Refusal):
        return error
    if isinstance(error, UserError):
        return Refusal(422, str(error))
    # An exception's message may quote the request, so the log gets only its type and where it came from.
    log.error("%s failed with %s:\n%s", route, type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return Refusal(500, f"The server failed on this request with {type(error).__name__}. Its log says where.")
