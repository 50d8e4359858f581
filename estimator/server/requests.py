"""What requests may hold, and how they name a slot."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct
from starlette.requests import Request

from estimator.keys import ANY, split_key
from estimator.limits import MAX_ARMS_PER_SLOT
from estimator.serving import slot_name
from estimator.settings import Settings
from estimator.settings.source import key_parts

MAX_BODY_BYTES = 1 << 20
MAX_FLAGS = 1_000  # in one bulk evaluation

Id = str | int
Part = str | int | float | bool | None
Eligible = Annotated[list[Id], Meta(max_length=MAX_ARMS_PER_SLOT)]
Repeats = Annotated[dict[str, int], Meta(max_length=MAX_ARMS_PER_SLOT)]
Body = TypeVar("Body")


class RefusalError(Exception):
    def __init__(self, status: int, code: str, details: str) -> None:
        self.status, self.code, self.details = status, code, details  # `code` is OpenFeature's


class Ask(Struct, forbid_unknown_fields=True):
    """The body of a plain call. A misspelt `eligible` must not pass for none."""

    slot: Id | dict[str, Part]
    key: Id | None = None
    eligible: Eligible | None = None
    repeats: Repeats | None = None


class Context(Struct):
    """What an OFREP context may hold, besides a slot's parts. Anything else is ignored."""

    key: Id | None = msgspec.field(default=None, name="targetingKey")
    eligible: Eligible | None = None
    repeats: Repeats | None = None
    slots: Annotated[list[str], Meta(max_length=MAX_FLAGS)] | None = None


class Evaluation(Struct):
    context: dict[str, Any] | None = None


async def read_body(request: Request, decoder: msgspec.json.Decoder[Body]) -> Body:
    body, more = b"", True
    while more:
        message = await request.receive()
        body, more = body + message.get("body", b""), message.get("more_body", False)
        if len(body) > MAX_BODY_BYTES:
            raise too_large()
    try:
        return decoder.decode(body or b"{}")
    except msgspec.ValidationError as error:
        raise invalid(f"{str(error)[:300]}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise RefusalError(400, "PARSE_ERROR", "The body is not valid JSON in UTF-8.") from None


def context_of(attributes: Mapping[str, Any]) -> Context:
    try:
        return msgspec.convert(attributes, Context)
    except msgspec.ValidationError as error:
        raise invalid(f"{error} of the context.") from None


def too_large() -> RefusalError:
    return RefusalError(413, "GENERAL", f"A body may have at most {MAX_BODY_BYTES:,} bytes.")


def invalid(details: str) -> RefusalError:
    return RefusalError(400, "INVALID_CONTEXT", details)


def part_names(settings: Settings) -> list[str]:
    """A part that is an SQL expression goes by its number, as `slot_2`."""
    parts = enumerate(key_parts(settings.source.slot), start=1)
    return [part if isinstance(part, str) else f"slot_{number}" for number, part in parts]


def slot_of_parts(names: Sequence[str], parts: Mapping[str, Part]) -> str:
    if not names or not parts.keys() <= set(names):
        raise invalid(f"The parts of a slot here are: {', '.join(names) or 'none'}.")
    return slot_name(*map(parts.get, names))


def slot_of_flag(names: Sequence[str], flag: str, attributes: Mapping[str, Any]) -> str:
    """The key gives a composite slot's first parts. The context gives the rest, and each `*`."""
    if len(names) < 2 or len(given := split_key(flag)) > len(names):
        return flag
    if len(given) == len(names) and ANY not in given:
        return flag
    parts = []
    for at, name in enumerate(names):
        part = given[at] if at < len(given) else None
        if part in (None, ANY):
            part = attributes.get(name, part)
        if isinstance(part, list | dict):
            raise invalid(f"`{name}` is part of a slot, so it must be text, a number or a boolean.")
        parts.append(part)
    return slot_name(*parts)
