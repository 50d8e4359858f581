"""An evaluation in sentences."""

from estimator.analysis.comparison import Comparison
from estimator.analysis.lift import PRECISION, Lift
from estimator.wording import change, counted, moment, per_view, percent, roughly, some

_NOT_SERVED = "These logs were not served by this bandit"
_OTHER_WAYS = [
    "If some of their views were a holdout, map the column that marks those as source.holdout.",
    "If they hold each view's probability, `estimator evaluate --propensity COLUMN` estimates "
    "what it would have earned.",
]
_OPENINGS = {"lift": "Lift over", "loss": "Loss against", "no_difference": "No clear lift over"}


def describe(found: Comparison) -> tuple[str, list[str]]:
    """The summary, and the notes."""
    if "reward" in found.lifts:
        return _summary(found), _notes(found)
    if found.served:
        summary = "Lift is unknown: the counts do not say at which position each view was."
        return summary, ['Map position = "<column>" in [source], and run `estimator rebuild`.']
    cause = "their views do not follow the shares that it published"
    if not found.planned:
        cause = "no period with views has passed under one of its publications"
    return f"{_NOT_SERVED}: {cause}.", list(_OTHER_WAYS)


def _sought(found: Comparison) -> str:
    """The measure that the bandit seeks."""
    return "bid" if "bid" in found.lifts else "reward"


def _noun(found: Comparison, measure: str) -> str:
    if measure == "clicks" or not (found.settings.outcomes or found.settings.sums_rewards):
        return "clicks"
    return "reward" if found.settings.sums_rewards else "outcomes"


def _summary(found: Comparison) -> str:
    sought, sentences = _sought(found), []
    for measure in sorted(found.lifts, key=lambda measure: measure != sought):
        sentence = _verdict(found, measure)
        if len(found.lifts) > 1:
            label = "By bid" if measure == "bid" else f"In {_noun(found, measure)}"
            sentence = f"{label}, {sentence[0].lower()}{sentence[1:]}"
        sentences.append(sentence)
    if (believed := found.lifts[sought].believed_lift) is not None:
        sentences.insert(
            1,
            "Losing arms get too few views for a closer figure; the model's own beliefs put the "
            f"lift at about {believed:+,.0%}.",
        )
    if all(sums["ignored"] for sums in found.planned):
        sentences.append(
            "The views outside the holdout did not follow this bandit's published shares, so this "
            "measures whatever served them."
        )
    return " ".join(sentences)


def _verdict(found: Comparison, measure: str) -> str:
    lift, noun, is_count = found.lifts[measure], _noun(found, measure), found.counts_events(measure)
    if lift.verdict == "too_little_data":
        held = f" and {counted(lift.reward, noun[:-1])}" if is_count else ""
        return (
            f"Too little data to tell: {counted(lift.views, 'view')}{held}. At these shares and "
            f"rates, it takes about {roughly(lift.views_needed or 0)} views to know "
            f"the lift to within {PRECISION:.0%}."
        )
    whole = is_count or abs(lift.gain) >= 1000
    gain, low, high = (
        format(amount, "+,.0f" if whole else "+,.4g")
        for amount in (lift.gain, lift.gain_low, lift.gain_high)
    )
    unit = f"in bid × {noun}" if measure == "bid" else noun if is_count else f"in {noun}"
    if lift.lift is None or lift.lift_low is None:
        figures = f"{gain} {unit} (95% interval {low} to {high})"
    else:
        end = "or more" if lift.lift_high is None else f"to {change(lift.lift_high)}"
        figures = (
            f"{change(lift.lift)} (95% interval {change(lift.lift_low)} {end}), or {gain} {unit} "
            f"({low} to {high})"
        )
    rival = "the holdout" if found.basis == "holdout" else "an even split"
    return f"{_OPENINGS[lift.verdict]} {rival}: {figures}."


