"""Every kernel in NumPy, each backward pass beside its forward pass.

Tokens are packed: the T real tokens of a batch are the rows of one (T, width) array, and
``bounds[r]:bounds[r + 1]`` are those of row r. The bounds are the padding mask. Padding is never
stored, so it can neither win attention nor cost time.

Weights are (inputs, outputs). Backward passes add to weight gradients and return input gradients.
"""

import copy
import math
from functools import lru_cache

import numpy as np
from numpy import ndarray as Array
from scipy import sparse

from ..._model.losses import Loss
from .arrays import Matrix, Row

NORM_EPSILON = 1e-6  # keeps a token of zeros finite; saved models rely on this number
ADAM_DECAYS = (0.9, 0.99)  # Adam's two betas: for the gradient, and for its square
ADAM_ROOT = math.sqrt(1 - ADAM_DECAYS[1])  # from the root of a decaying sum to that of a mean
ADAM_EPSILON = 1e-8  # bounds the step of a weight whose gradients all but vanish
# Added to each gradient, so that the moments of dead units never become slow subnormal numbers.
ADAM_TRICKLE = 1e-15
# Likewise, softmax weights are kept above exp(-40).
LOWEST_EXPONENT = -40.0


def add_to(total: Array, x: Array) -> None:
    total += x


def linear(x: Array, weight: Array, bias: Array, relu: bool) -> Array:
    """``x @ weight + bias``, optionally rectified. An empty bias means none, and no rectifying.

    Columns of x beyond the rows of ``weight`` are left out, here and in the weight's gradient.
    """
    out = x[:, : len(weight)] @ weight
    if bias.size:
        out += bias
    if relu:
        np.maximum(out, np.zeros(out.shape, out.dtype), out=out)  # twice as quick as a scalar 0
    return out


def linear_weight_backward(d_out: Array, x: Array, d_weight: Array, d_bias: Array) -> None:
    """Add to the gradients of the weight and, unless it is empty, the bias."""
    d_weight += x[:, : len(d_weight)].T @ d_out
    if d_bias.size:
        d_bias += _filled(len(d_out), 1, d_out.dtype) @ d_out


def linear_input_backward(d_out: Array, x: Array, weight: Array, rectified: bool) -> Array:
    """With ``rectified``, x came out of a ReLU, and the gradient goes back through that too."""
    d_x = d_out @ weight.T
    if rectified:
        d_x *= x > 0
    return d_x


def linear_backward(
    d_out: Matrix, x: Matrix, weight: Matrix, d_weight: Matrix, d_bias: Row, rectified: bool
) -> Matrix:
    """Both halves of the backward pass of `linear`."""
    linear_weight_backward(d_out, x, d_weight, d_bias)
    return linear_input_backward(d_out, x, weight, rectified)


def embed(x: Array, positions: Array, weight: Array, offset: Array) -> Array:
    """Token t becomes ``x[t] @ weight[p] + offset[p]``, where p is its position.

    ``weight`` is (1, F, D) when all positions share it, and otherwise (P, F, D).
    """
    out = offset.take(positions, axis=0)
    period = len(weight)
    if _is_periodic(positions, period):
        product = np.empty_like(out)
        np.matmul(_by_position(x, period), weight, out=_by_position(product, period))
        out += product
    else:
        out += np.einsum("tf,tfd->td", x, weight[positions])
    return out


def embed_backward(
    d_out: Array, x: Array, positions: Array, d_weight: Array, d_offset: Array
) -> None:
    d_offset += _sum_by_index(d_out, positions, len(d_offset))
    period = len(d_weight)
    if _is_periodic(positions, period):
        d_weight += _by_position(x, period).swapaxes(1, 2) @ _by_position(d_out, period)
    else:
        np.add.at(d_weight, positions, x[:, :, None] * d_out[:, None])


def _is_periodic(positions: Array, period: int) -> bool:
    """Whether tokens t, t + period, t + 2 period, ... share the matrix t, as in a table."""
    if period == 1:
        return True
    if len(positions) % period:
        return False
    return bool((positions.reshape(-1, period) == np.arange(period)).all())


