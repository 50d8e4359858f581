"""Refusing a slot or an arm that does not exist, and naming the nearest that does."""

from collections.abc import Sequence
from difflib import get_close_matches

from sqlalchemy import select

from estimator.errors import SettingsError
from estimator.storage import Database
from estimator.wording import some


def unknown(kind: str, name: str, known: Sequence[str]) -> SettingsError:
    if close := get_close_matches(name, known, n=1):
        remedy = f'Did you mean "{close[0]}"?'
    else:
        remedy = f"There are {some(known, 8)}." if known else "Start with `estimator run`."
    return SettingsError(f'There is no {kind} "{name}". {remedy}')


def _published_slots(db: Database, among: Sequence[str] = ()) -> list[str]:
    slot = db.core("posterior", "slot").c.slot
    query = select(slot).distinct().order_by(slot)
    return [row.slot for row in db.rows(query.where(slot.in_(among)) if among else query)]


def require_slots(db: Database, slots: Sequence[str]) -> None:
    found = set(_published_slots(db, slots))
    for slot in slots:
        if slot not in found:
            raise unknown("slot", slot, _published_slots(db))


def only_slot(db: Database) -> str:
    slots = _published_slots(db)
    if len(slots) != 1:
        raise SettingsError(f"Name a slot with --slot. There are {some(slots, 8) or 'none yet'}.")
    return slots[0]
