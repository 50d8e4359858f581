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

# Importing SciPy takes longer than a small run's whole model, so the usual Gamma shapes have their
# curve written out. It is log(quantile / shape) for each tail, highest power first, as a polynomial
# in log1p(shape^−½) scaled to [−1, 1], through SciPy's values at 17 Chebyshev points.
USUAL_SHAPE = 0.1
USUAL_CURVE = np.array(
    [
        [0.301137065025, 0.000155427096736],
        [-0.174416527867, -2.87543051172e-05],
        [-1.43452344128, -0.000827657661387],
        [0.817123648512, 0.000250708178679],
        [2.96958072511, 0.00201533145058],
        [-1.66533297648, -0.0009999201335],
        [-3.57017595085, -0.00307972211602],
        [2.00118885331, 0.00256745725845],
        [2.84627156466, 0.00340423342769],
        [-1.74846834983, -0.00547254767521],
        [-1.83882149387, -0.0044046121184],
        [0.599633260267, 0.00643492824101],
        [-1.84876794521, 0.000656518002474],
        [-7.76839893621, -0.0776238857958],
        [-11.0315143438, -0.197154890019],
        [-9.6037978038, 1.21499308299],
        [-3.93565011379, 1.3393564416],
    ]
)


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
    ends = np.empty((2, len(shape)))
    for start in range(0, len(shape), CHUNK):
        chunk = np.fmax(shape[start : start + CHUNK], USUAL_SHAPE)
        place = np.log1p(1 / np.sqrt(chunk)) * (2 / np.log1p(USUAL_SHAPE**-0.5)) - 1
        value = np.zeros((2, len(chunk)))
        for coefficient in USUAL_CURVE:
            value *= place
            value += coefficient[:, None]
        ends[:, start : start + CHUNK] = value
    if (small := shape < USUAL_SHAPE).any():
        ends[:, small] = _gamma_curve()(shape[small])
    ends = np.exp(ends) * shape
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
