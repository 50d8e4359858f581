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
# in log1p(shape^−½) scaled to [−1, 1], through SciPy's values at 26 Chebyshev points.
USUAL_SHAPE = 0.1
USUAL_CURVE = np.array(
    [
        [0.65617966006956, -1.5044371316797e-05],
        [0.15990217883605, -1.6382183683269e-05],
        [-4.5509786347965, 0.00012743199517128],
        [-1.1662300366236, 9.9115885892547e-05],
        [14.231985939934, -0.00049895686094307],
        [3.8899087790232, -0.00023181769986931],
        [-26.63449483125, 0.0011961064896737],
        [-7.9131107491988, 0.00016911519160874],
        [33.466801092205, -0.0019465840591316],
        [11.081663795832, 0.00042298793880577],
        [-30.15729215698, 0.002205692039308],
        [-11.485931388307, -0.0015375025494907],
        [20.496481082617, -0.0015644060815761],
        [9.3052148359994, 0.0027135766647885],
        [-11.093599379823, 2.4417608674897e-05],
        [-6.1822767204707, -0.0034493992804884],
        [5.1839657895604, 0.0021801912267071],
        [3.5123201938621, 0.0035139966707558],
        [-2.4558930430425, -0.0053800652889027],
        [-1.9342757585474, -0.0044218913887171],
        [0.69236399221091, 0.0064222807256894],
        [-1.8423575536781, 0.00065774323727571],
        [-7.77430582572, -0.077623061298401],
        [-11.03164438769, -0.19715491548628],
        [-9.6036806018672, 1.2149930664756],
        [-3.9356501169242, 1.3393564415995],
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
