"""Closed-loop campaigns, one a slot, written to a bandit's tables as its runs would leave them."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pyarrow as pa

from estimator.allocation import allocate
from estimator.model.factors import Layout
from estimator.model.learning import Learner
from estimator.model.online import OnlineModel
from estimator.settings.model import ModelSettings
from estimator.storage import Sql, writing
from tests.project import hour

FIRST_PERIOD = int(hour(0).timestamp()) // 3600
DRAWS = np.random.default_rng(0).normal(size=(64, 1, 32)).astype(np.float32)


@dataclass
class Campaigns:
    """Arrays of [periods, slots, positions, arms]."""

    shares: np.ndarray
    views: np.ndarray
    rewards: np.ndarray
    spread: np.ndarray
    worth: np.ndarray  # the true expected reward of a view
    means: np.ndarray  # what the model expected of one, at the top position
    held: np.ndarray  # the holdout's views, rewards and spread, along a second axis

    def true_rewards(self):
        """Per slot: what the shares and an even split were expected to earn."""
        earned, even = self.running_truth()
        return earned[-1], even[-1]

    def running_truth(self):
        """The same by the end of each period."""
        traffic = self.views.sum(axis=3, keepdims=True)
        earned = (traffic * self.shares * self.worth).sum(axis=(2, 3))
        return earned.cumsum(axis=0), (traffic * self.worth).mean(axis=3).sum(axis=2).cumsum(axis=0)


def clicks(rng, views, ctr):
    return rng.binomial(views, ctr).astype(float), np.zeros(views.shape)


def revenue(rng, views, ctr):
    """A click is worth a log-normal amount, 1 on average."""
    cell = np.repeat(np.arange(views.size), rng.binomial(views, ctr).ravel())
    amounts = rng.lognormal(-0.32, 0.8, len(cell))
    total, squares = (np.bincount(cell, x, views.size) for x in (amounts, amounts**2))
    total, squares = total.reshape(views.shape), squares.reshape(views.shape)
    return total, squares - total**2 / np.maximum(views, 1)


def _serve(rng, traffic, shares, worth, outcome, holdout):
    """The views, rewards and spread of the keys outside the holdout, and of those in it."""
    held = rng.binomial(traffic, holdout, shares.shape[:2])
    even = rng.multinomial(held, np.full(shares.shape, 1 / shares.shape[2]))
    views = rng.multinomial(traffic - held, shares)
    return (views, *outcome(rng, views, worth)), np.array([even, *outcome(rng, even, worth)])


def play(
    *, slots=1, arms=6, periods=30, traffic=3000, ctr=0.02, unequal=0.4, drift=0.0, explore=0.02,
    factors=(1.0,), outcome=clicks, server=lambda period, shares: shares, seed=0, holdout=0.0,
):  # fmt: skip
    """Thompson sampling on sharpened normal approximations, which starves losing arms early."""
    rng, factors = np.random.default_rng(seed), np.array(factors)[:, None]
    quality = ctr * np.exp(unequal * rng.normal(size=(slots, arms)))
    alpha, gamma = np.ones((slots, arms)), np.full((slots, arms), 1 / ctr)
    steps = []
    for period in range(periods):
        quality = quality * np.exp(drift * rng.normal(size=quality.shape))
        worth = np.minimum(quality[:, None] * factors, 1)
        draws = (alpha + np.sqrt(np.abs(alpha)) / 2 * DRAWS[..., :arms]) / gamma
        ranked = np.argsort(-draws)[..., : len(factors), None]
        thompson = (ranked == np.arange(arms)).mean(axis=0) if period else worth * 0 + 1 / arms
        shares = (1 - explore) * thompson + explore / arms
        served, held = _serve(rng, traffic, server(period, shares), worth, outcome, holdout)
        steps.append((shares, *served, worth, (alpha / gamma)[:, None], held))
        views, rewards, _ = served + held
        alpha, gamma = alpha + rewards.sum(axis=1), gamma + (views * factors).sum(axis=1)
    return Campaigns(*map(np.array, zip(*steps, strict=True)))


def play_learned(*, slots, arms=6, periods=48, traffic=30_000, unequal=0.3, holdout=0.0, seed=0):
    """The product's default model and allocation, which leave a losing arm next to no views."""
    rng, pairs = np.random.default_rng(seed), np.arange(slots * arms)
    worth = 0.01 * np.exp(unequal * rng.normal(size=(slots, 1, arms)))
    model = OnlineModel(Learner(ModelSettings(), timedelta(hours=1)), Layout(pairs // arms, pairs))
    steps = []
    for _ in range(periods):
        beliefs = model.beliefs(pairs >= 0)
        allocation = allocate(beliefs.sampled, pairs // arms, explore=beliefs.explore)
        shares = allocation.share.reshape(worth.shape)
        shares = shares / shares.sum(axis=2, keepdims=True)
        served, held = _serve(rng, traffic, shares, worth, clicks, holdout)
        steps.append((shares, *served, worth, beliefs.coming.mean().reshape(worth.shape), held))
        views, rewards, _ = (served + held).reshape(3, -1)
        seen = np.flatnonzero(views)
        model.observe(seen, views[seen], rewards[seen])
    return Campaigns(*map(np.array, zip(*steps, strict=True)))


def store(project, campaigns, published_after=timedelta(0), bids=None):
    """Run n + 1 is as of period n's start, and is published `published_after` that."""
    period, slot, position, arm = np.indices(campaigns.views.shape).reshape(4, -1)
    periods, slots, positions, arms = campaigns.views.shape
    keys = {
        "slot": pa.array([f"s{number:04}" for number in range(slots)]).take(slot),
        "arm": pa.array([f"a{number}" for number in range(arms)]).take(arm),
        "position": position + 1,
    }
    share, ends = campaigns.shares.ravel(), campaigns.shares.cumsum(axis=3).ravel()
    edges = {"run_id": period + 1, **keys, "share_from": ends - share, "share_to": ends}
    cell = {"period": period + FIRST_PERIOD, **keys, "repeat": 0 * arm}
    groups = (campaigns.views, campaigns.rewards, campaigns.spread), campaigns.held.swapaxes(0, 1)
    cells = [
        pa.table(
            cell
            | {"holdout": np.full(len(arm), held), "views": views.ravel().astype(np.int64)}
            | {"clicks": rewards.ravel(), "spread": spread.ravel()}
        ).filter(views.ravel() > 0)
        for held, (views, rewards, spread) in zip((False, True), groups, strict=True)
    ]
    means = np.broadcast_to(campaigns.means, campaigns.views.shape).ravel()
    beliefs = {"run_id": period + 1, "slot": keys["slot"], "arm": keys["arm"], "live": arm >= 0}
    beliefs |= dict.fromkeys(["mean", "mean_low", "mean_high"], means)
    beliefs |= dict.fromkeys(["alpha", "gamma", "spread", "prob_best"], 0 * means)
    beliefs |= {} if bids is None else {"bid": np.array(bids)[arm]}
    held_views, held_rewards, _ = campaigns.held.sum(axis=(2, 3, 4)).T
    tables = {
        "cells": pa.concat_tables(cells),
        "posterior_rows": pa.table(beliefs).filter(position == 0),
        "allocation_rows": pa.table(edges | {"share": share, "thompson_share": share}),
        "slate_rows": pa.table(edges | {"slate": arm}).slice(0, positions - 1),
        "periods": pa.Table.from_pylist([
            {
                "period": FIRST_PERIOD + n, "period_start": hour(n), "period_end": hour(n + 1),
                "views": campaigns.views[n].sum() + int(held_views[n]),
                "clicks": campaigns.rewards[n].sum() + held_rewards[n],
                "holdout_views": int(held_views[n]),
            }
            for n in range(periods)
        ]),
        "runs": pa.Table.from_pylist([
            {
                "run_id": n + 1, "as_of": hour(n), "status": "published", "started_at": hour(n),
                "published_at": hour(n) + published_after, "rows_read": 0, "rows_rejected": 0,
                "periods_applied": 1, "history_rows": slots * arms,
            }
            for n in range(periods)
        ]),
    }  # fmt: skip
    with writing(project.settings) as db:
        for name, rows in tables.items():
            db.insert(db.table(name), rows)
        db.execute(Sql(f"UPDATE bandit.state SET closed_before = {FIRST_PERIOD + periods}"))
