"""The settings that decide what `cells` means. Changing one needs a rebuild."""

import json

from msgspec import to_builtins

from estimator.errors import SettingsError
from estimator.settings import Settings

# Where the same events are found, and how far a run looks, do not change what is counted.
_FREE_TO_CHANGE = {"path", "database", "look_back", "reconcile", "overlap"}


def layout_of(settings: Settings) -> str:
    source = to_builtins(settings.source) | {
        "timezone": settings.source.timezone or settings.timezone
    }
    if not settings.source.impression:
        del source["click_window"]
    layout = {"period": settings.calendar.length.total_seconds(), "timezone": settings.timezone}
    layout |= {
        f"source.{key}": value
        for key, value in source.items()
        if value is not None and key not in _FREE_TO_CHANGE
    }
    return json.dumps(layout, sort_keys=True)


def changed_settings(stored: str | None, settings: Settings) -> list[str]:
    if stored is None:
        return []
    old, new = json.loads(stored), json.loads(layout_of(settings))
    return sorted(key for key in old | new if old.get(key) != new.get(key))


def refuse_changed_layout(stored: str | None, settings: Settings) -> None:
    if changed := changed_settings(stored, settings):
        raise SettingsError(
            f"{' and '.join(changed)} changed since the counts were made. Run `estimator rebuild` "
            "to count the source again, or undo the change."
        )
