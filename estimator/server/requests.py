"""What requests may hold, and how they name a slot."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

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

_JSON_NAME = re.compile(r'[^"\\\x00-\x1f]+')  # which needs no escapes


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


class SlotParts:
    """The parts of this bandit's slots, by the names that requests give them."""

    def __init__(self, settings: Settings) -> None:
        self.names: list[str] = []
        for number, part in enumerate(key_parts(settings.source.slot), start=1):
            taken = *self.names, *Context.__struct_encode_fields__
            usable = isinstance(part, str) and part not in taken and _JSON_NAME.fullmatch(part)
            self.names.append(str(part) if usable else f"slot_{number}")
        self._fields = {f"part{at}": name for at, name in enumerate(self.names) if self.names[1:]}
        fields: Any = [
            (field, Part | UnsetType, msgspec.field(default=UNSET, name=name))
            for field, name in self._fields.items()
        ]
        context: Any = msgspec.defstruct("Context", fields, bases=(Context,))
        self._empty: Context = context()
        evaluation = msgspec.defstruct("Evaluation", [("context", context | None, None)])
        self._decoder: msgspec.json.Decoder[Any] = msgspec.json.Decoder(evaluation)

    def context(self, body: bytes) -> Context:
        return decoded(body, self._decoder).context or self._empty

    def given(self, context: Context) -> list[Part | UnsetType]:
        return [getattr(context, field) for field in self._fields]

    def slot_of_flag(self, flag: str, context: Context) -> str:
        """The key gives a composite slot's first parts, and the context the rest and each `*`."""
        if not self._fields:
            return flag
        keyed = split_key(flag) if "\\" in flag else flag.split("|")
        if len(keyed) > len(self._fields):
            return flag
        parts = []
        for at, given in enumerate(self.given(context)):
            part = keyed[at] if at < len(keyed) else None
            parts.append(given if part in (None, ANY) and given is not UNSET else part)
        return slot_name(*parts)

    def slot_of(self, parts: Mapping[str, Part]) -> str:
        if not self.names or not parts.keys() <= set(self.names):
            raise invalid(f"The parts of a slot here are: {', '.join(self.names) or 'none'}.")
        return slot_name(*map(parts.get, self.names))


def decoded(body: bytes, decoder: msgspec.json.Decoder[Body]) -> Body:
    try:
        return decoder.decode(body or b"{}")
    except msgspec.ValidationError as error:
        raise invalid(f"{str(error)[:300]}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise RefusalError(400, "PARSE_ERROR", "The body is not valid JSON in UTF-8.") from None


def too_large() -> RefusalError:
    return RefusalError(413, "GENERAL", f"A body may have at most {MAX_BODY_BYTES:,} bytes.")


def invalid(details: str) -> RefusalError:
    return RefusalError(400, "INVALID_CONTEXT", details)
