"""The ends of central 95% intervals, for a million posteriors at a time.

SciPy's quantile functions iterate for each value. With the two probabilities fixed, a quantile is
a smooth function of one shape parameter, so a small table of SciPy's answers gives the rest.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from estimator.arrays import Floats

TAILS = np.array([[0.025], [0.975]])
NORMAL_END = 1.959963984540054
SMALLEST_TABULATED = 0.01
KNOTS = 1024
CHUNK = 16_384  # keeps the work in cache


class _Curve:
    """A smooth function of a shape from SMALLEST_TABULATED up, by piecewise cubics."""

    def __init__(self, exact: Callable[[Floats], Floats]) -> None:
        self._step = np.log1p(SMALLEST_TABULATED**-0.5) / KNOTS
        within = np.array([0.04, 0.31, 0.69, 0.96])  # Chebyshev's points, nearly
        shapes = np.expm1((np.arange(KNOTS + 1)[:, None] + within) * self._step) ** -2
        values = exact(shapes.ravel()).reshape(-1, KNOTS + 1, 4)
        self._cubics = np.einsum("pw,tkw->ptk", np.linalg.inv(np.vander(within)), values).copy()

    def __call__(self, shape: Floats) -> Floats:
        result = np.empty((self._cubics.shape[1], len(shape)))
        for start in range(0, len(shape), CHUNK):
            chunk = np.fmax(shape[start : start + CHUNK], SMALLEST_TABULATED)
            place = np.log1p(1 / np.sqrt(chunk)) / self._step
            knot = place.astype(np.int64)
            place -= knot
            value = self._cubics[0].take(knot, axis=1)
            for coefficient in self._cubics[1:]:
                value *= place
                value += coefficient.take(knot, axis=1)
            result[:, start : start + CHUNK] = value
        return result


@cache
def _gamma_curve() -> _Curve:
    from scipy.special import gammaincinv

    return _Curve(lambda shape: np.log(gammaincinv(shape, TAILS) / shape))


@cache
def _student_curve() -> _Curve:
    from scipy.special import stdtrit

    return _Curve(lambda excess: np.log(stdtrit(excess + 0.5, TAILS[1:])))


def gamma_ends(shape: Floats) -> Floats:
    """[low and high, pairs], for a rate of 1."""
    ends = np.exp(_gamma_curve()(shape))
    ends *= shape
    if (tiny := shape < SMALLEST_TABULATED).any():
        from scipy.special import gammaincinv

        ends[:, tiny] = gammaincinv(shape[tiny], TAILS)
    return ends


def student_end(dof: Floats) -> Floats:
    end: Floats = np.exp(_student_curve()(dof - 0.5))[0]
    if (tiny := dof - 0.5 < SMALLEST_TABULATED).any():
        from scipy.special import stdtrit

        end[tiny] = stdtrit(dof[tiny], TAILS[1])
    return end


def beta_ends(a: Floats, b: Floats) -> Floats:
    """[low and high, pairs]. Rates below about 15% need no iteration."""
    ends = np.empty((2, len(a)))
    rare = a + 6 < 0.17 * (b + a / 2)
    rows = np.flatnonzero(rare)
    for start in range(0, len(rows), CHUNK):
        chunk = rows[start : start + CHUNK]
        ends[:, chunk] = _rare_beta_ends(a[chunk], b[chunk])
    if not rare.all():
        from scipy.special import betaincinv

        # Arms with little data repeat the same few posteriors.
        distinct, copy = np.unique(a[~rare] + 1j * b[~rare], return_inverse=True)
        ends[:, ~rare] = betaincinv(distinct.real, distinct.imag, TAILS)[:, copy]
    return ends


def _rare_beta_ends(a: Floats, b: Floats) -> Floats:
    """With n = b + (a − 1) / 2, −n log(1 − p) is a Gamma(a), but for a series in 1 / n².

    The terms come from matching the two densities, one power of 1 / n² at a time.
    """
    gamma, c = gamma_ends(a), a - 1
    n = b + c / 2
    first = c * (gamma + a + 1) / 24
    cubic = -c / 2880
    square = (a + 3) * cubic + c * c / 288
    linear = (a + 2) * square + c * c * (3 * a + 1) / 1152
    constant = (a + 1) * (linear - c * c * (a + 1) / 576)
    second = ((cubic * gamma + square) * gamma + linear) * gamma + constant
    return np.asarray(-np.expm1(-gamma / n * (1 + (first + second / n**2) / n**2)))
