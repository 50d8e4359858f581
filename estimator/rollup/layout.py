"""The settings that decide what `cells` means. Changing one needs a rebuild."""

import json
import re
from collections import Counter
from collections.abc import Collection

from msgspec import to_builtins

from estimator.errors import SettingsError
from estimator.rollup.ledger import Part
from estimator.rollup.slivers import is_sliver
from estimator.settings import Settings

# Where the same events are found, and how far a run looks, do not change what is counted.
_FREE_TO_CHANGE = {"path", "database", "look_back", "reconcile", "overlap", "stale_after"}
_QUOTED_OR_BLANK = re.compile(
    r"""('[^']*'|"[^"]*"|\$(\w*)\$.*?\$\2\$)|(?:\s|--[^\n]*|/\*.*?\*/)+""", re.DOTALL
)


def layout_of(settings: Settings) -> str:
    layout = {"period": settings.calendar.length.total_seconds(), "timezone": settings.timezone}
    for section, rows in {"source": settings.source, **settings.outcome_sections}.items():
        keys = to_builtins(rows) | {"timezone": rows.timezone or settings.timezone}
        layout |= {
            f"{section}.{key}": value
            for key, value in keys.items()
            if value is not None and key not in _FREE_TO_CHANGE
        }
    if not settings.source.impression:
        del layout["source.click_window"]
    if settings.source.reward and not settings.model.takes_rewards:
        layout["model.family"] = settings.model.family  # which needs more sums
    return json.dumps(layout, sort_keys=True)


def changed_settings(stored: str | None, settings: Settings) -> list[str]:
    """A section that has come or gone is named as a whole, as in "[outcomes]"."""
    if stored is None:
        return []
    old, new = json.loads(stored), json.loads(layout_of(settings))
    if starts_a_holdout(stored, settings):
        del new["source.holdout"]
    for layout in (old, new):
        for key in [key for key in layout if key.endswith(".query")]:
            layout[key] = _QUOTED_OR_BLANK.sub(lambda m: m[1] or " ", layout[key]).strip("; ")
    whole = {
        name
        for name in ("outcomes", "clicks")
        if (f"{name}.time" in old) != (f"{name}.time" in new)
    }
    changed = (key for key in old | new if old.get(key) != new.get(key))
    return sorted({f"[{section_of(key)}]" if section_of(key) in whole else key for key in changed})


def starts_a_holdout(stored: str | None, settings: Settings) -> bool:
    """Mapping it only splits cells, so the counts of purged events can stay as they are."""
    return bool(stored and settings.source.holdout and "source.holdout" not in json.loads(stored))


def section_of(setting: str) -> str:
    return setting.partition(".")[0]


def moves_events(setting: str) -> bool:
    return setting.rpartition(".")[2] in ("time", "timezone", "date_order", "time_format")


def is_an_edit_of_the_query(stored: str | None, settings: Settings) -> bool:
    """Whether only the table, the query or its mappings changed, which may count the same."""
    old, fixed = json.loads(stored or "{}"), {"source.click_window"}
    if settings.outcome_sections:  # other ids may count the same, and yet match other outcomes
        fixed.add("source.impression")
    return (
        not settings.source.path
        and ("source.table" in old or "source.query" in old)
        and all(
            section_of(key) == "source" and key not in fixed
            for key in changed_settings(stored, settings)
        )
    )


def refuse_changed_layout(stored: str | None, settings: Settings) -> None:
    if changed := changed_settings(stored, settings):
        raise SettingsError(
            f"{' and '.join(changed)} changed since the counts were made. Run `estimator rebuild` "
            "to count the source again, or undo the change. If these are the settings of another "
            f"bandit, give it a schema of its own: {settings.schema} is taken."
        )


def lost_events(before: list[Part], after: list[Part], changed: Collection[str]) -> bool:
    """Whether a reading under `changed` settings lacks rows that the one before it had."""
    if any(part.purged for part in before):
        return True
    old, new = ([part for part in parts if not part.repeated] for parts in (before, after))
    if any(map(moves_events, changed)):
        return sum(part.rows_read for part in new) < sum(part.rows_read for part in old)
    old, new = ([part for part in parts if part.period is not None] for parts in (old, new))
    if not old or not new:
        return bool(old)
    if min(part.first_event for part in new) > min(part.first_event for part in old):
        return True
    # Periods may have changed their length, so rows are compared over stretches that whole parts
    # of both readings fill.
    rows, lost, end = 0, 0, float("-inf")
    signs = Counter(old)
    for part in sorted(old + new, key=lambda part: part.first_event):
        if part.first_event > end:
            if not is_sliver(lost, rows):
                return True
            rows = lost = 0
        rows += part.rows_read * signs[part]
        lost += part.rows_read if signs[part] else -part.rows_read
        end = max(end, part.last_event)
    return not is_sliver(lost, rows)
