"""Predicting with some of a row taken away. A gradient would miss which token a head selects.

Here a table's column is one token, as it is to the user. What is taken away is replaced from a
*donor*: a row of the background, or the neutral row.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray as Array
from scipy.stats import mode

from .._segments import chunks, ranks, row_numbers
from ._subject import Reader, Sequences, Subject, Views

CHUNK_VALUES = 1 << 17  # in the changed copies that are held at once
MAX_AVERAGED = 4096  # rows of the background, whose mean is the neutral row


def masked_answers(
    subject: Subject,
    rows: Views,
    donors: Views,
    absent: Callable[[slice], Array],
    piece: Array | bool = True,
    truncate: Callable[[Array], Array] | None = None,
) -> Array:
    """The (m, C) answers for m parsed rows, whose absent tokens come from their m donors.

    ``absent`` gives the (rows, tokens) mask of a slice of them. Of such a token only the values in
    ``piece`` are replaced.
    """
    answers, costs = [], np.sum([v.lengths * v.values.shape[1] for v in rows.values()], axis=0)
    for part in chunks(costs, CHUNK_VALUES):
        changed = _masked(subject, rows.take(part), donors.select(part), absent(part), piece)
        answers.append(subject.answers(changed, truncate))
    return np.vstack(answers)


def _masked(subject: Subject, rows: Views, donors: Views, absent: Array, piece: Any) -> Views:
    """A history is replaced once all its columns are absent. Until then, those are missing."""
    layout, own, given = subject.layout, rows.main, donors.main
    row, places = row_numbers(own.lengths), ranks(own.lengths)
    tokens = absent[row, subject.transform.owners[places] if layout.columns else places]
    row, places, values = row[tokens], places[tokens], own.values.copy()
    sources = given.starts[row] + np.minimum(places, given.lengths[row] - 1)
    pool = np.vstack([given.values, np.full((1, values.shape[1]), np.nan)])  # for an empty donor
    donated = pool[np.where(given.lengths[row], sources, -1)]
    values[tokens] = np.where(piece, donated, values[tokens])
    out = Views({layout.view: own._replace(values=values)})
    for name, owners in subject.parts.items():
        own, given, is_whole = rows[name], donors[name], absent[:, owners].all(axis=1)
        kept = np.where(np.repeat(absent[:, owners], own.lengths, axis=0), np.nan, own.values)
        starts = np.where(is_whole, len(kept) + given.starts, own.starts)
        lengths = np.where(is_whole, given.lengths, own.lengths)
        out[name] = Sequences(np.vstack([kept, given.values]), starts, lengths).take(slice(None))
    return out


def read_background(subject: Subject, background: Any, most: int) -> Views:
    """At most so many of its rows, parsed, in a seeded random order."""
    try:
        reader = subject.read(background)
    except ValueError as error:
        raise ValueError(f"background must be rows in the same form as X. {error}") from error
    return subject.transform.parse(reader, np.random.default_rng(0).permutation(len(reader))[:most])


def neutral_row(subject: Subject, X: Reader, background: Any) -> Views:
    """One parsed row of typical values, without words or events.

    By default its values are missing, which is zero in every feature, and so neutral in quantile
    bins too. But a gap is evidence of its own to networks that flag it, and then they are 0.
    """
    if background is None:
        flags_gaps = any("missing_flags" in network.describe() for network in subject.networks)
        tokens = np.full((1, subject.layout.token_dim), 0.0 if flags_gaps else np.nan)
    else:
        tokens = _mean_tokens(subject, read_background(subject, background, MAX_AVERAGED).main)
    like, zero = subject.transform.parse(X, slice(1)), np.zeros(1, np.intp)
    empty = {name: Sequences(view.values[:0], zero, zero) for name, view in like.items()}
    return Views(empty | {subject.layout.view: Sequences.of_block(tokens[None])})


def _mean_tokens(subject: Subject, rows: Sequences) -> Array:
    """The standardised mean or commonest level: (l, d) if rows are equally long, else (1, d)."""
    if np.isnan(rows.values).all() and not subject.parts:
        raise ValueError("background holds no values. Pass some training rows, or None.")
    block = rows.values[:, None] if (block := rows.as_block()) is None else block
    means = np.nansum(block, axis=0, dtype=float) / np.maximum((~np.isnan(block)).sum(axis=0), 1)
    if (is_code := subject.layout.code_counts > 0).any():
        means[is_code] = mode(block[:, is_code]).mode
    return means
