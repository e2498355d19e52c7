"""Attention from stored events to a row's own."""

import numpy as np
import pytest
from helpers import small
from numpy.testing import assert_allclose

from sktransformer._families.ridge import exemplars
from sktransformer._model.views import Sequences

pd = pytest.importorskip("pandas")

GIVEN = {"is_code": np.array([True, False, False]), "chances": np.array([0.5, 1.0, 0.5])}


def make_events(rng, lengths):
    events = rng.normal(size=(sum(lengths), 3))
    events[:, 0] = rng.integers(3, size=len(events))
    return Sequences.packed(np.where(rng.random(events.shape) < 0.1, np.nan, events), lengths)


@pytest.mark.parametrize("training_lengths", [[0, 0], [1], [5, 0, 9]])
def test_a_feature_sums_the_closeness_of_the_events_at_a_level(training_lengths):
    rng = np.random.default_rng(0)
    training, rows = (make_events(rng, np.array(own)) for own in (training_lengths, [3, 0, 7, 1]))
    tables = exemplars.draw(training, 8 * exemplars.BANK, rng, GIVEN)
    found = exemplars.attention(tables, rows).reshape(4, 8, exemplars.BANK) ** 2
    assert (tables["levels"][:, 0] == exemplars.ANY_LEVEL).sum() in range(1, 8)
    for row, bank, query in np.ndindex(found.shape):
        level, weights = tables["levels"][bank, 0], tables["queries"][bank, query]
        compared = np.flatnonzero(weights[3:6])
        exemplar = -weights[compared] / weights[3 + compared] / 2
        events = np.nan_to_num(rows.take([row]).values)
        events = events if level == exemplars.ANY_LEVEL else events[events[:, 0] == level]
        expected = np.exp(-np.mean((events[:, compared] - exemplar) ** 2, axis=1)).sum()
        assert_allclose(found[row, bank, query], expected, rtol=1e-5)


def make_visits(n, seed):
    """A patient is ill if test "a" was often near its usual value, which no summary tells."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    tests = rng.choice(["a", "b"], (n, 30))
    is_central = rng.random((n, 30)) < np.where((tests == "a") == y[:, None], 0.7, 0.3)
    values = np.where(is_central, 0, rng.choice([-1, 1], (n, 30))) + rng.normal(0, 0.1, (n, 30))
    return pd.DataFrame(
        {"test": tests.tolist(), "value": (values + (tests == "a") * 9).tolist()}
    ), y


def test_they_learn_what_the_summaries_miss():
    training, test = make_visits(200, seed=0), make_visits(200, seed=1)
    scores = [
        small(n_networks=1, kinds=[k]).fit(*training).score(*test)
        for k in ("exemplars", "prototypes")
    ]
    assert scores[0] > max(0.93, scores[1] + 0.1)


def test_a_row_does_not_depend_on_its_batch():
    X, y = make_visits(20, seed=0)
    model = small(n_networks=1, kinds=["exemplars"]).fit(X, y)
    X.iloc[0] = None
    alone = [model.decision_function(X[i : i + 1])[0] for i in range(4)]
    assert_allclose(alone, model.decision_function(X)[:4], atol=1e-9)


@pytest.mark.parametrize("store_rows", [True, False])
def test_they_count_as_stored_rows(store_rows):
    model = small(n_networks=9, n_steps=2, store_rows=store_rows).fit(*make_visits(20, seed=0))
    assert ("exemplars" in {a["kind"] for a in model.architectures_}) == store_rows
