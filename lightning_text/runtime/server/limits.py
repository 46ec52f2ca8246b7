"""What the server accepts, and how it refuses the rest."""

from dataclasses import dataclass

_ERROR_TYPES = {401: "unauthorized", 404: "not_found", 408: "timeout", 429: "overloaded", 500: "backend"}


@dataclass(frozen=True)
class Limits:
    max_body_bytes: int = 2_000_000
    max_client_batch_size: int = 512  # Texts, pairs or rows in one request
    max_batch_tokens: int = 2048  # In one call of the model, estimated from the texts' bytes
    max_queue: int = 512  # Requests that wait for the model, in each worker
    max_upload_seconds: int = 30  # Without this, a stalled client would keep a stopping server alive.


class Refusal(Exception):
    """Reaches the client as `{"error", "error_type"}`, and is never logged: its message may quote the request."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.content = {"error": message, "error_type": _ERROR_TYPES.get(status, "validation")}
        self.headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(status, {})


class ModelFailure(Exception):
    """The model raised its cause, which may be one that asyncio cannot pass on, such as a Rust panic."""
