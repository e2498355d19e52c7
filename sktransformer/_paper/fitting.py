"""A fit under ``solver="pgd"``, which trains all networks together and holds out no row unasked."""

import time
from dataclasses import replace

import numpy as np

from .._data.examples import Data, Examples, HeldOut
from .._data.preparation import Prepared
from .._data.splits import Split
from .._data.targets import Quantities
from .._families.recipe import Clock
from .._problem import Problem, Solution
from .._selection.plan import plan_splits
from .descent import descend


def fit_jointly(problem: Problem, prepared: Prepared) -> Solution:
    settings = problem.settings
    splits = plan_splits(problem, prepared, None)
    first = splits.trained[0]
    has_validation = prepared.data.validation is not None
    if has_validation or (settings.early_stopping and not splits.lack_latest_rows):
        solution, _ = _descend_on(first, problem, watches_held_out=True)
        return replace(solution, held_out=_answers(problem, [solution], [first], splits.held_out))

    # Further fits, each without some rows, answer for those. Intervals need one, as does time.
    if settings.oob_score:
        tested = splits.trained
    elif isinstance(prepared.task, Quantities) or splits.lack_latest_rows:
        tested = splits.trained[:1]
    else:
        tested = []
    solutions = []
    last_step = None
    for number, split in enumerate(tested):
        seconds = Clock(problem.deadline).left / (1 + len(tested) - number)
        timed = replace(problem, deadline=time.time() + seconds)
        solution, best_step = _descend_on(split, timed, splits.lack_latest_rows)
        solutions.append(solution)
        if splits.lack_latest_rows and number == 0:
            last_step = max(best_step, 1)
    solution, _ = _descend_on(splits.final, problem, watches_held_out=False, last_step=last_step)
    return replace(solution, held_out=_answers(problem, solutions, tested, splits.held_out))


def _descend_on(
    split: Split, problem: Problem, watches_held_out: bool, last_step: int | None = None
) -> tuple[Solution, int]:
    watched = split.held_out if watches_held_out and split.held_out.n_rows else None
    solution, best_step = descend(problem, Data(split.train, watched), last_step=last_step)
    return replace(solution, mixture=solution.mixture.with_domain(split.domain)), best_step


def _answers(
    problem: Problem, solutions: list[Solution], splits: list[Split], held_out: Examples
) -> HeldOut | None:
    """Each solution's scores for the rows that its split held out."""
    if not splits or not held_out.n_rows:
        return None
    scores = [
        solution.mixture.scores(held_out.rows.select(split.places), problem.objective.engine)
        for solution, split in zip(solutions, splits, strict=True)
    ]
    places = np.concatenate([split.places for split in splits])
    return HeldOut(held_out.subset(places), np.concatenate(scores))
