"""Revenue per view: the rate of orders, times what an order is worth.

Order values have a heavy tail. So each order counts for its own arm only up to a cap, which grows
with the arm's orders, and what is above the caps is shared by all arms.
"""

from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from estimator.arrays import Floats
from estimator.model.interface import Arms, Beliefs, Counts, Model, Sample, State
from estimator.model.parameters import Parameters
from estimator.model.pooling import pool
from estimator.model.readings import FAINT
from estimator.model.scaling import scaled
from estimator.model.spreads import fit_spreads, timeless

_FIRST_SPREAD = 1.0  # the variance of log order value, until two orders have shown it
_LEAST_NOISE = 0.25  # of an order's value over its mean, squared: prices that never varied yet may
_GUESS = {"pair": 0.01, "arm": 0.05, "slot": 0.1}  # variances of log mean value
_TRAIT_VARIANCE = 0.003
_UNIT = 100.0  # views to an order of the usual value, since pooling expects rates near 1%


@dataclass(frozen=True)
class Revenue:
    """`alpha` sums revenue. What `rate` would keep there is in `outcomes`."""

    rate: Model

    def fit(self, sample: Sample | None, previous: Parameters) -> Parameters:
        if sample is None:
            return structs.replace(self.rate.fit(None, previous), order_spread=_FIRST_SPREAD)
        layout, periods = sample
        parameters = self.rate.fit(Sample(layout, [*map(_of_orders, periods)]), previous)
        orders, logs, squares = np.sum([_logs(counts) for counts in periods], axis=0)
        within = squares.sum() - (logs**2 / np.maximum(orders, FAINT)).sum()
        spread = (max(within, 0) + 2 * _FIRST_SPREAD) / (np.maximum(orders - 1, 0).sum() + 2)
        state, ones = State(layout), np.ones(len(layout))
        for counts in periods:
            state |= _valued(state, counts, spread, ones, ones)
            state |= {"outcomes": state["outcomes"] + _logs(counts)[0]}
        evidence = _evidence(state, spread)[:2]
        variances = fit_spreads(layout, *evidence, _GUESS)[0]
        return structs.replace(parameters, order_spread=round(float(spread), 4), values=variances)

    def step(self, state: State, counts: Counts, parameters: Parameters) -> State:
        after = self.rate.step(state | {"alpha": state["outcomes"]}, _of_orders(counts), parameters)
        discount, weight = after["discount"], after["weight"]
        revenue = discount * state["alpha"] + weight * counts.clicks
        values = _valued(state, counts, parameters.order_spread, discount, weight)
        return after | values | {"outcomes": after["alpha"], "alpha": revenue}

    def predict(self, state: State, arms: Arms, parameters: Parameters) -> Beliefs:
        orders = state | {"alpha": state["outcomes"], "lent_alpha": state["lent_outcomes"]}
        beliefs, layout = self.rate.predict(orders, arms, parameters), state.layout
        clicks, views, unit = _evidence(state, parameters.order_spread)
        variances = {f.name: _TRAIT_VARIANCE for f in layout.pooled} | _GUESS | parameters.values
        pooled = pool(layout, timeless(layout, clicks, views), variances)
        prior_views = pooled.strength / np.exp(pooled.typical + pooled.lift)
        value = unit * (pooled.strength + clicks) / (prior_views + views)
        doubt = pooled.own_doubt + pooled.shared_doubt
        beliefs = scaled(beliefs, value, doubt, pooled.common_doubt)

        columns = dict(beliefs.columns)
        faded = np.where(state["gamma"] > 0, columns["gamma"] / (state["gamma"] + 1e-300), 1)
        columns |= {name: faded * state[name] for name in ("alpha", "outcomes", "capped_alpha")}
        # Refunds can leave alpha below 0, and no mean can be.
        columns["prior_alpha"] = columns["prior_alpha"] * value - np.minimum(columns["alpha"], 0)
        plain = (columns["prior_alpha"] + columns["alpha"]) / (
            columns["prior_gamma"] + columns["gamma"]
        )
        columns |= {"factor": beliefs.coming.mean() / plain, "order_value": value}
        return replace(beliefs, columns=columns)


def _logs(counts: Counts) -> tuple[Floats, Floats, Floats]:
    """The orders, and the sums of their log values and of those squared."""
    if "outcomes" in counts.more:
        return counts.more["outcomes"], counts.more["log_values"], counts.more["log_squares"]
    # A replay has only sums. It takes the orders of equal value that would give the same spread.
    revenue = np.maximum(counts.clicks, 0)
    squares = counts.spread + revenue**2 / np.where(counts.spread > 0, counts.views, 1)
    orders = revenue**2 / np.maximum(squares, FAINT)
    logs = np.log(np.where(orders > 0, revenue / np.maximum(orders, FAINT), 1))
    return orders, orders * logs, orders * logs**2


def _of_orders(counts: Counts) -> Counts:
    return counts._replace(clicks=_logs(counts)[0])


def _noise(spread: float) -> float:
    """The variance of an order's value over the square of its mean, were values log-normal."""
    return float(np.clip(np.expm1(min(spread, 5)), _LEAST_NOISE, 10))


def _valued(
    state: State, counts: Counts, spread: float, discount: Floats, weight: Floats
) -> dict[str, Floats]:
    """The sums of values after a period. No order moves its arm by over a standard error."""
    arm, (orders, logs, squares) = state.layout.arm, _logs(counts)
    held = discount * state["outcomes"] + weight * orders
    held_logs = discount * state["log_values"] + weight * logs
    centre = held_logs.sum() / max(held.sum(), FAINT)
    usual = np.exp((arm.total(held_logs) + 3 * centre) / (arm.total(held) + 3) + min(spread, 3) / 2)
    cap = usual * (1 + np.sqrt(_noise(spread) * arm.total(held)))
    excess = np.maximum(_largest(counts.clicks, orders, logs, squares) - cap, 0)
    # A huge refund first takes back what a huge order was never given.
    shortfall = orders * usual - counts.clicks
    excess -= np.minimum(shortfall, state["withheld"]) * (shortfall > cap)
    return {
        "capped_alpha": discount * state["capped_alpha"] + weight * (counts.clicks - excess),
        "log_values": held_logs,
        "withheld": state["withheld"] + excess,
    }


def _largest(revenue: Floats, orders: Floats, logs: Floats, squares: Floats) -> Floats:
    """A period's largest order, where it stands out: the revenue that the rest do not explain."""
    rest, count = np.maximum(orders - 1, 0), np.maximum(orders - 1, 1)
    centre = logs / np.maximum(orders, FAINT)
    largest = revenue - rest * np.exp(centre)
    for _ in range(3):
        top = np.log(np.maximum(largest, np.exp(centre)))
        mean = np.minimum((logs - top) / count, centre)
        largest = revenue - rest * np.exp(
            mean + np.clip((squares - top**2) / count - mean**2, 0, 10) / 2
        )
    return np.asarray(largest)


def _evidence(state: State, spread: float) -> tuple[Floats, Floats, float]:
    """As the clicks and views that would be as noisy; and the value that a rate of 1 stands for."""
    orders, capped = state["outcomes"], np.maximum(state["capped_alpha"], 0)
    if not (orders.sum() > FAINT and capped.sum() > FAINT):
        return 0 * orders, 0 * orders, _UNIT
    usual, noise = capped.sum() / orders.sum(), _noise(spread)
    shared = max(np.maximum(state["alpha"], 0).sum() / capped.sum(), 1)
    return capped / (usual * noise), _UNIT * orders / noise, _UNIT * usual * shared
