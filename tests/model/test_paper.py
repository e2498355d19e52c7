"""Both engines compute `sktransformer.paper`, and the manual's softmax, from the public weights."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sktransformer import OverparamTransformerClassifier, paper
from sktransformer.inspection import attention_maps


def encode(tokens, d_model):
    length, d = tokens.shape
    z = []
    for j in range(length):
        one_hot = [float(j == i) for i in range(length)]
        z.append(np.array([*tokens[j], 1.0, *one_hot] + [0.0] * (d_model - d - 1 - length)))
    return z


def head(z, i, w_query, w_key, w_value):
    scores = [(w_query @ z[i]) @ (w_key @ z[j]) for j in range(len(z))]
    shares = [math.exp((score - max(scores)) / math.sqrt(len(w_key))) for score in scores]
    return sum(shares[j] / sum(shares) * (w_value @ z[j]) for j in range(len(z)))


def softmax_network(tokens, w):
    n_layers, n_heads, _, d_model = w["query"].shape
    z = encode(tokens, d_model)
    for n in range(n_layers):
        y = []
        for i in range(len(z)):
            heads = np.concatenate(
                [
                    head(z, i, w["query"][n, s], w["key"][n, s], w["value"][n, s])
                    for s in range(n_heads)
                ]
            )
            y.append(z[i] + w["attention_output"][n] @ heads)
        for i in range(len(z)):
            hidden = np.maximum(w["ffn_hidden"][n] @ y[i] + w["ffn_hidden_bias"][n], 0)
            z[i] = y[i] + w["ffn_output"][n] @ hidden + w["ffn_output_bias"][n]
    hidden = np.maximum(w["readout_hidden"] @ np.concatenate(z) + w["readout_hidden_bias"], 0)
    return w["readout_output"] @ hidden + w["readout_output_bias"]


@pytest.mark.parametrize("engine", ["numpy", "auto"])
@pytest.mark.parametrize("attention", ["hardmax", "softmax"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_formulas_reproduce_the_decision_function(engine, attention, n_classes):
    X = np.random.default_rng(0).normal(size=(20, 4, 3))
    y = X[:, :n_classes, 0].argmax(axis=1)
    clf = OverparamTransformerClassifier(
        3,
        preset="paper",
        standardize=False,
        attention=attention,
        n_layers=2,
        n_steps=5,
        beta=0.6,
        engine=engine,
        random_state=0,
    ).fit(X, y)
    weights = [clf.network_weights(k) for k in range(3)]
    network = paper.network if attention == "hardmax" else softmax_network
    outputs = np.array([[network(tokens, w) for w in weights] for tokens in X])
    assert 0 < np.mean(np.abs(outputs) > 0.6) < 1  # the truncation binds, but not everywhere
    expected = np.einsum("k,nkc->nc", clf.outer_weights_, outputs.clip(-0.6, 0.6))
    if attention == "hardmax":
        assert_allclose([paper.mixture(x, weights, clf.outer_weights_, 0.6) for x in X], expected)
    assert_allclose(clf.decision_function(X), expected.squeeze(), rtol=1e-9, atol=1e-12)


@pytest.fixture(scope="module")
def fitted():
    X = np.random.default_rng(0).normal(size=(20, 5, 3))
    X[::2, 3:] = np.nan  # padding
    clf = OverparamTransformerClassifier(
        1, preset="paper", standardize=False, n_layers=2, n_steps=5, random_state=0
    )
    return clf.fit(X, X[:, 0, 0] > 0), X


@pytest.mark.parametrize(("row", "length"), [(0, 3), (1, 5)])
def test_a_trace_selects_the_tokens_that_the_fitted_model_does(fitted, row, length):
    clf, X = fitted
    result = paper.trace(X[row, :length], clf.network_weights(0))
    assert result.z.shape == (3, length, clf.architectures_[0]["d_model"])
    assert_allclose(result.z[0], encode(X[row, :length], result.z.shape[2]))
    assert_array_equal(result.selected, result.scores.argmax(axis=3))
    attention = attention_maps(clf, X[[row]])[0][0]
    assert_array_equal(result.selected, attention[:, :, :length].argmax(axis=3))
    assert_allclose(result.output, clf.network_outputs(X[[row]])[0])


@pytest.mark.parametrize("shape", [(15,), (0, 3), (6, 3), (1, 5, 3), (5, 40)])
def test_a_trace_refuses_what_is_not_one_row(fitted, shape):
    with pytest.raises(ValueError, match=r"one row.*l <= 5"):
        paper.trace(np.zeros(shape), fitted[0].network_weights(0))


def test_a_trace_refuses_padding_and_other_networks(fitted):
    clf, X = fitted
    with pytest.raises(ValueError, match="Leave out padding"):
        paper.trace(X[0], clf.network_weights(0))
    with pytest.raises(ValueError, match="not the paper's network"):
        paper.trace(X[1], clf.network_weights(0) | {"attention_output": np.eye(2)})
