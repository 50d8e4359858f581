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
from estimator.settings.source import ArmsSettings, SourceSettings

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
    source: SourceSettings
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
        for section, location in (("source", self.source), ("arms", self.arms)):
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
        self._check_outcome()

    def _check_outcome(self) -> None:
        source, family = self.source, self.model.family
        if not self.model.takes_rewards:
            if source.reward or source.reward_squares:
                raise SettingsError(
                    f"The {family} family counts clicks, but [source] maps reward. Map clicks "
                    'in its place, or set model.family = "normal_unknown_variance".'
                )
            if not source.clicks:
                raise SettingsError('[source] maps no clicks. Add clicks = "<column>".')
        elif not source.reward or source.clicks:
            raise SettingsError(
                f'The {family} family needs reward = "<column>" in [source], in place of clicks.'
            )

    @cached_property
    def calendar(self) -> Calendar:
        length = parse_duration(self.period, "period")
        return Calendar(length, parse_zone(self.timezone, "timezone"))

    def periods_in(self, duration: str) -> int:
        """How many periods cover one of the durations above."""
        return self.calendar.periods_in(parse_duration(duration, "duration"))