def _by_position(x: Array, period: int) -> Array:
    """A (period, rows, width) view."""
    return x.reshape(len(x) // period, period, x.shape[1]).swapaxes(0, 1)


def look_up(z: Array, table: Array, entries: Array) -> None:
    """Add to each token the rows of ``table`` that its (T, k) entries name. Entry 0 is none."""
    for column in entries.T:
        if column.any():
            picked = table.take(column, axis=0)
            picked[column == 0] = 0
            z += picked


def look_up_backward(d_z: Array, d_table: Array, entries: Array) -> None:
    for column in entries.T:
        if column.any():
            d_table[1:] += _sum_by_index(d_z, column, len(d_table))[1:]


def rms_norm(x: Array) -> tuple[Array, Array]:
    """Scale each token to a root mean square of 1. Also returns the (T,) factors."""
    factor = np.reciprocal(np.sqrt(_token_means(np.square(x)) + NORM_EPSILON))
    return x * factor[:, None], factor


def rms_norm_backward(d_out: Array, out: Array, factor: Array) -> None:
    """Turn ``d_out`` into the input's gradient, in place."""
    # A change along the token itself would be normalised away, so that part is taken out.
    d_out -= out * _token_means(d_out * out)[:, None]
    d_out *= factor[:, None]


def pool(x: Array, bounds: Array, with_max: bool) -> Array:
    """The mean of each segment of x, followed by its maximum if asked. Empty segments give 0."""
    padded, mask = _pad(x, bounds)
    sizes = np.maximum(bounds[1:] - bounds[:-1], 1).astype(x.dtype)[:, None]
    mean = np.einsum("sld->sd", padded) / sizes
    if not with_max:
        return mean
    if mask is not None:
        has_tokens = mask[:, :1]
        padded[~mask & has_tokens] = -np.inf
    return np.concatenate([mean, padded.max(axis=1)], axis=1)


def pool_backward(d_out: Array, x: Array, out: Array, bounds: Array, rectified: bool) -> Array:
    """Where tokens tie for a maximum, the first takes the gradient.

    ``rectified`` is as in `linear_input_backward`.
    """
    width = x.shape[1]
    sizes = bounds[1:] - bounds[:-1]
    from_mean = d_out[:, :width] / np.maximum(sizes, 1).astype(x.dtype)[:, None]
    d_x = np.repeat(from_mean, sizes, axis=0)
    if out.shape[1] > width:  # the maxima follow the means
        padded, _ = _pad(x, bounds)
        is_maximum = padded == out[:, None, width:]
        winners = bounds[:-1, None] + is_maximum.argmax(axis=1)  # (segments, width) tokens
        has_tokens = sizes > 0
        d_x[winners[has_tokens], np.arange(width)] += d_out[has_tokens, width:]
    if rectified:
        d_x *= x > 0
    return d_x


def hardmax(qkv: Array, bounds: Array, n_heads: int, d_key: int) -> tuple[Array, Array, Array]:
    """Hard-max attention. A row of ``qkv`` is all queries, then all keys, then all values.

    Returns the concatenated heads (T, D), each head's winning token as an index into the T
    tokens (T, h), and its score (T, h). Ties go to the earliest token.
    """
    padded, mask = _pad(qkv, bounds)
    query, key, value = _heads(padded, n_heads, d_key)
    table = _keys_first(key, np.ascontiguousarray(query.swapaxes(2, 3)))
    if mask is not None:
        table[~mask.T] = -np.inf

    best_scores = table.max(axis=0)  # (rows, h, l)
    best_keys = _first_false(table < best_scores)  # counted within each row
    scores = _unpad(best_scores.swapaxes(1, 2), mask)
    winners = _unpad((best_keys + bounds[:-1, None, None]).swapaxes(1, 2), mask)

    # A head's result is its winner's value, times the score.
    d_value = value.shape[3]
    values = qkv[:, 2 * n_heads * d_key :].reshape(winners.size, d_value)
    heads = values.take(_flat_winners(winners), axis=0)
    heads *= scores.reshape(-1, 1)
    return heads.reshape(len(qkv), n_heads * d_value), winners, scores


def hardmax_backward(d_out: Array, qkv: Array, winners: Array, scores: Array, d_key: int) -> Array:
    """The winners are constants; the gradient flows through their scores and values."""
    n_tokens, n_heads = winners.shape
    query, key, value = _split(qkv, n_heads, d_key)
    # From here on, arrays have one row for each token and head.
    size = winners.size
    flat_winners = _flat_winners(winners)
    d_heads = d_out.reshape(size, value.shape[2])

    # Back through head = score * value.
    products = value.reshape(d_heads.shape).take(flat_winners, axis=0)
    products *= d_heads
    d_scores = products @ _filled(products.shape[1], 1, qkv.dtype)
    d_values = _sum_by_index(d_heads, flat_winners, size, scores.ravel())

    # Back through score = <query, key>.
    d_queries = key.reshape(size, d_key).take(flat_winners, axis=0)
    d_queries *= d_scores[:, None]
    d_keys = _sum_by_index(query.reshape(size, d_key), flat_winners, size, d_scores)

    parts = (d_queries, d_keys, d_values)
    return np.concatenate([part.reshape(n_tokens, n_heads * part.shape[1]) for part in parts], 1)


def softmax(qkv: Array, bounds: Array, n_heads: int, d_key: int) -> tuple[Array, Array]:
    """Scaled softmax attention, with ``qkv`` as in `hardmax`.

    Returns the concatenated heads (T, D) and the flattened (key, rows, h, query) weights, padded
    to the longest row.
    """
    padded, mask = _pad(qkv, bounds)
    query, key, value = _heads(padded, n_heads, d_key)
    n_rows, length, _ = padded.shape
    scaled_queries = np.multiply(query.swapaxes(2, 3), d_key**-0.5, order="C")
    table = _keys_first(key, scaled_queries)
    if mask is not None:
        table[~mask.T] = np.finfo(qkv.dtype).min

    # The softmax over keys, in place, so that the table then holds the weights.
    weights = table.reshape(length, -1)
    weights -= weights.max(axis=0)
    np.maximum(weights, _filled(weights.shape[1], LOWEST_EXPONENT, qkv.dtype), out=weights)
    np.exp(weights, out=weights)
    weights /= np.einsum("kq->q", weights)

    d_value = value.shape[3]
    heads = np.empty((n_rows, length, n_heads, d_value), qkv.dtype)
    np.matmul(table.transpose(1, 2, 3, 0), value, out=heads.swapaxes(1, 2))
    return _unpad(heads, mask).reshape(len(qkv), n_heads * d_value), weights.ravel()


def softmax_backward(
    d_out: Array, qkv: Array, weights: Array, bounds: Array, n_heads: int, d_key: int
) -> Array:
    padded, mask = _pad(qkv, bounds)
    n_rows, length, _ = padded.shape
    query, key, value = _heads(padded, n_heads, d_key)
    d_out_padded, _ = _pad(d_out, bounds)
    d_heads = d_out_padded.reshape(n_rows, length, n_heads, -1).swapaxes(1, 2)

    # Back through the weighted sum and, in place, the softmax. The scores' scale comes first.
    scaled_d_heads = np.multiply(d_heads.swapaxes(2, 3), d_key**-0.5, order="C")
    d_table = _keys_first(value, scaled_d_heads)
    d_scores = d_table.reshape(length, -1)
    weights = weights.reshape(length, -1)
    d_scores -= np.einsum("kq,kq->q", d_scores, weights)
    d_scores *= weights

    d_padded = np.empty_like(padded)
    d_queries, d_keys, d_values = _heads(d_padded, n_heads, d_key)
    np.matmul(d_table.transpose(1, 2, 3, 0), key, out=d_queries)
    np.matmul(d_table.transpose(1, 2, 0, 3), query, out=d_keys)
    np.matmul(weights.reshape(d_table.shape).transpose(1, 2, 0, 3), d_heads, out=d_values)
    return _unpad(d_padded, mask)


def mix(scores: Array, out: Array, w: float, beta: float) -> None:
    """Add a network's truncated outputs to the mixture's, with its outer weight."""
    scores += w * _truncate(out, beta)


def mix_backward(slopes: Array, out: Array, w: float, beta: float) -> Array:
    return np.where(np.abs(out) > beta, 0, w * slopes)


def loss_slopes(loss: Loss, scores: Array, targets: Array, row_weights: Array) -> Array:
    """The derivatives, by the scores, of the loss with each row weighted by its share."""
    _, slopes = loss.total(scores, targets, row_weights)
    return slopes


def own_loss(
    loss: Loss, out: Array, targets: Array, beta: float, temperature: float, share: float
) -> tuple[float, Array]:
    """A network's loss, with each row weighted by ``share``, and its derivative by ``out``.

    The loss is that of the truncated outputs over the temperature. The derivative also passes
    the truncation where it points back inside, or a confidently wrong network would never recover.
    """
    truncated = _truncate(out, beta)
    row_weights = np.full(len(out), share / temperature, out.dtype)
    value, d_out = loss.total(truncated / temperature, targets, row_weights)
    leads_further_out = (out - truncated) * d_out < 0
    d_out[leads_further_out] = 0
    return value * temperature, d_out


def adam_update(state: tuple, step_size: float, shrink: float, max_norm: float) -> float:
    """One AdamW step, in place, with the gradient clipped to ``max_norm``.

    ``state`` is five flat arrays: the weights, the gradient, decaying sums of it and of its square,
    and the starting weights. Zeroes the gradient, and returns the new distance from the start.
    """
    weights, gradient, sums, square_sums, start = state
    norm = math.sqrt(gradient @ gradient)
    if norm > max_norm:
        gradient *= max_norm / norm
    gradient += ADAM_TRICKLE
    sums *= ADAM_DECAYS[0]
    sums += gradient

    # The gradient is no longer needed, so its memory holds each intermediate result.
    square_sums *= ADAM_DECAYS[1]
    square_sums += np.square(gradient, out=gradient)
    denominator = np.sqrt(square_sums, out=gradient)
    denominator += ADAM_EPSILON / ADAM_ROOT
    step = np.divide(sums, denominator, out=gradient)
    step *= float(step_size) * (1 - ADAM_DECAYS[0]) / ADAM_ROOT
    weights *= float(shrink)  # a NumPy float64 would widen the arithmetic
    weights -= step

    offset = np.subtract(weights, start, out=gradient)
    distance = math.sqrt(offset @ offset)
    gradient.fill(0)
    return distance


def _truncate(out: Array, beta: float) -> Array:
    return np.minimum(np.maximum(out, -beta), beta)


def _token_means(x: Array) -> Array:
    """(T,): the mean of each token's values."""
    width = x.shape[1]
    return x @ _filled(width, 1 / width, x.dtype)


@lru_cache(32)
def _filled(size: int, value: float, dtype: np.dtype) -> Array:
    """A constant vector. A product with one sums short rows faster than `sum` does."""
    return np.full(size, value, dtype)


def _pad(x: Array, bounds: Array) -> tuple[Array, Array | None]:
    """Packed (T, w) to zero-padded (rows, l, w), with the mask of real tokens if any is not."""
    sizes = bounds[1:] - bounds[:-1]
    length = int(sizes.max(initial=1))
    if length * len(sizes) == len(x):
        return x.reshape(len(sizes), length, x.shape[1]), None
    mask = np.arange(length) < sizes[:, None]
    padded = np.zeros((len(sizes), length, x.shape[1]), x.dtype)
    padded[mask] = x
    return padded, mask


def _unpad(padded: Array, mask: Array | None) -> Array:
    """(rows, l, ...) back to packed (T, ...), given the mask from `_pad`."""
    return padded.reshape(-1, *padded.shape[2:]) if mask is None else padded[mask]


def _split(qkv: Array, n_heads: int, d_key: int) -> list[Array]:
    """Views of the queries, keys and values, each (..., h, its width)."""
    keys_start = n_heads * d_key
    values_start = 2 * keys_start
    parts = (qkv[..., :keys_start], qkv[..., keys_start:values_start], qkv[..., values_start:])
    return [part.reshape(*part.shape[:-1], n_heads, part.shape[-1] // n_heads) for part in parts]


def _heads(padded: Array, n_heads: int, d_key: int) -> list[Array]:
    """The same of padded rows, each (rows, h, l, its width)."""
    return [part.swapaxes(1, 2) for part in _split(padded, n_heads, d_key)]


def _keys_first(keys: Array, queries: Array) -> Array:
    """``keys @ queries`` as (key, rows, h, query), so that reducing the keys takes long vectors."""
    n_rows, n_heads, length, _ = keys.shape
    table = np.empty((length, n_rows, n_heads, length), keys.dtype)
    np.matmul(keys, queries, out=table.transpose(1, 2, 0, 3))
    return table


def _first_false(flags: Array) -> Array:
    """Along the first of four axes. This is several times as quick as ``argmin``."""
    count = len(flags)
    places = np.arange(count, dtype=np.min_scalar_type(2 * count))
    marks = flags * places.dtype.type(count)  # which puts every true flag after every false one
    marks += places[:, None, None, None]
    return marks.min(axis=0)


def _flat_winners(winners: Array) -> Array:
    """Each winner as a row of an array that has one row for each token and head."""
    n_tokens, n_heads = winners.shape
    head_numbers = np.tile(np.arange(n_heads), n_tokens)
    return winners.ravel() * n_heads + head_numbers


def _sum_by_index(x: Array, indices: Array, size: int, factors: Array | None = None) -> Array:
    """(size, width): row i sums the rows of x whose index is i, each times its factor."""
    matrix = copy.copy(_one_in_each_column(size, len(x), x.dtype))  # constructing it is slow
    matrix.indices = indices.astype(matrix.indices.dtype)
    if factors is not None:
        matrix.data = factors
    return matrix @ x


@lru_cache(16)
def _one_in_each_column(n_rows: int, n_columns: int, dtype: np.dtype) -> sparse.csc_array:
    """A sparse matrix with a 1 at the top of each column, for `_sum_by_index` to move."""
    ones = np.ones(n_columns, dtype)
    row_indices = np.zeros(n_columns, np.int32)
    column_bounds = np.arange(n_columns + 1, dtype=np.int32)
    return sparse.csc_array((ones, row_indices, column_bounds), (n_rows, n_columns))
