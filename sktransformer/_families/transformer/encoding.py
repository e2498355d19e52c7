"""The fixed half of an encoding: from input tokens to the features that a network embeds.

Input tokens are read in groups, one group for each of the network's tokens. In a row longer than
any seen in training, the tokens past the end share the last position.
"""

import numpy as np
from numpy import ndarray as Array
from scipy.linalg import block_diag

from ..._model.member import Tables
from ..._model.views import Sequences
from ..._segments import bounds, common_size, ranks
from .architecture import Architecture
from .batch import Batch

# Whitening amplifies no direction as if it had less than this share of the mean variance.
WHITENING_FLOOR = 0.01


def fit_tables(a: Architecture, sample: Sequences, code_counts: Array) -> Tables:
    """From a packed sample of the training rows, and a table's number of codes at each token."""
    tables = level_tables(code_counts)
    sample = _split_levels(a, tables, sample)[0]
    if a.missing_flags:  # the weights for a flag that was never raised would stay random
        block = sample.as_block() if a.per_position else None
        gaps = np.isnan(sample.values[:, None] if block is None else block)
        tables["flagged"] = gaps.any(axis=0) & ~gaps.all(axis=0)
    if a.n_bins:
        tables["bins"] = _fit_bins(a, sample)
    if a.whiten:
        windows = _windows(a, _code(a, tables, sample), sample.lengths)
        tables["whitening"] = _fit_whitening(a, windows)
    return tables


def level_tables(code_counts: Array) -> Tables:
    """Where each token's levels start in one table whose row 0 is unused; 0 for a quantity."""
    starts = (1 + bounds(code_counts)[:-1]) * (code_counts > 0)
    return {"first_levels": starts} if code_counts.any() else {}


