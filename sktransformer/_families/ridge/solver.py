"""Ridge regression, whose outputs on held-out rows come with the solution."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from scipy.linalg import lapack

from ..._data.comparison import effective_rows
from ..._data.examples import Examples
from ..._model.losses import Loss

BLOCK = 128  # rows of a matrix that are factorised at once
SEARCH_ROWS = 1000  # on which the penalty is chosen
INTERCEPT = 10.0  # a constant feature's square: large, so that it is barely penalised
FIRST_PENALTY = 0.1  # the search walks from here ...
PENALTY_STEP = 4  # ... by this factor ...
MIN_PENALTY = 1e-4  # ... between these limits
MAX_PENALTY = 1e3


class Sample(NamedTuple):
    targets: Array  # (m, C)
    weights: Array  # (m,) of mean about 1
    units: Array  # rows with equal numbers are held out together
    independence: float = 1.0  # the fraction of an independent row that each is worth

    @classmethod
    def of(cls, examples: Examples, loss: Loss) -> "Sample":
        targets = loss.expected(examples.targets)
        weights = np.maximum(examples.weights / examples.weights.mean(), 1e-6)
        independence = effective_rows(examples, targets) / examples.n_rows
        return cls(targets, weights, examples.units, independence)

    def head(self, count: int) -> "Sample":
        rows = slice(count)
        return Sample(self.targets[rows], self.weights[rows], self.units[rows], self.independence)


class Ridge(NamedTuple):
    """The fit is ``kernel @ dual + intercept``."""

    dual: Array
    intercept: Array
    held_out: Array  # each row's output, had its unit been left out
    error: float  # their mean square
    penalty: float


def solve_kernel(kernel: Array, sample: Sample, penalty: float, overwrite: bool = False) -> Ridge:
    """``kernel`` is (m, m), with a diagonal of about 1."""
    root = np.add(kernel, INTERCEPT, out=kernel if overwrite else None)
    root[np.diag_indices_from(root)] += penalty / sample.weights
    if not _invert_root(root):
        return _failure(sample, penalty)
    return _from_inverse(np.zeros(len(kernel)), 1, root, sample, penalty)


def solve_features(features: Array, sample: Sample, penalty: float) -> Ridge:
    """As `solve_kernel` on ``features @ features.T``; quicker if they are fewer than the rows."""
    features = np.column_stack([features, np.full(len(features), INTERCEPT**0.5)])
    weighted = features.T * sample.weights
    root = weighted @ features + penalty * np.eye(features.shape[1])
    if not _invert_root(root):
        return _failure(sample, penalty)
    # By Woodbury's identity.
    return _from_inverse(
        sample.weights / penalty, -1, root @ weighted / penalty**0.5, sample, penalty
    )


def search_kernel(kernel: Array, sample: Sample, penalty: float = FIRST_PENALTY) -> Ridge:
    """The fit of the first `SEARCH_ROWS` rows, with the best penalty near this one."""
    kernel = kernel[:SEARCH_ROWS, :SEARCH_ROWS]
    sample = sample.head(SEARCH_ROWS)
    return _walk_downhill(lambda tried: solve_kernel(kernel, sample, tried), penalty)


def search_features(features: Array, sample: Sample) -> Ridge:
    """As `search_kernel`."""
    features = features[:SEARCH_ROWS]
    sample = sample.head(SEARCH_ROWS)
    return _walk_downhill(lambda tried: solve_features(features, sample, tried), FIRST_PENALTY)


def _walk_downhill(solve: Callable[[float], Ridge], penalty: float) -> Ridge:
    best = solve(penalty)
    for factor in PENALTY_STEP, 1 / PENALTY_STEP:
        while MIN_PENALTY < best.penalty * factor < MAX_PENALTY:
            fit = solve(best.penalty * factor)
            if fit.error > 0.999 * best.error:
                break
            best = fit
        if best.penalty != penalty:
            break
    return best


def _from_inverse(diagonal: Array, sign: int, root: Array, sample: Sample, penalty: float) -> Ridge:
    """The inverse of the penalised kernel is ``diag(diagonal) + sign * root.T @ root``."""
    mean = np.average(sample.targets, axis=0, weights=sample.weights)
    centred = sample.targets - mean
    dual = diagonal[:, None] * centred + root.T @ (sign * (root @ centred))

    # A unit's held-out residuals are its duals, divided by its block of that inverse.
    residuals = dual / (diagonal + sign * np.einsum("ij,ij->j", root, root))[:, None]
    _, units, sizes = np.unique(sample.units, return_inverse=True, return_counts=True)
    for size in np.unique(sizes[sizes > 1]):  # all units of one size at once
        chosen = np.flatnonzero(sizes[units] == size)
        rows = chosen[np.argsort(units[chosen], kind="stable")].reshape(-1, size)
        columns = root.T[rows]
        blocks = sign * (columns @ columns.swapaxes(1, 2)) + diagonal[rows, None] * np.eye(size)
        residuals[rows] = np.linalg.solve(blocks, dual[rows])
    return Ridge(
        dual=dual,
        intercept=mean + INTERCEPT * dual.sum(axis=0),
        held_out=sample.targets - residuals,
        error=float(np.average(np.square(residuals).sum(axis=1), weights=sample.weights)),
        penalty=penalty,
    )


def _failure(sample: Sample, penalty: float) -> Ridge:
    """The mean alone, which any search passes over."""
    mean = np.average(sample.targets, axis=0, weights=sample.weights)
    zeros = np.zeros_like(sample.targets)
    return Ridge(zeros, mean, zeros + mean, np.inf, penalty)


def _invert_root(matrix: Array) -> bool:
    """Overwrite it with the lower triangular R for which R.T @ R is its inverse, if there is one.

    In blocks, by NumPy's products: SciPy's LAPACK holds the GIL, and would stall the other workers.
    """
    blocks = [slice(start, start + BLOCK) for start in range(0, len(matrix), BLOCK)]
    for number, block in enumerate(blocks):
        row = matrix[block, : block.start]
        for earlier in reversed(blocks[:number]):  # it becomes this row of the Cholesky factor
            row[:, earlier] = row[:, : earlier.stop] @ matrix[earlier, : earlier.stop].T
        factor, has_failed = lapack.dpotrf(matrix[block, block] - row @ row.T, lower=True)
        if has_failed:
            return False
        inverse = lapack.dtrtri(factor, lower=True)[0]
        matrix[block, block] = inverse
        matrix[block, block.stop :] = 0
        row[:] = -inverse @ row
        for earlier in blocks[:number]:
            row[:, earlier] = row[:, earlier.start :] @ matrix[earlier.start : block.start, earlier]
    return True
