"""What is winning, why, and whether the bandit earns anything."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING

from estimator.analysis.evaluation import Evaluation, evaluate_in
from estimator.analysis.names import require_slots
from estimator.errors import SettingsError
from estimator.settings import ConfigPath, Settings, load_settings
from estimator.storage import reading

if TYPE_CHECKING:
    from estimator.analysis.explanation import Explanation
    from estimator.analysis.replay_result import Replay

__all__ = ["evaluate", "explain", "replay"]


def explain(
    slot: str | None = None,
    arm: str | None = None,
    config: ConfigPath = None,
    *,
    run: int | None = None,
) -> Explanation:
    """Why an arm has its share, in the live publication or in an earlier `run`.

    Left out, the slot is the only one, and the arm its leader.
    """
    from estimator.analysis.explanation import explain_in  # loads the allocation

    settings = load_settings(config)
    with reading(settings) as db:
        return explain_in(db, settings, slot, arm, run)


def evaluate(
    config: ConfigPath = None,
    *,
    slot: str | None = None,
    start: datetime | None = None,
    until: datetime | None = None,
) -> Evaluation:
    """Estimate the lift over an even split, in the periods that this bandit served."""
    settings = load_settings(config)
    window = _window(settings, start, until)
    with reading(settings) as db:
        if slot is not None:
            require_slots(db, [slot])
        whole = evaluate_in(db, settings, *window)
    return whole if slot is None else whole.of_slot(slot)


def replay(
    propensity: str,
    config: ConfigPath = None,
    *,
    slot: str | None = None,
    start: datetime | None = None,
    until: datetime | None = None,
) -> Replay:
    """Estimate what these settings would have earned on the source's logs, whoever served them.

    `propensity` names the column that holds the probability with which each view's arm was shown.
    """
    from estimator.analysis.replay_result import replay_source  # loads the model

    settings = load_settings(config)
    return replay_source(settings, propensity, slot, *_window(settings, start, until))


def _window(
    settings: Settings, start: datetime | None, until: datetime | None
) -> tuple[datetime | None, datetime | None]:
    start, until = (time and settings.calendar.localise(time) for time in (start, until))
    if start and until and start >= until:
        raise SettingsError("The window ends before it starts. Give an earlier start.")
    return start, until
