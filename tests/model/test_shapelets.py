"""Attention from shapelets to a row's windows."""

import numpy as np
import pytest
from helpers import small
from numpy.testing import assert_allclose

from sktransformer._families.ridge import shapelets
from sktransformer._families.ridge.filters import TAPS, with_differences


def scores_by_loops(tables, bank, row):
    """(shapelets, windows), one window at a time."""
    channels, dilation = row[tables["channels"][bank]], tables["dilations"][bank]
    length, reach = channels.shape[1], TAPS // 2 * dilation
    margin, keys = reach * (length > 4 * reach), []
    for centre in range(margin, length - margin):
        window = channels[
            :, np.arange(centre - reach, centre + reach + 1, dilation).clip(0, length - 1)
        ]
        key = np.append(window - window.mean(axis=1, keepdims=True), tables["floors"][bank])
        keys.append(key / np.linalg.norm(key))
    return tables["queries"][bank] @ np.transpose(keys)


@pytest.mark.parametrize("shape", [(1, 2, 1), (3, 20, 2), (4, 90, 6)])
def test_the_features_are_the_best_score_and_the_share_of_matches(shape, monkeypatch):
    monkeypatch.setattr(shapelets, "CACHE_FLOATS", 400)  # so that the rows come in several parts
    rng = np.random.default_rng(0)
    tables, block = shapelets.draw(rng.normal(size=shape), 128, rng), rng.normal(size=shape)
    found = shapelets.matches(tables, block).reshape(len(block), 2, 4, shapelets.BANK) ** 2
    for row, own in zip(with_differences(block), found, strict=True):
        for bank, thresholds in enumerate(tables["thresholds"]):
            scores = scores_by_loops(tables, bank, row)
            assert_allclose(own[0, bank], 1.001 - scores.max(axis=1), atol=1e-5)
            assert_allclose(own[1, bank], (scores > thresholds[:, None]).mean(axis=1), atol=1e-5)


def planted(n, seed):
    """A ramp that rises or falls, anywhere, at any size and on any level."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    X = rng.normal(0, 0.1, (n, 80)) + rng.normal(size=(n, 1))
    for row, label, start in zip(X, y, rng.integers(70, size=n), strict=True):
        row[start : start + 8] += rng.uniform(1, 10) * np.linspace(label, 1 - label, 8)
    return X[:, :, None], y


def test_a_shape_is_found_wherever_it_is():
    model = small(n_networks=1, kinds=["shapelets"]).fit(*planted(40, seed=0))
    assert model.score(*planted(100, seed=1)) > 0.95


def test_no_shapelet_is_a_window_of_one_series():
    block = np.random.default_rng(0).normal(size=(20, 40, 1)).astype(np.float32)
    tables = shapelets.draw(block, 4 * shapelets.BANK, np.random.default_rng(0))
    least_distances = shapelets.matches(tables, block)[:, : 4 * shapelets.BANK].min(axis=0) ** 2
    assert least_distances.min() > 2 * (shapelets.ABOVE_ANY_SCORE - 1)  # twice a copy's
