"""Posteriors of the expected reward per view: one array entry per slot and arm.

`interval` is the central 95%. `sharpened` keeps the mean and divides the variance by a factor.
`raised` adds so many standard deviations to the mean.
"""

from dataclasses import dataclass

import numpy as np

from estimator.arrays import Bools, Floats, Ints
from estimator.model.quantiles import NORMAL_END, beta_ends, gamma_ends, student_end


@dataclass(frozen=True)
class Gamma:
    shape: Floats
    rate: Floats

    def mean(self) -> Floats:
        return self.shape / self.rate

    def interval(self) -> tuple[Floats, Floats]:
        low, high = gamma_ends(self.shape) / self.rate
        return low, high

    def raised(self, deviations: Floats) -> "Gamma":
        return Gamma(self.shape, self.rate / (1 + deviations / np.sqrt(self.shape)))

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

    def interval(self) -> tuple[Floats, Floats]:
        low, high = beta_ends(self.a, self.b)
        return low, high

    def raised(self, deviations: Floats) -> "Beta":
        total = self.a + self.b
        moved = np.minimum(deviations * np.sqrt(self.a * self.b / (total + 1)), self.b / 2)
        return Beta(self.a + moved, self.b - moved)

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

    def interval(self) -> tuple[Floats, Floats]:
        reach = NORMAL_END * self.scale
        return self.centre - reach, self.centre + reach

    def raised(self, deviations: Floats) -> "Normal":
        return Normal(self.centre + deviations * self.scale, self.scale)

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

    def interval(self) -> tuple[Floats, Floats]:
        reach = student_end(self.dof) * self.scale
        return self.centre - reach, self.centre + reach

    def raised(self, deviations: Floats) -> "StudentT":
        return StudentT(self.dof, self.centre + deviations * self.scale, self.scale)

    def sharpened(self, factor: float | Floats) -> "StudentT":
        return StudentT(self.dof, self.centre, self.scale / np.sqrt(factor))

    def take(self, rows: Ints | Bools | slice) -> "StudentT":
        return StudentT(self.dof[rows], self.centre[rows], self.scale[rows])


Distribution = Gamma | Beta | Normal | StudentT
