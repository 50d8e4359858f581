"""Each family's distribution of bid × reward, in the one form that integration needs.

Parameters are [arms, 1, slots] and points are [1, nodes, slots]. A family measures points along
whichever increasing axis suits it, since ranks do not depend on the axis.
"""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from estimator.allocation import tables
from estimator.allocation.tables import FIRST, STEP, Singles, Table
from estimator.arrays import Bools, Floats, Ints
from estimator.model.distributions import Beta, Distribution, Gamma, Normal, StudentT

# Zero bids and zero spreads become this small, which keeps logarithms and ratios finite.
TINY = 1e-30
# A Beta whose parameters are both below this is too unlike a Gamma to use its table.
SMALL_BETA = 6.0


@dataclass(frozen=True)
class Curves:
    row: Ints
    start: Floats  # the point of the table's first column
    cells_per_unit: Floats

    def depth(self, points: Floats) -> Singles:
        """−log P(arm ≤ point), as [arms, nodes, slots]."""
        return self._table().depth(self.row, self._column(points))

    def point(self, depth: float) -> Floats:
        """Roughly where each arm has this depth: good enough to place nodes."""
        column = (self._table().u_at(self.row, depth) - FIRST) / STEP
        return self.start + column / self.cells_per_unit

    def take(self, index: Ints) -> Self:
        """The curves at flat positions `index`, in its shape."""
        return replace(self, **{f.name: getattr(self, f.name).take(index) for f in fields(self)})

    def _column(self, points: Floats) -> Singles:
        column = np.empty((len(self.start), *points.shape[-2:]), np.float32)
        np.subtract(points, self.start, out=column)  # in double precision, and then rounded
        column *= self.cells_per_unit.astype(np.float32)
        return column

    def _table(self) -> Table:
        raise NotImplementedError


class NormalCurves(Curves):
    """The axis is the value itself."""

    def _table(self) -> Table:
        return tables.normal_table()


class GammaCurves(Curves):
    """The axis is the logarithm of the value."""

    def _table(self) -> Table:
        return tables.gamma_table(1 if self.row.max() < tables.GAMMA_ROWS_PER_UNIT else 5)


@dataclass(frozen=True)
class StudentCurves(Curves):
    """The axis is the value itself, and the table is read at asinh((value − centre) / spread)."""

    centre: Floats
    spread: Floats

    def depth(self, points: Floats) -> Singles:
        return super().depth(np.arcsinh((points - self.centre) / self.spread))

    def point(self, depth: float) -> Floats:
        return self.centre + self.spread * np.sinh(np.clip(super().point(depth), -60, 60))

    def _table(self) -> Table:
        return tables.student_table()


@dataclass(frozen=True)
class BetaCurves(GammaCurves):
    """The axis is logit(value / the slot's top bid).

    With a ≤ b, −log(1 − p) is very nearly a Gamma. With a > b the same holds for −log p.
    """

    a: Floats
    b: Floats
    outbid: Floats  # the slot's top bid over this arm's

    def depth(self, points: Floats) -> Singles:
        logit = self._own_logit(points)
        flipped = self.a > self.b
        if flipped.any():
            depth = super().depth(_log_softplus(np.where(flipped, -logit, logit)))
            depth = np.where(flipped, -np.log(np.maximum(-np.expm1(-depth), TINY)), depth)
        else:
            depth = super().depth(_log_softplus(logit))
        small = np.maximum(self.a, self.b) < SMALL_BETA
        if small.any():
            where = np.broadcast_to(small, depth.shape)
            a, b, at = (np.broadcast_to(x, depth.shape)[where] for x in (self.a, self.b, logit))
            depth[where] = _exact_beta_depth(a, b, at)
        return depth

    def point(self, depth: float) -> Floats:
        flipped = self.a > self.b
        log_gamma = super().point(depth)
        if flipped.any():
            mirrored = super().point(float(-np.log(-np.expm1(-depth))))
            log_gamma = np.where(flipped, mirrored, log_gamma)
        gamma = np.exp(np.maximum(log_gamma, -40))
        logit = gamma + np.log(-np.expm1(-gamma)) + np.minimum(log_gamma + 40, 0)
        logit = np.where(flipped, -logit, logit)
        small = np.maximum(self.a, self.b) < SMALL_BETA
        if small.any():
            logit[small] = _exact_beta_logit(self.a[small], self.b[small], depth)
        if self.outbid.max() == 1:
            return np.asarray(logit)
        return np.asarray(logit - np.logaddexp(np.log(self.outbid), self._log_excess() + logit))

    def _own_logit(self, points: Floats) -> Floats:
        if self.outbid.max() == 1:
            return points
        used = np.exp(np.minimum(points + self._log_excess(), 0))
        logit = points + np.log(self.outbid) - np.log(np.maximum(1 - used, TINY))
        return np.where(used < 1, logit, 1 / TINY)

    def _log_excess(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.outbid - 1)


