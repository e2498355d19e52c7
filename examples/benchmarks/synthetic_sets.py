"""Generated problems that each need one ability, for the ablation."""

import numpy as np
from sklearn.datasets import make_friedman1


def pick_by_maximum(n, rng):
    """The sign of a product of values from the two tokens whose first values are extreme."""
    X = rng.uniform(-1, 1, (n, 8, 3))
    rows, highest, lowest = np.arange(n), X[:, :, 0].argmax(axis=1), X[:, :, 0].argmin(axis=1)
    return X, X[rows, highest, 1] * X[rows, lowest, 2] > 0


def noisy_linear(n, rng):
    """A table on which logistic regression is the right model."""
    X = rng.normal(size=(n, 12))
    return X, X @ np.linspace(0, 1, 12) + rng.logistic(size=n) > 0


def sparse_table(n, rng):
    """Friedman's first function, cut at its median: 5 of 15 columns matter."""
    X, y = make_friedman1(n, 15, noise=1, random_state=rng.integers(1000))
    return X, y > np.median(y)


def uneven_table(n, rng):
    """Skewed, coded, binary and normal columns, which act through thresholds and products."""
    skewed, codes = rng.lognormal(0, 1.5, (n, 4)), rng.integers(6, size=(n, 4))
    flags, normal = rng.random((n, 4)) < 0.2, rng.normal(size=(n, 4))
    score = 0.8 * np.log(skewed[:, 0]) + np.array([1, -1, 0.5, 0, -1.5, 1])[codes[:, 0]]
    score += 2 * (skewed[:, 1] > 2) * (flags[:, 0] - 0.5) + normal[:, 0] * flags[:, 1]
    score += 1.5 * (normal[:, 1] > 0.5) + 0.7 * rng.logistic(size=n)
    return np.hstack([skewed, codes, flags, normal]), score > 0.5


def hidden_wave(n, rng):
    """White noise with a short wave at a random place; the class is the wave's period."""
    X, y, steps = rng.normal(size=(n, 100)), rng.random(n) < 0.5, np.arange(24)
    for row, is_short in zip(X, y, strict=True):
        row[rng.integers(76) + steps] += 2 * np.sin(2 * np.pi * steps / (12 if is_short else 24))
    return X, y


# Each generator, with its number of training rows.
GENERATORS = {
    "pick_by_maximum": (pick_by_maximum, 3000),
    "noisy_linear": (noisy_linear, 300),
    "sparse_table": (sparse_table, 500),
    "uneven_table": (uneven_table, 1500),
    "hidden_wave": (hidden_wave, 200),
}
