"""The summary of the training data from which the defaults are chosen."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray as Array

from .._data.preparation import Prepared
from .._model.views import EVENTS, TABLE, WORDS
from .levels.fitting import MANY_VALUES
from .repeats import observations


@dataclass(frozen=True)
class Profile:
    """All that the defaults know about one view of the training data."""

    view: str
    n_rows: int  # distinct
    n_effective: float  # with their repeats
    n_outputs: int
    fits_mean: bool  # as in `Loss`
    code_counts: Array  # at each position of a table, or channel of events; 0 for a quantity
    owners: Array | None  # the user's column at each position of a table
    n_levelled: int  # columns with many values, most of which repeat
    repeated: float  # the fraction of the observations that have an equal row
    is_grouped: bool  # by the user, or by time
    longest: int  # in tokens
    length: int  # the longest, unless that is far above the usual
    mean_length: float
    n_channels: int
    n_fields: int  # the first channels of events, before the static columns and the timing
    has_missing: bool
    is_symbolic: bool  # the channels have two values each, as with one-hot symbols
    noise_unit: float  # the deviation of the values, which is 1 once they are standardised
    smoothness: float  # the correlation of neighbouring tokens

    def of_table(self, code_counts: Array) -> "Profile":
        """That of a table which a network has derived from this one."""
        size = len(code_counts)
        return replace(self, code_counts=code_counts, longest=size, length=size, mean_length=size)

    @property
    def is_table(self) -> bool:
        """Whether each position is a quantity of its own."""
        return self.view == TABLE

    @property
    def is_events(self) -> bool:
        return self.view.startswith(EVENTS)

    @property
    def is_plain(self) -> bool:
        """Whether its values may be laid end to end, unlike a table's words and events."""
        return self.view != WORDS and not self.is_events

    @property
    def is_embedded(self) -> bool:
        """Whether tokens are long vectors that little resemble their neighbours, as words are."""
        is_wide = self.n_channels > 32 and self.smoothness < 0.6 and not self.is_symbolic
        return (is_wide and not self.is_events) or self.view == WORDS

    @property
    def is_signal(self) -> bool:
        """Whether tokens are measurements in order."""
        is_other = self.is_table or self.is_symbolic or self.is_embedded or self.is_events
        return not is_other and self.length >= 6

    @property
    def is_long(self) -> bool:
        """Whether a row has room for wide windows."""
        return self.length >= 16

    @property
    def scarcity(self) -> float:
        """Scales noise and weight decay: 1 up to 5,000 rows, and fading beyond."""
        return min(math.sqrt(5000 / self.n_rows), 1.0)


def describe(prepared: Prepared, view: str) -> Profile:
    examples, sample, is_table = prepared.data.train, prepared.sample[view], view == TABLE
    rows, copies = examples.rows[view], observations(examples, prepared.task.loss)[examples.sources]
    in_unit = np.bincount(examples.units, copies)
    values, history = sample.values.astype(np.float64), prepared.transform.history(view)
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
        fits_mean=prepared.task.loss.fits_mean,
        code_counts=prepared.transform.code_counts(view),
        owners=prepared.transform.owners if is_table else None,
        n_levelled=_count_levelled(sample.as_table()) if is_table else 0,
        repeated=float(in_unit[in_unit > 1].sum() / in_unit.sum()),
        is_grouped=prepared.data.grouped,
        longest=longest,
        length=length,
        mean_length=max(float(np.minimum(rows.lengths, length).mean()), 1.0),
        n_channels=values.shape[1],
        n_fields=len(history.fields) - (history.time is not None) if history else 0,
        has_missing=bool((np.isnan(values) & ~np.isnan(values).all(axis=0)).any()),
        is_symbolic=not is_table and not view.startswith(EVENTS) and _is_two_valued(values),
        noise_unit=1.0 if prepared.transform.scaling else math.sqrt(variance),
        smoothness=float(1 - np.mean(steps**2) / (2 * variance)) if variance and steps.size else 0,
    )


def _count_levelled(table: Array) -> int:
    counts = (np.diff(np.sort(table, axis=0), axis=0) > 0).sum(axis=0) + 1
    return int(np.sum((counts > MANY_VALUES) & (counts < len(table) / 2)))


def _is_two_valued(values: Array) -> bool:
    """Whether nearly all values are their channel's usual lowest or highest one."""
    ordered, known = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
    if not known.any():
        return False
    channels, spare = np.arange(values.shape[1]), known // 500
    low, high = ordered[spare, channels], ordered[known - 1 - spare, channels]
    return bool(np.sum((values == low) | (values == high)) > 0.995 * known.sum())
