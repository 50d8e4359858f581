"""The arithmetic from an arm's counts to its share, one figure a row."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from math import log

from estimator.analysis.standing import Standing
from estimator.settings import Settings

_BELIEF = ("mean", "mean_low", "mean_high")
_DRAWS = ("slot_clicks", "optimism", "sharpening")
# Every other column of `posterior` is the model's own, and explains itself by its comment.
_PLACED = {
    *("run_id", "slot", "arm", "live", "as_of", "published_at", "discount", "alpha", "gamma"),
    *("spread", "bid", "prob_best", "min_share", "max_share", *_BELIEF),
    *("weight", "set_aside", "prior_alpha", "prior_gamma", "factor", "explore", *_DRAWS),
}

Figure = tuple[str, str, float | None, str]


@dataclass(frozen=True)
class Step:
    step: str
    name: str
    value: float
    previous: float | None  # in the publication before
    meaning: str


def steps_of(
    now: Standing, before: Standing | None, settings: Settings, comments: Mapping[str, str]
) -> list[Step]:
    earlier = _figures(before, settings, comments) if before else ()
    previous = {name: None if value is None else float(value) for _, name, value, _ in earlier}
    return [
        Step(step, name, float(value), previous.get(name), meaning)
        for step, name, value, meaning in _figures(now, settings, comments)
        if value is not None
    ]


def _figures(arm: Standing, settings: Settings, comments: Mapping[str, str]) -> Iterator[Figure]:
    belief = arm.belief

    def columns(step: str, *names: str) -> list[Figure]:
        return [(step, name, belief[name], comments[name] or "") for name in names]

    earned = "Rewards" if settings.sums_rewards else "Clicks"
    yield "counts", "views", arm.views, "Views in all periods so far."
    yield "counts", "clicks", arm.clicks, f"{earned} in all periods so far."
    yield "counts", "raw_rate", _ratio(arm.clicks, arm.views), "clicks / views."
    yield from columns("discount", "discount")
    if belief["discount"] and belief["discount"] < 1:
        periods = log(0.5) / log(belief["discount"])
        hours = periods * (settings.calendar.length / timedelta(hours=1))
        yield (
            "discount",
            "half_life_hours",
            hours,
            "The age at which a view counts for half, at that discount.",
        )
    yield from columns("discount", "weight", "alpha", "gamma")
    if settings.model.takes_rewards:
        yield from columns("discount", "spread")
    yield "discount", "discounted_rate", _ratio(belief["alpha"], belief["gamma"]), "alpha / gamma."
    for key, value in (settings.model.prior or {}).items():
        if belief.get(f"prior_{key}") is None:
            yield "model", f"prior_{key}", value, "From model.prior; it is never discounted."
    yield from columns("model", *(name for name in comments if name not in _PLACED))
    yield from columns("model", "prior_alpha", "prior_gamma", "factor")
    yield from columns("posterior", *_BELIEF, "bid", "prob_best")
    yield from _shares(
        arm, settings, columns("share", *_DRAWS, "explore", "min_share", "max_share")
    )


def _shares(arm: Standing, settings: Settings, limits: list[Figure]) -> Iterator[Figure]:
    if not arm.shares:
        yield "share", "share", 0, "The arm is not live."
        return
    arms = len(arm.rivals) + 1
    yield "share", "live_arms", arms, "The arms that compete for the slot."
    yield from limits
    yield "share", "max_step", settings.allocation.max_step, "The most that a share may move."
    for row in arm.shares:
        at = f"_{row.position}" if len(arm.shares) > 1 else ""
        where = f" at position {row.position}" if at else ""
        meaning = f"How often Thompson sampling picks the arm{where}."
        yield "share", f"thompson_share{at}", row.thompson_share, meaning
        rule = "(1 - explore) × thompson_share + explore / live_arms"
        explore = arm.belief["explore"] or 0
        by_rule = abs((1 - explore) * row.thompson_share + explore / arms - row.share) < 1e-6
        moved = "" if by_rule else ", moved as limits on this slot require"
        meaning = f"Bound by {row.bound_by}." if row.bound_by else f"{rule}{moved}."
        yield "share", f"share{at}", row.share, meaning


def _ratio(clicks: float, views: float) -> float | None:
    return clicks / views if views else None
