"""Telling the levels that only name rows, and checking that a column of them is no loss."""

import re

import numpy as np
from numpy import ndarray as Array

from .base import TrainingCells
from .levels import FEW_LEVELS, LEAST_ROWS
from .spelling import SAMPLE_STRINGS
from .text import holds_sentences

_ID = re.compile(
    r"#?[^\W_]+"  # "A17", or a short hash
    r"|[^\W\d]+ ?[\w@.#:/-]*"  # a name, or "order 17"
    r"|(?!.*\d\.\d+$)[!-~]{8,}"  # a long key, an address or a path, but not an amount
    r"|\+?[\d ()-]{8,}"  # a telephone number
    r"|\d+(\.\d+){2,}"  # a network address
)


def names_few_rows(training: TrainingCells) -> Array:
    """For each level, whether so few rows have it that it would give them away."""
    names, places = training.cells.levels
    copies = training.copies
    n_rows = copies.sum()
    if training.rows is not None:  # a row's events count once
        _, first_cells = np.unique(training.rows * len(names) + places, return_index=True)
        n_rows = copies[np.unique(training.rows, return_index=True)[1]].sum()
        places = places[first_cells]
        copies = copies[first_cells]
    is_rare = np.bincount(places, copies, len(names)) < LEAST_ROWS
    return is_rare & (n_rows > FEW_LEVELS)  # among so few, any level is rare


def names_single_rows(training: TrainingCells) -> bool:
    """Whether it has many levels and none is in two rows, whatever their weights.

    This finds the ids that the rest of the table cannot: those with many gaps, and those of events.
    """
    if not training.has_many_levels or training.in_stream:
        return False
    names, places = training.cells.levels
    is_filled = np.array(names, object) != ""
    return bool((np.bincount(places)[is_filled] == 1).all())


def check_may_be_left_out(training: TrainingCells) -> None:
    """For a column that keeps no level. Only an id may go without an error."""
    cells = training.cells
    labels = [name[1:].strip() for name in cells.levels[0] if name]
    if not labels:
        training.check_not_blank_in_stream()
    if len(labels) <= FEW_LEVELS:
        return
    example = repr(labels[0][:40])
    if training.is_declared_categorical and len(cells) >= 2 * len(labels):
        raise ValueError(
            f"{cells.name} is in categorical_features, but each of its levels, such as {example}, "
            "is in under three rows, which the model would give away. Fit with store_rows=True to "
            "use it; else drop it."
        )
    if holds_sentences(training):
        if training.is_field:
            raise ValueError(
                f"{cells.name} holds sentences, such as {example}, and an event cannot. Join each "
                "row's sentences into one string, which is read as text; or drop them."
            )
        return  # text_features left it out
    sample = labels[:: len(labels) // SAMPLE_STRINGS + 1]
    if training.sort == "string" and np.mean([not _ID.fullmatch(label) for label in sample]) > 0.5:
        raise ValueError(
            f"{cells.name} has values that hardly ever recur, such as {example}, and are no "
            "numbers, dates, texts or ids that can be read. Convert it to numbers or dates, name "
            "it in text_features, or drop it."
        )
