"""The fixed half of an encoding: from input tokens to the features that a network embeds.

Input tokens are read in groups, one group for each of the network's tokens. In a row longer than
any seen in training, the tokens past the end share the last position.
"""

import math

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
TINY_VARIANCE = 1e-12  # keeps the whitening of constant windows finite
TINY_WIDTH = 1e-30  # keeps the slope of a very narrow bin within float32


def fit_tables(arch: Architecture, sample: Sequences, code_counts: Array) -> Tables:
    """From a packed sample of the training rows, and a table's number of codes at each token."""
    tables = level_tables(code_counts)
    sample, _ = _split_levels(arch, tables, sample)
    if arch.missing_flags:  # the weights for a flag that was never raised would stay random
        block = sample.as_block() if arch.per_position else None
        gaps = np.isnan(sample.values[:, None] if block is None else block)  # (any, places, d)
        tables["flagged"] = gaps.any(axis=0) & ~gaps.all(axis=0)
    if arch.n_bins:
        tables["bins"] = _fit_bins(arch, sample)
    if arch.whiten:
        windows = _windows(arch, _token_features(arch, tables, sample), sample.lengths)
        tables["whitening"] = _fit_whitening(arch, windows)
    return tables


def level_tables(code_counts: Array) -> Tables:
    """Where each token's levels start in one table whose row 0 is unused; 0 for a quantity."""
    if not code_counts.any():
        return {}
    return {"first_levels": np.where(code_counts > 0, 1 + bounds(code_counts)[:-1], 0)}


def encode(arch: Architecture, tables: Tables, rows: Sequences) -> Batch:
    """Encode a network's own packed rows, in their own precision."""
    if "columns" in tables:  # of a wide table, those that this network has chosen
        rows = Sequences.of_table(rows.as_table()[:, tables["columns"]])
    if arch.max_length:
        rows = rows.thinned(arch.max_length)
    rows, levels = _split_levels(arch, tables, rows)
    features = _windows(arch, _token_features(arch, tables, rows), rows.lengths)

    token_counts = _ceil_divide(rows.lengths, arch.group)  # the network's tokens in each row
    row_bounds = bounds(token_counts)
    token_ranks = ranks(token_counts)
    positions = np.minimum(token_ranks, arch.n_positions - 1)
    if arch.has_paper_encoding:
        features = _paper_encoding(features, positions, arch.d_model)

    if arch.has_paper_encoding and not arch.layer_norm:
        # The first layer looks up the row of weights that a one-hot position would pick.
        levels = arch.n_channels + 1 + positions[:, None]
    elif not arch.n_levels:
        levels = np.empty((len(positions), 0), np.intp)

    return Batch(
        features=np.ascontiguousarray(features),
        token_bounds=_token_bounds(arch, rows.lengths, token_counts, token_ranks),
        positions=positions,
        row_bounds=row_bounds,
        slot_bounds=_slot_bounds(arch, token_counts, row_bounds),
        levels=levels,
        whitening=np.array(tables.get("whitening", np.empty((0, 0))), features.dtype, order="C"),
    )


def floats_per_row(arch: Architecture, length: int) -> int:
    """Roughly the working memory of encoding a row and a forward pass, to size chunks by."""
    if arch.max_length:
        length = min(length, arch.max_length)
    n_tokens = math.ceil(length / arch.group)
    n_windows = math.ceil(length / arch.stride)
    in_attention = 2 * arch.n_heads * arch.d_key + arch.n_heads * n_tokens
    per_layer = 5 * arch.d_model + arch.d_ff + in_attention  # for one token
    in_tokens = n_tokens * arch.n_layers * per_layer + arch.n_slots * arch.d_model
    in_readout = (1 + arch.n_middle) * arch.d_readout + 4 * arch.n_outputs
    in_encoding = 2 * n_windows * (arch.n_features + arch.n_filters)
    return in_tokens + in_readout + in_encoding


def _ceil_divide(lengths: Array, divisor: int) -> Array:
    return (lengths + (divisor - 1)) // divisor


