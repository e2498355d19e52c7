"""A row as a game, whose players are its columns or tokens, and then its words and events."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from ._masking import masked_answers, neutral_row, read_background
from ._shapley import Game, adding_up_to, exact_shares, sampled_shares
from ._subject import PAST, Reader, Sequences, Subject, Views

MANY_EVALS = 4096  # predictions for a row of few columns: all subsets of six, with 64 donors
FEW_COLUMNS = 6  # with more, the subsets are too many to try them all against a background
FEW_EVALS = 160  # the fewest predictions for a row whose orders are sampled
EVALS_PER_PLAYER = 8  # a wide row still gets four orders, each also in reverse
MAX_BACKGROUND = 256  # rows; more would hardly move their mean answer
MAX_PLAYERS = 64  # more tokens, words or events are taken away in this many blocks, to bound work
FIELD_DONORS = 2  # a history's total is known by then, so a rough division among its fields will do
MIN_INNER_ORDERS = 4  # so that the shares within a long text do not rest on a single order
NO_PLAYER = -1  # marks a token that is never taken away; as an index, it finds an appended entry


class RowShares(NamedTuple):
    """How one row's answer is divided, for all C outputs."""

    base: Array  # (C,) the answer without any of the row's values
    values: Array  # (tokens of the longest row, C)
    within: dict[str, Array]  # for each text or history, by name: (words or events, C)

    def of_output(self, output: int) -> "RowShares":
        """The same without the last axis."""
        within = {name: shares[:, output] for name, shares in self.within.items()}
        return RowShares(self.base[output], self.values[:, output], within)


def explain_rows(
    subject: Subject, X: Reader, background: Any, max_evals: int | None
) -> Iterator[RowShares]:
    """The shares of each row of X in turn."""
    if background is None:
        donors = neutral_row(subject, X, None)
    else:
        donors = read_background(subject, background, MAX_BACKGROUND)
    explainer = _Explainer(subject, donors, subject.width(X), max_evals)
    for part in X.parts():
        rows = subject.transform.parse(X, part)
        for i in range(rows.n_rows):
            yield explainer.explain(rows.take(slice(i, i + 1)))


