"""The routes, and what all of them do: admit a request, read it, answer and count."""

from collections.abc import Awaitable, Callable, Sequence
from time import perf_counter

from starlette.middleware.cors import CORSMiddleware
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from estimator.server.access import admit
from estimator.server.answers import Answers, Reply, refused
from estimator.server.requests import MAX_BODY_BYTES, RefusalError, SlotParts, too_large
from estimator.serving import Allocations


def make_app(
    allocations: Allocations, parts: SlotParts, token: bytes | None, origins: Sequence[str]
) -> ASGIApp:
    """`origins` are the web pages that may call."""
    answers = Answers(allocations, parts, token)
    routes = [
        Route(path, _Endpoint(answers, handler), methods=[method], name=handler.__name__)
        for method, path, handler in (
            ("POST", "/ofrep/v1/evaluate/flags/{flag:path}", answers.flag),
            ("POST", "/v1/choose", answers.choose),
            ("POST", "/v1/slate", answers.slate),
            ("POST", "/ofrep/v1/evaluate/flags", answers.flags),
            ("GET", "/v1/policy", answers.policy),
            ("GET", "/health", answers.health),
            ("GET", "/metrics", answers.metrics),
        )
    ]
    # A whole Starlette application would only add layers for errors, which uvicorn answers too.
    router = Router(routes)
    if not origins:
        return router
    return CORSMiddleware(router, origins, ["GET", "POST"], ["*"], expose_headers=["ETag"])


class _Endpoint:
    """Speaks ASGI itself, since Starlette's request and response cost more than a choice does."""

    def __init__(
        self, answers: Answers, handler: Callable[[Scope, bytes], Awaitable[Reply]]
    ) -> None:
        self._handler, self._token = handler, answers.token
        self._guarded = handler != answers.health  # a load balancer has no token
        self._counts = answers.counts.route(handler.__name__)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, status, body, more = perf_counter(), 500, b"", True
        try:
            if self._guarded:
                admit(scope, self._token)
            while more:
                message = await receive()
                body, more = body + message.get("body", b""), message.get("more_body", False)
                if len(body) > MAX_BODY_BYTES:
                    raise too_large()
            status, headers, body = await self._handler(scope, body)
        except RefusalError as refusal:
            status, headers, body = refused(refusal, scope["path_params"].get("flag"))
        finally:
            self._counts.statuses[status] += 1
            self._counts.seconds += perf_counter() - start
        if status != 304:
            headers = [*headers, (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})
