"""Small classifiers, small data sets and assertions that the classifier's tests share."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info

from sktransformer import OverparamTransformerClassifier, OverparamTransformerRegressor
from sktransformer._selection import recipes

# The tests' fits are small and many, so they use numba, as large fits do.
recipes.SMALL_VALUES = 0

both_presets = pytest.mark.parametrize("preset", ["practical", "paper"])
_QUICK = {"n_networks": 2, "n_steps": 40, "kinds": "transformers", "random_state": 0}

N = np.arange(60)  # the rows of `beside_a_number`, and their labels
Y = N % 2


def classifier(**params):
    """Seeded, and otherwise at its defaults."""
    return OverparamTransformerClassifier(random_state=0, **params)


def regressor(**params):
    return OverparamTransformerRegressor(random_state=0, **params)


def small(preset="practical", **params):
    """A seeded classifier that fits in a fraction of a second. It tries only Transformers."""
    return OverparamTransformerClassifier(preset=preset, **_QUICK | params)


def small_regressor(preset="practical", **params):
    return OverparamTransformerRegressor(preset=preset, **_QUICK | params)


def selecting(preset="practical", **params):
    """As `small`, but with every default kind."""
    return small(preset, **{"kinds": "auto"} | params)


def selecting_regressor(preset="practical", **params):
    return small_regressor(preset, **{"kinds": "auto"} | params)


def make_table(n=90, n_columns=4, n_classes=2, seed=0):
    """Well separated blobs: class c has a large value in column c."""
    y = np.arange(n) % n_classes
    X = np.random.default_rng(seed).normal(size=(n, n_columns))
    X[np.arange(n), y] += 4
    return X, y


def make_mixed_frame(n=120, seed=0):
    """Numbers, levels and dates, all with gaps; and a noisy score that depends on them."""
    pd, rng = pytest.importorskip("pandas"), np.random.default_rng(seed)
    hours = pd.to_timedelta(rng.integers(400 * 24, size=n), "h")
    X = pd.DataFrame(
        {
            "price": rng.lognormal(size=n),
            "shop": rng.choice([f"shop {j}" for j in range(18)], n),
            "size": pd.Categorical(rng.choice([1, 2, 3], n)),
            "paid": rng.random(n) < 0.5,
            "placed": pd.Timestamp("2023-01-01", tz="Europe/Berlin") + hours,
            "born": pd.Timestamp("1960-01-01") + 9 * hours[::-1],
        }
    )
    score = np.log(X["price"]) + X["shop"].str.endswith("1") - X["paid"] + rng.normal(0, 0.3, n)
    for name in "price", "shop", "placed":
        X[name] = X[name].mask(rng.random(n) < 0.05)
    return X, score.to_numpy()


def beside_a_number(cells):
    """A frame of these cells, beside a column that predicts Y."""
    return pytest.importorskip("pandas").DataFrame({"x": Y + np.sin(N), "odd": cells})


def make_overlapping(n, seed=0):
    """Two blobs, with a Bayes accuracy of 0.76."""
    y = np.arange(n) % 2
    return np.random.default_rng(seed).normal(size=(n, 2)) + y[:, None], y


def make_sequences(n=60, lengths=(2, 6), d=3, seed=0):
    """A list of (l, d) arrays, l within ``lengths``. The label shifts every token's first value."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 2
    sizes = rng.integers(*lengths, endpoint=True, size=n)
    rows = [rng.normal(size=(size, d)) for size in sizes]
    for row, label in zip(rows, y, strict=True):
        row[:, 0] += 4 * label - 2
    return rows, y


def pad(rows, length=None):
    """The rows as an (n, l, d) array, padded with NaN."""
    padded = np.full((len(rows), length or max(map(len, rows)), rows[0].shape[1]), np.nan)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded


def assert_valid_probabilities(model, X):
    proba = model.predict_proba(X)
    assert proba.shape == (len(X), len(model.classes_))
    assert ((proba >= 0) & (proba <= 1)).all()
    assert_allclose(proba.sum(axis=1), 1)
    return proba


def assert_same_model(left, right):
    """Equal to the last bit, in every weight."""
    assert left.architectures_ == right.architectures_
    assert left.beta_ == right.beta_
    assert_array_equal(left.outer_weights_, right.outer_weights_)
    for k in range(len(left.outer_weights_)):
        expected = right.network_weights(k)
        for name, weights in left.network_weights(k).items():
            assert_array_equal(weights, expected[name], err_msg=f"{name} of network {k}")


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def run_python(code, *args, **environment):
    """Run code in a fresh interpreter that can import this module, and return what it prints."""
    path = os.pathsep.join([os.path.dirname(__file__), *filter(None, sys.path)])
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, args)],
        env=os.environ | {"PYTHONPATH": path} | environment,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout
