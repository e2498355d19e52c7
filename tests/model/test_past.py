"""Attention to a series' past: what a row may see, and the gradient."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sktransformer._data.panel import Place
from sktransformer._families.past import network
from sktransformer._families.past.features import Encoder
from sktransformer._families.past.memory import Memory

SEASONS = [7.0, 210.0]


def make_encoder(link="identity"):
    return Encoder(
        link=link,
        zero=np.zeros(2),
        centre=np.full(2, 0.5),
        wide_spread=np.ones(2),
        usual_spread=np.ones(2),
        numbers=np.array([0]),
        ranges=np.array([[-3.0], [3.0]]),
        codes=np.array([1]),
        first_levels=np.array([0]),
        is_lasting=np.array([False]),
        changing=np.array([0]),
        changing_codes=np.array([np.nan]),
        farthest=20.0,
    )


def make_rows(rng, n=1500):
    """Three series with absent and uneven steps, in no order."""
    cells = rng.permutation(3 * 700)[:n]
    times = cells // 3 + rng.uniform(0, 0.3, n)
    table = np.c_[rng.normal(size=n), rng.integers(4, size=n)]
    return Place(cells % 3, times, rng.integers(1, 20, n), table), rng.random((n, 2))


def make_memory(place, targets):
    return Memory.of(place, np.c_[targets, place.table[:, 0]], 2, np.arange(len(targets)), SEASONS)


def encoded(memory, place, link="identity"):
    return make_encoder(link).batch(memory, place, memory.keys(place), np.float64)


@pytest.mark.parametrize("link", ["identity", "log", "logit"])
@pytest.mark.parametrize("seed", range(5))
def test_a_row_sees_only_targets_known_at_its_distance(seed, link):
    rng = np.random.default_rng(seed)
    place, targets = make_rows(rng)
    for row in rng.integers(len(targets), size=4):
        query = place.subset([row])
        steps_before = np.floor(query.times) - np.floor(place.times)
        is_known = (place.series == query.series) & (steps_before >= query.distances)
        seen = encoded(make_memory(place, targets), query, link)
        changed = np.where(is_known[:, None], targets, rng.random(targets.shape))
        for part, other in zip(
            seen, encoded(make_memory(place, changed), query, link), strict=True
        ):
            assert_array_equal(part, other)
        if is_known.any():
            changed = np.where(is_known[:, None], targets / 2, targets)
            assert (encoded(make_memory(place, changed), query, link).base != seen.base).all()


@pytest.mark.parametrize("seed", range(3))
def test_later_rows_need_only_the_recent_ones(seed):
    rng = np.random.default_rng(seed)
    place, targets = make_rows(rng)
    whole = make_memory(place, targets)
    recent = whole.recent(n_further=20)
    later = place._replace(times=place.times + 700, distances=np.ones(len(targets)))
    assert len(recent.times) < 0.75 * len(whole.times)
    for part, other in zip(encoded(whole, later), encoded(recent, later), strict=True):
        assert_array_equal(part, other)


def test_the_gradient_against_finite_differences():
    rng = np.random.default_rng(0)
    place, targets = make_rows(rng)
    rows = place.subset(slice(6))._replace(series=np.array([0, 1, 2, 0, 1, -1]))
    batch = encoded(make_memory(place, targets), rows)
    n_values = make_encoder().n_values
    sizes = network.Sizes(batch.query.shape[1], 4, batch.keys.shape[2], n_values, 2, 3, 5, 4, 6)
    flat = rng.normal(0, 0.3, len(network.initialise(sizes, 0)))
    d_out, d_noise = rng.normal(size=(2, 6, 2))

    def value(flat):
        out, noise, _ = network.forward(sizes, network.view(sizes, flat), batch)
        return np.sum(d_out * out + d_noise * noise)

    weights = network.view(sizes, flat)
    gradient = np.zeros_like(flat)
    tape = network.forward(sizes, weights, batch)[2]
    network.backward(sizes, weights, network.view(sizes, gradient), batch, tape, d_out, d_noise)
    steps = 1e-6 * np.eye(len(flat))
    expected = [(value(flat + step) - value(flat - step)) / 2e-6 for step in steps]
    assert_allclose(gradient, expected, atol=1e-6)
