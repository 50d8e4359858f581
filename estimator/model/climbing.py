"""Finding the likeliest variances, where many guesses can be scored for the price of one."""

from collections.abc import Callable, Mapping

import numpy as np

from estimator.arrays import Floats

_PROBE = 0.5  # in the log of a variance
_STRIDES = np.array([0.5, 1.0, 2.0, 4.0])
_MOST_ROUNDS = 5
_LEAST, _MOST = np.log([1e-7, 2.0])


def climb(
    score: Callable[[dict[str, Floats]], Floats],
    start: Mapping[str, float],
    guess: Mapping[str, float],
    doubt: float,
) -> dict[str, float]:
    """Newton steps in the logs of the variances named in `guess`, each probed on its own.

    `score` gives the log likelihood of each of several candidates. The prior is log-normal about
    `guess`, with the deviation `doubt`.
    """
    centre = np.log(list(guess.values()))
    point = np.log([start.get(name) or guess[name] for name in guess])
    probes = _PROBE * np.vstack([0 * point, np.eye(len(point)), -np.eye(len(point))])

    def scores(points: Floats) -> Floats:
        likelihood = score(dict(zip(guess, np.exp(points).T, strict=True)))
        return np.asarray(likelihood - (((points - centre) / doubt) ** 2).sum(axis=1) / 2)

    for _ in range(_MOST_ROUNDS):
        probed = scores(point + probes)
        here, (up, down) = probed[0], probed[1:].reshape(2, -1)
        slope, bend = (up - down) / (2 * _PROBE), (2 * here - up - down) / _PROBE**2
        step = np.clip(slope / np.maximum(bend, doubt**-2), -1, 1)
        if not slope @ step > 0.3:  # too little to gain to be worth another pass
            break
        tried = np.clip(point + _STRIDES[:, None] * step, _LEAST, _MOST)
        gains = scores(tried) - here
        if gains.max() > 0:
            point = tried[gains.argmax()]
        if not gains.max() > 3:
            break
    return {name: float(f"{value:.3g}") for name, value in zip(guess, np.exp(point), strict=True)}
