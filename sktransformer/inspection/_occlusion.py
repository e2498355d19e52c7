"""Replacing tokens by neutral ones. A gradient would miss which token a hard-max head selects."""

from typing import Any

import numpy as np
from numpy import ndarray as Array
from scipy.special import logsumexp
from scipy.stats import mode

from .._checks import COUNT, check
from .._segments import chunks, ranks
from ._subject import CHUNK_VALUES, WORDS, Reader, Subject, Views

MAX_CUTS = 3  # ways to halve a token; enough to part any two of eight values


class Occlusion:
    """Replaces blocks of tokens. Here a table's column is one token, as it is to the user."""

    def __init__(self, subject: Subject, background: Any, max_blocks: int) -> None:
        check("max_blocks", max_blocks, COUNT)
        self.subject, self.model, self.max_blocks = subject, subject.model, int(max_blocks)
        self.owners = subject.transform.owners if subject.layout.columns else None
        # Standardised; broadcasts to (l, d).
        self.neutral = _centre(subject) if background is None else _mean_tokens(subject, background)

    def width(self, X: Reader) -> int:
        return int(X.sizes.max()) if self.owners is None else self.subject.layout.n_tokens

    def counts(self, rows: Views) -> Array:
        """The number of tokens in each row."""
        if self.owners is None:
            return rows.main.lengths
        return np.full(len(rows.main.lengths), self.subject.layout.n_tokens)

    def measure(self, rows: Views, outputs: Array, width: int) -> Array:
        """The (n, width) importances of standardised rows, for one output of each."""
        # One entry for each block of each row: its row, and its tokens from `first` to `stop`.
        counts = self.counts(rows)
        n_blocks = np.minimum(counts, min(self.max_blocks, width))
        row, block = np.repeat(np.arange(len(counts)), n_blocks), ranks(n_blocks)
        first, stop = ((block + side) * counts[row] // n_blocks[row] for side in (0, 1))

        before, falls = self._explained(rows, outputs)[row], np.zeros(len(row))
        pieces, costs = (
            _pieces(rows.main.values.shape[1]),
            rows.main.lengths * rows.main.values.shape[1],
        )
        if WORDS in rows:
            costs = costs + rows[WORDS].lengths * rows[WORDS].values.shape[1]
        for part in chunks(costs[row], CHUNK_VALUES):
            for piece in pieces:
                copies = rows.take(row[part])
                self._replace(copies, first[part], stop[part], piece)
                after = self._explained(copies, outputs[row[part]])
                falls[part] += (before[part] - after) / pieces[:, 0].sum()

        importances, sizes = np.zeros((len(counts), width)), stop - first
        importances[np.arange(width) < counts[:, None]] = np.repeat(falls / sizes, sizes)
        if self.owners is not None:  # an ignored column's fall is rounding error
            importances[:, self.subject.layout.widths == 0] = 0
        return importances

    def _replace(self, rows: Views, first: Array, stop: Array, piece: Array) -> None:
        def in_block(places: Array, lengths: Array) -> Array:
            return (np.repeat(first, lengths) <= places) & (places < np.repeat(stop, lengths))

        places = ranks(rows.main.lengths)
        tokens = in_block(places if self.owners is None else self.owners[places], rows.main.lengths)
        neutral = self.neutral[np.minimum(places[tokens], len(self.neutral) - 1)]
        rows.main.values[tokens] = np.where(piece, neutral, rows.main.values[tokens])
        if (
            WORDS in rows and self.owners is not None
        ):  # a channel of the words has a sum in the table
            channels = self.owners[self.subject.layout.length :, None]
            rows[WORDS].values[in_block(channels, rows[WORDS].lengths).T] = 0

    def _explained(self, rows: Views, outputs: Array) -> Array:
        """Log-odds or a predicted quantity for each row, with the truncation softened."""
        scores = self.subject.in_own_units(self.model.scores(rows, self._soften))
        chosen = np.arange(scores.shape[1]) == outputs[:, None]
        if self.subject.has_classes:
            return scores[chosen] - logsumexp(np.where(chosen, -np.inf, scores), axis=1)
        return scores[chosen]

    def _soften(self, out: Array) -> Array:
        excess = np.abs(np.nan_to_num(out, nan=np.nan)) - self.model.mixture.beta
        return self.model.mixture.truncate(out) + np.sign(out) * np.log1p(np.maximum(excess, 0))


def _pieces(d: int) -> Array:
    """Masks of a token's values: all of them, then halves. Each value is in equally many."""
    n_cuts = min((d - 1).bit_length(), MAX_CUTS)
    halves = (np.arange(d) >> np.arange(n_cuts)[:, None]) % 2 == 1
    return np.vstack([np.ones(d, bool), halves, ~halves])


def _centre(subject: Subject) -> Array:
    """The default neutral token, (1, 1).

    A missing value is zero in every feature, so it is neutral in quantile bins too, where a
    standardised 0 is not. But it is evidence of its own to networks that flag missing values.
    """
    flagged = any(network.flags_gaps for network in subject.networks)
    return np.full((1, 1), 0.0 if flagged else np.nan)


def _mean_tokens(subject: Subject, background: Any) -> Array:
    """The standardised mean or commonest level: (l, d) if rows are equally long, else (1, d)."""
    try:
        reader = subject.read(background)
        longest = len(subject.transform.owners) if subject.layout.columns else reader.sizes.max()
        sums, counts = np.zeros((2, longest, subject.layout.token_dim))
        lengths, is_code = set(), subject.layout.code_counts > 0
        codes = []
        for part in reader.parts():
            rows = subject.rows(reader, part)
            places = ranks(rows.main.lengths)
            np.add.at(sums, places, np.nan_to_num(rows.main.values))
            np.add.at(counts, places, ~np.isnan(rows.main.values))
            lengths.update(rows.main.lengths.tolist())
            if is_code.any():
                codes.append(rows.main.values.reshape(-1, longest)[:, np.flatnonzero(is_code)])
    except ValueError as error:
        raise ValueError(f"background must be rows in the same form as X. {error}") from error
    if not counts.any():
        raise ValueError("background holds no values. Pass some training rows, or None.")
    if len(lengths) > 1:
        sums, counts = sums.sum(axis=0, keepdims=True), counts.sum(axis=0, keepdims=True)
    means = (sums / np.maximum(counts, 1))[: max(lengths)]
    if codes:
        means[np.flatnonzero(is_code), 0] = mode(np.vstack(codes)).mode
    return means
