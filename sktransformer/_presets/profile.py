"""The summary of the training data from which the defaults are chosen."""

import math
from dataclasses import dataclass

import numpy as np
from numpy import ndarray as Array

from .._data.preparation import Prepared
from .._model.member import Tables
from .._model.transformer.encoding import level_tables
from .._model.views import SEQUENCE, TABLE, WORDS


@dataclass(frozen=True)
class Profile:
    """All that the defaults know about one view of the training data."""

    view: str
    n_rows: int  # distinct
    n_effective: float  # with their repeats
    n_outputs: int
    code_counts: Array  # at each position of a table; 0 unless it is categorical
    longest: int  # in tokens
    length: int  # the longest, unless that is far above the usual
    mean_length: float
    n_channels: int
    has_missing: bool
    is_symbolic: bool  # the channels have two values each, as with one-hot symbols
    noise_unit: float  # the deviation of the values, which is 1 once they are standardised
    smoothness: float  # the correlation of neighbouring tokens

    @property
    def is_table(self) -> bool:
        """Whether each position is a quantity of its own."""
        return self.view == TABLE

    @property
    def is_main(self) -> bool:
        """Whether it is X itself, and not what some of a table's columns hold."""
        return self.view in (TABLE, SEQUENCE)

    @property
    def level_tables(self) -> Tables:
        return level_tables(self.code_counts)

    @property
    def is_embedded(self) -> bool:
        """Whether tokens are long vectors that little resemble their neighbours, as words are."""
        is_wide = self.n_channels > 32 and self.smoothness < 0.6 and not self.is_symbolic
        return is_wide or self.view == WORDS

    @property
    def is_signal(self) -> bool:
        """Whether tokens are measurements in order."""
        return not (self.is_table or self.is_symbolic or self.is_embedded) and self.length >= 6

    @property
    def is_long(self) -> bool:
        """Whether a row has room for wide windows."""
        return self.length >= 16

    @property
    def scarcity(self) -> float:
        """Scales noise and weight decay: 1 up to 5,000 rows, and fading beyond."""
        return min(math.sqrt(5000 / self.n_rows), 1.0)


def describe(prepared: Prepared, view: str) -> Profile:
    rows, sample, code_counts = prepared.data.train.rows[view], prepared.sample[view], None
    if view == TABLE:
        layout, n_columns = prepared.transform.layout, len(prepared.transform.owners)
        code_counts = np.pad(layout.code_counts, (0, n_columns - layout.length))
    values = sample.values.astype(np.float64)
    centred = np.nan_to_num(values)
    centred -= centred.sum(axis=0) / max(len(centred), 1)
    steps = np.delete(np.diff(centred, axis=0, prepend=0), sample.starts[sample.lengths > 0], 0)
    variance = np.sum(centred**2) / max(centred.size, 1)
    # A few very long rows must not coarsen the rest; their tails share the last position.
    longest, usual = max(int(rows.lengths.max()), 1), np.quantile(rows.lengths, 0.95)
    length = min(longest, max(math.ceil(2 * usual), 8))
    return Profile(
        n_rows=prepared.n_distinct,
        n_effective=prepared.n_effective,
        n_outputs=prepared.task.loss.n_outputs,
        view=view,
        code_counts=np.zeros(0, np.intp) if code_counts is None else code_counts,
        longest=longest,
        length=length,
        mean_length=max(float(np.minimum(rows.lengths, length).mean()), 1.0),
        n_channels=values.shape[1],
        has_missing=bool((np.isnan(values) & ~np.isnan(values).all(axis=0)).any()),
        is_symbolic=code_counts is None and _is_two_valued(values),
        noise_unit=1.0 if prepared.transform.scaling else math.sqrt(variance),
        smoothness=float(1 - np.mean(steps**2) / (2 * variance)) if variance and steps.size else 0,
    )


def _is_two_valued(values: Array) -> bool:
    """Whether nearly all values are their channel's usual lowest or highest one."""
    ordered, known = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
    if not known.any():
        return False
    channels, spare = np.arange(values.shape[1]), known // 500
    low, high = ordered[spare, channels], ordered[known - 1 - spare, channels]
    return bool(np.sum((values == low) | (values == high)) > 0.995 * known.sum())
