"""The values of the ``solver`` parameter, behind one interface."""

from collections.abc import Callable
from typing import NamedTuple

from .._data.examples import Data
from . import ensemble, pgd, stream
from .problem import Problem, Solution


class Solver(NamedTuple):
    solve: Callable[[Problem, Data, int | None, bool], Solution]  # given n_jobs and verbose
    update: stream.Update  # for one batch of ``partial_fit``


SOLVERS = {
    "adam": Solver(ensemble.solve, stream.update_by_adam),
    "pgd": Solver(pgd.solve, stream.update_by_pgd),
}
