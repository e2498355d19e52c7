"""``warm_start=True`` adds networks."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from helpers import assert_same_model, both_presets, make_sequences, make_table, small
from numpy.testing import assert_array_equal

from sktransformer._paper.fitting import SOLVERS
from sktransformer._selection import kinds as _kinds
from sktransformer._selection import recipes
from sktransformer._selection import select as ensemble

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("make", [make_table, make_sequences])
@pytest.mark.parametrize("with_validation", [False, True])
def test_a_resumed_fit_equals_an_uninterrupted_one(make, with_validation):
    (X, y), (X_val, y_val) = make(), make(seed=1)
    validation = {"X_val": X_val, "y_val": y_val} if with_validation else {}
    model = small(n_steps=15, warm_start=True)
    for n_networks in (1, 2, 2, 7):
        model = pickle.loads(pickle.dumps(model))
        model.set_params(n_networks=n_networks).fit(X, y, **validation)
        assert len(model.loss_curve_)
    assert_same_model(model, small(n_steps=15, n_networks=7).fit(X, y, **validation))


@both_presets
@pytest.mark.parametrize("random_state", [0, None])
def test_old_networks_stay_and_the_outer_weights_are_refitted(preset, random_state):
    X, y = make_table()
    model = small(preset, warm_start=True, random_state=random_state).fit(X, y)
    before = model.network_outputs(X)
    model.set_params(n_networks=4, n_jobs=2).fit(X[::-1], y[::-1])  # the order does not matter
    assert_array_equal(model.network_outputs(X)[:, :2], before)
    between_blobs = (X[::2] + X[1::2]) / 2  # within a blob, two networks may both say beta
    assert np.unique(model.network_outputs(between_blobs), axis=1).shape == (45, 4)
    assert model.outer_weights_[2:].sum() > 0
    assert model.outer_weights_.sum() <= 1 + 1e-12
    assert model.score(X, y) > 0.9


@both_presets
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: {"X": X.reshape(-1, 3, 2), "y": y}, "token_dim=3"),
        (lambda X, y: {"X": X, "y": y + 1}, "not among the model's classes"),
        (lambda X, y: {"X": X, "y": y, "groups": np.arange(90) % 9}, "X_val and groups as then"),
        (lambda X, y: {"X": X, "y": y, "X_val": X, "y_val": y}, "X_val and groups as then"),
    ],
    ids=["tokens", "classes", "groups", "validation"],
)
def test_data_of_another_form_is_refused_and_the_model_kept(preset, change, message):
    X, y = make_table(n_columns=6)
    X = X.reshape(-1, 2, 3)
    model = small(preset, n_steps=3, warm_start=True).fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(n_networks=3).fit(**change(X, y))
    assert_array_equal(model.predict_proba(X), before)


def test_new_rows_keep_the_scaling_and_each_rows_fold(monkeypatch):
    folds, solve = [], ensemble.solve

    def recording(problem, data, **options):
        first_values = data.train.rows.main.values[data.train.rows.main.starts, 0]
        folds.append(dict(zip(first_values.tolist(), data.train.folds.tolist(), strict=True)))
        return solve(problem, data, **options)

    monkeypatch.setitem(SOLVERS, "adam", SOLVERS["adam"]._replace(solve=recording))
    (X, y), (X_new, y_new) = make_table(), make_table(seed=1)
    model = small(n_networks=4, warm_start=True).fit(X, y)
    before = model.network_outputs(X)
    model.set_params(n_networks=6).fit(np.r_[1.5 * X_new, X], np.r_[y_new, y])
    assert_array_equal(model.network_outputs(X)[:, :4], before)
    assert len(folds[0]) == 90
    assert folds[0].items() < folds[1].items()


def test_networks_whose_rows_are_unknown_keep_their_share():
    X, y = make_table()
    model = small(warm_start=True).partial_fit(X, y, [0, 1])
    before = model.outer_weights_
    model.set_params(n_networks=8).fit(X, y)
    assert_array_equal(model.outer_weights_[:2], before / 4)
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_networks": 1}, "n_networks=1 is fewer than the 2"),
        ({"n_steps": 4}, "n_steps changed from 3 to 4"),
        ({"d_model": 8}, "d_model changed from 'auto' to 8"),
        ({"beta": 1.0}, "beta changed"),
        ({"standardize": False}, "standardize changed"),
    ],
)
def test_other_parameters_are_refused(params, message):
    model = small(n_steps=3, warm_start=True).fit(*make_table())
    with pytest.raises(ValueError, match=message):
        model.set_params(**params).fit(*make_table())


@pytest.mark.parametrize("n_saved", [2, 7])  # within the trial round, and past it
def test_a_model_whose_kinds_are_no_longer_chosen_can_be_extended(n_saved, monkeypatch):
    def earlier_kinds(*arguments):
        first, *rest = _kinds.choose_kinds(*arguments)
        retired = replace(first, kind="retired", architecture=replace(first.architecture, d_ff=20))
        return [retired, *reversed(rest)]

    X, y = make_table()
    monkeypatch.setattr(ensemble, "MIN_RELATIVE_WEIGHT", 0)  # no kind is dropped ...
    monkeypatch.setattr(ensemble, "pruned", lambda loss, evidence, w: w)  # ... at either stage
    with monkeypatch.context() as patch:
        patch.setattr(recipes, "choose_kinds", earlier_kinds)
        saved = small(n_networks=n_saved, warm_start=True).fit(X, y)
    before, kinds = saved.network_outputs(X), saved.architectures_
    saved.set_params(n_networks=12).fit(X, y)
    assert saved.architectures_[:n_saved] == kinds
    assert_array_equal(saved.network_outputs(X)[:, :n_saved], before)
    assert "columns" in [a["kind"] for a in saved.architectures_[n_saved:]]
    assert saved.outer_weights_[0] > 0
    assert saved.score(X, y) > 0.95


@both_presets
def test_networks_added_on_other_rows_share_their_kinds_encoding(preset):
    (X, y), (rows, labels) = make_table(), make_sequences()
    if preset == "paper":
        model = small(preset, n_networks=70, radius=0, n_steps=4, warm_start=True).fit(rows, labels)
        X, y = [*rows, np.ones((12, 3))], [*labels, 1]
    else:
        model = small(warm_start=True).partial_fit(X, y, classes=[0, 1])
        X = X / 3 + 1
    model.set_params(n_networks=2 * model.n_networks).fit(X, y)
    outputs, last = model.network_outputs(X), np.eye(model.n_networks)[-2]
    opened = pickle.loads(pickle.dumps(model))
    opened.outer_weights_ = last
    assert_array_equal(opened.decision_function(X), outputs @ last)
