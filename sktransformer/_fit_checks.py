"""What a later call may not change, and the signs that a fit has gone wrong."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ._checks import warn
from ._data.examples import Examples
from ._data.hashing import hash_rows
from ._data.preparation import Request
from ._families.recipe import Objective, Solution, divergence
from ._fitted import FittedModel
from ._settings import Settings


def check_continues(previous: FittedModel, settings: Settings) -> None:
    before = previous.origin.settings | {"n_networks": len(previous.mixture.networks)}
    now = settings.fixed() | {"n_networks": settings.n_networks}
    remedy = "or start anew with sklearn.base.clone"
    _check_unchanged(now, before, "partial_fit continues the fitted networks", remedy)


def check_warm_start(previous: FittedModel, request: Request) -> None:
    settings, origin, n_fitted = request.settings, previous.origin, len(previous.mixture.networks)
    remedy = "or set warm_start=False to fit anew"
    if settings.n_networks < n_fitted:
        raise ValueError(
            f"warm_start=True can only add networks, but n_networks={settings.n_networks} is fewer "
            f"than the {n_fitted} already fitted. Raise n_networks, {remedy}."
        )
    reason = "warm_start=True only adds networks"
    _check_unchanged(settings.fixed(), origin.settings, reason, remedy)
    used = request.validation.X is not None, request.train.groups is not None
    if origin.cuts and used != (origin.has_validation, origin.cuts.grouped):
        raise ValueError(
            "warm_start=True must hold rows out as the first fit did, since the outer weights rely "
            f"on which rows each network has seen. Pass X_val and groups as then, {remedy}."
        )


def _check_unchanged(now: dict, before: dict, reason: str, remedy: str) -> None:
    for name in sorted(now.keys() | before.keys()):
        if (new := now.get(name, "auto")) != (old := before.get(name, "auto")):
            raise ValueError(
                f"{reason}, but {name} changed from {old!r} to {new!r}. Restore it, {remedy}."
            )


def check_outcome(
    objective: Objective, solution: Solution, train: Examples, settings: Settings
) -> None:
    if solution.is_hurried and settings.n_steps is None:
        warn(
            f"max_time={settings.max_time} left too little time to try every kind of network "
            "properly, so the model may be poor. Raise max_time, or set it to None.",
            ConvergenceWarning,
        )
    if any(network.varies for network in solution.mixture.networks):
        _check_not_constant(objective, solution, train, settings.learning_rate)


def _check_not_constant(
    objective: Objective, solution: Solution, train: Examples, learning_rate: float | None
) -> None:
    """A step that is too long can kill every unit, or take w to 0, and leave the loss finite."""
    others = np.flatnonzero((train.targets != train.targets[0]).any(axis=1))  # however rare
    for count in 1, 48:  # two rows nearly always settle it
        parts = np.arange(len(train.targets)), others
        some = train.subset(np.concatenate([part[:: len(part) // count + 1] for part in parts]))
        rows = some.rows.take(slice(None))
        scores = solution.mixture.scores(rows, objective.engine)
        if not np.isfinite(scores).all():
            raise divergence(learning_rate)
        if np.ptp(scores, axis=0).max() > 1e-6 or not others.size:
            return
    # A constant may also be the right answer: for equal rows, for a rare class under a small beta,
    # or when held-out rows contradict the networks. Blame the step only if training got nowhere.
    chance = objective.loss.values(np.zeros_like(scores), some.targets).mean()
    last_losses = solution.loss_curve[-10:]
    at_chance = last_losses.size and last_losses.mean() > 0.99 * chance
    differ = np.ptp(hash_rows(rows.main._replace(values=np.nan_to_num(rows.main.values))))
    if learning_rate is not None and at_chance and differ:
        raise divergence(learning_rate)
    warn(
        "The fitted model gives every row the same prediction: either X says nothing about y, or "
        "training diverged. Lower learning_rate, raise beta, or use standardize=True if X has very "
        "large or small values.",
        ConvergenceWarning,
    )