class _Explainer:
    """Explains one parsed row at a time, against the same donors."""

    def __init__(self, subject: Subject, donors: Views, width: int, max_evals: int | None) -> None:
        self.subject = subject
        self.donors = donors
        self.width = width
        self.max_evals = max_evals
        self._bias: Array | None = None  # the same for every row, so it is measured once

    def explain(self, row: Views) -> RowShares:
        players = _players(self.subject, row)
        player_shares, base = self._player_shares(row, players)
        shares = _token_shares(player_shares, players)

        within = {}
        for name, owners in self.subject.parts.items():
            columns = np.unique(owners)
            total = shares[columns].sum(axis=0)
            if len(columns) > 1:
                shares[columns] = self._field_shares(row, columns, len(shares), total)
            if name != PAST:  # which has one token
                is_text = self.subject.layout.columns[columns[0]].kind == "text"
                within[name] = _inner_shares(self.subject, row, name, is_text, total)
        padded = np.pad(shares, ((0, self.width - len(shares)), (0, 0)))
        return RowShares(base, padded, within)

    def _player_shares(self, row: Views, players: Array) -> tuple[Array, Array]:
        """The (players, C) shares and the base: exact if the budget allows, and else sampled."""
        n_players = int(players.max(initial=NO_PLAYER)) + 1
        game = _game(self.subject, row, self.donors, players)
        n_evals = self.max_evals or _default_evals(n_players)
        if n_players == 0 or 2**n_players * self.donors.n_rows <= n_evals:
            return exact_shares(game, n_players, self.donors.n_rows)

        n_donors = max(n_evals // (2 * n_players), 1)
        shares, base = sampled_shares(game, n_players, n_donors)
        have_same_players = (self.donors.main.lengths == row.main.lengths).all()
        if self.donors.n_rows == 1 or not have_same_players:
            return shares, base
        if self._bias is None:
            self._bias = _sampling_bias(self.subject, self.donors, players, n_donors)
        return shares - self._bias, base + self._bias.sum(axis=0)

    def _field_shares(self, row: Views, columns: Array, n_tokens: int, total: Array) -> Array:
        """Divide a history's total among its columns, which have played as one so far."""
        players = np.full(n_tokens, NO_PLAYER)
        players[columns] = np.arange(len(columns))
        game = _game(self.subject, row, self.donors, players)
        shares, _ = sampled_shares(game, len(columns), FIELD_DONORS)
        return adding_up_to(total, shares)


def _default_evals(n_players: int) -> int:
    if n_players <= FEW_COLUMNS:
        return MANY_EVALS
    return max(FEW_EVALS, EVALS_PER_PLAYER * n_players)


def _players(subject: Subject, row: Views) -> Array:
    """Each token's player, or `NO_PLAYER`. The columns of a history are one, and so is a block."""
    layout = subject.layout
    if not layout.is_table:
        return _blocks(int(row.main.lengths[0]))
    players = np.where(layout.widths > 0, np.arange(layout.n_tokens), NO_PLAYER)
    for owners in subject.parts.values():
        players[owners] = owners[0]
    plays = players != NO_PLAYER
    players[plays] = np.unique(players[plays], return_inverse=True)[1]  # numbered without gaps
    return players


def _blocks(n_tokens: int) -> Array:
    """Each token's block: its own, or one of `MAX_PLAYERS` runs of neighbours."""
    return np.arange(n_tokens) * min(n_tokens, MAX_PLAYERS) // max(n_tokens, 1)


def _token_shares(player_shares: Array, players: Array) -> Array:
    """(tokens, C). A player's tokens share alike, and a token without a player gets nothing."""
    tokens_of_player = np.bincount(players + 1)[players + 1, None]
    with_no_player = np.pad(player_shares, ((0, 1), (0, 0)))
    return with_no_player[players] / tokens_of_player


def _game(subject: Subject, rows: Views, donors: Views, players: Array) -> Game:
    """Pair number i is row i and donor i, each of which start again when they run out."""

    def play(absent_players: Array, pair_numbers: Array) -> Array:
        with_no_player = np.pad(absent_players, ((0, 0), (0, 1)))  # who is never absent
        absent_tokens = with_no_player[:, players]
        return masked_answers(
            subject,
            rows.select(pair_numbers % rows.n_rows),
            donors.select(pair_numbers % donors.n_rows),
            lambda part: absent_tokens[part],
        )

    return play


def _sampling_bias(subject: Subject, background: Views, players: Array, n_donors: int) -> Array:
    """A row meets few donors. The background's own mean shares show how untypical those are."""
    n_players = players.max() + 1
    answers = subject.answers(background)
    met = np.arange(n_donors) % len(answers)
    affordable_pairs = min(MANY_EVALS / (2 * n_players), len(answers))
    n_pairs = n_donors * math.ceil(affordable_pairs / n_donors)  # each donor equally often
    game = _game(subject, background, background.select(met), players)
    shares, _ = sampled_shares(game, n_players, n_pairs)
    total = answers.mean(axis=0) - answers[met].mean(axis=0)
    has_effect = shares.any(axis=1)  # a constant column must keep a share of 0
    if has_effect.any():
        shares[has_effect] = adding_up_to(total, shares[has_effect])
        return shares
    return adding_up_to(total, shares)


def _inner_shares(subject: Subject, row: Views, name: str, is_text: bool, total: Array) -> Array:
    """Divide the (C,) total of a text or a history among its words or events."""
    blocks = _blocks(int(row[name].lengths[0]))
    if len(blocks) == 0:
        return np.zeros((0, len(total)))

    def play(absent_blocks: Array, pair_numbers: Array) -> Array:
        """An event is deleted. A word becomes the mean word, lest the first one get all credit."""
        copies = row.take(np.zeros_like(pair_numbers))
        is_kept = ~absent_blocks[:, blocks]  # (copies, words or events)
        tokens = copies[name].values
        if is_text:
            tokens[~is_kept.ravel()] = 0
        else:
            copies[name] = Sequences.packed(tokens[is_kept.ravel()], is_kept.sum(axis=1))
        return subject.answers(copies)

    n_blocks = blocks[-1] + 1
    block_shares, _ = sampled_shares(play, n_blocks, max(FEW_EVALS // n_blocks, MIN_INNER_ORDERS))
    return adding_up_to(total, _token_shares(block_shares, blocks))