def curves_of(distribution: Distribution, bid: Floats) -> Curves:
    """Takes parameters and bids as [arms, 1, slots]."""
    bid = np.maximum(bid, TINY)
    match distribution:
        case Gamma(shape, rate):
            return GammaCurves(*_gamma_layout(shape, rate / bid))
        case Beta(a, b):
            layout = _gamma_layout(*_matching_gamma(np.minimum(a, b), np.maximum(a, b)))
            return BetaCurves(*layout, a, b, bid.max(axis=0) / bid)
        case Normal(centre, scale):
            centre, scale = _recentred(centre * bid, scale * bid)
            row = np.zeros(centre.shape, np.int64)
            return NormalCurves(row, centre + FIRST * scale, 1 / (STEP * scale))
        case StudentT(dof, centre, scale):
            dof = np.minimum(dof, 1e12)
            centre, scale = _recentred(centre * bid, scale * bid)
            row, width = tables.student_row(dof), tables.student_width(dof)
            return StudentCurves(row, FIRST * width, 1 / (STEP * width), centre, scale * dof**0.5)


def values_at(distribution: Distribution, bid: Floats, points: Floats) -> Floats:
    """The bid × reward at points of the axis of `curves_of`, up to a constant for each slot."""
    match distribution:
        case Gamma():
            return np.exp(points)
        case Beta():
            return np.asarray(bid.max(axis=0) / (1 + np.exp(-points.clip(-700))))
        case Normal(centre, scale) | StudentT(_, centre, scale):
            return points * _unit(centre * bid, scale * bid)


def _gamma_layout(shape: Floats, rate: Floats) -> tuple[Ints, Floats, Floats]:
    shape = np.maximum(shape, tables.SMALLEST_SHAPE)
    centre, width = tables.gamma_frame(shape)
    return tables.gamma_row(shape), centre - np.log(rate) + FIRST * width, 1 / (STEP * width)


def _matching_gamma(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The Gamma with the mean and variance of −log(1 − p), from the polygamma series."""
    low = np.maximum(b, SMALL_BETA) - 0.5
    high = low + a
    gap, total = a / (low * high), 1 / low + 1 / high
    mean = np.log1p(a / low) - gap * total / 24
    variance = gap * (1 - (total**2 - 1 / (low * high)) / 12)
    return mean**2 / variance, mean / variance


def _recentred(centre: Floats, scale: Floats) -> tuple[Floats, Floats]:
    """Puts the slot's leader at 0 and its widest scale at 1, so that no digits are lost."""
    unit = _unit(centre, scale)
    centre = (centre - centre.max(axis=0)) / unit
    return centre, np.maximum(scale / unit, 1e-12 * np.maximum(-centre, 1e-3))


def _unit(centre: Floats, scale: Floats) -> Floats:
    least = TINY * np.maximum(np.abs(centre).max(axis=0), TINY)
    return np.asarray(np.maximum(scale.max(axis=0), least))


def _log_softplus(logit: Floats) -> Floats:
    """log(−log(1 − p)), which is the logit itself where p is tiny."""
    inner = np.clip(logit, -40, 40)
    softplus = np.log1p(np.exp(inner)) + np.maximum(logit - 40, 0)
    return np.asarray(np.log(softplus) + np.minimum(logit + 40, 0))


def _exact_beta_depth(a: Floats, b: Floats, logit: Floats) -> Floats:
    from scipy.special import betainc

    upper: Bools = logit > 0
    near, far = np.where(upper, b, a), np.where(upper, a, b)
    inner = np.minimum(np.abs(logit), 40)
    # Beyond that, a tail is a power of p, and p itself would soon underflow.
    log_tail = np.log(betainc(near, far, 1 / (1 + np.exp(inner)))) - near * (np.abs(logit) - inner)
    return np.asarray(np.where(upper, -np.log(np.maximum(-np.expm1(log_tail), TINY)), -log_tail))


def _exact_beta_logit(a: Floats, b: Floats, depth: float) -> Floats:
    """From the power law of the nearer tail, which errs on the outside."""
    from scipy.special import betaln

    if depth > 0.01:
        return np.asarray((np.log(a) + betaln(a, b) - depth) / a)
    return np.asarray(-(np.log(b) + betaln(a, b) + np.log(depth)) / b)
