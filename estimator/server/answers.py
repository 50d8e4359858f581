"""What each route answers. Choices are the client's, and none waits for anything."""

import asyncio
import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from msgspec import UNSET, Struct, UnsetType
from msgspec.json import Decoder, encode
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.types import Scope
from xxhash import xxh3_128_hexdigest

from estimator.keys import join_key, split_key
from estimator.server.access import admit
from estimator.server.metrics import Metrics
from estimator.server.requests import (
    MAX_FLAGS,
    Ask,
    Context,
    RefusalError,
    SlotParts,
    decoded,
    invalid,
)
from estimator.serving import Allocations
from estimator.serving.policy import policy_json
from estimator.serving.publication import Publication

Reply = tuple[int, Sequence[tuple[bytes, bytes]], bytes]  # status, headers and body
Result = TypeVar("Result")

_ASK = Decoder(Ask)
_JSON = [(b"content-type", b"application/json")]


class _Metadata(Struct):
    probability: float | UnsetType
    run_id: int
    holdout: bool = False


class _Flag(Struct):
    key: str
    value: str | UnsetType  # with none, a provider gives its caller's default
    reason: str
    variant: str
    metadata: _Metadata


class Answers:
    def __init__(self, allocations: Allocations, parts: SlotParts, token: bytes | None) -> None:
        self._client, self._parts, self.token = allocations, parts, token
        self.counts = Metrics(allocations)
        self._made: dict[Hashable, tuple[Hashable, asyncio.Future[Any]]] = {}

    async def flag(self, scope: Scope, body: bytes) -> Reply:
        context = self._parts.context(body)
        if (flag := scope["path_params"]["flag"]) not in self._client.slots:
            meant, (first, bar, rest) = await self._once_a_run(_slashed), flag.partition("|")
            flag = meant.get(flag) or meant.get(first, first) + bar + rest
        return 200, _JSON, encode(self._evaluated(flag, context))

    async def flags(self, scope: Scope, body: bytes) -> Reply:
        context = self._parts.context(body)
        if (flags := context.slots) is None:
            parts = enumerate(self._parts.given(context))
            first_given = next((at for at, part in parts if at and part is not UNSET), None)
            flags = await self._once_a_run(_flags, first_given)
        if len(flags) > MAX_FLAGS:
            raise invalid(
                f"There are {len(flags):,} slots, and one request may evaluate {MAX_FLAGS:,}. "
                "List those that it needs in the context, as `slots`."
            )
        answers: list[object] = []
        for flag in flags:
            try:
                answers.append(self._evaluated(flag, context))
            except RefusalError as refusal:
                answers.append(_failure(refusal, flag))
            await asyncio.sleep(0)  # other requests need not wait for a long list
        # The tag is of the answer itself, so it covers the context, the run and the clock.
        return _unless_known(scope, *_tagged(encode({"flags": answers})))

    async def choose(self, scope: Scope, body: bytes) -> Reply:
        choice = self._asked(body, self._client.choose)
        arm, probability, run_id, held = choice or (None, None, self._client.run_id, False)
        answer = {"arm": arm, "probability": probability, "run_id": run_id, "holdout": held}
        return 200, _JSON, encode(answer)

    async def slate(self, scope: Scope, body: bytes) -> Reply:
        slate = self._asked(body, self._client.choose_slate)
        unfilled = (), (), None, self._client.run_id, False
        arms, chances, probability, run_id, held = slate or unfilled
        answer = {"arms": arms, "probabilities": chances, "probability": probability}
        return 200, _JSON, encode({**answer, "run_id": run_id, "holdout": held})

    async def policy(self, scope: Scope, body: bytes) -> Reply:
        return _unless_known(scope, *await self._once_a_run(_policy))

    async def health(self, scope: Scope, body: bytes) -> Reply:
        """200 even while the database is away, since taking this server out would not help."""
        error = self._client.last_error
        answer = {"status": "ok" if error is None else "stale"}
        try:
            admit(scope, self.token)
        except RefusalError:
            return 200, _JSON, encode(answer)
        return 200, _JSON, encode({**answer, "run_id": self._client.run_id, "last_error": error})

    async def metrics(self, scope: Scope, body: bytes) -> Reply:
        kind = b"content-type", CONTENT_TYPE_LATEST.encode()
        return 200, [kind], generate_latest(self.counts.registry)

    def _evaluated(self, flag: str, context: Context) -> _Flag:
        slot = self._parts.slot_of_flag(flag, context)
        if choice := self._client.choose(slot, context.key, context.eligible, context.repeats):
            self.counts.choices["served"] += 1
            arm, probability, run_id, held = choice
            return _Flag(flag, arm, "SPLIT", arm, _Metadata(probability, run_id, held))
        self._count_unserved(slot)
        return _Flag(flag, UNSET, "DEFAULT", "", _Metadata(UNSET, self._client.run_id))

    def _asked(self, body: bytes, choose: Callable[..., Result | None]) -> Result | None:
        ask = decoded(body, _ASK)
        slot = self._parts.slot_of(ask.slot) if isinstance(ask.slot, dict) else str(ask.slot)
        if choice := choose(slot, ask.key, ask.eligible, ask.repeats):
            self.counts.choices["served"] += 1
        else:
            self._count_unserved(slot)
        return choice

    def _count_unserved(self, slot: str) -> None:
        """Raises if that is because the slot is unknown."""
        known = self._client.publication.slot(slot)
        self.counts.choices["unfilled" if known else "unknown_slot"] += 1
        if not known:
            details = f'There is no slot "{slot[:200]}". `estimator show` lists the slots.'
            raise RefusalError(404, "FLAG_NOT_FOUND", details)

    async def _once_a_run(self, make: Callable[..., Result], *arguments: Hashable) -> Result:
        """Work on a whole publication is done on a thread, and shared by all who ask for it."""
        publication, key = self._client.publication, (make, *arguments)
        if key not in self._made or self._made[key][0] != publication.version:
            work = asyncio.ensure_future(asyncio.to_thread(make, publication, *arguments))
            self._made[key] = publication.version, work
        result: Result = await asyncio.shield(self._made[key][1])
        return result


def refused(refusal: RefusalError, flag: str | None) -> Reply:
    challenge = [(b"www-authenticate", b"Bearer")] if refusal.status == 401 else []
    return refusal.status, _JSON + challenge, encode(_failure(refusal, flag))


def _failure(refusal: RefusalError, flag: str | None) -> dict[str, str]:
    answer = {"errorCode": refusal.code, "errorDetails": refusal.details}
    return answer if flag is None else {"key": flag} | answer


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


def _policy(publication: Publication) -> tuple[bytes, bytes]:
    return _tagged(policy_json(publication))


def _tagged(body: bytes) -> tuple[bytes, bytes]:
    return body, f'"{xxh3_128_hexdigest(body)}"'.encode()


def _unless_known(scope: Scope, body: bytes, tag: bytes) -> Reply:
    headers = [(b"etag", tag), (b"cache-control", b"no-cache")]
    known = dict(scope["headers"]).get(b"if-none-match", b"")
    return (304, headers, b"") if known == b"*" or tag in known else (200, _JSON + headers, body)
