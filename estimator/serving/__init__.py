"""Chooses arms for requests, from the last good publication held in memory."""

import weakref
from collections.abc import Iterable, KeysView, Mapping
from os import PathLike
from time import time
from typing import Any, NamedTuple, Self

from estimator.errors import SettingsError
from estimator.serving.fatigue import Fatigue
from estimator.serving.feeds import DatabaseFeed, Feed, parquet_feed
from estimator.serving.holdout import is_held_out
from estimator.serving.names import slot_name
from estimator.serving.picking import Arms, Lineup, Pages, visitor
from estimator.serving.publication import Publication
from estimator.serving.refreshing import Refresher
from estimator.settings import ConfigPath, load_settings
from estimator.storage import parse_url, published_folder

__all__ = ["Allocations", "Choice", "SlateChoice", "slot_name"]

REFRESH_SECONDS = 30.0
_new = tuple.__new__  # calling a named tuple's class would be a quarter of a plain choice


class Choice(NamedTuple):
    arm: str
    probability: float  # of this arm for this request: log it
    run_id: int
    holdout: bool  # whether the key is in the holdout: log it


class SlateChoice(NamedTuple):
    arms: tuple[str | None, ...]  # from position 1 down; None where limits leave one unfilled
    probabilities: tuple[float, ...]  # of each arm at its position: log them
    probability: float  # of the whole slate
    run_id: int
    holdout: bool  # whether the key is in the holdout: log it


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
        """From a settings file's `publish_to`, its database or, for DuckDB, its published files."""
        settings = load_settings(config)
        if folder := settings.published_url or published_folder(settings):
            return cls.from_parquet(folder, refresh_seconds=refresh_seconds)
        url = parse_url(settings.database, settings.root)
        return cls(DatabaseFeed(url, settings.schema), refresh_seconds)

    @classmethod
    def from_parquet(
        cls, folder: str | PathLike[str], *, refresh_seconds: float | None = REFRESH_SECONDS
    ) -> Self:
        """From `published/<schema>`, a copy of it, or `<publish_to>/<schema>`."""
        return cls(parquet_feed(folder), refresh_seconds)

    def choose(
        self,
        slot: str,
        key: object = None,
        eligible: Iterable[object] | None = None,
        repeats: Mapping[Any, int] | None = None,
    ) -> Choice | None:
        """An arm for the slot's top position; None for an unknown slot, or to leave it unfilled.

        The same `key` gets the same arm. `repeats` counts this user's earlier views of each arm.
        """
        publication, name = self._refresher.publication, str(slot)
        if not (found := publication.slot(name)):
            return None
        allowed = None if eligible is None and time() < found.first_end else found.allowed(eligible)
        if allowed is not None and not allowed:
            return None
        arms, seed = found.arms, None if key is None else visitor(name, key)
        if found.holdout and is_held_out(key, found.holdout):
            arm, probability = found.even.pick(allowed, seed)
            return None if arm is None else Choice(arm, probability, publication.run_id, True)
        if repeats and (fatigue := publication.fatigue(found)):
            shares = found.top_choices.shares(allowed) if allowed else arms.shares
            alone: dict[Lineup, float] = {(arm,): share for arm, share in shares.items() if share}
            rested = _rested(fatigue, alone, repeats)
            arms, allowed = Arms({arm: share for (arm,), share in rested.items()}), None
        if allowed:
            arm, probability = found.top_choices.pick(allowed, seed)
        else:
            probability = arms.shares[arm := arms.pick(seed)]
        return None if arm is None else _new(Choice, (arm, probability, publication.run_id, False))

    def choose_slate(
        self,
        slot: str,
        key: object = None,
        eligible: Iterable[object] | None = None,
        repeats: Mapping[Any, int] | None = None,
    ) -> SlateChoice | None:
        """As `choose`, for all positions at once, with no arm twice."""
        publication, name = self._refresher.publication, str(slot)
        if not (found := publication.slot(name)):
            return None
        allowed = None if eligible is None and time() < found.first_end else found.allowed(eligible)
        if allowed is not None and not allowed:
            return None
        seed = None if key is None else visitor(name, key)
        if held := found.holdout > 0 and is_held_out(key, found.holdout):
            page = found.even.page(allowed, seed)
        elif repeats and (fatigue := publication.fatigue(found)):
            pages = found.slate_choices.pages(allowed) if allowed else found.pages
            page = Pages(_rested(fatigue, pages.weights, repeats)).pick(seed)
        else:
            page = found.slate_choices.pick(allowed, seed) if allowed else found.pages.pick(seed)
        arms, chances, probability = page
        while arms[-1] is None:
            if len(arms) == 1:
                return None
            arms, chances = arms[:-1], chances[:-1]
        return _new(SlateChoice, (arms, chances, probability, publication.run_id, held))

    @property
    def publication(self) -> Publication:
        """For the server and `show`."""
        return self._refresher.publication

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


def _rested(
    fatigue: Fatigue, weights: Mapping[Lineup, float], repeats: Mapping[Any, int]
) -> dict[Lineup, float]:
    shown = {arm for lineup in weights for arm in lineup if arm is not None}
    return fatigue.applied(weights, shown, {str(arm): count for arm, count in repeats.items()})
