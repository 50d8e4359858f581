"""Where a live arm stands, and why its share is not its chance of being best."""

from estimator.allocation.limits import PACED
from estimator.analysis.standing import Standing
from estimator.settings import Settings
from estimator.wording import per_view, percent, points

_WORTH_NAMING = 0.0005
_CAPS = ("max_share", "probe", "trial")
_BOUNDS = {
    "probe": "the share is held down while the other arms are probed",
    "trial": "the share is held down until the arm has more evidence of its own",
    "tracking": "the slot's shares stay as they were, since clicks have stopped in it",
    "budget": "its campaign's budget binds",
    "daily_budget": "its campaign's daily_budget binds",
    "view_goal": "its campaign's view_goal binds",
    "explore": "limits on other arms leave it only its part of the even spread",
}


def standing_text(now: Standing, settings: Settings, when: str) -> str:
    belief, rewards = now.belief, settings.sums_rewards
    mean, low, high = (per_view(belief[key], rewards) for key in ("mean", "mean_low", "mean_high"))
    measure = "reward" if rewards else "outcome rate" if settings.outcomes else "click rate"
    text = (
        f"In {when}, its expected {measure} is {mean} ({low} to {high}), and its chance of being "
        f"best is {percent(belief['prob_best'])}."
    )
    if now.rivals:
        rival = now.rivals[0]
        text += (
            f' The strongest other arm is "{rival["arm"]}", at {per_view(rival["mean"], rewards)} '
            f"with a chance of {percent(rival['prob_best'])}."
        )
    return f"{text} {_share_against_chance(now)}"


def _share_against_chance(now: Standing) -> str:
    plan, chance, explore = now.shares[0], now.belief["prob_best"], now.belief["explore"] or 0
    drawn = plan.thompson_share
    mixed = (1 - explore) * drawn + explore / (len(now.rivals) + 1)
    bound = plan.bound_by and _BOUNDS.get(plan.bound_by, f"the share is bound by {plan.bound_by}")
    gained = plan.share > mixed and plan.bound_by in _CAPS
    limit = bound if bound and not gained else "limits on other arms move traffic"
    if any(bound in PACED for bound in now.bounds):  # prices are in the draws too
        paced = plan.bound_by in PACED
        limit = limit if paced else "other arms are paced to a budget or a goal"
        drawn = mixed = chance
    gaps = {
        _why_draws_differ(now, drawn > chance): drawn - chance,
        f"{percent(explore)} of the traffic is spread evenly": mixed - drawn,
        limit: plan.share - mixed,
    }
    named = [
        f"{points(gap)} {'more' if gap > 0 else 'less'} because {why}"
        for why, gap in sorted(gaps.items(), key=lambda item: -abs(item[1]))
        if abs(gap) >= _WORTH_NAMING
    ]
    text = f"Its share is not that chance: it gets {'; '.join(named)}."
    if not named:
        text = "Its share is that chance."
    if bound and bound not in text:
        text += f" {bound[0].upper()}{bound[1:]}."
    return text


def _why_draws_differ(now: Standing, more: bool) -> str:
    if now.belief["sharpening"] is None:
        return "the shares were carried over from an earlier run"
    leads = all(now.belief["prob_best"] >= rival["prob_best"] for rival in now.rivals)
    if more == leads:
        return "the bandit backs the likeliest winners more than their odds alone would"
    return f"{'it is' if more else 'other arms are'} little known, and worth trying"
