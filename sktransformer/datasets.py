"""Synthetic classification problems whose true posterior is known."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import ndarray as Array
from numpy.random import RandomState
from scipy.special import expit
from sklearn.utils import check_random_state

from ._checks import COUNT, NONE, POSITIVE, Rule, check, integers, is_number

__all__ = ["make_hierarchical_classification"]

_MAX_LEAVES = 1024  # their number is exponential in the depth, so a slip would never finish
_N_REFERENCE_ROWS = 4096  # centres each function's median to within about 1% of the rows
_MANTISSA_BITS = 52  # a float64 resolves no more halvings of a grid than this
_MIXING_MULTIPLIERS = (0xBF58476D1CE4E5B9, 0x94D049BB133111EB)  # SplitMix64's, which hash well
_ZERO = Rule("0", lambda value: is_number(value) and value == 0)
_SMOOTHNESS = Rule("a number > 0", lambda value: is_number(value) and value > 0)


def make_hierarchical_classification(
    n_samples: int,
    *,
    n_tokens: int = 4,
    token_dim: int = 2,
    n_informative_tokens: int | None = None,
    smoothness: float | Sequence[float] = 2.0,
    order: int | Sequence[int] = 2,
    depth: int = 2,
    noise: float = 0.25,
    problem_seed: int = 0,
    return_posterior: bool = False,
    random_state: int | RandomState | None = None,
) -> tuple[Array, ...]:
    """Sample a two-class problem whose posterior is a hierarchical composition model.

    Rows are uniform on ``[-1, 1]`` in every column. The posterior ``m(x) = P(y = 1 | x)`` is a
    tree of random functions, `depth` levels deep, whose leaves are columns of `X`. Each function
    has `order` arguments and the given `smoothness`. The classes are about equally likely.

    Parameters
    ----------
    n_samples : int
        Number of rows.
    n_tokens : int, default=4
        Tokens in a row, l. Those after the informative ones are irrelevant: adding more changes
        neither the posterior nor, for one `random_state`, the labels and the earlier columns.
    token_dim : int, default=2
        Values in a token, d.
    n_informative_tokens : int, default=None
        The tree's leaves are dealt in turn to this many leading tokens, and share columns if there
        are too few. None takes the fewest tokens that give each leaf a column of its own.
    smoothness : float or list of float, default=2.0
        The smoothness p of every function: with ``p = q + s``, q whole and ``0 < s <= 1``, its
        derivatives of order q are Hölder continuous with exponent s. Positive, or ``numpy.inf``.
        A list has one for each of the `depth` levels, from the leaves up.
    order : int or list of int, default=2
        The number of arguments K* of every function, or likewise a list.
    depth : int, default=2
        Levels of composition. At 1, the posterior is one function of `order` columns.
    noise : float, default=0.25
        How far the posterior stays from 0 and 1. Its log-odds are ``z / noise``, where the tree's
        score z has median 0 and standard deviation 1. At 0 the labels are free of noise. The
        value does not move the Bayes classifier's boundary.
    problem_seed : int, default=0
        Chooses the functions and the leaves. Keep it to sample one problem again.
    return_posterior : bool, default=False
        Whether to return the posterior too.
    random_state : int, RandomState instance or None, default=None
        Chooses the rows and their labels.

    Returns
    -------
    X : ndarray of shape (n_samples, n_tokens * token_dim)
        The rows, flattened token by token.
    y : ndarray of shape (n_samples,)
        The labels, 0 or 1.
    posterior : ndarray of shape (n_samples,)
        ``P(y = 1 | x)`` for each row. Only if `return_posterior` is true.

    Notes
    -----
    Each function is a quadratic plus bumps of random sign on ever finer grids: halving the cells
    divides the bumps' height by ``2 ** p``. So, down to floating-point precision, it has
    smoothness p and no more, throughout its domain and jointly in all its arguments. The inner
    functions end in a tanh and the outermost in the logistic function, which changes neither.

    With ``noise=0`` the posterior jumps from 0 to 1, which breaks the theorem's assumption of
    smoothness. To meet its margin condition at a given n, take a small positive `noise`.

    Examples
    --------
    >>> from sktransformer.datasets import make_hierarchical_classification
    >>> X, y, posterior = make_hierarchical_classification(
    ...     100, n_tokens=5, token_dim=3, return_posterior=True, random_state=0
    ... )
    >>> X.shape, y.shape, posterior.shape
    ((100, 15), (100,), (100,))
    """
    check("n_samples", n_samples, COUNT)
    check("n_tokens", n_tokens, COUNT)
    check("token_dim", token_dim, COUNT)
    check("depth", depth, COUNT)
    n_tokens = int(n_tokens)
    token_dim = int(token_dim)
    orders = _by_level("order", order, depth, COUNT)
    smoothnesses = _by_level("smoothness", smoothness, depth, _SMOOTHNESS)
    check("n_informative_tokens", n_informative_tokens, NONE, COUNT)
    check("problem_seed", problem_seed, integers(0))
    check("noise", noise, POSITIVE, _ZERO)
    n_informative = _count_informative(n_informative_tokens, n_tokens, token_dim, orders)

    # The irrelevant tokens are drawn last, one after another, so that adding one changes no other.
    rng = check_random_state(random_state)
    informative = rng.uniform(-1, 1, (n_samples, n_informative * token_dim))
    label_draws = rng.uniform(size=n_samples)
    irrelevant = rng.uniform(-1, 1, (n_tokens - n_informative, n_samples, token_dim))

    problem_rng = RandomState([problem_seed, 1])  # not random_state's stream, if equal
    leaves = _deal_leaves(math.prod(orders), n_informative, token_dim, problem_rng)
    score = _tree_score(informative, leaves, smoothnesses, orders, problem_rng)
    posterior = expit(score / noise) if noise > 0 else (score >= 0).astype(np.float64)

    X = np.hstack([informative, *irrelevant])
    y = (label_draws < posterior).astype(np.int64)
    if return_posterior:
        return X, y, posterior
    return X, y


def _by_level(name: str, value: Any, depth: int, rule: Rule) -> list:
    """Check a parameter that is one value, or one for each level, and return it as the latter."""
    is_list = np.shape(value) == (depth,) and all(map(rule.accepts, value))
    check(name, value, rule, Rule(f"a list of depth={depth} of those", lambda _: is_list))
    return np.broadcast_to(value, depth).tolist()


def _count_informative(
    requested: int | None, n_tokens: int, token_dim: int, orders: list[int]
) -> int:
    """Resolve `n_informative_tokens`. The result must not depend on `n_tokens`."""
    order = orders[0] if len(set(orders)) == 1 else orders  # as the messages show it
    depth = len(orders)
    if sum(map(math.log2, orders)) > math.log2(_MAX_LEAVES):
        raise ValueError(
            f"order={order} and depth={depth} give more than {_MAX_LEAVES} leaves. Lower either."
        )
    n_leaves = math.prod(orders)
    count = math.ceil(n_leaves / token_dim) if requested is None else int(requested)
    fewest = math.ceil(orders[0] / token_dim)  # one function's arguments are distinct columns
    if not fewest <= count <= n_leaves:
        raise ValueError(
            f"n_informative_tokens must be from {fewest} to {n_leaves} when order={order}, "
            f"depth={depth} and token_dim={token_dim}, got {count}."
        )
    if count > n_tokens:
        raise ValueError(
            f"n_tokens={n_tokens} is less than the problem's {count} informative tokens. "
            "Raise n_tokens, or lower n_informative_tokens, order or depth."
        )
    return count


def _deal_leaves(n_leaves: int, n_tokens: int, token_dim: int, rng: RandomState) -> Array:
    """Each leaf's column: one from every token in turn, and none twice until all are used."""
    by_token = [token * token_dim + rng.permutation(token_dim) for token in range(n_tokens)]
    return np.resize(np.transpose(by_token), n_leaves)