def encode(a: Architecture, tables: Tables, rows: Sequences) -> Batch:
    """Encode a network's own packed rows, in their own precision."""
    if "columns" in tables:  # of a wide table, those that this network has chosen
        rows = Sequences.of_table(rows.as_table()[:, tables["columns"]])
    rows, levels = _split_levels(a, tables, rows.thinned(a.max_length) if a.max_length else rows)
    features = _windows(a, _code(a, tables, rows), rows.lengths)
    whitening = np.array(tables.get("whitening", np.empty((0, 0))), features.dtype, order="C")

    counts = -(-rows.lengths // a.group)
    row_bounds, order = bounds(counts), ranks(counts)
    positions = np.minimum(order, a.n_positions - 1)
    if a.has_paper_encoding:
        features = _paper_encoding(features, positions, a.d_model)

    token_bounds = slot_bounds = row_bounds[:0]
    if a.n_filters:
        per_token = a.group // a.stride
        left = np.repeat(-(-rows.lengths // a.stride), counts) - order * per_token
        token_bounds = bounds(np.minimum(left, per_token))
    if a.readout != "flatten" or (counts != a.n_slots).any():
        slot_starts = row_bounds[:-1, None] + np.minimum(np.arange(a.n_slots), counts[:, None])
        slot_bounds = np.append(slot_starts, row_bounds[-1])
    if a.has_paper_encoding and not a.layer_norm:
        levels = a.n_channels + 1 + positions[:, None]
    elif not a.n_levels:
        levels = np.empty((len(positions), 0), np.intp)
    features = np.ascontiguousarray(features)
    return Batch(features, token_bounds, positions, row_bounds, slot_bounds, levels, whitening)


def floats_per_row(a: Architecture, length: int) -> int:
    """Roughly the working memory of encoding a row and a forward pass, to size chunks by."""
    length = min(length, a.max_length or length)
    n_tokens, n_windows = -(-length // a.group), -(-length // a.stride)
    per_layer = 5 * a.d_model + 2 * a.n_heads * a.d_key + a.d_ff + a.n_heads * n_tokens
    in_tokens = n_tokens * a.n_layers * per_layer + a.n_slots * a.d_model
    in_readout = (1 + a.n_middle) * a.d_readout + 4 * a.n_outputs
    return in_tokens + in_readout + 2 * n_windows * (a.n_features + a.n_filters)


def _paper_encoding(tokens: Array, positions: Array, d_model: int) -> Array:
    """Each token's values, a 1, its position one-hot, and zeros up to ``d_model``."""
    n_tokens, d = tokens.shape
    z = np.zeros((n_tokens, d_model), tokens.dtype)
    z[:, :d] = tokens
    z[:, d] = 1
    z[np.arange(n_tokens), d + 1 + positions] = 1
    return z


def _split_levels(a: Architecture, tables: Tables, rows: Sequences) -> tuple[Sequences, Array]:
    """The rows with gaps in place of their codes, and the codes as (T, k) rows of the levels."""
    if not a.n_levels:
        return rows, rows.lengths[:0]
    starts = tables["first_levels"]
    table = rows.values.reshape(-1, len(starts))
    if not a.per_position:  # events, whose codes are in some of each token's channels
        levels = (starts + np.nan_to_num(table))[:, starts > 0].astype(np.intp, order="C")
        return rows._replace(values=np.where(starts, np.nan, table)), levels
    levels = np.zeros((len(table), a.n_tokens * a.group), np.intp)
    levels[:, : len(starts)] = np.where(starts, starts + np.fmax(table, 0), 0)  # a gap is code 0
    gapped = np.where(starts, np.nan, table).reshape(-1, 1)
    return rows._replace(values=gapped), levels.reshape(-1, a.group)


def _code(a: Architecture, tables: Tables, rows: Sequences) -> Array:
    """Each input token's values and their bins, all zero where missing, and the missing flags."""
    coded, missing = rows.values, np.isnan(rows.values)
    if a.n_bins:
        bins = tables["bins"]  # (4, places, d * (1 + n_bins))
        ramps = coded = np.repeat(coded, 1 + a.n_bins, axis=1)
        if (rows.lengths == bins.shape[1]).all():
            ramps, bins = coded.reshape(-1, bins[0].size), bins.reshape(4, -1)
        elif bins.shape[1] > 1:
            bins = bins.take(np.minimum(ranks(rows.lengths), bins.shape[1] - 1), axis=1)
        low, high, centre, slope = bins
        np.minimum(np.maximum(ramps, low, out=ramps), high, out=ramps)
        ramps -= centre
        ramps *= slope
    if missing.any():
        if (flagged := tables.get("flagged")) is not None:
            missing &= flagged[np.minimum(ranks(rows.lengths), len(flagged) - 1)]
        coded = np.where(np.isnan(coded), 0, coded)
    return np.concatenate([coded, missing], axis=1) if a.missing_flags else coded


def _windows(a: Architecture, coded: Array, lengths: Array) -> Array:
    """One feature vector for each ``stride`` input tokens: the windows centred on them."""
    if a.window == a.stride == len(a.dilations) == 1:
        return coded
    taps = np.outer(a.dilations, np.arange(a.window) - a.window // 2).ravel() + a.stride // 2
    if length := common_size(lengths):  # one pattern serves all rows, which is four times as quick
        places = (np.arange(0, length, a.stride)[:, None] + taps).clip(0, length - 1)
        return coded.reshape(len(lengths), length, -1).take(places, 1).reshape(-1, a.n_features)
    counts = -(-lengths // a.stride)
    # Lay the rows out with margins, which repeat a row's first and last token.
    spans = np.where(counts > 0, (counts - 1) * a.stride + np.ptp(taps) + 1, 0)
    inside = np.clip(ranks(spans) + taps.min(), 0, np.repeat(lengths - 1, spans))
    laid_out = coded.take(inside + np.repeat(bounds(lengths)[:-1], spans), axis=0)
    starts = np.repeat(bounds(spans)[:-1], counts) + ranks(counts) * a.stride
    windows = laid_out.take(starts[:, None] + (taps - taps.min()), axis=0)
    return windows.reshape(len(starts), a.n_features)


def bin_edges(values: Array, n_bins: int) -> Array:
    """Quantiles in which a much-repeated value counts less, so that it cannot take every edge."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= n_bins + 1:
        return distinct
    below = np.cumsum(np.sqrt(counts))
    return np.unique(distinct[np.searchsorted(below, np.linspace(0, below[-1], n_bins + 1))])


def _fit_bins(a: Architecture, sample: Sequences) -> Array:
    """For each value and bin, the low, high, centre and slope of a ramp.

    A feature is ``(clip(x, low, high) - centre) * slope``. The first is the value itself. The rest
    rise between neighbouring quantiles, or between neighbouring values where there are few.
    """
    places = np.minimum(ranks(sample.lengths), a.n_tokens * a.group - 1) * a.per_position
    by_place = np.split(sample.values[places.argsort()], bounds(np.bincount(places))[1:-1])
    bins = np.zeros((4, len(by_place), a.n_channels, 1 + a.n_bins), np.float32)
    bins[..., 0] = np.reshape([-np.inf, np.inf, 0, 1], (4, 1, 1))
    for place, values in enumerate(by_place):
        for channel, column in enumerate(values.T):
            column = column[~np.isnan(column)]
            if len(edges := bin_edges(column, a.n_bins)) > 1:
                low, high = edges[:-1], edges[1:]
                centre = column[:, None].clip(low, high).mean(axis=0, dtype=np.float64)
                slope = 2 / np.maximum(high - low, 1e-30)
                bins[:, place, channel, 1 : len(edges)] = low, high, centre, slope
    return bins.reshape(4, len(by_place), -1)


def _fit_whitening(a: Architecture, windows: Array) -> Array:
    """ZCA for each dilation's window: in a smooth series, the level would drown out the shape."""
    blocks = []
    for part in np.split(windows.astype(np.float64), len(a.dilations), axis=1):
        variances, axes = np.linalg.eigh(part.T @ part / max(len(part), 1))
        variances = np.maximum(variances, 0)
        softened = variances + WHITENING_FLOOR * variances.mean() + 1e-12
        gain = max(np.mean(variances / softened), 1e-12)  # so that outputs have unit variance
        blocks.append(axes / np.sqrt(softened * gain) @ axes.T)
    return block_diag(*blocks).astype(np.float32)
