"""The default model of clicks: each pair has its own discount, and a prior from pooling."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from estimator.arrays import Floats
from estimator.model import exploring, fitting, surprises, tracking, trends
from estimator.model.believing import believe
from estimator.model.interface import Arms, Beliefs, Counts, Sample, State, fading, recur
from estimator.model.parameters import Parameters
from estimator.model.pooling import Evidence, arms_variance, pool, rough_prior
from estimator.model.readings import FAINT
from estimator.model.silences import silences
from estimator.model.tallies import Tally
from estimator.model.tracking import Forecast, Prior
from estimator.settings.model import ModelSettings


@dataclass(frozen=True)
class Learned:
    settings: ModelSettings
    period: timedelta
    watch_tracking: bool = True

    def fit(self, sample: Sample | None, previous: Parameters) -> Parameters:
        guess = fitting.first_guess(
            previous, self.period, self.settings.fixed_discount(self.period)
        )
        if sample is None:
            return guess
        return fitting.fit(self.step, sample, previous, guess, trends.cycle_length(self.period))

    def step(self, state: State, counts: Counts, parameters: Parameters) -> State:
        fixed, ones = self.settings.fixed_discount(self.period), np.ones(len(state.layout))
        parameters = fitting.suited(parameters, state.layout)
        clicks, views = counts.clicks, counts.effective_views
        if not (counts.views.any() or views.any() or clicks.any()):
            return self._idle(state, counts.period)
        discount = None if fixed is None else fading(state, counts.period, fixed)
        state, gap, freshness = self._brought_to(state, counts.period, parameters)
        prior, typical = self._prior(state, freshness, parameters)
        drift = {name: rate * gap for name, rate in parameters.drifts.items()}
        ahead = tracking.forecast(state, prior, drift, discount)

        period = self._expected(state, counts, prior, typical, ahead, parameters)
        silent, columns = np.zeros(len(ones), dtype=bool), dict[str, Floats]()
        if self.watch_tracking:
            silent, columns = silences(state, period.tally, parameters.luck)
        verdict = surprises.screen(state, period, silent)
        if verdict.drift:
            change = np.exp(verdict.shift)
            state |= {"effective_gamma": state["effective_gamma"] / change}
            drift = {name: usual + verdict.drift.get(name, 0) for name, usual in drift.items()}
            ahead = tracking.forecast(
                state, prior._replace(rate=prior.rate * change), drift, discount
            )

        counted = verdict.counted
        moved = tracking.absorb(
            state, ahead, clicks * counted, views * counted, parameters.luck, weighed=fixed is None
        )
        columns |= moved.columns
        if fixed is None:
            after = recur(state, ahead.discount, counted * moved.weight, clicks, views)
        else:
            # The sums must take every click, so those set aside get the views that they were due.
            after = recur(state, ahead.discount, ones, clicks, counts.views)
            columns["effective_gamma"] += ~counted * clicks / ahead.rate
        shifts = zip(state.layout.factors, moved.shifts, strict=True)
        shared = sum((shift for factor, shift in shifts if not factor.ranks), 0 * ones)
        # Clicks that are yet to come, or set aside, are no sign that the slot is quiet.
        traffic = np.where(counted, clicks, period.tally.due) + (counts.views - views) * ahead.rate
        columns["slot_clicks"] = exploring.slot_clicks(state, traffic)
        step = float(np.average(shared, weights=period.tally.due + FAINT))
        columns |= self._period_factor(state, counts.period, step, parameters)
        return after | columns | surprises.remembered(state, period, verdict, shared)

    def predict(self, state: State, arms: Arms, parameters: Parameters) -> Beliefs:
        fixed, layout = self.settings.fixed_discount(self.period), state.layout
        parameters = fitting.suited(parameters, layout)
        if fixed is not None:
            state = self._idle(state, arms.period - 1) | {"discount": np.full(len(layout), fixed)}
        state, gap, freshness = self._brought_to(state, arms.period, parameters)
        clicks, views = state["alpha"], state["effective_gamma"]
        prior = self._prior(state, freshness, parameters)[0]
        ahead = tracking.forecast(state, prior, {n: q * gap for n, q in parameters.drifts.items()})
        stale = (1 / ahead.discount - 1) / (views * ahead.rate + FAINT)
        if fixed is not None:  # no weight has allowed for luck
            stale = stale + parameters.luck * (1 - fixed) / (1 + fixed)
        bounded, worth = self.settings.family == "beta_binomial", np.ones(1)
        if bounded:  # a binomial count varies less than a Poisson one, so it counts for more
            clicks, worth = np.minimum(clicks, views), 1 / np.maximum(1 - prior.rate, 0.05)
        evidence = Evidence(clicks * worth, views * worth * freshness, ahead.loadings, stale)
        pooled = pool(layout, evidence, parameters.variances)
        typical = pooled.typical + np.log(freshness)
        pooled = pooled._replace(typical=typical, strength=pooled.strength / worth)
        return believe(state, pooled, arms.live, parameters, bounded=bounded)

    def _idle(self, state: State, period: int) -> State:
        """A period with no counts. The doubt that time brings is added when next it is needed."""
        ones, fixed = np.ones(len(state.layout)), self.settings.fixed_discount(self.period)
        discount, columns = ones, {"counted_views": state["counted_views"]}
        if fixed is not None:
            discount, columns["period"] = fading(state, period, fixed), ones * period
            columns["effective_gamma"] = discount * state["effective_gamma"]
        return recur(state, discount, ones, 0 * ones, 0 * ones) | columns

    def _brought_to(
        self, state: State, period: int, parameters: Parameters
    ) -> tuple[State, Floats, Floats]:
        """With the changes that can be foreseen; the periods passed; and what age does to CTRs."""
        arm, known = state.layout.arm, (state["effective_gamma"] > 0) | (state["alpha"] != 0)
        gap = known * (period - state["period"])
        age = arm.spread(arm.highest(state["age"] + gap))
        columns, aged = {"age": age, "period": 0 * gap + period}, 0 * gap
        if parameters.ageing or parameters.cycle:
            aged, length = trends.by_age(parameters.ageing, age), trends.cycle_length(self.period)
            levels = trends.by_time(parameters.cycle, np.arange(length), length)
            change = aged - trends.by_age(parameters.ageing, age - gap) + levels[period % length]
            change -= levels[(period - gap.astype(np.int64)) % length]
            columns["effective_gamma"] = state["effective_gamma"] * np.exp(-change)
        return state | columns, gap, np.exp(aged)

    def _period_factor(
        self, state: State, period: int, step: float, parameters: Parameters
    ) -> dict[str, Floats]:
        """For the record: the level that all arms share, over what has lately been usual."""
        length, ones = trends.cycle_length(self.period), np.ones(len(state.layout))
        swing = state["swing"][np.abs(state["swing"]).argmax()] * (1 - 1 / max(length, 7)) + step
        cycle = trends.by_time(parameters.cycle, np.array([period]), length)
        return {"swing": ones * swing, "period_factor": ones * np.exp(swing + cycle)}

    def _prior(
        self, state: State, freshness: Floats, parameters: Parameters
    ) -> tuple[Prior, Floats]:
        """A rough one, and the CTR of the slot's typical arm at each arm's age."""
        views = state["effective_gamma"] * freshness
        typical, rate = rough_prior(state.layout, state["alpha"], views, parameters.variances)
        strength = 1 / float(arms_variance(state.layout, parameters.variances))
        return Prior(rate * freshness, strength), typical * freshness

    def _expected(
        self,
        state: State,
        counts: Counts,
        prior: Prior,
        typical: Floats,
        ahead: Forecast,
        parameters: Parameters,
    ) -> surprises.Period:
        """What the period is screened against. A slot with no evidence can bring no surprise."""
        layout, known = state.layout, (state["effective_gamma"] > 0).astype(float)
        judged = (arms := layout.slot.total(known)) > 0
        due = tracking.due_of(counts.clicks, counts.effective_views, ahead.rate)
        # An arm's thin evidence in many slots rests on one guess at its quality.
        record = layout.arm.total(1 - prior.strength / ahead.shape) / parameters.variances["pair"]
        quality = parameters.variances["arm"] / (1 + parameters.variances["arm"] * record)
        shared = sum((b**2 for b in ahead.loadings), quality * (prior.strength / ahead.shape) ** 2)
        centre = np.log(typical / ahead.rate)
        variety = np.maximum(
            layout.slot.total(centre**2 * known) / (arms + FAINT), 1 / prior.strength
        )
        reach = surprises.SURPRISING * np.sqrt(variety + parameters.luck)
        low, high = parameters.extremes
        # A rate that has lasted for some arm before is plausible, with room to spare.
        plausible = centre + np.minimum(-reach, 1.5 * low), centre + np.maximum(reach, 1.5 * high)
        variance = 1 / ahead.shape + parameters.luck
        tally = Tally(counts.clicks, due).only(judged)
        return surprises.Period(
            counts.views,
            tally,
            variance,
            shared,
            plausible,
            parameters.lasting,
            self.watch_tracking,
        )
