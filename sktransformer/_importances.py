"""``feature_importances_``: how far the output moves when a column is taken from another row.

It is measured during the fit, on a few training rows, since the model keeps none.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray as Array

from ._data.examples import Examples
from ._data.panel import Place
from ._data.transform import InputTransform
from ._model.views import PAST, SERIES, WORDS, Sequences, Views

# These bound the cost. A row of a sequence takes far longer to predict than one of a table.
MAX_BLOCKS = 64  # of neighbouring columns, in each round
MAX_ROUNDS = 3  # after the first, each looks into the blocks that matter most
TABLE_ROWS = 128
SEQUENCE_ROWS = 4
MAX_VALUES = 1 << 20  # in the changed rows of one round


def measure_importances(
    predict: Callable[[Views], Array], transform: InputTransform, train: Examples
) -> Array | None:
    """One for each column of 2-D input, summing to 1. None if its columns are no single values."""
    layout = transform.layout
    n_values = int(train.rows.main.lengths.max())
    affordable_rows = max(MAX_VALUES // (MAX_BLOCKS * n_values), 2 * SEQUENCE_ROWS)
    sample = train.subset(
        slice(min(TABLE_ROWS if layout.is_table else SEQUENCE_ROWS, affordable_rows))
    )
    rows = sample.rows.take(slice(None))
    if not layout.is_table and (layout.token_dim > 1 or (rows.main.lengths < layout.length).any()):
        return None
    scores = predict(rows)

    importances = np.zeros(layout.n_tokens)
    players = _players(transform)
    is_unresolved: Any = np.ones(layout.n_tokens, bool)
    for _ in range(MAX_ROUNDS):
        candidates = np.unique(players[is_unresolved])
        blocks = np.array_split(candidates, min(len(candidates), MAX_BLOCKS))
        masks = np.array([np.isin(players, block) for block in blocks])  # (blocks, columns)
        changed = predict(_swapped(rows, masks, transform)).reshape(len(masks), *scores.shape)
        effects = np.square(changed - scores).sum(axis=2) @ sample.row_weights
        importances[is_unresolved] = ((effects / masks.sum(axis=1)) @ masks)[is_unresolved]
        if len(blocks) == len(candidates) or not layout.is_table:
            break
        is_unresolved = masks[np.argsort(-effects, kind="stable")[: MAX_BLOCKS // 8]].any(axis=0)
    if not importances.any():
        importances[:] = 1
    return importances / importances.sum()


def _view_columns(transform: InputTransform) -> dict[str, list[int]]:
    """The user's columns from which each further view comes."""
    columns = {
        f"{SERIES} {first}": list(range(first, first + stop - start))
        for first, start, stop in transform.layout.series
    }
    for expansion in transform.expansions:
        columns[getattr(expansion, "view", WORDS)] = expansion.columns
    return columns


def _players(transform: InputTransform) -> Array:
    """For each column, the first of those that are swapped with it, and so share alike."""
    players = np.arange(transform.layout.n_tokens)
    for columns in _view_columns(transform).values():
        players[columns] = players[columns[0]]
    return players


def _swapped(rows: Views, masks: Array, transform: InputTransform) -> Views:
    """For each mask in turn, all the rows with its columns from the row before."""
    own = np.tile(np.arange(rows.n_rows), len(masks))
    other = (own - 1) % rows.n_rows
    is_swapped = masks.repeat(rows.n_rows, axis=0)
    n_relations = len(transform.related_columns)
    owners = transform.owners[: -n_relations or None]
    table = rows.main.as_table()[:, : len(owners)]
    table = np.where(is_swapped[:, owners], table[other], table[own])
    swapped = Views({transform.layout.view: Sequences.of_table(table)})
    for name, columns in _view_columns(transform).items():
        swapped[name] = rows[name].take(np.where(is_swapped[:, columns[0]], other, own))
    if transform.panel:  # its tokens end with a copy of the table
        place = Place.of(swapped[PAST])
        swapped[PAST] = place._replace(table=table).as_rows()
    return transform.relations.extend(swapped) if transform.relations else swapped
