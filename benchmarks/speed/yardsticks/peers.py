"""The first run, by pandas and a peer. Arguments: the peer, the events, the output file.

Both peers get counts made by pandas from dictionary-encoded columns, and draw 10,000 times a slot.
"""

import sys

import numpy as np
import pandas as pd

DRAWS = 10_000


def bayesianbandits(counts: pd.DataFrame, slots: int, arms: int) -> list[np.ndarray]:
    """One model for all pairs, and one weighted row for each pair and period."""
    from bayesianbandits import GammaRegressor, StabilizedForgetting

    model = GammaRegressor(1, 100, random_state=0)
    for _, period in counts.groupby("period"):
        pair = (period["slot"] * arms + period["arm"]).to_numpy()
        views, clicks = period["views"].to_numpy(), period["clicks"].to_numpy()
        model.decay(StabilizedForgetting(0.99))
        # The package takes whole-number rewards, so clicks and misses are a row each.
        model.partial_fit(
            np.tile(pair, 2)[:, None], np.repeat([1, 0], len(pair)), np.r_[clicks, views - clicks]
        )
    pairs = np.arange(slots * arms).reshape(slots, arms, 1)
    return [model.sample(rows, size=DRAWS).argmax(axis=1) for rows in pairs]


def mabwiser(counts: pd.DataFrame, slots: int, arms: int) -> list[np.ndarray]:
    """It cannot forget, so each slot is fitted once, on all its views."""
    from mabwiser.mab import MAB, LearningPolicy

    winners = []
    for _, slot in counts.groupby("slot"):
        totals = slot.groupby("arm")[["views", "clicks"]].sum()
        rows = np.r_[totals["clicks"], totals["views"] - totals["clicks"]]
        bandit = MAB(list(range(arms)), LearningPolicy.ThompsonSampling())
        rewards = np.repeat(np.repeat([1, 0], len(totals)), rows)
        bandit.fit(np.repeat(np.tile(totals.index, 2), rows), rewards)
        winners.append(np.array(bandit.predict(np.zeros((DRAWS, 1)))))
    return winners


peer, source, output = sys.argv[1:]
events = pd.read_parquet(source, read_dictionary=["slot", "arm"])
slot_names, arm_names = events["slot"].cat.categories, events["arm"].cat.categories
keys = {
    "period": events["ts"].astype("int64") // 3_600_000_000,
    "slot": events["slot"].cat.codes.astype("int64"),
    "arm": events["arm"].cat.codes.astype("int64"),
}
grouped = pd.DataFrame(keys | {"click": events["click"]}).groupby(list(keys))["click"]
counts = grouped.agg(views="size", clicks="sum").reset_index()
play = {"bayesianbandits": bayesianbandits, "mabwiser": mabwiser}[peer]
drawn = play(counts, len(slot_names), len(arm_names))
shares = [np.bincount(winners, minlength=len(arm_names)) / DRAWS for winners in drawn]
pd.DataFrame(shares, slot_names, arm_names).stack().to_frame("share").to_parquet(output)