def _tree_score(
    X: Array, leaves: Array, smoothnesses: list[float], orders: list[int], rng: RandomState
) -> Array:
    """Draw a tree from `rng`, and evaluate its root on the rows of `X`."""
    # Rows that belong to the problem fix each function's centre and scale; the sample never does.
    reference = rng.uniform(-1, 1, (_N_REFERENCE_ROWS, X.shape[1]))
    values = np.vstack([reference, X])[:, leaves]  # (rows, nodes of the level)
    for smoothness, order in zip(smoothnesses, orders, strict=True):
        arguments = np.hsplit(values, values.shape[1] // order)  # of each function of this level
        scores = np.column_stack([_random_function(u, float(smoothness), rng) for u in arguments])
        scores -= np.median(scores[:_N_REFERENCE_ROWS], axis=0)
        scores /= np.std(scores[:_N_REFERENCE_ROWS], axis=0)
        values = np.tanh(scores)
    return scores[_N_REFERENCE_ROWS:, 0]


def _random_function(u: Array, smoothness: float, rng: RandomState) -> Array:
    """Draw a function on [-1, 1]^order from `rng`, and evaluate it on the rows of `u`."""
    total = _random_quadratic(u, rng)
    # Drawn for every scale, so that the rest of the tree is the same at any smoothness.
    shifts = rng.uniform(size=(_MANTISSA_BITS, u.shape[1]))
    salts = rng.randint(2**63, size=_MANTISSA_BITS, dtype=np.uint64)
    n_scales = int(_MANTISSA_BITS / max(smoothness, 1))  # finer ones are lost to rounding
    for scale in range(1, n_scales + 1):
        total += _bumps(u, smoothness, scale, shifts[scale - 1], salts[scale - 1])
    return total


def _random_quadratic(u: Array, rng: RandomState) -> Array:
    """A weighted sum of the arguments and of neighbours' products, in which every term counts."""
    terms = np.hstack([u, 2 * u[:, :-1] * u[:, 1:]])
    signs = rng.choice([-1, 1], terms.shape[1])
    sizes = rng.uniform(0.5, 1, terms.shape[1])
    return (terms * (signs * sizes)).sum(axis=1) / u.shape[1]


def _bumps(u: Array, smoothness: float, scale: int, shift: Array, salt: np.uint64) -> Array:
    """A bump of random sign in each cell of a grid, which has 2 ** scale cells along an axis."""
    height = 2.0 ** (-scale * smoothness)
    if smoothness.is_integer():
        # For a whole p every scale adds equally to the p-th derivative, which would then be
        # unbounded. A summable factor bounds it, and is too weak to raise the smoothness.
        height /= scale**1.1
    cell, offset = np.divmod(2.0 ** (scale - 1) * u + shift, 1)
    # A bump meets its neighbours with smoothness floor(p) + 1, which is above p.
    bump = np.prod(4 * offset * (1 - offset), axis=1) ** (math.floor(smoothness) + 1)
    return height * _cell_signs(cell, salt) * bump


def _cell_signs(cells: Array, salt: np.uint64) -> Array:
    """A fixed random sign for each row of grid indices, hashed because the grids are too large."""
    state = np.full(len(cells), salt)
    for index in cells.astype(np.int64).view(np.uint64).T:
        state += index
        for multiplier in _MIXING_MULTIPLIERS:
            state ^= state >> np.uint64(30)
            state *= np.uint64(multiplier)
    top_bit = state >> np.uint64(63)
    return np.where(top_bit, 1.0, -1.0)
