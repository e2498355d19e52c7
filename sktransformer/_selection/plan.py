"""The splits of a fit, each with the domain that its networks get."""

from .._data.preparation import Prepared
from .._data.splits import Splits, make_splits
from .._data.targets import Classes, Quantities
from .._model.views import TABLE
from .._problem import Problem
from . import time_use
from .extrapolation import constrained, fit_domain, line_tail


def plan_splits(problem: Problem, prepared: Prepared, n_splits: int | None) -> Splits:
    """A domain says what a network does beyond its training range, in time or in any column."""
    loss = problem.objective.loss
    data = prepared.data
    splits = make_splits(data, n_splits, loss.n_outputs, isinstance(prepared.task, Classes))
    if data.ages is not None:
        return time_use.with_best_use(splits, problem, prepared)
    is_regression = isinstance(prepared.task, Quantities)
    if is_regression and TABLE in data.train.rows and problem.settings.preset != "paper":
        is_code = prepared.transform.code_counts(TABLE) > 0
        domain = fit_domain(data.train, is_code, loss, line_tail(loss, prepared.transform.tail))
        domain = constrained(domain, prepared.constraints)
        return splits.map(lambda split: split._replace(domain=domain))
    return splits
