"""A fixed vector for any string, where there are too many strings for one-hot vectors."""

from collections.abc import Iterable
from hashlib import shake_128

import numpy as np
from numpy import ndarray as Array


def sign_codes(strings: Iterable[str], width: int) -> Array:
    """Return (n, width) nearly orthogonal unit vectors of signs, the same in every release."""
    digests = b"".join(shake_128(string.encode()).digest(width) for string in strings)
    bits = np.frombuffer(digests, np.uint8).reshape(-1, width) & 1
    return ((2.0 * bits - 1.0) / np.sqrt(width)).astype(np.float32)
