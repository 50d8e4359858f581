"""The small sections: `[allocation]`, `[checks]`, `[history]` and `[airflow]`."""

from typing import Annotated

from msgspec import Meta, Struct

from estimator.limits import MAX_POSITIONS

Share = Annotated[float, Meta(ge=0, le=1)]


class AllocationSettings(Struct, frozen=True, kw_only=True):
    explore: Share | None = None
    positions: Annotated[int, Meta(ge=1, le=MAX_POSITIONS)] = 1
    max_step: Annotated[float, Meta(gt=0, le=1)] | None = None
    holdout: Share = 0.0


class CheckSettings(Struct, frozen=True, kw_only=True):
    max_rejected: Share = 0.05
    stale_after: str | None = None
    click_feed: bool = True


class HistorySettings(Struct, frozen=True, kw_only=True):
    keep: str = "30d"
    max_rows: Annotated[int, Meta(ge=1)] = 30_000_000


class AirflowSettings(Struct, frozen=True, kw_only=True):
    connection: str | None = None
    source_connection: str | None = None
    outcomes_connection: str | None = None
    clicks_connection: str | None = None
    draw_tasks: Annotated[int, Meta(ge=1, le=256)] = 1
