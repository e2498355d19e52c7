"""Kernel ridge regression, whose outputs on held-out rows come with the solution."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from scipy.linalg import lapack

BLOCK = 128
SEARCH_ROWS = 1000  # on which the penalty is chosen
INTERCEPT = 10.0  # a constant feature's square: large, so that it is barely penalised


class Sample(NamedTuple):
    targets: Array  # (m, C)
    weights: Array  # (m,) of mean about 1
    blocks: Array  # rows with equal numbers are held out together
    independence: float = 1.0  # the fraction of an independent row that each is worth

    def head(self, count: int) -> "Sample":
        targets, weights, blocks = (rows[:count] for rows in self[:3])
        return Sample(targets, weights, blocks, self.independence)


class Ridge(NamedTuple):
    """The fit is ``kernel @ dual + intercept``."""

    dual: Array
    intercept: Array
    held_out: Array  # each row's output, had it and its block been left out
    error: float  # their mean square
    penalty: float


def solve(kernel: Array, sample: Sample, penalty: float, overwrite: bool = False) -> Ridge:
    """``kernel`` has a diagonal of about 1. Fewer features than rows may stand in its place."""
    targets, weights, blocks, _ = sample
    mean = np.average(targets, axis=0, weights=weights)
    # The inverse of the penalised kernel is ``diag(diagonal) + sign * root.T @ root``.
    if kernel.shape[1] < len(kernel):  # by Woodbury's identity
        features = np.column_stack([kernel, np.full(len(kernel), INTERCEPT**0.5)])
        root = features.T * weights @ features + penalty * np.eye(features.shape[1])
        is_solved, diagonal, sign = _invert_root(root), weights / penalty, -1
        root = root @ (features.T * weights) / penalty**0.5
    else:
        root = np.add(kernel, INTERCEPT, out=kernel if overwrite else None)
        root[np.diag_indices_from(root)] += penalty / weights
        is_solved, diagonal, sign = _invert_root(root), 0 * weights, 1
    if not is_solved:
        return Ridge(0 * targets, mean, 0 * targets + mean, np.inf, penalty)
    dual = diagonal[:, None] * (targets - mean) + root.T @ (sign * (root @ (targets - mean)))
    residuals = dual / (diagonal + sign * np.einsum("ij,ij->j", root, root))[:, None]
    _, numbers, sizes = np.unique(blocks, return_inverse=True, return_counts=True)
    for size in np.unique(sizes[sizes > 1]):  # all blocks of one size at once
        own = np.flatnonzero(sizes[numbers] == size)
        rows = own[np.argsort(numbers[own], kind="stable")].reshape(-1, size)
        columns = root.T[rows]
        inverses = sign * (columns @ columns.swapaxes(1, 2)) + diagonal[rows, None] * np.eye(size)
        residuals[rows] = np.linalg.solve(inverses, dual[rows])
    error = float(np.average(np.square(residuals).sum(axis=1), weights=weights))
    return Ridge(dual, mean + INTERCEPT * dual.sum(axis=0), targets - residuals, error, penalty)


def _invert_root(matrix: Array) -> bool:
    """Overwrite it with the lower triangular R for which R.T @ R is its inverse, if there is one.

    In blocks, by NumPy's products: SciPy's LAPACK holds the GIL, and would stall the other workers.
    """
    blocks = [slice(start, start + BLOCK) for start in range(0, len(matrix), BLOCK)]
    for i, own in enumerate(blocks):
        row = matrix[own, : own.start]
        for j in reversed(blocks[:i]):  # it becomes this row of the Cholesky factor
            row[:, j] = row[:, : j.stop] @ matrix[j, : j.stop].T
        factor, failed = lapack.dpotrf(matrix[own, own] - row @ row.T, lower=True)
        if failed:
            return False
        matrix[own, own] = inverse = lapack.dtrtri(factor, lower=True)[0]
        matrix[own, own.stop :] = 0
        row[:] = -inverse @ row
        for j in blocks[:i]:
            row[:, j] = row[:, j.start :] @ matrix[j.start : own.start, j]
    return True


def search(kernel: Array, sample: Sample, penalty: float) -> Ridge:
    """From this penalty, walk downhill in the held-out error of the first rows."""
    kernel, sample = kernel[:SEARCH_ROWS, :SEARCH_ROWS], sample.head(SEARCH_ROWS)
    best = solve(kernel, sample, penalty)
    for factor in (4, 1 / 4):
        while 1e-4 < best.penalty * factor < 1e3:
            fit = solve(kernel, sample, best.penalty * factor)
            if fit.error > 0.999 * best.error:
                break
            best = fit
        if best.penalty != penalty:
            break
    return best
