"""Posteriors of the expected reward per view: one array entry per slot and arm."""

from dataclasses import dataclass

import numpy as np

from estimator.arrays import Bools, Floats, Ints

TAILS = (0.025, 0.975)


@dataclass(frozen=True)
class Gamma:
    shape: Floats
    rate: Floats

    def mean(self) -> Floats:
        return self.shape / self.rate

    def quantile(self, p: float | Floats) -> Floats:
        from scipy.special import gammaincinv

        return np.asarray(gammaincinv(self.shape, p) / self.rate)

    def interval(self) -> tuple[Floats, Floats]:
        return self.quantile(TAILS[0]), self.quantile(TAILS[1])

    def sharpened(self, factor: float | Floats) -> "Gamma":
        return Gamma(self.shape * factor, self.rate * factor)

    def take(self, rows: Ints | Bools | slice) -> "Gamma":
        return Gamma(self.shape[rows], self.rate[rows])


@dataclass(frozen=True)
class Beta:
    a: Floats
    b: Floats

    def mean(self) -> Floats:
        return self.a / (self.a + self.b)

    def quantile(self, p: float | Floats) -> Floats:
        from scipy.special import betaincinv

        return np.asarray(betaincinv(self.a, self.b, p))

    def interval(self) -> tuple[Floats, Floats]:
        return self.quantile(TAILS[0]), self.quantile(TAILS[1])

    def sharpened(self, factor: float | Floats) -> "Beta":
        growth = factor + (factor - 1) / (self.a + self.b)
        return Beta(self.a * growth, self.b * growth)

    def take(self, rows: Ints | Bools | slice) -> "Beta":
        return Beta(self.a[rows], self.b[rows])


@dataclass(frozen=True)
class Normal:
    centre: Floats
    scale: Floats

    def mean(self) -> Floats:
        return self.centre

    def quantile(self, p: float | Floats) -> Floats:
        from scipy.special import ndtri

        return np.asarray(self.centre + self.scale * ndtri(p))

    def interval(self) -> tuple[Floats, Floats]:
        return self.quantile(TAILS[0]), self.quantile(TAILS[1])

    def sharpened(self, factor: float | Floats) -> "Normal":
        return Normal(self.centre, self.scale / np.sqrt(factor))

    def take(self, rows: Ints | Bools | slice) -> "Normal":
        return Normal(self.centre[rows], self.scale[rows])


@dataclass(frozen=True)
class StudentT:
    dof: Floats
    centre: Floats
    scale: Floats

    def mean(self) -> Floats:
        return self.centre

    def quantile(self, p: float | Floats) -> Floats:
        from scipy.special import stdtrit

        return np.asarray(self.centre + self.scale * stdtrit(self.dof, p))

    def interval(self) -> tuple[Floats, Floats]:
        return self.quantile(TAILS[0]), self.quantile(TAILS[1])

    def sharpened(self, factor: float | Floats) -> "StudentT":
        return StudentT(self.dof, self.centre, self.scale / np.sqrt(factor))

    def take(self, rows: Ints | Bools | slice) -> "StudentT":
        return StudentT(self.dof[rows], self.centre[rows], self.scale[rows])


Distribution = Gamma | Beta | Normal | StudentT
