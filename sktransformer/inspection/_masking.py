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

CHUNK_VALUES = 1 << 17  # in the changed copies that are held at once, to bound their memory
MAX_AVERAGED = 4096  # rows of the background; more would hardly move their mean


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
    row_sizes = np.sum([view.lengths * view.values.shape[1] for view in rows.values()], axis=0)
    answers = []
    for part in chunks(row_sizes, CHUNK_VALUES):
        changed = _masked(subject, rows.take(part), donors.select(part), absent(part), piece)
        answers.append(subject.answers(changed, truncate))
    return np.vstack(answers)


def _masked(
    subject: Subject, rows: Views, donors: Views, absent: Array, piece: Array | bool
) -> Views:
    """The rows in each of their views, with the absent tokens replaced."""
    main = _masked_tokens(subject, rows.main, donors.main, absent, piece)
    changed = Views({subject.layout.view: main})
    for name, owners in subject.parts.items():
        changed[name] = _masked_part(rows[name], donors[name], absent[:, owners])
    return changed


def _masked_tokens(
    subject: Subject, rows: Sequences, donors: Sequences, absent: Array, piece: Array | bool
) -> Sequences:
    """An absent token comes from the same place in the donor, or from its end if it is shorter."""
    row = row_numbers(rows.lengths)
    place = ranks(rows.lengths)
    # Several of a table's tokens can come from one column, and they are absent together.
    mask_column = subject.transform.owners[place] if subject.layout.columns else place
    is_replaced = absent[row, mask_column]
    row = row[is_replaced]
    place = place[is_replaced]

    donor_lengths = donors.lengths[row]
    sources = donors.starts[row] + np.minimum(place, donor_lengths - 1)
    # An empty donor gives the missing token, which is appended for that purpose.
    missing_token = np.full((1, rows.values.shape[1]), np.nan)
    pool = np.vstack([donors.values, missing_token])
    donated = pool[np.where(donor_lengths > 0, sources, -1)]

    values = rows.values.copy()
    values[is_replaced] = np.where(piece, donated, values[is_replaced])
    return rows._replace(values=values)


def _masked_part(rows: Sequences, donors: Sequences, absent_fields: Array) -> Sequences:
    """A text or history is replaced once all its columns are absent. Till then, those are NaN."""
    blanked = np.where(np.repeat(absent_fields, rows.lengths, axis=0), np.nan, rows.values)
    is_replaced = absent_fields.all(axis=1)
    starts = np.where(is_replaced, len(blanked) + donors.starts, rows.starts)
    lengths = np.where(is_replaced, donors.lengths, rows.lengths)
    return Sequences(np.vstack([blanked, donors.values]), starts, lengths).take(slice(None))


def read_background(subject: Subject, background: Any, max_rows: int) -> Views:
    """At most so many of its rows, parsed, in a seeded random order."""
    try:
        reader = subject.read(background)
    except ValueError as error:
        raise ValueError(f"background must be rows in the same form as X. {error}") from error
    sample = np.random.default_rng(0).permutation(len(reader))[:max_rows]
    return subject.transform.parse(reader, sample)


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

    neutral = Views()
    zero = np.zeros(1, np.intp)
    for name, view in subject.transform.parse(X, slice(1)).items():  # for their names and widths
        neutral[name] = Sequences(view.values[:0], starts=zero, lengths=zero)
    neutral[subject.layout.view] = Sequences.of_block(tokens[None])
    return neutral


def _mean_tokens(subject: Subject, rows: Sequences) -> Array:
    """The standardised mean or commonest level: (l, d) if rows are equally long, else (1, d)."""
    if np.isnan(rows.values).all() and not subject.parts:
        raise ValueError("background holds no values. Pass some training rows, or None.")
    block = rows.as_block()
    if block is None:
        block = rows.values[:, None]  # every token as a row of its own
    n_present = (~np.isnan(block)).sum(axis=0)
    means = np.nansum(block, axis=0, dtype=float) / np.maximum(n_present, 1)
    is_categorical = subject.layout.code_counts > 0
    if is_categorical.any():
        means[is_categorical] = mode(block[:, is_categorical]).mode
    return means
