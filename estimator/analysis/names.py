"""Refusing a slot or an arm that does not exist, and naming the nearest that does."""

from collections.abc import Sequence
from difflib import get_close_matches

from sqlalchemy import select

from estimator.errors import SettingsError
from estimator.storage import Database
from estimator.wording import some


def unknown(kind: str, name: str, known: Sequence[str], where: str = "") -> SettingsError:
    if close := get_close_matches(name, known, n=1):
        remedy = f'Did you mean "{close[0]}"?'
    else:
        remedy = f"There are {some(known, 8)}." if known else "Start with `estimator run`."
    return SettingsError(f'There is no {kind} "{name}"{where}. {remedy}')


def _published_slots(db: Database, run_id: int | None, among: Sequence[str] = ()) -> list[str]:
    """Those of the live run, unless another is given."""
    rows = db.core("posterior" if run_id is None else "posterior_rows", "run_id", "slot").c
    query = select(rows.slot).distinct().order_by(rows.slot)
    query = query if run_id is None else query.where(rows.run_id == run_id)
    return [row.slot for row in db.rows(query.where(rows.slot.in_(among)) if among else query)]


def require_slots(db: Database, slots: Sequence[str], run_id: int | None = None) -> None:
    found = set(_published_slots(db, run_id, slots))
    for slot in slots:
        if slot not in found:
            where = "" if run_id is None else f" in run {run_id}"
            raise unknown("slot", slot, _published_slots(db, run_id), where)


def only_slot(db: Database, run_id: int | None = None) -> str:
    slots = _published_slots(db, run_id)
    if len(slots) != 1:
        raise SettingsError(f"Name a slot with --slot. There are {some(slots, 8) or 'none yet'}.")
    return slots[0]
