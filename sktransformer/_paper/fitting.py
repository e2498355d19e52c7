"""The values of the ``solver`` parameter, behind one interface."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .. import _stream as stream
from .._data.examples import Data
from .._families.recipe import Clock, HeldOut, Problem, Solution
from .._selection import select as ensemble
from . import descent as pgd


class Solver(NamedTuple):
    solve: Callable[..., Solution]  # from a problem, its data, n_jobs and verbose
    update: stream.Update  # for one batch of ``partial_fit``
    is_joint: bool  # it trains the networks together, on all rows, and so holds none out unasked


SOLVERS = {
    "adam": Solver(ensemble.solve, stream.update_by_adam, is_joint=False),
    "pgd": Solver(pgd.solve, stream.update_by_pgd, is_joint=True),
}


def cross_validate(
    solve: Callable[[Problem, Data], Solution], problem: Problem, data: Data
) -> Solution:
    """A joint solver's solution, with the held-out scores of further fits without a quarter.

    Intervals need one such fit, and ``oob_score`` all four.
    """
    quarters, parts = np.where(data.train.folds < 0, -1, data.train.folds % 4), []
    chosen = np.unique(quarters[quarters >= 0])[: 4 if problem.out_of_bag else 1]
    for done, quarter in enumerate(chosen):
        deadline = time.time() + Clock(problem.deadline).left / (1 + len(chosen) - done)
        rest = data._replace(train=data.train.subset(quarters != quarter))
        mixture = solve(replace(problem, existing=[], deadline=deadline), rest).mixture
        rows = np.flatnonzero(quarters == quarter)
        scores = mixture.scores(data.train.rows.select(rows), problem.objective.engine)
        parts.append((rows, scores))
    solution = solve(problem, data)
    if not parts:
        return solution
    rows, scores = map(np.concatenate, zip(*parts, strict=True))
    held_out = HeldOut(data.train.subset(rows), scores)
    return replace(solution, held_out=held_out, out_of_bag=held_out)
