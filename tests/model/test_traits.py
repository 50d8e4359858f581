from dataclasses import replace

import numpy as np
import pytest

from estimator.model.components import variance_components
from estimator.model.effects import Effects, Term
from estimator.model.factors import Layout
from estimator.model.pooling import Evidence, pool
from estimator.model.traits import NO_TRAITS
from estimator.settings.model import ModelSettings
from estimator.simulation.bandit import Bandit
from estimator.simulation.contexts import audiences, multivariate
from estimator.simulation.loop import Batch, play
from estimator.simulation.worlds import Size

TRUTH = {
    "pair": 0.002,
    "arm×page": 0.0001,
    "arm×device": 0.06,
    "arm×country": 0.02,
    "arm": 0.09,
    "slot": 0.002,
    "slot:page": 0.04,
    "slot:device": 0.04,
    "slot:country": 0.04,
}


def layout_of(arms):
    world = audiences(np.random.default_rng(0), Size(arms=arms, periods=1))
    return Layout(world.slot, world.arm, traits=world.traits)


def counted(layout, seed):
    """Evidence with very uneven views, as a bandit leaves it, and each factor's true effects."""
    rng = np.random.default_rng(seed)
    factors = (layout.pair, *layout.pooled[:-1])
    effects = {f.name: rng.normal(0, TRUTH[f.name] ** 0.5, f.size)[f.key] for f in factors}
    views = rng.lognormal(7, 1.5, len(layout)).round()
    clicks = rng.poisson(views * 0.01 * np.exp(sum(effects.values()))).astype(float)
    return Evidence(clicks, views, [0 * views] * len(layout.factors)), effects


def test_many_crossed_effects_are_those_of_dense_algebra():
    layout, rng = layout_of(3), np.random.default_rng(0)
    terms = [Term(factor, np.full(len(layout), 0.2)) for factor in layout.pooled]
    precision, readings = rng.uniform(0, 100, len(layout)), rng.normal(0, 0.4, len(layout))
    design = np.hstack([0.2 * np.eye(factor.size)[factor.key] for factor in layout.pooled])
    covariance = np.linalg.inv(np.eye(design.shape[1]) + design.T * precision @ design)
    effects = Effects(layout, terms, precision)
    expected = covariance @ design.T @ (precision * readings)
    assert effects.solve(readings) == pytest.approx(expected, abs=0.1)
    assert sum(effects.shares(effects.solve(readings))) == pytest.approx(
        design @ expected, abs=0.01
    )
    errors = np.vstack(effects.joint_errors(apart_from=layout.slot))
    kept = np.concatenate([np.full(f.size, f is not layout.slot) for f in layout.pooled])
    assert errors @ errors.T == pytest.approx(covariance[np.ix_(kept, kept)])


def test_heavy_traffic_needs_few_iterations(monkeypatch):
    monkeypatch.setattr("estimator.model.effects._MOST_ITERATIONS", 60)
    layout, rng = layout_of(8), np.random.default_rng(0)
    terms = [Term(factor, np.full(len(layout), 0.2)) for factor in layout.pooled]
    precision, readings = rng.lognormal(6, 1, len(layout)), rng.normal(0, 0.4, len(layout))
    design = np.hstack([0.2 * np.eye(factor.size)[factor.key] for factor in layout.pooled])
    information = np.eye(design.shape[1]) + design.T * precision @ design
    exact = np.linalg.solve(information, design.T @ (precision * readings))
    assert Effects(layout, terms, precision).solve(readings) == pytest.approx(exact, abs=0.01)


def test_it_learns_how_much_each_part_matters():
    layout, guess = layout_of(5), dict.fromkeys(TRUTH, 0.01)
    found = [
        variance_components(layout, counted(layout, seed)[0], guess, guess, 1.2)
        for seed in range(5)
    ]
    typical = {name: np.median([each[name] for each in found]) for name in TRUTH}
    assert 0.03 < typical["arm×device"] < 0.12
    assert 0.012 < typical["arm×country"] < 0.033
    assert typical["arm×page"] < 0.004


def test_the_intervals_of_worths_cover_the_truth():
    layout, deviations = layout_of(5), {}
    for seed in range(20):
        evidence, effects = counted(layout, seed)
        logs = sum(effects[f.name] for f in layout.pooled[:-1] if f is not layout.slot)
        logs = logs.reshape(3, 3, 10, 5)
        logs -= logs.mean()
        arm, device = logs.mean(axis=(0, 1, 2)), logs.mean(axis=(0, 2, 3))
        truths = {"arm": arm, "slot:device": device}
        truths["arm×device"] = (logs.mean(axis=(0, 2)) - arm - device[:, None]).T.ravel()
        for worth in pool(layout, evidence, TRUTH).worths():
            if (truth := truths.get(worth.factor.name)) is not None:
                assert worth.variance.max() < 0.05**2
                errors = np.abs(worth.effect - truth) / worth.variance**0.5
                deviations.setdefault(worth.factor.name, []).extend(errors)
    assert len(deviations) == 3
    for errors in deviations.values():
        assert np.mean(np.square(errors)) ** 0.5 == pytest.approx(1, abs=0.2)


def test_a_multivariate_test_finds_a_combination_that_it_never_showed():
    world = multivariate(np.random.default_rng(1), Size(periods=1))
    best, rng = world.ctr[0].argmax(), np.random.default_rng(0)
    bandit, shown = Bandit(world, ModelSettings()), np.flatnonzero(rng.random(100) < 0.4)
    shown = shown[shown != best]
    views = np.full(len(shown), 2000.0)
    clicks = rng.poisson(views * world.ctr[0, shown], (6, len(shown))).astype(float)
    for period in clicks:
        bandit.observe(Batch(shown, views, period))
    mean = bandit.model.beliefs(world.live[0]).coming.mean()
    design = np.hstack([np.eye(5)[codes] for codes in world.traits.arm.values()])
    fitted = design @ np.linalg.lstsq(design[shown], np.log(clicks.sum(0) / (6 * views)))[0]
    assert np.delete(mean, shown) == pytest.approx(np.delete(np.exp(fitted), shown), rel=0.08)
    assert mean[best] > np.percentile(mean, 90)


def test_parts_earn_more_than_the_same_slots_without():
    worlds = [
        audiences(np.random.default_rng(seed), Size(arms=5, periods=12, traffic=8))
        for seed in range(2)
    ]
    known, ignored = (
        sum(play(w, Bandit(w, ModelSettings()), np.random.default_rng(0)).regret for w in these)
        for these in (worlds, [replace(world, traits=NO_TRAITS) for world in worlds])
    )
    assert known < 0.9 * ignored


@pytest.mark.parametrize("arms", [2, 10])
def test_the_doubts_of_traits_stay_within_the_prior_where_many_factors_cross(arms):
    layout, rng = layout_of(arms), np.random.default_rng(0)
    layout = layout.with_traits(
        layout.traits._replace(arm={str(x): np.arange(arms) % x for x in (2, 3)})
    )
    for spread in (1, 3, 5) * 8:
        terms = []
        for factor in layout.pooled:
            terms += [Term(factor, -rng.uniform(0, 0.3, len(layout)))] * (
                factor.ranks and factor in layout.factors
            )
            terms.append(Term(factor, np.full(len(layout), rng.choice([0.02, 0.2, 1]))))
        precision = np.minimum(rng.lognormal(2, spread, len(layout)), 5000)
        doubts = zip(terms, Effects(layout, terms, precision).doubts(), strict=True)
        left = sum(d**2 for term, d in doubts if term.factor not in (layout.slot, layout.level))
        assert (left < sum(term.loading**2 for term in terms)).all()
