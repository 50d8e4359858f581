"""Why an arm has its share, and what changed since the publication before."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from sqlalchemy import select

from estimator.analysis.names import only_slot, require_slots, unknown
from estimator.analysis.reasons import reasons
from estimator.analysis.standing import Standing, read_standing, slot_beliefs
from estimator.analysis.steps import Step, steps_of
from estimator.errors import EstimatorError
from estimator.pipeline.runs import last_publications
from estimator.settings import Settings
from estimator.storage import Database
from estimator.storage.state import read_state
from estimator.wording import counted, figure, moment, per_view, percent, some, surprise_text

if TYPE_CHECKING:
    import pyarrow as pa

_RECENT_PERIODS = 7
_BOUNDS = {
    None: "No limit binds the share.",
    "probe": "The share is held down while the other arms are probed.",
    "trial": "The share is held down until the arm has more evidence of its own.",
    "tracking": "The slot's shares stay as they were, because clicks have stopped in it.",
    "budget": "Its campaign's budget binds: the share is paced to it, or 0 once it is spent.",
    "daily_budget": "Its campaign's daily_budget binds: the share is paced to it, or 0 for the "
    "rest of the day once it is spent.",
    "view_goal": "Its campaign's view_goal binds: the share is paced to meet it, and no more.",
}


@dataclass(frozen=True)
class Explanation:
    summary: str
    steps: list[Step]
    changes: list[str]

    def rows(self) -> list[dict[str, Any]]:
        return [asdict(step) for step in self.steps]

    def to_arrow(self) -> pa.Table:
        import pyarrow as pa

        return pa.Table.from_pylist(self.rows())

    def __repr__(self) -> str:
        return "\n".join([self.summary, *self.changes])


def explain_in(db: Database, settings: Settings, slot: str | None, arm: str | None) -> Explanation:
    runs = last_publications(db, read_state(db).live_run or 0, most=2)
    if not runs:
        raise EstimatorError("Nothing has been published yet. Start with `estimator run`.")
    slot = only_slot(db) if slot is None else slot
    require_slots(db, [slot])
    arms = [row["arm"] for row in slot_beliefs(db, runs[0].run_id, [slot])]
    arm = arms[0] if arm is None else arm
    now, *earlier = (read_standing(db, run, slot, arm) for run in runs)
    if now is None:
        raise unknown("arm", arm, arms)
    before = earlier[0] if earlier else None
    if before:
        changes = list(_changes(now, before, settings))
    elif not earlier:
        changes = ["This is the first publication."]
    elif runs[1].history_rows:
        changes = [f"The arm is new since run {runs[1].run_id}."]
    else:
        changes = [f"The history of run {runs[1].run_id} was pruned, so nothing can be compared."]
    changes = [*_surprises(db, now, settings), *changes, *reasons(db, settings, now)]
    comments = db.rows("analysis/column_comments", schema_name=db.schema_name, table="posterior")
    steps = steps_of(now, before, settings, {row.name: row.comment for row in comments})
    return Explanation(_summary(now, settings), steps, changes)


def _surprises(db: Database, now: Standing, settings: Settings) -> Iterator[str]:
    """Those of the slot's last few periods: this arm's first, and then other arms'."""
    if now.run.as_of is None:
        return
    table = db.core(
        "surprises", "period_start", "slot", "arm", "kind", "views", "clicks", "clicks_due"
    )
    start, arm = table.c.period_start, now.belief["arm"]
    since = now.run.as_of - max(_RECENT_PERIODS * settings.calendar.length, timedelta(days=1))
    query = select(table).where(
        table.c.slot == now.belief["slot"], start >= since, start < now.run.as_of
    )
    for row in db.rows(query.order_by(table.c.arm != arm, start.desc(), table.c.arm).limit(3)):
        text = surprise_text(row._asdict(), moment(row.period_start, settings.calendar.zone))
        yield f'Arm "{row.arm}": {text}'


