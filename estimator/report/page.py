"""From the report's contents to HTML. The slots go in as JSON, which the scripts show on demand."""

import re
from base64 import b64encode
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256
from importlib.resources import files
from typing import Any

import msgspec
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup, escape
from plotly.offline import get_plotlyjs

from estimator import wording
from estimator.pipeline.context import part_names
from estimator.report.contents import Contents
from estimator.report.history import LARGE_MOVE, short
from estimator.report.slots import Slot
from estimator.report.timeline import timeline
from estimator.settings import Settings
from estimator.text import plain

# Joined into one script, so each may use what those before it define.
_SCRIPTS = (
    *("basics", "tables", "plots", "history", "moves", "shares", "rates", "charts"),
    *("arms", "slot", "index", "main"),
)


def render_page(contents: Contents, settings: Settings) -> str:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "change": wording.change,
        "counted": wording.counted,
        "figure": wording.figure,
        "sentence": _sentence,
        "moment": partial(wording.moment, zone=settings.calendar.zone),
        "per_view": partial(wording.per_view, takes_rewards=settings.sums_rewards),
    }
    scripts = _plotly(), "\n".join(_text(f"scripts/{name}.js") for name in _SCRIPTS)
    return environment.from_string(_text("page.html")).render(
        contents=contents,
        settings=settings,
        now=datetime.now(UTC),
        words=_words(contents, settings),
        slot_parts=part_names(settings.source.slot, "slot"),
        css=_text("page.css"),
        scripts=scripts,
        hashes=[b64encode(sha256(script.encode()).digest()).decode() for script in scripts],
        # With no "<", no name can end the element that holds it.
        data=msgspec.json.encode(_data(contents, settings)).decode().replace("<", "\\u003c"),
    )


def _text(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _plotly() -> str:
    """Without its module wrapper, if that is as expected: browsers parse it all again for that."""
    source = get_plotlyjs()
    parts = re.fullmatch(
        r'(/\*[^/]*\*/).{,400}?("use strict";var Plotly=.*)return Plotly;\s*\}\)\);\s*',
        source,
        re.S,
    )
    return "".join(parts.groups()) if parts else source


def _sentence(text: str) -> Markup:
    """One that was written for the terminal, with its commands as code and its times unbroken."""
    html = re.sub(r"`(estimator [^`]*)`", r"<code>\1</code>", str(escape(plain(text))))
    return Markup(re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d", r"<time>\g<0></time>", html))


def _words(contents: Contents, settings: Settings) -> dict[str, str]:
    lift = "Lift over an even split" + (", by bid" if contents.evaluation.bid_lift else "")
    if settings.sums_rewards:
        return {"lift": lift, "earned": "Reward", "rate": "Reward per view"}
    noun = "Outcome" if settings.outcomes else "Click"
    return {"lift": lift, "earned": f"{noun}s", "rate": f"{noun} rate"}


def _data(contents: Contents, settings: Settings) -> dict[str, Any]:
    return {
        "words": _words(contents, settings),
        "rewards": settings.sums_rewards,
        "positions": settings.allocation.positions,
        "top_position": " at the top position" if settings.source.position else "",
        "period": settings.period,
        "holdout": bool(settings.allocation.holdout),
        "zone": settings.timezone,
        "large_move": LARGE_MOVE,
        "named": contents.index.named,
        "timeline": timeline(contents.window, settings.calendar),
        "slots": list(map(_index_row, contents.index.listed)),
        "details": contents.details,
    }


def _index_row(slot: Slot) -> list[Any]:
    """A list, since names of columns would be most of the file. index.js names them again."""
    figures = slot["prob_best"], slot["expected_loss"], *slot["lift"]
    return [
        *(slot[name] for name in ("slot", "flags", "views")),
        short(slot["clicks"], 12),
        *(slot[name] for name in ("leader", "decided")),
        *(None if figure is None else short(figure, 4) for figure in figures),
    ]
