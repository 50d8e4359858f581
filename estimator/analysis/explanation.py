"""Why an arm has its share, and why that changed since the publication before."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from sqlalchemy import select

from estimator.analysis.causes import main_cause, splits_of, words
from estimator.analysis.causes.parts import Cause, Split
from estimator.analysis.idle import why_idle
from estimator.analysis.names import only_slot, require_slots, unknown
from estimator.analysis.reasons import reasons
from estimator.analysis.standing import Standing, read_standing, slot_beliefs
from estimator.analysis.standing_text import standing_text
from estimator.analysis.steps import Step, steps_of
from estimator.errors import EstimatorError, SettingsError
from estimator.pipeline.runs import Run, find_run, last_publications
from estimator.settings import Settings
from estimator.storage import Database
from estimator.storage.state import read_state
from estimator.wording import counted, moment, per_view, percent, points, surprise_text

if TYPE_CHECKING:
    import pyarrow as pa

_RECENT_PERIODS = 7
_STILL = 0.0005  # a share that moves less has not moved
_MINOR = 0.01  # of the largest part; smaller ones are added together
_NOTABLE = 0.3  # of the largest part; one this large is named in the summary too
_SET_ASIDE = {
    "burst": "a burst in {} was set aside",
    "doubted": "a surprise in {} is set aside until it is confirmed",
}


@dataclass(frozen=True)
class Part:
    kind: str
    arm: str | None  # if it is one arm's
    change: float  # in share
    cause: str
    detail: str


@dataclass(frozen=True)
class Explanation:
    summary: str  # starts with the `cause`
    cause: str
    run_id: int
    steps: list[Step] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    share: float = 0.0
    previous_run_id: int | None = None
    previous_share: float | None = None
    parts: list[Part] = field(default_factory=list)  # they add up to share less previous_share

    def rows(self) -> list[dict[str, Any]]:
        return [asdict(step) for step in self.steps]

    def to_arrow(self) -> pa.Table:
        import pyarrow as pa

        return pa.Table.from_pylist(self.rows())

    def part_lines(self) -> list[str]:
        """Rounded so that the figures add up as they are printed."""
        lines, total = [], 0.0
        for part in self.parts:
            shown = round(100 * (total + part.change), 2) - round(100 * total, 2)
            total += part.change
            cause = (
                part.cause[0].upper() + part.cause[1:] if part.kind != "max_step" else part.cause
            )
            if abs(shown) > 0.005:
                lines.append(f"{shown:+8.2f}  {cause}{part.detail and ': '}{part.detail}")
        heading = f"Points of share since run {self.previous_run_id}:"
        return lines and [heading, *lines, f"{100 * total:+8.2f}  In all"]

    def __repr__(self) -> str:
        return "\n".join([self.summary, *self.part_lines(), *self.changes])


def explain_in(
    db: Database, settings: Settings, slot: str | None, arm: str | None, run_id: int | None = None
) -> Explanation:
    live_run = read_state(db).live_run
    run = _publication(db, live_run if run_id is None else run_id)
    slot = only_slot(db, run.run_id) if slot is None else slot
    require_slots(db, [slot], run.run_id)
    arms = [row["arm"] for row in slot_beliefs(db, run.run_id, [slot])]
    arm = arms[0] if arm is None else arm
    is_live = run.run_id == live_run
    name, has = f'Arm "{arm}" in slot "{slot}"', "has" if is_live else "had"
    idle = partial(why_idle, db, settings, run, slot, be="is" if is_live else "was")
    when = f"run {run.run_id}"
    if run.as_of:
        when += f", as of {moment(run.as_of, settings.calendar.zone)}"

    if (now := read_standing(db, run, slot, arm)) is None:
        if db.row("analysis/arm_counts", slot=slot, arm=arm, as_of=run.as_of).views:
            cause = f"{name} {has} no share ({when}): it {idle(arm)}."
            return Explanation(cause, cause, run.run_id)
        raise unknown("arm", arm, arms, "" if is_live else f" in run {run.run_id}")
    move = (run.run_id, slot, arm)
    split = splits_of(db, settings, [move]).get(move)
    before = read_standing(db, split.pair.before.run, slot, arm) if split else None
    parts = _parts(split, settings, idle) if split else []
    if not now.belief["live"]:
        was = f", down from {percent(split.before)}" if split and split.before else ""
        cause = f"{name} {has} no share{was} ({when}): it {idle(arm)}."
        summary = f"{cause} It keeps its evidence."
    else:
        lead = _lead(split, now, parts, has) if split else _first(db, now, has)
        shared = words.shared_move(split, settings) if split else None
        cause = " ".join(filter(None, [name, lead, shared]))
        summary = f"{cause} {standing_text(now, settings, when)}"
    changes = [*_surprises(db, now, settings)]
    changes += _changes(now, before, split, settings) if split else []
    changes += reasons(db, settings, now, is_live)
    comments = db.rows("analysis/column_comments", schema_name=db.schema_name, table="posterior")
    steps = steps_of(now, before, settings, {row.name: row.comment for row in comments})
    found = Explanation(
        summary, cause, run.run_id, steps, changes, now.belief["share"], parts=parts
    )
    if split is None:
        return found
    return replace(found, previous_run_id=split.pair.before.run.run_id, previous_share=split.before)


def _publication(db: Database, run_id: int | None) -> Run:
    if run_id is None:
        raise EstimatorError("Nothing has been published yet. Start with `estimator run`.")
    run = find_run(db, run_id)
    if run and run.status == "published" and run.history_rows:
        return run
    if run is None:
        fault = f"There is no run {run_id}"
    elif run.status == "published":
        fault = f"The history of run {run_id} was pruned"
    else:
        fault = f"Run {run_id} published nothing: its status is {run.status}"
    raise SettingsError(
        f"{fault}. `estimator show runs` lists the runs; choose one whose history_rows is above 0."
    )


def _parts(split: Split, settings: Settings, idle: Callable[[str], str]) -> list[Part]:
    """Those in the direction of the move come first, the largest leading."""
    least = max(_MINOR * max(map(abs, split.parts.values())), 5e-5)
    sizes = {cause: size for cause, size in split.parts.items() if abs(size) >= least}
    other = sizes.pop(Cause("other"), 0) + (split.after - split.before) - sum(split.parts.values())
    other += sum(size for size in split.parts.values() if abs(size) < least)
    direction = 1 if split.after >= split.before else -1
    order = sorted(sizes, key=lambda cause: (direction * sizes[cause] < 0, -abs(sizes[cause])))
    if abs(other) > 1e-12:
        sizes[Cause("other")] = other
        order.insert(0 if main_cause(split).kind == "other" else len(order), Cause("other"))
    return [
        Part(
            cause.kind,
            cause.arms[0] if len(cause.arms) == 1 else None,
            sizes[cause],
            words.short(cause, split, settings),
            words.detail(cause, split, settings, idle),
        )
        for cause in order
    ]


def _traffic(now: Standing) -> str:
    holdout = json.loads(now.run.settings or "{}").get("allocation", {}).get("holdout")
    whole = "of the top position" if len(now.shares) > 1 else "of the traffic"
    return f"{whole} outside the holdout" if holdout else whole


def _first(db: Database, now: Standing, has: str) -> str:
    earlier = last_publications(db, now.run.run_id - 1, most=1)
    why = "the history before it was pruned" if earlier else "this is the first publication"
    return f"{has} {percent(now.belief['share'])} {_traffic(now)}. Nothing can be compared: {why}."


def _lead(split: Split, now: Standing, parts: list[Part], has: str) -> str:
    change, after = split.after - split.before, f"{percent(split.after)} {_traffic(now)}"
    if not split.pair.before.rows.get(split.arm, {}).get("live") and parts[:1] and parts[0].arm:
        return f"{has} {after}, because it joined the slot."
    if abs(change) < _STILL or not parts:
        exactly = percent(split.before) == percent(split.after)
        return f"stayed {'at' if exactly else 'near'} {after}{_stillness(split, parts)}."
    main, *others = parts
    pushed = sum(part.change for part in parts if part.change * change > 0)
    others = [part for part in others if abs(part.change) >= _NOTABLE * abs(main.change)]
    helped = [part for part in others if part.change * change > 0]
    extent = "partly " if abs(main.change) < abs(pushed) / 2 else "mostly " * bool(helped)
    text = (
        f"{'rose' if change > 0 else 'fell'} from {percent(split.before)} to {after}, {extent}"
        f"because of {main.cause}{main.detail and ': '}{main.detail}."
    )
    for part in helped[:1]:
        text += f" Another {points(part.change)} came from {part.cause}."
    for part in [part for part in others if part not in helped][:1]:
        text += f" Against that, {part.cause} took back {points(part.change)}."
    return text


def _stillness(split: Split, parts: list[Part]) -> str:
    """Why a share did not move, where it might have."""
    rows = split.pair.after.rows
    if (bound := rows[split.arm]["bound_by"]) == "tracking":
        return ", because clicks have stopped in the slot"
    if bound and bound != "explore":
        return f", where {bound} holds it"
    for arm in sorted(split.pair.arms, key=lambda arm: arm != split.arm):
        if text := _SET_ASIDE.get(rows.get(arm, {}).get("set_aside", "")):
            return ": " + text.format(
                "its counts" if arm == split.arm else f'the counts of "{arm}"'
            )
    if len(parts) > 1 and abs(parts[0].change) > 0.01:
        against = min(parts, key=lambda part: part.change * parts[0].change)
        return f": {parts[0].cause} and {against.cause} cancelled out"
    return ""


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


def _changes(
    now: Standing, before: Standing | None, split: Split, settings: Settings
) -> Iterator[str]:
    """What happened, whether or not it moved the share."""
    interval, rewards = split.pair.interval, settings.sums_rewards
    if before is None:
        yield f"The arm is new since run {interval.before.run_id}."
        return
    old, new = before.belief, now.belief
    yield (
        f"Since run {before.run.run_id}, the mean {_moved(old['mean'], new['mean'], rewards)}, and "
        f"the chance of being best {_moved(old['prob_best'], new['prob_best'], False)}."
    )
    if now.run.message:
        yield f"Run {now.run.run_id} reports: {now.run.message}"
    views, clicks = split.pair.counts.get(split.arm, (0, 0))
    if views:
        yield (
            f"New periods brought {counted(views, 'view')} and {words.earned(clicks, settings)}: "
            f"{per_view(clicks / views, rewards)} a view."
        )
    else:
        yield "The arm had no new views." if interval.periods else "No new period closed."
    if interval.changed_settings:
        yield f"The settings changed: {words.changed_settings(interval.changed_settings)}."


def _moved(old: float, new: float, is_reward: bool) -> str:
    was, is_now = per_view(old, is_reward), per_view(new, is_reward)
    if was == is_now:
        return f"stayed at {was}"
    return f"{'rose' if new > old else 'fell'} from {was} to {is_now}"