def _summary(now: Standing, settings: Settings) -> str:
    belief, rewards = now.belief, settings.sums_rewards
    name = f'Arm "{belief["arm"]}" in slot "{belief["slot"]}"'
    run = f"run {now.run.run_id}"
    if now.run.as_of:
        run += f", as of {moment(now.run.as_of, settings.calendar.zone)}"
    if not belief["live"]:
        cause = (
            "is paused, out of its dates or unlisted" if settings.arms else "has long been unseen"
        )
        return f"{name} has no share ({run}): it {cause}. It keeps its evidence."
    mean, low, high = (per_view(belief[key], rewards) for key in ("mean", "mean_low", "mean_high"))
    traffic = "the top position" if len(now.shares) > 1 else "the traffic"
    text = (
        f"{name} has {percent(belief['share'])} of {traffic} ({run}). Its expected "
        f"{'reward' if rewards else 'click rate'} is {mean} ({low} to {high}), and its chance of "
        f"being best is {percent(belief['prob_best'])}."
    )
    if now.rivals:
        rival = now.rivals[0]
        text += (
            f' The strongest other arm is "{rival["arm"]}", at {per_view(rival["mean"], rewards)} '
            f"with a chance of {percent(rival['prob_best'])}."
        )
    bound = now.shares[0].bound_by
    return f"{text} {_BOUNDS.get(bound, f'The share is bound by {bound}.')}"


def _changes(now: Standing, before: Standing, settings: Settings) -> Iterator[str]:
    rewards, old, new = settings.sums_rewards, before.belief, now.belief
    yield (
        f"Since run {before.run.run_id}, the share {_moved(old['share'], new['share'], False)}, "
        f"the mean {_moved(old['mean'], new['mean'], rewards)}, and the chance of being best "
        f"{_moved(old['prob_best'], new['prob_best'], False)}."
    )
    if now.run.message:
        yield f"Run {now.run.run_id} reports: {now.run.message}"
    shared_discount = not settings.model.discounts_each_pair
    new_discount = shared_discount and now.run.discount != before.run.discount
    if (views := now.views - before.views) > 0:
        clicks = now.clicks - before.clicks
        earned = f"a reward of {figure(clicks)}" if rewards else counted(clicks, "click")
        rate = per_view(clicks / views, rewards)
        yield f"New periods brought {counted(views, 'view')} and {earned}: {rate} a view."
    elif now.run.as_of == before.run.as_of:
        amended = (old["alpha"], old["gamma"]) != (new["alpha"], new["gamma"])
        yield "No new period closed" + (
            ", but late or corrected rows changed its counts."
            if amended and not new_discount
            else "."
        )
    elif views == 0:
        yield "The arm had no new views."
    if new_discount and now.run.discount and before.run.discount:
        yield f"The discount went from {before.run.discount:.6g} to {now.run.discount:.6g}."
    if now.run.settings_digest != before.run.settings_digest:
        yield "The settings changed."
    if old["live"] != new["live"]:
        yield "The arm became live." if new["live"] else "The arm stopped being live."
    for limit in ("bid", "min_share", "max_share"):
        if old[limit] != new[limit]:
            was, is_now = (
                "unset" if row[limit] is None else figure(row[limit]) for row in (old, new)
            )
            yield f"Its {limit} went from {was} to {is_now}."
    yield from _rivals_changes(now, before, rewards)


def _rivals_changes(now: Standing, before: Standing, rewards: bool) -> Iterator[str]:
    old, new = ({row["arm"]: row for row in standing.rivals} for standing in (before, now))
    for verb, arms in (("joined", new.keys() - old.keys()), ("left", old.keys() - new.keys())):
        if arms:
            yield f"{some(sorted(arms))} {verb} the slot."
    if kept := [arm for arm in new if arm in old]:
        arm = max(kept, key=lambda arm: abs(new[arm]["share"] - old[arm]["share"]))
        if abs(new[arm]["share"] - old[arm]["share"]) >= 0.001:
            yield (
                f'Among the other arms, "{arm}" moved most: its share '
                f"{_moved(old[arm]['share'], new[arm]['share'], False)}, and its mean "
                f"{_moved(old[arm]['mean'], new[arm]['mean'], rewards)}."
            )


def _moved(old: float, new: float, is_reward: bool) -> str:
    was, is_now = per_view(old, is_reward), per_view(new, is_reward)
    if was == is_now:
        return f"stayed at {was}"
    return f"{'rose' if new > old else 'fell'} from {was} to {is_now}"
