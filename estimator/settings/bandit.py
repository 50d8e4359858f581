"""One bandit's settings, whole."""

import re
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Struct

from estimator.errors import SettingsError
from estimator.periods import Calendar
from estimator.settings.durations import parse_duration
from estimator.settings.model import ModelSettings
from estimator.settings.sections import (
    AirflowSettings,
    AllocationSettings,
    CheckSettings,
    HistorySettings,
)
from estimator.settings.source import ArmsSettings, OutcomeSettings, SourceSettings, check_store_url

DEFAULT_DATABASE = "duckdb:///estimator.duckdb"


def parse_zone(name: str, setting: str) -> ZoneInfo:
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        if name != "localtime":  # whatever this machine's zone happens to be
            return ZoneInfo(name)
    raise SettingsError(
        f'{setting} = "{name}" is not a time zone. Use a name such as "UTC" or "Asia/Tokyo".'
    )


class Settings(Struct, frozen=True, kw_only=True, dict=True):
    database: str = DEFAULT_DATABASE
    schema: str = "bandit"
    period: str = "1h"
    timezone: str = "UTC"
    publish_to: str | None = None
    source: SourceSettings
    outcomes: OutcomeSettings | None = None
    clicks: OutcomeSettings | None = None
    model: ModelSettings = ModelSettings()
    arms: ArmsSettings | None = None
    allocation: AllocationSettings = AllocationSettings()
    checks: CheckSettings = CheckSettings()
    history: HistorySettings = HistorySettings()
    airflow: AirflowSettings = AirflowSettings()
    root: Path = Path()  # the settings file's folder, where relative paths start

    def __repr__(self) -> str:
        return f"Settings(schema={self.schema!r})"  # the URLs may hold passwords

    def __post_init__(self) -> None:
        if not re.fullmatch(r"(?!pg_)[A-Za-z_][A-Za-z0-9_-]{0,62}", self.schema):
            raise SettingsError(
                f'schema = "{self.schema}" cannot name a schema, a folder and a DAG. Use up to 63 '
                'letters, digits, "_" and "-", starting with a letter.'
            )
        length = self.calendar.length
        if not length or length.microseconds or timedelta(days=1) % length:
            raise SettingsError(
                f'period = "{self.period}" does not divide a day. Try "1d", "1h" or "15m".'
            )
        locations = {"source": self.source, "arms": self.arms, **self.outcome_sections}
        for section, location in locations.items():
            if location:
                location.check(section)
                parse_zone(location.timezone or self.timezone, f"{section}.timezone")
        for setting, text in {
            "source.look_back": self.source.look_back,
            "source.reconcile": self.source.reconcile,
            "source.click_window": self.source.click_window,
            "checks.stale_after": self.checks.stale_after,
            "history.keep": self.history.keep,
        }.items():
            if text is not None:
                parse_duration(text, setting)
        for section, rows in self.outcome_sections.items():
            rows.check_against(self.source, section)
            parse_duration(rows.stale_after or "1h", f"{section}.stale_after")
            if not parse_duration(rows.window, f"{section}.window"):
                raise SettingsError(f'{section}.window is 0. Set a length such as "7d".')
        if self.publish_to:
            check_store_url(self.publish_to, "publish_to")
        self._check_goal()
        self._check_family()

    def _check_goal(self) -> None:
        """One thing is to be earned, and clicks come from one place."""
        source = self.source
        if not (source.clicks or source.reward or self.outcome_feed):
            raise SettingsError(
                '[source] maps no clicks. Add clicks = "<column>", or an [outcomes] section.'
            )
        if source.clicks and self.clicks:
            raise SettingsError("Both source.clicks and [clicks] give the clicks. Keep one.")
        if self.clicks and self.clicks.reward:
            raise SettingsError("A click has no reward. Remove it, or rename [clicks] [outcomes].")
        if source.reward and self.outcomes:
            raise SettingsError("Both source.reward and [outcomes] say what is earned. Keep one.")
        for key in ("reward_squares", "outcomes"):
            if getattr(source, key) and not source.reward:
                raise SettingsError(f"source.{key} goes with source.reward. Map both or neither.")

    def _check_family(self) -> None:
        family = self.model.family
        if self.sums_rewards and family == "beta_binomial":
            raise SettingsError(
                f"The {family} family counts clicks, but a reward is mapped. Remove the reward, "
                "or model.family."
            )
        if self.model.takes_rewards and not self.sums_rewards:
            raise SettingsError(
                f'The {family} family needs reward = "<column>" in [source], in place of clicks, '
                "or in [outcomes]."
            )

    @property
    def published_url(self) -> str | None:
        """This bandit's folder in an object store."""
        return self.publish_to and f"{self.publish_to.rstrip('/')}/{self.schema}"

    @property
    def outcome_sections(self) -> dict[str, OutcomeSettings]:
        sections = {"outcomes": self.outcomes, "clicks": self.clicks}
        return {name: section for name, section in sections.items() if section}

    @property
    def outcome_feed(self) -> OutcomeSettings | None:
        """The section whose rows `counts.clicks` holds, unless it holds those of `[source]`."""
        return None if self.source.reward else self.outcomes or self.clicks

    @property
    def sums_rewards(self) -> bool:
        """Whether `counts.clicks` holds a sum of rewards, under any family."""
        return bool(self.source.reward or (self.outcomes and self.outcomes.reward))

    @property
    def has_early_clicks(self) -> bool:
        """Whether there are clicks besides what `counts.clicks` holds."""
        return bool((self.source.clicks or self.clicks) and (self.outcomes or self.source.reward))

    @cached_property
    def calendar(self) -> Calendar:
        length = parse_duration(self.period, "period")
        return Calendar(length, parse_zone(self.timezone, "timezone"))

    def periods_in(self, duration: str) -> int:
        """How many periods cover one of the durations above."""
        return self.calendar.periods_in(parse_duration(duration, "duration"))
