"""The Shapley values of a game, exactly or by sampling. Nothing here knows about models."""

import math
from collections.abc import Callable

import numpy as np
from numpy import ndarray as Array

# A game maps (m, players) masks of the absent players, and the (m,) numbers of the donors that
# stand in for them, to (m, C) answers.
Game = Callable[[Array, Array], Array]


def exact_shares(game: Game, n_players: int, n_donors: int) -> tuple[Array, Array]:
    """From every subset of the players: their (players, C) values, and the answer without any."""
    n_subsets = 2**n_players
    # Subset s lacks the players whose bits are set in s, so the last subset is the empty one.
    absent = (np.arange(n_subsets)[:, None] >> np.arange(n_players)) % 2 == 1
    answers = game(absent.repeat(n_donors, axis=0), np.tile(np.arange(n_donors), n_subsets))
    answers = answers.reshape(n_subsets, n_donors, -1).mean(axis=1)

    # The chance that a given set of so many others precedes a player, in a random order.
    chances = np.zeros(n_players + 1)
    for size in range(n_players):
        chances[size] = 1 / (n_players * math.comb(n_players - 1, size))
    # A subset's answer is the "after" of each player in it, and the "before" of each other one.
    sizes = (~absent).sum(axis=1)
    weights = np.where(absent, -chances[sizes, None], chances[sizes - 1, None])
    return weights.T @ answers, answers[-1]


def sampled_shares(game: Game, n_players: int, n_donors: int) -> tuple[Array, Array]:
    """The same, if for each donor the players arrive in a random order, and in its reverse."""
    arrivals = np.random.default_rng(0).permuted([range(n_players)] * n_donors, axis=1)
    arrivals = np.vstack([arrivals, n_players - 1 - arrivals])  # (orders, players)
    n_stages = n_players + 1  # from nobody present to everybody
    absent = arrivals[:, None] >= np.arange(n_stages)[:, None]  # (orders, stages, players)
    donors = np.tile(np.arange(n_donors), 2).repeat(n_stages)
    answers = game(absent.reshape(-1, n_players), donors).reshape(len(arrivals), n_stages, -1)
    gains = np.take_along_axis(np.diff(answers, axis=1), arrivals[:, :, None], axis=1)
    return gains.mean(axis=0), answers[:, 0].mean(axis=0)


def adding_up_to(total: Array, shares: Array) -> Array:
    """The (players, C) shares, each moved by the same amount so that their sum is ``total``."""
    return shares + (total - shares.sum(axis=0)) / len(shares)
