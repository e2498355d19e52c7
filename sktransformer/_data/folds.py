"""Making the plan that `examples` describes: stratified folds, or blocks of time."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._model.views import Sequences
from .._segments import changes
from .examples import NEVER_HELD_OUT, Timeline
from .weights import Merged

MIN_FOLDS = 8
MAX_FOLD_ROWS = 2500  # more would only slow the checks of early stopping
MAX_DISCRETE_VALUES = 32  # of a column of numbers
MAX_HELD_SHARE = 1 / 16  # of the weight, that one discrete row may take out of training
SPREAD_ROWS = 1024  # few discrete rows are cut into about this many pieces
LATER_ROWS = 0.25  # the fraction that judges, under ``time_feature``


class Cuts(NamedTuple):
    """Folds as a rule that later rows can follow.

    A unit's key is its class and then its hash. Runs of keys share a fold.
    """

    starts: Array  # the first key of each run, sorted
    folds: Array
    grouped: bool  # the units are the user's groups, and not single rows


class Dealt(NamedTuple):
    which: Array  # the merged row that each example is
    weights: Array
    folds: Array
    units: Array
    copies: Array
    cuts: Cuts | None
    timeline: Timeline | None = None


def deal_folds(
    merged: Merged, hashes: Array, strata: Array, grouped: bool, cuts: Cuts | None
) -> Dealt:
    """Rows of equal hash are a unit. Earlier ``cuts`` are kept."""
    unit_hashes, units = np.unique(hashes, return_inverse=True)
    pairs, of_row = np.unique(units * (strata.max() + 1) + strata, return_inverse=True)
    pair_units, pair_strata = np.divmod(pairs, strata.max() + 1)
    heaviest = np.lexsort((-np.bincount(of_row, merged.weights) * grouped, pair_units))
    unit_strata = pair_strata[heaviest[changes(pair_units)]]
    keys = unit_strata.astype(np.uint64) << np.uint64(48) | unit_hashes >> np.uint64(16)
    cuts = cuts or _cut(np.sort(keys), max(MIN_FOLDS, len(units) // MAX_FOLD_ROWS), grouped)
    unit_folds = cuts.folds[np.maximum(np.searchsorted(cuts.starts, keys, side="right") - 1, 0)]
    # A network must see every class, so a class's only unit is never held out.
    unit_folds[pair_units[np.bincount(pair_strata)[pair_strata] == 1]] = NEVER_HELD_OUT
    folds = unit_folds[units].astype(np.int32)
    if len(np.unique(folds)) == 1:  # nothing would be left to train on
        folds[:] = NEVER_HELD_OUT
    return Dealt(np.arange(len(units)), merged.weights, folds, units, merged.copies, cuts)


def _cut(keys: Array, n_folds: int, grouped: bool) -> Cuts:
    """Deal sorted keys in turn, then let each class keep its share of each fold in one run."""
    folds = np.arange(len(keys)) % n_folds
    folds = folds[np.lexsort((folds, keys >> np.uint64(48)))]
    return Cuts(keys[changes(folds)], folds[changes(folds)], grouped)


def spread_discrete_rows(dealt: Dealt, rows: Sequences, is_code: Array | bool) -> Dealt:
    """Where nearly every possible row occurs, equal rows are separate observations.

    Any new row will equal one of them, and holding that one out whole would remove all its
    evidence. So the copies of each much-repeated row are spread over the folds.
    """
    units, copies = dealt.units, dealt.copies
    is_repeated = np.bincount(units, copies) >= MIN_FOLDS
    # A few rows that are repeated, each with one label, were oversampled.
    is_repeated &= (np.bincount(units) > 1) | (is_repeated.mean() > 0.5)
    is_heavy = np.bincount(units, dealt.weights) > MAX_HELD_SHARE * dealt.weights.sum()
    is_split, firsts = (is_repeated | is_heavy)[units], np.unique(units, return_index=True)[1]
    if not is_split.any() or not _fills_its_space(rows.take(firsts), is_code):
        return dealt
    whole, split = np.flatnonzero(~is_split), np.flatnonzero(is_split)
    copies = np.where(is_repeated[units] | ~is_split, copies, 10_000)  # else it is spread evenly
    # Each piece counts as one row of evidence, so a fold may get several.
    n_folds = max(MIN_FOLDS, int(dealt.folds.max()) + 1)
    n_pieces = n_folds * max(SPREAD_ROWS // (n_folds * len(split)), 1)
    spread = np.random.default_rng(0).multinomial(copies[split], [1 / n_pieces] * n_pieces)
    owners, pieces = np.nonzero(spread)
    split, counts = split[owners], spread[owners, pieces]
    return Dealt(
        np.append(whole, split),
        np.append(dealt.weights[whole], dealt.weights[split] * counts / copies[split]),
        np.append(dealt.folds[whole], pieces % n_folds).astype(np.int32),
        np.append(units[whole], (1 + pieces) * len(is_repeated) + units[split]),
        np.append(copies[whole], counts),
        dealt.cuts,
    )


def _fills_its_space(distinct: Sequences, is_code: Array | bool) -> bool:
    """Whether these rows are a good part of all that their columns' values can combine to."""
    if distinct.as_block() is None:
        return False
    table, entropy, seen = np.nan_to_num(distinct.as_table(), nan=np.inf), 0.0, set()
    for column, has_codes in zip(table.T, np.broadcast_to(is_code, table.shape[1]), strict=True):
        _, firsts, places = np.unique(column, return_index=True, return_inverse=True)
        counts = np.bincount(places)
        if len(counts) > MAX_DISCRETE_VALUES and not has_codes:
            return False
        if has_codes and firsts[places].tobytes() in seen:
            continue  # another name for the same levels
        seen.add(firsts[places].tobytes() if has_codes else b"")
        entropy -= float((counts / len(table)) @ np.log(counts / len(table)))
        if entropy > np.log(4 * len(table)):
            return False
    return True


def deal_by_time(merged: Merged, times: Array, groups: Array | None) -> Dealt:
    """Folds are blocks of time, which never part equal times or a group. A gap counts as oldest."""
    ranks = np.unique(np.nan_to_num(times, nan=-np.inf), return_inverse=True)[1]
    counts = np.bincount(ranks)
    ages = (1 - np.cumsum(counts) / len(ranks))[ranks]
    later = ages < min(LATER_ROWS, ages.max())
    earlier, units = ~later, ranks
    if groups is not None:
        units = np.unique(groups, return_inverse=True)[1]
        # A group that judges may not inform. If most groups last throughout, every third judges.
        judges = np.unique(units[later])
        if np.isin(units[earlier], judges).mean() > 0.5:
            judges = judges[::3]
        later, earlier = later & np.isin(units, judges), earlier & ~np.isin(units, judges)
    sizes = np.bincount(units)
    order = np.argsort(-np.bincount(units, ages) / sizes, kind="stable")
    starts = (np.cumsum(sizes[order]) - sizes[order])[order.argsort()] / len(units)
    folds = (starts * MIN_FOLDS).astype(np.int32)[units]
    if groups is None:  # four blocks in each fold, so that the judges are several units
        units = (starts * 4 * MIN_FOLDS).astype(np.intp)[units]
    timeline = Timeline(ages, earlier, later)
    return Dealt(np.arange(len(units)), merged.weights, folds, units, merged.copies, None, timeline)
