"""The splits of a fit, each with the domain that its networks get."""

from .._data.preparation import Prepared
from .._data.splits import Splits, make_splits
from .._data.targets import Classes, Quantities
from .._model.views import TABLE
from .._problem import Problem
from . import time_use
from .drift import SHORT_SHARE, has_late_change
from .extrapolation import constrained, fit_domain, line_tail
from .probe import Probe


def plan_splits(problem: Problem, prepared: Prepared, n_splits: int | None) -> Splits:
    """A domain says what a network does beyond its training range, in time or in any column."""
    loss = problem.objective.loss
    data = prepared.data
    has_classes = isinstance(prepared.task, Classes)
    splits = make_splits(data, n_splits, loss.n_outputs, has_classes)
    if all(recipe.follows_time for recipe in problem.recipes):
        return splits
    if data.ages is not None:
        probe = Probe(problem, prepared)
        use = time_use.best_use(splits, probe, prepared)
        short = data._replace(later_share=SHORT_SHARE)
        if has_late_change(probe, use, short):
            splits = make_splits(short, n_splits, loss.n_outputs, has_classes)
            use = time_use.best_use(splits, probe, prepared)
        return splits.map(use)
    is_regression = isinstance(prepared.task, Quantities)
    if is_regression and TABLE in data.train.rows and problem.settings.preset != "paper":
        is_code = prepared.transform.code_counts(TABLE) > 0
        domain = fit_domain(data.train, is_code, loss, line_tail(loss, prepared.transform.tail))
        domain = constrained(domain, prepared.constraints)
        return splits.map(lambda split: split._replace(domain=domain))
    return splits
