"""What a stream may not change, and the signs that a fit has gone wrong."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ._checks import warn
from ._data.examples import Examples
from ._data.hashing import hash_rows
from ._families.recipe import Objective, divergence
from ._fitted import FittedModel
from ._problem import Solution
from ._settings import Settings

SAMPLE_SIZES = (1, 48)  # of the rows that show a model not to be constant; one pair nearly always


def check_continues(previous: FittedModel, settings: Settings) -> None:
    before = previous.origin.settings
    now = settings.fixed()
    for name in sorted(now.keys() | before.keys()):
        old = before.get(name, "auto")
        new = now.get(name, "auto")
        if new != old:
            raise ValueError(
                f"partial_fit continues the fitted networks, but {name} changed from {old!r} to "
                f"{new!r}. Restore it, or start anew with sklearn.base.clone."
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
    all_rows = np.arange(train.n_rows)
    unlike_first = np.flatnonzero((train.targets != train.targets[0]).any(axis=1))  # however rare
    for size in SAMPLE_SIZES:
        spaced = [rows[:: len(rows) // size + 1] for rows in (all_rows, unlike_first)]
        sample = train.subset(np.concatenate(spaced))
        rows = sample.rows.take(slice(None))
        scores = solution.mixture.scores(rows, objective.engine)
        if not np.isfinite(scores).all():
            raise divergence(learning_rate)
        if np.ptp(scores, axis=0).max() > 1e-6 or not unlike_first.size:
            return
    # A constant may also be the right answer: for equal rows, for a rare class under a small beta,
    # or when held-out rows contradict the networks. Blame the step only if training got nowhere.
    chance = objective.loss.values(np.zeros_like(scores), sample.targets).mean()
    last_losses = solution.loss_curve[-10:]
    is_at_chance = last_losses.size and last_losses.mean() > 0.99 * chance
    rows_differ = np.ptp(hash_rows(rows.main._replace(values=np.nan_to_num(rows.main.values))))
    if learning_rate is not None and is_at_chance and rows_differ:
        raise divergence(learning_rate)
    warn(
        "The fitted model gives every row the same prediction: either X says nothing about y, or "
        "training diverged. Lower learning_rate, raise beta, or use standardize=True if X has very "
        "large or small values.",
        ConvergenceWarning,
    )
