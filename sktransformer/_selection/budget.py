"""How ``n_networks`` and ``max_time`` are spent."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy import ndarray as Array

from .._families.recipe import Clock, Recipe, has_teachers
from .._problem import Problem
from .._settings import N_NETWORKS, Settings

if TYPE_CHECKING:
    from .cross_fitting import CrossFit

NETWORKS_PER_SPLIT = 4  # a split costs a network of each trained kind, and there are about so many
# A kind may keep as many networks as its share of the weight is of ``n_networks``. New ones are
# trained only up to this fraction of that, since each adds less than the one before.
TRAINED_FRACTION = 0.75
TAUGHT_PER_VIEW = 4  # networks, under "auto"
PANEL_NETWORKS = 8  # likewise, with ``series_features``
TEACHERS_TIME = 0.6  # of ``max_time``; the students get the rest


def with_auto_size(settings: Settings, recipes: Sequence[Recipe]) -> Settings:
    """A student does the work of several networks, so a mixture of them is smaller."""
    if settings.has_auto_size and settings.series_features is not None:
        return replace(settings, n_networks=PANEL_NETWORKS)
    if not (settings.has_auto_size and has_teachers(settings, recipes)):
        return settings
    n_views = len({recipe.view for recipe in recipes})
    return replace(settings, n_networks=min(TAUGHT_PER_VIEW * n_views, N_NETWORKS))


def count_splits(problem: Problem) -> int | None:
    """How many folds to hold out; None for as many as the splits allow."""
    if problem.settings.oob_score:
        return None
    n_networks = N_NETWORKS if problem.teaches else problem.settings.n_networks
    return math.ceil(n_networks / NETWORKS_PER_SPLIT)


def count_networks(
    fits: list["CrossFit"], weights: Array, problem: Problem, n_reserved: int
) -> list[int]:
    """How many networks each kind gets in the mixture. ``n_reserved`` places are left, if need be.

    The first kind always gets one, so that there is a Transformer to inspect and to train on.
    """
    settings = problem.settings
    counts = (weights > 0).astype(int)
    counts[0] = 1
    quotas = settings.n_networks * weights / max(weights.sum(), 1e-300)
    fraction = TRAINED_FRACTION if settings.n_steps is None else 1.0
    limits = np.ones(len(fits), int)
    for number, (fit, quota) in enumerate(zip(fits, quotas, strict=True)):
        if fit.recipe.is_random:
            n_kept = min(len(fit.networks), math.ceil(quota))
            limits[number] = max(n_kept, round(fraction * quota))
    if problem.teaches and weights[0]:  # students fill whatever places are left
        limits[0] = settings.n_networks

    # Sainte-Laguë's method: the next place goes to the highest quota / (places won + 0.5).
    for _ in range(settings.n_networks - n_reserved - counts.sum()):
        claims = np.where(counts < limits, quotas / (counts + 0.5), 0)
        if not claims.any():
            break
        counts[claims.argmax()] += 1
    return counts.tolist()


def network_clock(deadline: float, n_trained_kinds: int, n_rounds: int, n_workers: int) -> Clock:
    """Under ``max_time``, a few good networks beat many hurried ones.

    So the time is planned for ``n_rounds`` of each trained kind, and one more for the other kinds.
    """
    share = min(n_workers / (n_rounds * n_trained_kinds + 1), 1 / n_rounds)
    return Clock(deadline, max(share * Clock(deadline).left, 1e-3))
