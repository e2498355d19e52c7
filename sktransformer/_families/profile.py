"""The summary of the training data from which the defaults are chosen."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._data.examples import Examples
from .._data.panel import Panel
from .._data.preparation import Prepared
from .._data.targets import Quantities
from .._model.losses import Loss
from .._model.views import EVENTS, PAST, TABLE, WORDS, Sequences

MANY_VALUES = 16  # a column with more is worth statistics of its own for each value
MIN_SIGNAL_LENGTH = 6  # tokens; a shorter row leaves a filter no room to move


class PanelProfile(NamedTuple):
    """What attention to a series' past is made from."""

    panel: Panel
    examples: Examples  # all the training rows
    loss: Loss
    zero: Array  # (C,) the target that stands for y = 0
    is_time: Array  # for each of the table's values, whether it is from the time column
    code_counts: Array  # likewise


@dataclass(frozen=True)
class Profile:
    """All that the defaults know about one view of the training data."""

    view: str
    n_rows: int  # distinct
    n_effective: float  # with their repeats
    n_outputs: int
    has_classes: bool  # as in `Loss`
    fits_mean: bool  # likewise
    code_counts: Array  # at each position of a table, or channel of events; 0 for a quantity
    owners: Array | None  # the user's column at each position of a table
    n_levelled: int  # columns with many values, most of which repeat
    repeated: float  # the fraction of the observations that have an equal row
    is_grouped: bool  # by the user, or by time
    longest: int  # in tokens
    length: int  # the longest, unless that is far above the usual
    mean_length: float
    n_channels: int
    has_missing: bool
    is_symbolic: bool  # the channels have two values each, as with one-hot symbols
    noise_unit: float  # the deviation of the values, which is 1 once they are standardised
    tail: float  # as in `InputTransform`
    smoothness: float  # the correlation of neighbouring tokens
    panel: PanelProfile | None = None  # of the view `PAST`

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
        return not is_other and self.length >= MIN_SIGNAL_LENGTH

    @property
    def is_symbols(self) -> bool:
        """Whether tokens are symbols in order, as in DNA."""
        return self.is_symbolic and self.length >= MIN_SIGNAL_LENGTH

    @property
    def is_long(self) -> bool:
        """Whether a row has room for wide windows."""
        return self.length >= 16

    @property
    def scarcity(self) -> float:
        """Scales noise and weight decay: 1 up to 5,000 rows, and fading beyond."""
        return min(math.sqrt(5000 / self.n_rows), 1.0)


def describe(prepared: Prepared, view: str) -> Profile:
    data = prepared.data
    transform = prepared.transform
    loss = prepared.task.loss
    sample = prepared.sample[view]
    values = sample.values.astype(np.float64)
    is_table = view == TABLE

    lengths = data.train.rows[view].lengths
    longest = max(int(lengths.max()), 1)
    # A few very long rows must not coarsen the rest; their tails share the last position.
    length = min(longest, max(math.ceil(2 * np.quantile(lengths, 0.95)), 8))

    unit_sizes = np.bincount(data.train.units, data.train.observations(loss.has_classes))
    variance, smoothness = _variance_and_smoothness(sample)
    is_gap = np.isnan(values)
    return Profile(
        view=view,
        n_rows=prepared.n_distinct,
        n_effective=prepared.n_effective,
        n_outputs=loss.n_outputs,
        has_classes=loss.has_classes,
        fits_mean=loss.fits_mean,
        code_counts=transform.code_counts(view),
        owners=transform.owners if is_table else None,
        n_levelled=_count_levelled(sample.as_table()) if is_table else 0,
        repeated=float(unit_sizes[unit_sizes > 1].sum() / unit_sizes.sum()),
        is_grouped=data.has_groups or data.ages is not None,
        longest=longest,
        length=length,
        mean_length=max(float(np.minimum(lengths, length).mean()), 1.0),
        n_channels=values.shape[1],
        has_missing=bool((is_gap & ~is_gap.all(axis=0)).any()),
        is_symbolic=not is_table and not view.startswith(EVENTS) and _is_two_valued(values),
        noise_unit=1.0 if transform.scaling else math.sqrt(variance),
        tail=transform.tail,
        smoothness=smoothness,
        panel=_describe_panel(prepared) if view == PAST else None,
    )


def _describe_panel(prepared: Prepared) -> PanelProfile:
    transform = prepared.transform
    task = prepared.task
    assert transform.panel is not None
    zero = task.zero if isinstance(task, Quantities) else np.zeros(task.loss.n_outputs)
    is_time = transform.owners == transform.panel.time
    code_counts = transform.code_counts(TABLE)
    return PanelProfile(transform.panel, prepared.data.train, task.loss, zero, is_time, code_counts)


def _variance_and_smoothness(sample: Sequences) -> tuple[float, float]:
    centred = np.nan_to_num(sample.values.astype(np.float64))
    centred -= centred.sum(axis=0) / max(len(centred), 1)
    variance = float(np.sum(centred**2) / max(centred.size, 1))
    steps = np.diff(centred, axis=0, prepend=0)
    steps = np.delete(steps, sample.starts[sample.lengths > 0], axis=0)  # those between two rows
    if not variance or not steps.size:
        return variance, 0.0
    return variance, float(1 - np.mean(steps**2) / (2 * variance))


def _count_levelled(table: Array) -> int:
    n_values = (np.diff(np.sort(table, axis=0), axis=0) > 0).sum(axis=0) + 1
    return int(np.sum((n_values > MANY_VALUES) & (n_values < len(table) / 2)))


def _is_two_valued(values: Array) -> bool:
    """Whether nearly all values are their channel's usual lowest or highest one."""
    n_known = (~np.isnan(values)).sum(axis=0)
    if not n_known.any():
        return False
    ordered = np.sort(values, axis=0)
    channels = np.arange(values.shape[1])
    n_outliers = n_known // 500
    low = ordered[n_outliers, channels]
    high = ordered[n_known - 1 - n_outliers, channels]
    return bool(np.sum((values == low) | (values == high)) > 0.995 * n_known.sum())
