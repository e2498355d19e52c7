"""SplitMix64 (Steele, Lea and Flood, 2014): the same bits with every version of NumPy."""

import numpy as np
from numpy import ndarray as Array

# The published constants. Saved models keep only seeds, and so rely on them.
GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)  # the step from one state to the next
FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)


def mix(x: Array) -> Array:
    """The generator's finaliser, which scrambles each uint64."""
    x = (x ^ (x >> np.uint64(30))) * FIRST_MULTIPLIER
    x = (x ^ (x >> np.uint64(27))) * SECOND_MULTIPLIER
    return x ^ (x >> np.uint64(31))


def uniform(seed: int, count: int) -> Array:
    """The generator's first numbers, as float32 in [-1, 1)."""
    states = np.arange(1, count + 1, dtype=np.uint64) * GOLDEN_GAMMA + np.uint64(seed)
    top_bits = mix(states) >> np.uint64(40)  # 24 of them, which a float32 holds exactly
    return top_bits.astype(np.float32) * 2.0**-23 - 1
