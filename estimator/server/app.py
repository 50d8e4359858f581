"""The routes. Every choice is the client's, made on the event loop: none waits for anything."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from time import perf_counter
from typing import Any, TypeVar

import msgspec
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send
from xxhash import xxh3_128_hexdigest

from estimator.keys import join_key, split_key
from estimator.server.access import admit
from estimator.server.metrics import Metrics
from estimator.server.requests import (
    MAX_FLAGS,
    Ask,
    Context,
    Evaluation,
    RefusalError,
    context_of,
    invalid,
    read_body,
    slot_of_flag,
    slot_of_parts,
)
from estimator.serving import Allocations
from estimator.serving.policy import policy_json
from estimator.serving.publication import Publication

Handler = Callable[[Request], Awaitable[Response]]
Result = TypeVar("Result")

_ASK, _EVALUATION = msgspec.json.Decoder(Ask), msgspec.json.Decoder(Evaluation)
_JSON = "application/json"


def make_app(
    allocations: Allocations, parts: Sequence[str], token: bytes | None, origins: Sequence[str]
) -> Starlette:
    """`parts` are the names of a slot's parts, and `origins` the web pages that may call."""
    service = _Service(allocations, parts, token)
    routes = [
        Route(path, _Endpoint(service, handler), methods=[method], name=handler.__name__)
        for method, path, handler in (
            ("POST", "/ofrep/v1/evaluate/flags/{flag:path}", service.flag),
            ("POST", "/v1/choose", service.choose),
            ("POST", "/v1/slate", service.slate),
            ("POST", "/ofrep/v1/evaluate/flags", service.flags),
            ("GET", "/v1/policy", service.policy),
            ("GET", "/health", service.health),
            ("GET", "/metrics", service.metrics),
        )
    ]
    cors = Middleware(
        CORSMiddleware,
        allow_origins=origins,
        allow_methods=["GET", "POST"],
        allow_headers=["*"],
        expose_headers=["ETag"],
    )
    return Starlette(routes=routes, middleware=[cors] if origins else [])


class _Service:
    def __init__(self, allocations: Allocations, parts: Sequence[str], token: bytes | None) -> None:
        self._client, self._parts, self.token = allocations, parts, token
        self.counts = Metrics(allocations)
        self._made: dict[Hashable, tuple[Hashable, asyncio.Future[Any]]] = {}

    async def flag(self, request: Request) -> Response:
        attributes = (await read_body(request, _EVALUATION)).context or {}
        if (flag := request.path_params["flag"]) not in self._client.slots:
            meant, (first, bar, rest) = await self._once_a_run(_slashed), flag.partition("|")
            flag = meant.get(flag) or meant.get(first, first) + bar + rest
        answer = self._evaluated(flag, context_of(attributes), attributes)
        return _json(answer, 404 if "errorCode" in answer else 200)

    async def flags(self, request: Request) -> Response:
        attributes = (await read_body(request, _EVALUATION)).context or {}
        context = context_of(attributes)
        if (flags := context.slots) is None:
            named = (at for at, name in enumerate(self._parts) if at and name in attributes)
            flags = await self._once_a_run(_flags, next(named, None))
        if len(flags) > MAX_FLAGS:
            raise invalid(
                f"There are {len(flags):,} slots, and one request may evaluate {MAX_FLAGS:,}. "
                "List those that it needs in the context, as `slots`."
            )
        answers = []
        for flag in flags:
            answers.append(self._evaluated(flag, context, attributes))
            await asyncio.sleep(0)  # other requests need not wait for a long list
        # The tag is of the answer itself, so it covers the context, the run and the clock.
        return _unless_known(request, *_tagged(msgspec.json.encode({"flags": answers})))

    async def choose(self, request: Request) -> Response:
        choice = await self._asked(request, self._client.choose)
        arm, probability, run_id = choice or (None, None, self._client.run_id)
        return _json({"arm": arm, "probability": probability, "run_id": run_id, "holdout": False})

    async def slate(self, request: Request) -> Response:
        slate = await self._asked(request, self._client.choose_slate)
        arms, chances, probability, run_id = slate or ((), (), None, self._client.run_id)
        answer = {"arms": arms, "probabilities": chances, "probability": probability}
        return _json(answer | {"run_id": run_id, "holdout": False})

    async def policy(self, request: Request) -> Response:
        return _unless_known(request, *await self._once_a_run(_policy))

    async def health(self, request: Request) -> Response:
        """200 even while the database is away, since taking this server out would not help."""
        error = self._client.last_error
        answer = {"status": "ok" if error is None else "stale"}
        try:
            admit(request.scope, self.token)
        except RefusalError:
            return _json(answer)
        return _json({**answer, "run_id": self._client.run_id, "last_error": error})

    async def metrics(self, request: Request) -> Response:
        return Response(generate_latest(self.counts.registry), media_type=CONTENT_TYPE_LATEST)

    def _evaluated(
        self, flag: str, context: Context, attributes: Mapping[str, Any]
    ) -> dict[str, object]:
        slot = slot_of_flag(self._parts, flag, attributes)
        choice = self._client.choose(slot, context.key, context.eligible, context.repeats)
        if not self._counted(slot, choice):
            return {"key": flag, "errorCode": "FLAG_NOT_FOUND", "errorDetails": _unknown(slot)}
        if choice is None:  # with no value, a provider gives its caller's default
            metadata = {"run_id": self._client.run_id, "holdout": False}
            return {"key": flag, "reason": "DEFAULT", "variant": "", "metadata": metadata}
        arm, probability, run_id = choice
        return {
            "key": flag,
            "value": arm,
            "reason": "SPLIT",
            "variant": arm,
            "metadata": {"probability": probability, "run_id": run_id, "holdout": False},
        }

    async def _asked(self, request: Request, choose: Callable[..., Result | None]) -> Result | None:
        ask = await read_body(request, _ASK)
        slot = slot_of_parts(self._parts, ask.slot) if isinstance(ask.slot, dict) else str(ask.slot)
        choice = choose(slot, ask.key, ask.eligible, ask.repeats)
        if not self._counted(slot, choice):
            raise RefusalError(404, "FLAG_NOT_FOUND", _unknown(slot))
        return choice

    def _counted(self, slot: str, choice: object) -> bool:
        """Says whether the slot is known."""
        known = bool(choice or self._client.publication.slot(slot))
        self.counts.choices["served" if choice else "unfilled" if known else "unknown_slot"] += 1
        return known

    async def _once_a_run(self, make: Callable[..., Result], *arguments: Hashable) -> Result:
        """Work on a whole publication is done on a thread, and shared by all who ask for it."""
        publication, key = self._client.publication, (make, *arguments)
        if key not in self._made or self._made[key][0] != publication.version:
            work = asyncio.ensure_future(asyncio.to_thread(make, publication, *arguments))
            self._made[key] = publication.version, work
        result: Result = await asyncio.shield(self._made[key][1])
        return result


