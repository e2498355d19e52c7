"""``warm_start=True`` fits anew, with the first fit's seed."""

import pickle

import numpy as np
import pytest
from helpers import assert_same_model, both_presets, make_overlapping, make_table, small
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_regression

from sktransformer import OverparamTransformerRegressor

pytestmark = pytest.mark.filterwarnings("error")


@both_presets
def test_a_resumed_fit_equals_an_uninterrupted_one(preset):
    X, y = make_table()
    model = small(preset, n_steps=15, warm_start=True)
    for n_networks in (1, 2, 7):
        model = pickle.loads(pickle.dumps(model))
        model.set_params(n_networks=n_networks).fit(X, y)
    assert_same_model(model, small(preset, n_steps=15, n_networks=7).fit(X, y))


def test_without_a_random_state_the_first_networks_come_again():
    X, y = make_overlapping(90)  # on which no output is truncated
    model = small(warm_start=True, random_state=None).fit(X, y)
    before = model.network_outputs(X)
    assert_array_equal(model.set_params(n_networks=6).fit(X, y).network_outputs(X)[:, :2], before)
    assert (model.set_params(warm_start=False).fit(X, y).network_outputs(X)[:, :2] != before).any()


def test_on_further_rows_with_new_levels_it_is_a_new_fit():
    X, y = make_regression(200, 4, random_state=0)
    X[:, 0] = np.arange(200) // 50
    y += 100 * (X[:, 0] == 3)
    model = OverparamTransformerRegressor(
        categorical_features=[0], n_steps=40, warm_start=True, random_state=0
    )
    model.fit(X[:100], y[:100]).fit(X, y)
    assert_same_model(model, clone(model).fit(X, y))