def _token_bounds(
    arch: Architecture, lengths: Array, token_counts: Array, token_ranks: Array
) -> Array:
    """The edges of the windows that each token pools. A row's last token may have fewer."""
    if not arch.n_filters:
        return np.empty(0, np.intp)
    per_token = arch.group // arch.stride
    window_counts = _ceil_divide(lengths, arch.stride)
    remaining = np.repeat(window_counts, token_counts) - token_ranks * per_token
    return bounds(np.minimum(remaining, per_token))


def _slot_bounds(arch: Architecture, token_counts: Array, row_bounds: Array) -> Array:
    """The edges of the slots. A short row leaves some empty, and a long one crowds its last."""
    if arch.readout == "flatten" and (token_counts == arch.n_slots).all():
        return np.empty(0, np.intp)  # each token is a slot
    offsets = np.minimum(np.arange(arch.n_slots), token_counts[:, None])  # (rows, n_slots)
    return np.append(row_bounds[:-1, None] + offsets, row_bounds[-1])


def _paper_encoding(tokens: Array, positions: Array, d_model: int) -> Array:
    """Each token's values, a 1, its position one-hot, and zeros up to ``d_model``."""
    n_tokens, d = tokens.shape
    z = np.zeros((n_tokens, d_model), tokens.dtype)
    z[:, :d] = tokens
    z[:, d] = 1
    z[np.arange(n_tokens), d + 1 + positions] = 1
    return z


def _split_levels(arch: Architecture, tables: Tables, rows: Sequences) -> tuple[Sequences, Array]:
    """The rows with gaps in place of their codes, and the codes as (T, k) rows of the levels."""
    if not arch.n_levels:
        return rows, rows.lengths[:0]
    first_levels = tables["first_levels"]
    is_code = first_levels > 0
    table = rows.values.reshape(-1, len(first_levels))
    quantities = np.where(is_code, np.nan, table)
    if not arch.per_position:  # events, whose codes are in some of each token's channels
        levels = (first_levels + np.nan_to_num(table))[:, is_code].astype(np.intp, order="C")
        return rows._replace(values=quantities), levels
    # A table, whose columns are padded to fill the last group.
    levels = np.zeros((len(table), arch.n_tokens * arch.group), np.intp)
    codes = np.fmax(table, 0)  # a gap is code 0
    levels[:, : len(first_levels)] = np.where(is_code, first_levels + codes, 0)
    return rows._replace(values=quantities.reshape(-1, 1)), levels.reshape(-1, arch.group)


def _token_features(arch: Architecture, tables: Tables, rows: Sequences) -> Array:
    """Each input token's values and their bins, all zero where missing, and the missing flags."""
    features = _binned(arch, tables["bins"], rows) if arch.n_bins else rows.values
    missing = np.isnan(rows.values)
    if missing.any():
        features = np.where(np.isnan(features), 0, features)
        if "flagged" in tables:
            flagged = tables["flagged"]  # (places, d)
            missing &= flagged[np.minimum(ranks(rows.lengths), len(flagged) - 1)]
    if arch.missing_flags:
        return np.concatenate([features, missing], axis=1)
    return features


def _binned(arch: Architecture, bins: Array, rows: Sequences) -> Array:
    """(input tokens, d * (1 + n_bins)): each value, followed by its ramps from `_fit_bins`."""
    features = np.repeat(rows.values, 1 + arch.n_bins, axis=1)
    n_places = bins.shape[1]
    ramps = features  # the same memory, in a shape that suits the bins
    if (rows.lengths == n_places).all():  # whole rows line up with the bins
        ramps = features.reshape(-1, bins[0].size)
        bins = bins.reshape(4, -1)
    elif n_places > 1:  # each token takes the bins of its place
        bins = bins.take(np.minimum(ranks(rows.lengths), n_places - 1), axis=1)
    low, high, centre, slope = bins
    np.maximum(ramps, low, out=ramps)
    np.minimum(ramps, high, out=ramps)
    ramps -= centre
    ramps *= slope
    return features


