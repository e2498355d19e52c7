"""Sequences: their axes and channels, telling them from tables, and what spoils their scale."""

import numpy as np
import pytest
from helpers import assert_same_model, both_presets, make_sequences, make_table, small
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

pytestmark = pytest.mark.filterwarnings("error")


def make_waves(n=60, length=40, d=1, seed=0):
    """The label is the frequency of channel 0, whose phase is random."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    phases = np.linspace(0, 9, length)[:, None] * (1 + y[:, None, None]) + rng.uniform(
        0, 7, (n, 1, d)
    )
    return np.sin(phases) + rng.normal(0, 0.1, (n, length, d)), y


def test_a_plain_series_is_found_and_may_be_declared():
    X, y = make_waves()
    found = small(n_networks=4).fit(X[:, :, 0], y)
    assert found.structure_ == "sequence"
    assert not hasattr(found, "feature_types_")
    assert_same_model(found, small(n_networks=4).fit(X, y))
    assert small(structure="table").fit(X[:, :, 0], y).structure_ == "table"
    assert small(structure="sequence").fit(*make_table()).structure_ == "sequence"
    with pytest.warns(UserWarning, match="structure='table' applies to 2-D"):
        assert small(structure="table").fit(X, y).structure_ == "sequence"


@pytest.mark.parametrize("form", [np.asarray, list])
def test_channels_may_come_first_and_swapped_axes_get_a_warning(form):
    X, y = make_waves(d=2)
    swapped = form(X.swapaxes(1, 2))
    model = small(channels_first=True).fit(swapped, y)
    assert_array_equal(model.predict_proba(swapped), small().fit(X, y).predict_proba(X))
    with pytest.warns(UserWarning, match="swapped.*channels_first=True"):
        small().fit(swapped, y)


def test_the_channels_of_frames_are_matched_by_name():
    pd = pytest.importorskip("pandas")
    rows, y = make_sequences()
    frames = [pd.DataFrame(row, columns=list("abc")) for row in rows]
    model = small().fit([frames[0], *(frame[list("bca")] for frame in frames[1:])], y)
    expected = small().fit(rows, y).predict_proba(rows)
    assert_array_equal(model.predict_proba([frame[list("cab")] for frame in frames]), expected)
    with pytest.raises(ValueError, match=r"Row 0 of X has the channels \['a', 'b', 'z'\]"):
        model.predict([frames[0].rename(columns={"c": "z"})])


def test_frozen_kinds_read_gaps_any_length_and_each_row_alone():
    (X, y), (X_test, y_test) = make_waves(d=2), make_waves(length=55, d=2, seed=1)
    X_test[np.random.default_rng(0).random(X_test.shape) < 0.05] = np.nan
    model = small(n_networks=4, kinds=["window", "shares", "winners", "shapelets"]).fit(X, y)
    outputs = model.network_outputs(X_test)
    assert [a["n_layers"] for a in model.architectures_] == [1, 0, 0, 0]
    assert ((outputs[:, 1:] > 0) == y_test[:, None]).mean(axis=0).min() > 0.9
    assert_allclose(model.network_outputs(X_test[7:8]), outputs[7:8], atol=1e-9)
    assert_allclose(model.decision_function(X_test), outputs @ model.outer_weights_)


@both_presets
@pytest.mark.parametrize("value", [0, np.nan])
@pytest.mark.parametrize("make", [lambda: make_waves(length=8, d=3), make_table])
def test_what_never_varied_has_no_effect(preset, value, make):
    X, y = make()
    X[..., 2] = value
    model, later = small(preset, n_networks=4).fit(X, y), X.copy()
    later[..., 2] = 25
    assert_array_equal(model.predict_proba(later), model.predict_proba(X))


def test_a_fill_value_does_not_spoil_the_scales():
    (X, y), (X_test, y_test) = make_table(300), make_table(300, seed=1)
    for rows in X, X_test:
        rows[np.random.default_rng(0).random(X.shape) < 0.15] = 2**31 - 1
    assert small().fit(X, y).score(X_test, y_test) > 0.93


def test_a_row_counts_by_its_weight_and_not_its_length():
    (rows, y), (test, y_test) = (
        make_sequences(lengths=(50, 60)),
        make_sequences(lengths=(50, 60), seed=1),
    )
    rows[0] = 1000 + np.random.default_rng(0).normal(size=(50_000, 3))
    assert small(n_networks=3, n_steps=20).fit(rows, y).score(test, y_test) > 0.95


def test_one_huge_cell_without_standardising_is_named():
    X, y = make_table()
    X[0, 0] = 1e30
    with pytest.raises(ConvergenceWarning, match=r"1e\+30.*standardize=True"):
        small(standardize=False).fit(X, y)


@pytest.mark.parametrize("cell", [np.nan, 0.5])
def test_symbols_are_counted_in_runs_despite_one_odd_cell(cell):
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    letters = rng.integers(4, size=(200, 30))
    letters[y == 1, 10:16] = [0, 1, 1, 2, 3, 0]
    X = np.eye(4)[[np.roll(row, rng.integers(10)) for row in letters]]
    X[0, 0, 0] = cell
    model = small(n_steps=2, kinds="auto").fit(X[:150], y[:150])
    assert [a["kind"] for a in model.architectures_] == ["motif", "n-grams"]
    assert model.score(X[150:], y[150:]) > 0.85