def _notes(found: Comparison) -> list[str]:
    row, zone, lift = found.row(()), found.settings.calendar.zone, found.lifts[_sought(found)]
    notes = [
        f"Window: {moment(row['window_start'], zone)} to {moment(row['window_end'], zone)}, "
        f"{counted(row['periods'], 'period')}, {counted(row['views'], 'view')}. The interval holds "
        "however often you look."
    ]
    if any(sums["simulated_views"] for sums in found.served):
        notes.append(
            "Some periods were over before anything was published, as in a simulation. Each is "
            "taken to have had the shares drawn from the periods before it."
        )
    notes += _on_proof(lift)
    return notes + (_on_holdout(found) if found.basis == "holdout" else _on_shares(found))


def _on_proof(lift: Lift) -> list[str]:
    if lift.verdict in ("lift", "loss") or lift.holdout_gap:
        return []
    what = "this difference"
    if lift.assumed_lift is not None:
        what = f"a {'lift' if lift.assumed_lift > 0 else 'loss'} of {abs(lift.assumed_lift):,.1%}"
    wait = "over ten years" if lift.days_needed is None else _wait(lift.days_needed, "more day")
    note = f"At this traffic, proving {what} would take {wait}."
    if lift.advised_holdout and lift.days_if_advised is not None:
        holdout, wait = lift.advised_holdout, _wait(lift.days_if_advised, "day")
        note += (
            f" With holdout = {holdout} under [allocation], it would take {wait}. A holdout gives "
            "up its own part of the gain."
        )
    return [note]


def _wait(days: float, noun: str) -> str:
    return "under a day" if days < 1 else f"about {counted(float(f'{days:.2g}'), noun)}"


def _on_holdout(found: Comparison) -> list[str]:
    lift, rewards = found.lifts["reward"], found.settings.sums_rewards
    notes = [
        f"The holdout had {counted(lift.holdout_views, 'more view')}, which earned "
        f"{per_view(lift.holdout_reward / max(lift.holdout_views, 1), rewards)} each, against "
        f"{per_view(lift.reward / lift.views, rewards)} for the others."
    ]
    if lift.holdout_gap:
        gap, side = abs(lift.holdout_gap), "more" if lift.holdout_gap > 0 else "less"
        notes.append(
            f"On the same arms, the holdout earns {per_view(gap, rewards)} a view {side} than the "
            "others, which is beyond chance. That may be the bandit's doing, as through fatigue; "
            "or else a bot, a few very active keys, or clicks logged without the flag. The "
            "interval allows for both."
        )
    planned = sum(sums["views"] + sums["off_plan_views"] for sums in found.planned)
    if (apart := planned - lift.views) > 0.001 * planned:
        notes.append(
            f"Left out: {counted(apart, 'view')} in periods or slots with no held-out view. "
            "--from, --until and --slot can pick those alone."
        )
    if found.off_plan_views and not all(sums["ignored"] for sums in found.planned):
        notes.append(
            f"{counted(found.off_plan_views, 'view')} did not follow the published shares (in "
            f"{_strayed(found)}). Beside a holdout, they count all the same."
        )
    return notes


def _on_shares(found: Comparison) -> list[str]:
    notes, settings = [], found.settings
    if settings.allocation.holdout:
        notes.append(
            "No counted view is marked as held out yet. Log `choice.holdout` with each view"
            + ("." if settings.source.holdout else ", and map that column as source.holdout.")
        )
    if found.off_plan_views:
        notes.append(
            f"Left out: {counted(found.off_plan_views, 'view')} that were not served by this "
            f"bandit, since they do not follow its shares (in {_strayed(found)})."
        )
    unreached = sum(sums["unreached_views"] for sums in found.served)
    if (part := unreached / max(found.lifts["reward"].views, 1)) > 0.001:
        notes.append(
            f"An even split would send {percent(part)} of views to arms that had no share. "
            "They count as average arms, which understates the lift if they are worse."
        )
    return notes


def _strayed(found: Comparison) -> str:
    return some(
        [sums["slot"] for sums in found.planned if sums["ignored"] or sums["off_plan_views"]]
    )
