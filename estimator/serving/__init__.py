"""Chooses arms for requests, from the last good publication held in memory."""

import weakref
from collections.abc import Container, Iterable, KeysView, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

from estimator.errors import SettingsError
from estimator.serving.feeds import DatabaseFeed, Feed, ParquetFeed
from estimator.serving.refreshing import Refresher
from estimator.serving.slots import Arms, Pages, visitor
from estimator.settings import ConfigPath, load_settings
from estimator.storage import parse_url, published_folder

__all__ = ["Allocations", "Choice", "SlateChoice", "slot_name"]

REFRESH_SECONDS = 30.0


class Choice(NamedTuple):
    arm: str
    probability: float  # of this arm for this request: log it
    run_id: int


class SlateChoice(NamedTuple):
    arms: tuple[str, ...]  # from position 1 down
    probabilities: tuple[float, ...]  # of each arm at its position: log them
    probability: float  # of the whole slate
    run_id: int


def slot_name(*values: object) -> str:
    """The slot of a composite key, from its columns' values in the order of the settings."""
    if len(values) == 1:
        return str(values[0])
    parts = ("" if value is None else str(value) for value in values)
    return "|".join(part.replace("\\", "\\\\").replace("|", "\\|") for part in parts)


class Allocations:
    """Safe to share between threads, and across a fork. No choice waits for the database."""

    def __init__(self, feed: Feed, refresh_seconds: float | None) -> None:
        if refresh_seconds is not None and not refresh_seconds > 0:
            raise SettingsError("refresh_seconds must be above 0, or None for no refreshing.")
        self._refresher = Refresher(feed, refresh_seconds)
        weakref.finalize(self, self._refresher.stop)

    @classmethod
    def load(
        cls, config: ConfigPath = None, *, refresh_seconds: float | None = REFRESH_SECONDS
    ) -> Self:
        """From the database of a settings file or, for DuckDB, from its published files."""
        settings = load_settings(config)
        if folder := published_folder(settings):
            return cls.from_parquet(folder, refresh_seconds=refresh_seconds)
        url = parse_url(settings.database, settings.root)
        return cls(DatabaseFeed(url, settings.schema), refresh_seconds)

    @classmethod
    def from_parquet(
        cls, folder: str | PathLike[str], *, refresh_seconds: float | None = REFRESH_SECONDS
    ) -> Self:
        """From `published/<schema>`, or a copy of it."""
        return cls(ParquetFeed(Path(folder).absolute()), refresh_seconds)

    def choose(
        self,
        slot: str,
        key: object = None,
        eligible: Iterable[object] | None = None,
        repeats: Mapping[Any, int] | None = None,
    ) -> Choice | None:
        """An arm for the slot's top position; None for an unknown slot, or no eligible arm.

        The same `key` gets the same arm. `repeats` counts this user's earlier views of each arm.
        """
        publication, slot = self._refresher.publication, str(slot)
        arms = publication.arms(slot)
        if arms and eligible is not None:
            arms = arms.among(_names(eligible))
        if not arms:
            return None
        if repeats and (fatigue := publication.fatigue(slot)):
            alone: dict[tuple[str, ...], float] = {(a,): share for a, share in arms.shares.items()}
            rested = fatigue.applied(alone, arms.shares, _counts(repeats))
            arms = Arms({arm: share for (arm,), share in rested.items()})
        arm, probability = arms.pick(None if key is None else visitor(slot, key))
        return Choice(arm, probability, publication.run_id)

    def choose_slate(
        self,
        slot: str,
        key: object = None,
        eligible: Iterable[object] | None = None,
        repeats: Mapping[Any, int] | None = None,
    ) -> SlateChoice | None:
        """As `choose`, for all positions at once, with no arm twice."""
        publication, slot = self._refresher.publication, str(slot)
        published = pages = publication.pages(slot)
        names = None if eligible is None else _names(eligible)
        if pages and names is not None:
            pages = pages.among(names)
        if not pages or not published:
            return None
        if repeats and (fatigue := publication.fatigue(slot)):
            arms = [arm for arm in published.arms if names is None or arm in names]
            pages = Pages(fatigue.applied(pages.weights, arms, _counts(repeats)))
        seed = None if key is None else visitor(slot, key)
        return SlateChoice(*pages.pick(seed), publication.run_id)

    @property
    def run_id(self) -> int:
        """The run being served; 0 while no arm is live."""
        return self._refresher.publication.run_id

    @property
    def slots(self) -> KeysView[str]:
        return self._refresher.publication.slots

    @property
    def last_error(self) -> str | None:
        """Why the last refresh failed; None if it did not."""
        return self._refresher.last_error

    def refresh(self) -> bool:
        """Looks for a new publication now, and says whether it took one. It never raises."""
        return self._refresher.refresh()

    def close(self) -> None:
        """Stops refreshing. Choices go on, from the last publication."""
        self._refresher.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _names(eligible: Iterable[object]) -> Container[str]:
    """Ids are text, so 7 names the arm "7". A set of text is used as it is, however large."""
    if isinstance(eligible, str):
        raise TypeError(f"eligible takes a collection of arms. Write {{{eligible!r}}} for one arm.")
    if isinstance(eligible, set | frozenset) and isinstance(next(iter(eligible), ""), str):
        return cast("Container[str]", eligible)
    return set(map(str, eligible))


def _counts(repeats: Mapping[Any, int]) -> Mapping[str, int]:
    return {str(arm): count for arm, count in repeats.items()}
