"""The one row of `state`: how far the bandit has got. The migrations explain each field."""

from msgspec import Struct, structs

from estimator.storage.database import Database


class State(Struct, frozen=True):
    layout: str | None
    closed_before: int | None
    applied_before: int | None
    pruned_before: int | None
    revision: int
    applied: str | None
    recompute: bool
    parameters: str | None
    seen_fresh: bool
    checked_totals: str | None
    live_run: int | None
    pinned_run: int | None
    restated_from: int | None
    source: str | None
    overlap: str | None
    half_loaded: int | None
    rearrived_from: int | None
    outcomes_before: int | None


def read_state(database: Database) -> State:
    table = database.core("state", *State.__struct_fields__)
    return State(**database.row(table.select())._asdict())


def change_state(database: Database, state: State, **changes: object) -> State:
    database.update("state", changes)
    return structs.replace(state, **changes)
