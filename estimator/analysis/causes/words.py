"""Causes in words: a short name for each, and the figures behind it."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from json import dumps
from typing import Any

from estimator.analysis.causes.parts import Cause, Split
from estimator.pipeline.runs import ROLLED_BACK
from estimator.settings import Settings
from estimator.wording import counted, figure, moment, percent, some

_SLIGHT = 0.002  # of an estimate
_NOTABLE = 0.03
# Each reads as "its bid", or 'the bid of "b"'.
_OF_AN_ARM = {
    "counts": "new counts",
    "late": "late {clicks}",
    "bid": "bid",
    "min_share": "min_share",
    "max_share": "max_share",
    "budget": "budget",
    "daily_budget": "daily budget",
    "view_goal": "view goal",
    "trial": "trial cap",
    "probe": "unconfirmed surprise",
}
_OF_THE_SLOT = {
    "hour": "the hour of day",
    "swing": "a swing in all arms' rates",
    "age": "the arms' ages",
    "settings": "a change of settings",
    "relearning": "what the model learned anew",
    "prior": "a change in the prior",
    "explore": "a change in how much is explored",
    "tracking": "a stop in the slot's clicks",
    "max_step": "max_step",
    "rebuild": "a recount",
    "rollback": "a rollback",
    "release": "the end of a rollback",
    "other": "everything else",
}
_FIXED = {
    "age": "arms' rates are known to change as they grow older",
    "doubt": "old counts fade, and an arm in doubt is tried more",
    "elsewhere": "the estimate also learns from other slots, and from like arms",
    "prior": "what is expected of an arm also follows from the others' counts",
    "explore": "that follows the slot's recent clicks, and what is in doubt",
    "tracking": "the shares stay as they were while clicks have stopped",
    "trial": "an arm is held down until it has more evidence of its own",
    "probe": "the arm is held down while the others show whether they moved too",
    "rebuild": "the counts were rebuilt under other settings, or old ones were pruned",
    "release": "the counts since the rollback are in force again",
    "other": "small causes, and limits at other positions",
}


def short(cause: Cause, split: Split, settings: Settings) -> str:
    """A phrase that can follow "because of"."""
    kind, own = cause.kind, cause.arms == (split.arm,)
    who = some(cause.arms) if len(cause.arms) <= 2 else counted(len(cause.arms), "other arm")
    if kind == "hour" and settings.calendar.length >= timedelta(days=1):
        return "the day of the week"
    if kind in _OF_THE_SLOT:
        return _OF_THE_SLOT[kind]
    if kind in ("joined", "left"):
        verb = "joining" if kind == "joined" else "leaving"
        return f"{'the arm' if own else who} {verb} the slot"
    if kind == "elsewhere":
        return f"how {'this arm' if own else who} did elsewhere"
    if kind == "doubt":
        return f"growing doubt about {'this arm' if own else who}"
    if kind == "counts" and len(cause.arms) == 1 and _row(split, cause, 1)["prob_jumped"] == 1:
        return f"a sudden change in {'its own counts' if own else f'the counts of {who}'}"
    thing = _OF_AN_ARM[kind].format(clicks="outcomes" if settings.outcome_feed else "clicks")
    return f"its {'own ' * (kind == 'counts')}{thing}" if own else f"the {thing} of {who}"


def detail(cause: Cause, split: Split, settings: Settings, idle: Callable[[str], str]) -> str:
    """A clause, or nothing. `idle` says why an arm is not live."""
    kind, interval = cause.kind, split.pair.interval
    if kind == "left":
        alone = len(cause.arms) == 1
        return "; ".join(f"{'it' if alone else some([a])} {idle(a)}" for a in cause.arms[:3])
    if kind in _FIXED:
        return _FIXED[kind]
    if kind == "rollback":
        return f"run {interval.after.message.removeprefix(ROLLED_BACK)[:-1]} is served again"
    if kind == "settings":
        return changed_settings(interval.changed_settings)
    if kind == "relearning":
        if interval.parameters[1].variances:
            return "how far arms differ and drift"
        old, new = (figure(each.discount or 1) for each in interval.parameters)
        return f"the discount went from {old} to {new}"
    if kind == "max_step":
        return "a share may move only so far in one period"
    if kind in ("hour", "swing"):
        return "the arms with the most views took in more of a move that all shared"
    if len(cause.arms) > 1 or kind == "joined":
        return some(cause.arms) if len(cause.arms) > 2 else ""
    return _of_one_arm(cause, split, settings)


def _of_one_arm(cause: Cause, split: Split, settings: Settings) -> str:
    kind, old, new = cause.kind, _row(split, cause, 0), _row(split, cause, 1)
    if kind in ("bid", "min_share", "max_share"):
        show = figure if kind == "bid" else percent
        was, is_now = ("unset" if row[kind] is None else show(row[kind]) for row in (old, new))
        return f"it went from {was} to {is_now}"
    if kind not in ("counts", "late"):  # a budget or a goal
        if new["bound_by"] != kind:
            return "it no longer binds"
        if not new["share"]:
            return "it is met" if kind == "view_goal" else "it is spent"
        return f"the arm is paced to it, at {percent(new['share'])} of the traffic"
    assert split.estimates
    at, rewards = split.pair.arms.index(cause.arms[0]), settings.sums_rewards
    effect, size = split.estimates.parts[kind][at], old["mean"]
    amount = f"{abs(effect) / size:,.1%}" if size > 0 else figure(abs(effect))
    estimate = f"{'raised' if effect > 0 else 'lowered'} the estimate by {amount}"
    if abs(effect) < _SLIGHT * abs(size):
        estimate = "only made the estimate surer"
    if kind == "late":
        since = split.pair.interval.restated_from
        when = f"from {moment(since, settings.calendar.zone)} on" if since else "gone by"
        return f"late or corrected rows for periods {when} {estimate}"
    views, clicks = split.pair.counts.get(cause.arms[0], (0, 0))
    text = f"{counted(views, 'view')} brought {earned(clicks, settings)}"
    if not old["gamma"]:
        return f"{text}, the arm's first"
    due, swing = split.estimates.due[at], split.estimates.swing
    amount = _due(due * (1 + swing), rewards)
    text += f" where about {amount} due"
    if abs(swing) >= _NOTABLE and abs(due * swing) >= 1:
        text += ", going by how all arms did"
    return f"{text}, which {estimate}"


def _due(due: float, rewards: bool) -> str:
    if rewards or due < 1.5:
        return f"{figure(float(f'{due:.{3 if rewards else 1}g}'))} was"
    return f"{due:,.0f} were"


def earned(clicks: float, settings: Settings) -> str:
    if settings.sums_rewards:
        return f"a reward of {figure(clicks)}"
    return counted(clicks, "outcome" if settings.outcomes else "click")


def changed_settings(changes: Mapping[str, tuple[object, object]]) -> str:
    def show(value: object) -> str:
        return "unset" if value is None else dumps(value)

    return "; ".join(f"{key} went from {show(a)} to {show(b)}" for key, (a, b) in changes.items())


def shared_move(split: Split, settings: Settings) -> str | None:
    """Why an estimate may rise while its share falls."""
    if not split.estimates or abs(move := split.estimates.shared - 1) < _NOTABLE:
        return None
    if not split.pair.before("gamma").any():  # they were only a guess
        return None
    why = ""
    if split.estimates.shared_kind == "hour":
        why = f" with {short(Cause('hour'), split, settings)}"
    return (
        f"All arms' estimates {'rose' if move > 0 else 'fell'} by about {abs(move):.0%}{why}, "
        "which moves no share."
    )


def _row(split: Split, cause: Cause, later: int) -> Mapping[str, Any]:
    return (split.pair.before, split.pair.after)[later].rows[cause.arms[0]]
