"""64-bit hashes that depend on content alone, and are the same in every process and release."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
from numpy import ndarray as Array

from .._model.views import Sequences
from .._segments import bounds, ranks
from .._splitmix import mix


def hash_rows(rows: Sequences) -> Array:
    """One for each packed row; the same for equal numbers of any dtype."""
    values = rows.values.ravel().astype(np.float64) + 0.0  # turns -0.0 into 0.0
    values[np.isnan(values)] = np.nan  # one of NaN's many bit patterns
    sizes = rows.lengths * rows.values.shape[1]
    place_hashes = mix(ranks(sizes).astype(np.uint64) + np.uint64(1))
    terms = mix(values.view(np.uint64) ^ place_hashes)
    # A row's hash is the sum of its terms, which wraps around.
    running_sums = np.append(np.uint64(0), np.cumsum(terms))
    return np.diff(running_sums[bounds(sizes)])


def hash_strings(strings: Iterable[str]) -> Array:
    """One for each string."""
    encoded = (string.encode(errors="replace") for string in strings)
    hashes = b"".join(blake2b(text, digest_size=8).digest() for text in encoded)
    return np.frombuffer(hashes, "<u8")


def digest(arrays: Iterable[Array]) -> int:
    """One hash of all these arrays."""
    hasher = blake2b(digest_size=7)  # so that it fits a signed 64-bit integer
    for array in arrays:
        hasher.update(np.ascontiguousarray(array).data)
    return int.from_bytes(hasher.digest())
