"""What noisy readings of many pairs say of the effects that they share.

    reading = Σ loading × (its group's effect) + noise,    each effect ~ Normal(0, 1)

Effects are eliminated from the finest factor to the coarsest. That is an exact Cholesky
factorisation where factors nest, and a close one where they cross, as slots and arms do. It gives
the doubt that remains, and a preconditioner under which the exact means take a few iterations.

Over many crossings its errors would compound without bound. So the doubt about a trait takes other
factors as known, and where there are many, the preconditioner is the diagonal and `_trades`.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, combinations, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from estimator.arrays import Floats, Ints
from estimator.model.factors import Factor, Layout

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

_TOLERANCE = 1e-4  # of the squared error of all effects, in their own standard deviations
_MOST_ITERATIONS = 150
_FEW_TERMS = 4


class Term(NamedTuple):
    factor: Factor
    loading: Floats  # per pair


class _Link(NamedTuple):
    """How two terms' effects bear on each other. Nested ones meet in groups, others in pairs."""

    finer: int
    coarser: int
    parent: Ints | None  # where they nest, each finer group's coarser one
    coupling: Floats  # in the posterior precision
    slope: Floats  # in its factorisation


class Effects:
    """Vectors of effects hold one term's groups after another's."""

    def __init__(self, layout: Layout, terms: Sequence[Term], precision: Floats) -> None:
        """`precision` is that of each pair's reading, and 0 where there is none."""
        self._layout, self._terms = layout, terms
        self._factors = [term.factor for term in terms]
        ends = accumulate((factor.size for factor in self._factors), initial=0)
        self.parts = [slice(*part) for part in pairwise(ends)]
        self._weighted = weighted = [precision * term.loading for term in terms]
        self._diagonal = 1 + self._sums(
            [w * t.loading for w, t in zip(weighted, terms, strict=True)]
        )
        self._pivots = self._diagonal.copy()
        self._links: list[_Link] = []
        self._precision, self._many, self.size = (
            precision,
            len(terms) > _FEW_TERMS,
            len(self._pivots),
        )
        self._remaining = left = [term.loading for term in terms]
        for i, j in combinations(range(len(terms)), 2):
            finer, coarser = self._factors[i], self._factors[j]
            if not _are_linked(layout, finer, coarser):
                continue
            parent = layout.parents(finer, coarser)
            coupling, cross = weighted[i] * terms[j].loading, weighted[i] * left[j]
            pivot = self._pivots[self.parts[i]]
            if parent is None:
                pivot = finer.spread(pivot)
            else:
                coupling, cross = finer.sum(coupling), finer.sum(cross)
            self._links.append(link := _Link(i, j, parent, coupling, cross / pivot))
            pivots = self._pivots[self.parts[j]]
            pivots[:] = np.maximum(pivots - self._gathered(link, link.slope * cross), 1)
            left[j] = left[j] - left[i] * self._slopes(link)

    def solve(self, readings: Floats, start: Floats | None = None) -> Floats:
        """The expected effects, by conjugate gradients."""
        rest = self._sums([weighted * readings for weighted in self._weighted])
        found = 0 * rest
        if start is not None:
            found, rest = start, rest - self._pushed(start)
        way = fresh = self._roughly_solved(rest)
        error = rest @ way
        for _ in range(_MOST_ITERATIONS):
            if not error > _TOLERANCE:
                return found + fresh
            pushed = self._pushed(way)
            stride = error / (way @ pushed)
            found, rest = found + stride * way, rest - stride * pushed
            fresh = self._roughly_solved(rest)
            error, before = rest @ fresh, error
            way = fresh + error / before * way
        return found  # each step has come nearer, which an unweighed last one might not

    def shares(self, effects: Floats) -> list[Floats]:
        """What each term adds to each pair's reading."""
        return [
            t.loading * t.factor.spread(effects[at])
            for t, at in zip(self._terms, self.parts, strict=True)
        ]

    def doubts(self, loadings: Sequence[Floats] | None = None) -> list[Floats]:
        """The error left in Σ loadings × effects, as loadings on independent standard normals."""
        left, scales = self._remaining, self._pivots**-0.5
        if loadings is not None:
            left = list(loadings)
            for link in self._links:
                left[link.coarser] = left[link.coarser] - left[link.finer] * self._slopes(link)
        return [
            loading * factor.spread(scales[at])
            for factor, loading, at in zip(self._factors, left, self.parts, strict=True)
        ]

    def log_determinant(self) -> Floats:
        """That of the posterior precision, shared out among the pairs."""
        logs = np.log(self._pivots)
        parts = zip(self._factors, self.parts, strict=True)
        return np.asarray(sum(factor.spread(logs[at] / factor.members) for factor, at in parts))

    def errors(self) -> list[Floats]:
        """By term, a column of each effect's standard deviation, were the coarser ones known."""
        return [self._pivots[at, None] ** -0.5 for at in self.parts]

    def joint_errors(self, apart_from: Factor) -> list[Floats]:
        """By term, exact loadings on independent standard normals; no rows for `apart_from`.

        It takes the cube of the number of the other effects.
        """
        from scipy.linalg import solve_triangular

        left_out = np.zeros(self.size, dtype=bool)
        left_out[self.parts[self._factors.index(apart_from)]] = True
        kept, design = np.flatnonzero(~left_out), self._design
        rows = (design.T @ design.multiply(self._precision[:, None])).tocsr()[kept]
        crossing = rows[:, left_out]
        known = rows[:, kept] - crossing.multiply(1 / self._diagonal[left_out]) @ crossing.T
        identity = np.eye(len(kept))
        errors = solve_triangular(np.linalg.cholesky(identity + known.toarray()).T, identity)
        return np.split(errors, np.searchsorted(kept, [at.start for at in self.parts[1:]]))

    @cached_property
    def _design(self) -> "csr_array":
        from scipy.sparse import csr_array

        keys = [factor.key + at.start for factor, at in zip(self._factors, self.parts, strict=True)]
        loadings = np.column_stack([term.loading for term in self._terms]).ravel()
        ends = np.arange(0, len(loadings) + 1, len(keys))
        shape = len(ends) - 1, self.size
        return csr_array((loadings, np.column_stack(keys).ravel(), ends), shape)

    @cached_property
    def _transposed(self) -> "csc_array":
        return self._design.T

    @cached_property
    def _trades(self) -> "csr_array":
        """Rows of unit length, each of which raises a group and lowers those within it as much.

        No reading sees that, so the diagonal would take hundreds of iterations to find it.
        """
        from scipy.sparse import csr_array

        even = [
            (factor, loading[0], at.start)
            for (factor, loading), at in zip(self._terms, self.parts, strict=True)
            if len(loading) and loading.min() == loading.max() > 0
        ]
        entries, count = [np.empty((3, 0))], 0
        for (finer, low, below), (coarser, high, above) in combinations(even, 2):
            if (parent := self._layout.parents(finer, coarser)) is not None:
                groups, within = np.arange(coarser.size), np.arange(finer.size)
                row, column = np.append(groups, parent), np.append(above + groups, below + within)
                values = np.repeat([low, -high], [coarser.size, finer.size])
                values /= np.sqrt(np.bincount(row, values**2))[row]
                entries.append(np.array([values, count + row, column]))
                count += coarser.size
        values, row, column = np.hstack(entries)
        return csr_array((values, (row.astype(int), column.astype(int))), (count, self.size))

    def _sums(self, values: list[Floats]) -> Floats:
        return np.concatenate([f.sum(each) for f, each in zip(self._factors, values, strict=True)])

    def _slopes(self, link: _Link) -> Floats:
        return link.slope if link.parent is None else self._factors[link.finer].spread(link.slope)

    def _gathered(self, link: _Link, values: Floats) -> Floats:
        coarser = self._factors[link.coarser]
        if link.parent is None:
            return coarser.sum(values)
        return np.asarray(np.bincount(link.parent, values, coarser.size), dtype=np.float64)

    def _upward(self, link: _Link, weights: Floats, effects: Floats) -> Floats:
        values = effects[self.parts[link.finer]]
        if link.parent is None:
            values = self._factors[link.finer].spread(values)
        return self._gathered(link, weights * values)

    def _downward(self, link: _Link, weights: Floats, effects: Floats) -> Floats:
        values = effects[self.parts[link.coarser]]
        if link.parent is not None:
            return weights * values.take(link.parent)
        return self._factors[link.finer].sum(weights * self._factors[link.coarser].spread(values))

    def _pushed(self, way: Floats) -> Floats:
        if self._many:
            return np.asarray(way + self._transposed @ (self._precision * (self._design @ way)))
        result = self._diagonal * way
        for link in self._links:
            result[self.parts[link.finer]] += self._downward(link, link.coupling, way)
            result[self.parts[link.coarser]] += self._upward(link, link.coupling, way)
        return result

    def _roughly_solved(self, rest: Floats) -> Floats:
        if self._many:
            return np.asarray(rest / self._diagonal + (self._trades @ rest) @ self._trades)
        result = rest.copy()
        for link in self._links:
            result[self.parts[link.coarser]] -= self._upward(link, link.slope, result)
        result /= self._pivots
        for link in reversed(self._links):
            result[self.parts[link.finer]] -= self._downward(link, link.slope, result)
        return result


def _are_linked(layout: Layout, finer: Factor, coarser: Factor) -> bool:
    """Besides a factor's own move, only an arm's traits join the arm, the slot and the level."""
    if finer is layout.arm:
        return coarser.ranks or coarser in (layout.slot, layout.level)
    return finer is coarser or (finer is layout.slot and coarser is layout.level)
