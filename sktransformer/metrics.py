"""The quantities of the paper's theorem: the excess risk, and the rate at which its bound falls."""

from collections.abc import Iterable

import numpy as np
from numpy import ndarray as Array
from numpy.typing import ArrayLike
from scipy.special import entr

from ._checks import FLAG, check

__all__ = ["excess_log_loss", "excess_risk", "rate_exponent"]


def excess_risk(posterior: ArrayLike, y_pred: ArrayLike) -> float:
    """Misclassification probability of the predictions, less that of the Bayes classifier.

    A prediction that differs from the Bayes classifier's costs ``|2 m(x) - 1|``, and the result
    is the mean cost over the rows. No drawn label enters, so it is exact for these rows.

    Parameters
    ----------
    posterior : array-like of shape (n_samples,)
        The true ``m(x) = P(y = 1 | x)`` of each row.
    y_pred : array-like of shape (n_samples,)
        Predicted labels, in {0, 1} or in {-1, 1}.

    Returns
    -------
    float
        Between 0, for the Bayes classifier, and 1.

    Examples
    --------
    >>> from sktransformer.metrics import excess_risk
    >>> excess_risk([0.75, 0.25], [1, 1])
    0.25
    """
    posterior, y_pred = _check_pair(posterior, "y_pred", y_pred)
    if not (np.isin(y_pred, (0, 1)).all() or np.isin(y_pred, (-1, 1)).all()):
        raise ValueError(
            "y_pred must hold labels in {0, 1} or in {-1, 1}, as predict returns them; "
            f"its values include {np.unique(y_pred)[:5].tolist()}."
        )
    differs_from_bayes = (y_pred == 1) != (posterior >= 0.5)
    return float(np.mean(np.abs(2 * posterior - 1) * differs_from_bayes))


def excess_log_loss(posterior: ArrayLike, decision: ArrayLike) -> float:
    """Expected logistic loss of a decision function, less that of the true log-odds.

    This is the quantity that the paper's proof bounds first. No drawn label enters.

    Parameters
    ----------
    posterior : array-like of shape (n_samples,)
        The true ``m(x) = P(y = 1 | x)`` of each row.
    decision : array-like of shape (n_samples,)
        f(x), as ``decision_function`` returns it.

    Returns
    -------
    float
        The mean Kullback-Leibler divergence of the predicted from the true probabilities.
    """
    m, f = _check_pair(posterior, "decision", decision)  # in the paper's notation
    not_finite = f[~np.isfinite(f)]
    if not_finite.size:
        raise ValueError(f"decision must hold finite log-odds, got {not_finite[0]}.")
    expected_loss = m * np.logaddexp(0, -f) + (1 - m) * np.logaddexp(0, f)
    excess = float(np.mean(expected_loss - entr(m) - entr(1 - m)))
    return max(excess, 0.0)  # it is negative only by rounding


def rate_exponent(constraints: Iterable[tuple[float, int]], *, margin: bool = False) -> float:
    """The positive exponent r in the paper's bound on the excess risk, ``(log n)^3 n^-r``.

    A pair ``(p, K*)`` gives ``min(p / (2 (2p + K*)), 1/6)``, or twice that under the margin
    condition, and the pair with the smallest exponent decides. On a log-log plot of risk against
    n, the bound's slope is ``-r``, the logarithmic factor aside.

    Parameters
    ----------
    constraints : iterable of (float, int)
        The smoothness p and order K* of each kind of function in the hierarchical composition
        model. p may be ``numpy.inf``.
    margin : bool, default=False
        Whether the margin condition holds: for every n, the odds ``m / (1 - m)`` or their inverse
        exceed ``n^(1/3)`` with probability at least ``1 - n^(-1/3)``.

    Returns
    -------
    float
        The exponent r: at most 1/6, or 1/3 under the margin condition.

    Examples
    --------
    >>> from sktransformer.metrics import rate_exponent
    >>> rate_exponent([(1, 2), (3, 1)])
    0.125
    >>> rate_exponent([(1, 2), (3, 1)], margin=True)
    0.25
    """
    check("margin", margin, FLAG)
    # p / (2p + K*), in a form that holds for an infinite p.
    exponents = [1 / (2 + order / p) for p, order in _check_constraints(constraints)]
    exponent = min(1 / 3, *exponents)
    return exponent if margin else exponent / 2


def _check_pair(posterior: ArrayLike, name: str, values: ArrayLike) -> tuple[Array, Array]:
    """The posterior and the argument called `name`, as float vectors of one length."""
    posterior = _as_vector("posterior", posterior)
    values = _as_vector(name, values)
    if len(posterior) != len(values):
        raise ValueError(
            f"posterior has {len(posterior)} rows and {name} has {len(values)}. Match them."
        )
    is_probability = (posterior >= 0) & (posterior <= 1)  # false for NaN too
    if not is_probability.all():
        invalid = posterior[~is_probability][0]
        raise ValueError(f"posterior must hold probabilities from 0 to 1, got {invalid}.")
    return posterior, values


def _as_vector(name: str, values: ArrayLike) -> Array:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold numbers, got dtype {array.dtype}.")
    if array.ndim != 1 or len(array) == 0:
        raise ValueError(f"{name} must hold one value for each row, got shape {array.shape}.")
    return np.asarray(array, float)


def _check_constraints(constraints: Iterable[tuple[float, int]]) -> list[tuple[float, float]]:
    try:
        pairs = [(p, order) for p, order in constraints]
        are_valid = all(p > 0 and order >= 1 and float(order).is_integer() for p, order in pairs)
    except (TypeError, ValueError):  # of what is no pair, or no number
        are_valid = False
    if not are_valid or not pairs:
        raise ValueError(
            "constraints must be one or more (p, K*) pairs such as [(2, 3)], with p positive and "
            f"K* a whole number from 1 up, got {constraints!r}."
        )
    return [(float(p), float(order)) for p, order in pairs]