def _windows(arch: Architecture, tokens: Array, lengths: Array) -> Array:
    """One feature vector for each ``stride`` input tokens: the windows centred on them.

    A window that reaches beyond its row repeats the row's first or last token.
    """
    if arch.window == arch.stride == len(arch.dilations) == 1:
        return tokens
    # What a feature vector reads, counted from the first of the input tokens that it stands for.
    centred = np.arange(arch.window) - arch.window // 2
    taps = np.outer(arch.dilations, centred).ravel() + arch.stride // 2
    length = common_size(lengths)
    if not length:
        return _ragged_windows(arch, tokens, lengths, taps)
    # One pattern serves all rows, which is four times as quick.
    places = (np.arange(0, length, arch.stride)[:, None] + taps).clip(0, length - 1)
    block = tokens.reshape(len(lengths), length, -1)
    return block.take(places, axis=1).reshape(-1, arch.n_features)


def _ragged_windows(arch: Architecture, tokens: Array, lengths: Array, taps: Array) -> Array:
    """`_windows` of rows that differ in length, which are first laid out with margins."""
    window_counts = _ceil_divide(lengths, arch.stride)
    spans = np.where(window_counts > 0, (window_counts - 1) * arch.stride + np.ptp(taps) + 1, 0)
    places = np.clip(ranks(spans) + taps.min(), 0, np.repeat(lengths - 1, spans))
    with_margins = tokens.take(places + np.repeat(bounds(lengths)[:-1], spans), axis=0)
    starts = np.repeat(bounds(spans)[:-1], window_counts) + ranks(window_counts) * arch.stride
    windows = with_margins.take(starts[:, None] + (taps - taps.min()), axis=0)
    return windows.reshape(len(starts), arch.n_features)


def bin_edges(values: Array, n_bins: int) -> Array:
    """Quantiles in which a much-repeated value counts less, so that it cannot take every edge."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= n_bins + 1:
        return distinct
    cumulative = np.cumsum(np.sqrt(counts))
    levels = np.linspace(0, cumulative[-1], n_bins + 1)
    return np.unique(distinct[np.searchsorted(cumulative, levels)])


def _fit_bins(arch: Architecture, sample: Sequences) -> Array:
    """(4, places, d * (1 + n_bins)): for each value and bin, a ramp's low, high, centre and slope.

    A feature is ``(clip(x, low, high) - centre) * slope``. The first is the value itself. The rest
    rise between neighbouring quantiles, or between neighbouring values where there are few.
    """
    last_place = arch.n_tokens * arch.group - 1 if arch.per_position else 0
    places = np.minimum(ranks(sample.lengths), last_place)
    by_place = np.split(sample.values[places.argsort()], bounds(np.bincount(places))[1:-1])
    bins = np.zeros((4, len(by_place), arch.n_channels, 1 + arch.n_bins), np.float32)
    bins[..., 0] = np.reshape([-np.inf, np.inf, 0, 1], (4, 1, 1))  # the ramp that changes nothing
    for place, values in enumerate(by_place):
        for channel, column in enumerate(values.T):
            known = column[~np.isnan(column)]
            edges = bin_edges(known, arch.n_bins)
            if len(edges) > 1:
                low = edges[:-1]
                high = edges[1:]
                centre = known[:, None].clip(low, high).mean(axis=0, dtype=np.float64)
                slope = 2 / np.maximum(high - low, TINY_WIDTH)
                bins[:, place, channel, 1 : len(edges)] = [low, high, centre, slope]
    return bins.reshape(4, len(by_place), -1)


def _fit_whitening(arch: Architecture, windows: Array) -> Array:
    """ZCA for each dilation's window: in a smooth series, the level would drown out the shape."""
    blocks = []
    for part in np.split(windows.astype(np.float64), len(arch.dilations), axis=1):
        variances, axes = np.linalg.eigh(part.T @ part / max(len(part), 1))
        variances = np.maximum(variances, 0)
        softened = variances + WHITENING_FLOOR * variances.mean() + TINY_VARIANCE
        # Softening leaves less than the unit variance that the outputs should have.
        remaining_variance = max(np.mean(variances / softened), TINY_VARIANCE)
        blocks.append(axes / np.sqrt(softened * remaining_variance) @ axes.T)
    return block_diag(*blocks).astype(np.float32)