class _Endpoint:
    """Admits, answers and counts a request."""

    def __init__(self, service: _Service, handler: Handler) -> None:
        self._handler, self._name = handler, handler.__name__
        self._token, self._counts = service.token, service.counts
        self._counts.seconds[self._name] = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, status = perf_counter(), 500
        try:
            try:
                if self._name != "health":  # a load balancer has no token
                    admit(scope, self._token)
                response = await self._handler(Request(scope, receive))
            except RefusalError as refusal:
                response = _refused(refusal, scope["path_params"].get("flag"))
            status = response.status_code
        finally:
            self._counts.requests[self._name, status] += 1
            self._counts.seconds[self._name] += perf_counter() - start
        await response(scope, receive, send)


def _json(answer: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(answer), status, media_type=_JSON)


def _refused(refusal: RefusalError, flag: str | None) -> Response:
    answer = {"errorCode": refusal.code, "errorDetails": refusal.details}
    response = _json(answer if flag is None else {"key": flag} | answer, refusal.status)
    if refusal.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _unknown(slot: str) -> str:
    return f'There is no slot "{slot[:200]}". `estimator show` lists the slots.'


def _flags(publication: Publication, parts: int | None) -> list[str]:
    """Every slot, or with `parts` every distinct start of that many parts."""
    if parts is None:
        return sorted(publication.slots)
    return sorted({join_key(split_key(slot)[:parts]) for slot in publication.slots})


def _slashed(publication: Publication) -> dict[str, str]:
    """Slots and first parts such as `/news`, by what is left when a URL's slashes are merged."""
    names = {name for slot in publication.slots for name in (slot, slot.partition("|")[0])}
    merged = {re.sub("/+", "/", n).lstrip("/"): n for n in sorted(names) if "//" in f"/{n}"}
    return {flag: name for flag, name in merged.items() if flag not in names}


def _policy(publication: Publication) -> tuple[bytes, str]:
    return _tagged(policy_json(publication))


def _tagged(body: bytes) -> tuple[bytes, str]:
    return body, f'"{xxh3_128_hexdigest(body)}"'


def _unless_known(request: Request, body: bytes, tag: str) -> Response:
    headers, known = (
        {"ETag": tag, "Cache-Control": "no-cache"},
        request.headers.get("if-none-match"),
    )
    if known and (known == "*" or tag in known):
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type=_JSON)
