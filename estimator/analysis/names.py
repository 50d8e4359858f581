"""Refusing a slot or an arm that does not exist, and naming the nearest that does."""

from collections.abc import Sequence
from difflib import get_close_matches

from estimator.errors import SettingsError
from estimator.storage import Database
from estimator.wording import some


def unknown(kind: str, name: str, known: Sequence[str]) -> SettingsError:
    if close := get_close_matches(name, known, n=1):
        remedy = f'Did you mean "{close[0]}"?'
    else:
        remedy = f"There are {some(known, 8)}." if known else "Start with `estimator run`."
    return SettingsError(f'There is no {kind} "{name}". {remedy}')


def require_slots(db: Database, slots: Sequence[str]) -> None:
    found = {row.slot for row in db.rows("analysis/slot_names", slots=slots)}
    for slot in slots:
        if slot not in found:
            known = [row.slot for row in db.rows("analysis/slot_names", slots=())]
            raise unknown("slot", slot, known)


def only_slot(db: Database) -> str:
    slots: list[str] = [row.slot for row in db.rows("analysis/slot_names", slots=())]
    if len(slots) != 1:
        raise SettingsError(f"Name a slot with --slot. There are {some(slots, 8) or 'none yet'}.")
    return slots[0]
