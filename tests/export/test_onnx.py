"""The exported graph, and the definitions that it is traced from, answer as the estimator does."""

import numpy as np
import pytest
from helpers import make_mixed_frame, make_sequences, make_table, pad, small, small_regressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from sktransformer._base import fitted_model
from sktransformer.export import _definitions, to_onnx

pd = pytest.importorskip("pandas")
pytest.importorskip("ndonnx")
runtime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings(
    "error", "ignore:Every row of X is later", "ignore:.*unseen levels"
)

TABLE_KINDS = [
    "columns",
    "bins",
    "selected",
    "neighbours",
    "levels",
    "repeats",
    "prototypes",
    "linear",
    "constant",
]


def run(model, X):
    session = runtime.InferenceSession(to_onnx(model).SerializeToString())
    if not hasattr(X, "columns"):
        return session.run(None, {"X": X})
    return session.run(
        None, {own.name: as_input(X[own.name])[:, None] for own in session.get_inputs()}
    )


def as_input(column):
    if column.dtype.kind == "M":
        return (column - pd.Timestamp(0, tz=column.dt.tz and "UTC")).dt.total_seconds().to_numpy()
    if column.dtype.kind in "fiub":
        return column.to_numpy(float)
    return np.array(["" if pd.isna(cell) else str(cell) for cell in column], object)


def frames(seed):
    """Training rows that repeat; and new ones, some of them seen, far out or with unseen levels."""
    (X, score), new = make_mixed_frame(120, seed), make_mixed_frame(40, seed + 100)[0]
    new.loc[:3, ["shop", "price"]] = "elsewhere", 1e4
    return pd.concat([X, X[:50]]), np.r_[score, score[:50]], pd.concat([new, X[:10]])


def with_every_weight(model):
    model.outer_weights_ = (model.outer_weights_ + 1 / model.n_networks) / 2
    return model


@pytest.mark.parametrize(
    ("seed", "params"),
    enumerate(
        [
            {"n_networks": 9, "kinds": TABLE_KINDS},
            {"n_networks": 3, "store_rows": False, "time_feature": "placed"},
            {
                "n_networks": 1,
                "attention": "softmax",
                "layer_norm": True,
                "n_layers": 2,
                "readout": "max",
            },
            {"n_networks": 1, "encoding": "linear", "readout": "mean"},
            {"preset": "paper", "n_networks": 1, "categorical_features": None},
        ]
    ),
)
def test_a_classifier_of_a_frame(seed, params):
    X, score, new = frames(seed)
    y = np.array(["low", "middle", "high"])[np.searchsorted([-0.5, 0.5][: 1 + seed % 2], score)]
    model = with_every_weight(small(n_steps=8, **params).fit(X, y))
    label, probabilities = run(model, new)
    assert np.ptp(probabilities[:, 0]) > 0.003
    assert_allclose(probabilities, model.predict_proba(new), atol=1e-6)
    assert_array_equal(label, model.predict(new))


@pytest.mark.parametrize(
    "params",
    [
        {"time_feature": "placed"},
        {"loss": "poisson", "kinds": ["neighbours", "repeats", "linear"]},
        {"loss": "gamma", "n_networks": 1},
        {
            "loss": "quantile",
            "quantile": [0.9, 0.1, 0.5],
            "kinds": ["neighbours", "linear"],
            "n_networks": 2,
        },
        {"loss": "absolute_error", "n_networks": 1},
    ],
)
def test_a_regressor_of_two_targets(params):
    X, score, new = frames(0)
    y = np.column_stack([np.exp(2 * score), 100 + 5 * X["price"].fillna(1)])
    model = with_every_weight(small_regressor(**{"n_networks": 3, "n_steps": 8} | params).fit(X, y))
    assert_allclose(
        run(model, new)[0], model.predict(new).reshape(len(new), -1), rtol=1e-6, atol=1e-6
    )


def test_a_wide_array_with_several_labels():
    X, y = make_table(n_columns=50)
    X[::7, 1] = np.nan
    model = small(n_networks=1, n_steps=8).fit(X, np.column_stack([y, X[:, 3] > 0]))
    label, probabilities = run(model, X)
    assert_allclose(probabilities, model.predict_proba(X), atol=1e-6)
    assert_array_equal(label, model.predict(X))


@pytest.mark.parametrize("params", [{"n_layers": 2}, {"attention": "softmax", "readout": "max"}])
def test_the_paper_preset_on_padded_sequences(params):
    rows, y = make_sequences()
    model, X = small("paper", n_steps=5, **params).fit(rows, y), pad(rows)
    X[0], X[1, 0] = np.nan, np.nan
    assert_allclose(run(model, X)[1], model.predict_proba(X), atol=1e-6)


@pytest.mark.skipif(not hasattr(np, "concat"), reason="NumPy 1 lacks the array API")
@pytest.mark.parametrize("kind", TABLE_KINDS)
def test_each_family_computes_its_definition(kind):
    X, score, new = frames(1)
    estimator = small(n_steps=8, kinds=[kind, "constant"]).fit(X, score > 0)
    model = fitted_model(estimator)
    rows = model.transform.rows(model.transform.read(new, ""), slice(None)).main.as_block()
    expected = _definitions.mixture(np, model.mixture, rows, 1)[:, 0]
    assert kind == "constant" or np.ptp(expected) > 1e-3
    assert_allclose(estimator.decision_function(new), expected, atol=1e-9)


def test_what_cannot_be_exported_is_refused_by_name():
    (X, score), (rows, y) = make_mixed_frame(60), make_sequences()
    text = X.assign(note=[f"note {i} of many words" for i in range(60)])
    for model, message in [
        (small(n_steps=2).fit(text, score > 0), "'note' holds text"),
        (
            small(n_steps=2).fit(X.assign(visits=[[1.0, i] for i in range(60)]), score > 0),
            "'visits' holds a history",
        ),
        (small(n_steps=2).fit(rows, y), "kind '.*' and reads a sequence.*preset='paper'"),
    ]:
        with pytest.raises(ValueError, match=message):
            to_onnx(model)
    with pytest.raises(TypeError, match="not a Pipeline"):
        to_onnx(make_pipeline(model))
