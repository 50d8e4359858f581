"""Each family's sums and posterior through whole runs, with late and corrected rows."""

from datetime import timedelta
from fractions import Fraction

import numpy as np
import pytest
from scipy import integrate, stats

from estimator import EstimatorError
from tests.project import TABLE, hour

DISCOUNT = 0.8
REWARDS = {"views": None, "clicks": None, "reward": "reward"}
SUMS = {"clicks": None, "reward": "reward", "reward_squares": "squares"}
PRIORS = {
    "gamma_poisson": {"alpha": 2, "gamma": 9},
    "beta_binomial": {"alpha": 2, "beta": 7},
    "normal": {"mean": 0.5, "variance": 4, "noise_variance": 2},
    "normal_unknown_variance": {"mean": 0.5, "strength": 2, "dof": 3, "variance": 2},
}


def views(random, hours, draw):
    moments = [hour(at) + timedelta(minutes=minute) for at in hours for minute in range(0, 60, 6)]
    return [(moment, "x", arm, float(draw(random))) for moment in moments for arm in "ab"]


def deliver_untidily(project, table, model, draw):
    """Three runs: the first rows, late ones, then a correction. Returns the rows that stand."""
    source = REWARDS if "normal" in model["family"] else {"views": None, "clicks": "reward"}
    project.configure(source | (TABLE if table else {}), model=model | {"discount": DISCOUNT})
    random, files = np.random.default_rng(1), {}
    for name, hours in (("first", [0, 1, 2]), ("late", [1, 3, 5]), ("late", [1, 3, 5, 6])):
        files[name] = views(random, hours, draw)
        if table:
            project.sql("DROP TABLE IF EXISTS events")
            columns = "ts TIMESTAMPTZ, slot TEXT, arm TEXT, reward FLOAT8"
            project.load([row for rows in files.values() for row in rows], columns=columns)
        else:
            project.write(f"events/{name}.csv", files[name], ("ts", "slot", "arm", "reward"))
        project.run()
        assert_moments(project, [row for rows in files.values() for row in rows], model["family"])
    return files["first"] + files["late"]


def moments(rows, arm):
    """Discounted sum, count and centred squares, in exact arithmetic."""
    newest = max(row[0].hour for row in rows)
    terms = [
        (Fraction(DISCOUNT) ** (newest - row[0].hour), Fraction(row[3]))
        for row in rows
        if row[2] == arm
    ]
    total, count = sum(w * reward for w, reward in terms), sum(w for w, _ in terms)
    spread = sum(w * (reward - total / count) ** 2 for w, reward in terms)
    return float(total), float(count), float(spread)


def assert_moments(project, rows, family):
    for arm, alpha, gamma, spread in project.rows("posterior", "arm", "alpha", "gamma", "spread"):
        expected = moments(rows, arm)
        assert (alpha, gamma) == pytest.approx(expected[:2], rel=1e-9)
        if "normal" in family:
            assert spread == pytest.approx(expected[2], rel=1e-5)


def closed_form(family, total, count, spread):
    prior = PRIORS[family]
    if family == "gamma_poisson":
        return stats.gamma(prior["alpha"] + total, scale=1 / (prior["gamma"] + count))
    if family == "beta_binomial":
        return stats.beta(prior["alpha"] + total, prior["beta"] + count - total)
    if family == "normal":
        precision = 1 / prior["variance"] + count / prior["noise_variance"]
        centre = (prior["mean"] / prior["variance"] + total / prior["noise_variance"]) / precision
        return stats.norm(centre, precision**-0.5)
    strength, dof = prior["strength"] + count, prior["dof"] + count
    shift = prior["strength"] * count / strength * (total / count - prior["mean"]) ** 2
    variance = (prior["dof"] * prior["variance"] + spread + shift) / dof
    centre = (prior["strength"] * prior["mean"] + total) / strength
    return stats.t(dof, centre, (variance / strength) ** 0.5)


def drawer(family):
    if "normal" in family:
        return lambda random: random.normal(-3, 2)
    return lambda random: random.random() < 0.3


@pytest.mark.parametrize("family", PRIORS)
def test_the_textbook_posterior_and_shares_are_the_closed_form(project, family):
    model = {"family": family, "method": "textbook", "prior": PRIORS[family]}
    rows = deliver_untidily(project, False, model, drawer(family))
    a, b = (closed_form(family, *moments(rows, arm)) for arm in "ab")
    _, *published = project.rows("posterior", "arm", "mean", "mean_low", "mean_high")[0]
    assert published == pytest.approx([a.mean(), *a.interval(0.95)], rel=1e-4)
    best = project.posterior("prob_best")["x", "a"]
    exact, _ = integrate.quad(lambda x: a.pdf(x) * b.cdf(x), *a.interval(1 - 1e-9))
    assert best == pytest.approx(exact, abs=0.005)
    assert project.shares()["x", "a"] == pytest.approx(0.98 * best + 0.02 / 2, abs=1e-12)


@pytest.mark.parametrize("family", PRIORS)
def test_the_learned_method_keeps_the_same_sums_from_a_table(project, family):
    rows = deliver_untidily(project, True, {"family": family}, drawer(family))
    total, count, _ = moments(rows, "a")
    _, low, high = project.rows("posterior", "arm", "mean_low", "mean_high")[0]
    assert low - (high - low) < total / count < high + (high - low)


@pytest.mark.parametrize("table", [False, True], ids=["files", "table"])
def test_rewards_near_1e9_keep_a_spread_of_1(project, table):
    model = {"family": "normal_unknown_variance"}
    deliver_untidily(project, table, model, lambda random: random.normal(1e9, 1))
    assert project.posterior("noise_variance")["x", "a"] == pytest.approx(1, abs=0.5)
    assert project.posterior("mean")["x", "a"] == pytest.approx(1e9, abs=1)


def write_sums(project, centre, source=SUMS):
    rows = views(np.random.default_rng(2), range(3), lambda random: random.normal(centre, 1))
    sums = []
    for at, arm in ((at, arm) for at in range(3) for arm in "ab"):
        rewards = np.array([row[3] for row in rows if (row[0].hour, row[2]) == (at, arm)])
        sums.append((hour(at), "x", arm, len(rewards), rewards.sum(), (rewards**2).sum()))
    project.write("events/1.csv", sums, ("ts", "slot", "arm", "views", "reward", "squares"))
    project.configure(source, model={"family": "normal_unknown_variance", "discount": DISCOUNT})
    return rows


def test_sums_and_squares_give_what_the_rows_would(project):
    rows = write_sums(project, -40)
    project.run()
    assert_moments(project, rows, "normal")


@pytest.mark.parametrize(
    ("centre", "source", "message"),
    [
        (1e9, SUMS, "lost the precision"),
        (5, SUMS | {"reward_squares": None}, "Map reward_squares"),
        (5, SUMS | {"reward_squares": "reward"}, "no rewards can give"),
    ],
)
def test_sums_that_cannot_give_a_variance_are_refused(project, centre, source, message):
    write_sums(project, centre, source)
    with pytest.raises(EstimatorError, match=message):
        project.run()
    assert project.counts() == {}


def test_beta_binomial_takes_more_clicks_than_views(project):
    project.write("events/1.csv", [(hour(0), "x", "a", 2, 5)])
    prior = PRIORS["beta_binomial"]
    project.configure(model={"family": "beta_binomial", "method": "textbook", "prior": prior})
    project.run()
    assert project.posterior("mean")["x", "a"] == pytest.approx(7 / 14)
